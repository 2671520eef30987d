"""The input shapes that one plan serves."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

from armnnpy.sizes import polynomial
from armnnpy.sizes.polynomial import Polynomial
from armnnpy.sizes.scope import Operation, Relation, Scope
from armnnpy.sizes.size import ReplanError, Size, divided, size_of, terms_of

Axis: TypeAlias = tuple[int, int]
"""An input's position, and one of its axes."""

_MOST_EQUATIONS = 24


class OpenShapes:
    """Shapes like the given ones, but for any size along some axes.

    Planning may find that those sizes obey an equation: two inputs have one length, or a height must be even. It then
    starts again with shapes that are written so that the equation holds by their form.
    """

    def __init__(self, shapes: Sequence[tuple[int, ...]], axes: Collection[Axis]) -> None:
        self._given, self._axes = shapes, sorted(axes)
        self.scope = Scope([shapes[position][axis] for position, axis in self._axes])
        self._sizes: list[Polynomial] = [{(number,): 1} for number in range(len(self._axes))]
        self._equations: list[Polynomial] = []
        self._holds: Callable[..., bool] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_holds": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.finish()

    @property
    def example(self) -> tuple[tuple[int, ...], ...]:
        """The shapes that the plan was made for."""
        return tuple(self._given)

    @property
    def is_open(self) -> bool:
        return any(map(polynomial.variables, self._sizes))

    def begin(self) -> tuple[tuple[int, ...], ...]:
        """Starts an attempt to plan, and gives the shapes for it."""
        self.scope.guards.clear()
        for zero in self._equations:
            self.scope.guard(zero, Relation.ZERO)
        return self._with_sizes([size_of(self.scope, terms) for terms in self._sizes])

    def learn(self, error: ReplanError) -> list[Axis]:
        """Solves the equation that ended an attempt. Gives the axes that it thereby fixed."""
        before = [bool(polynomial.variables(terms)) for terms in self._sizes]
        solution = None if error.is_pinned or len(self._equations) > _MOST_EQUATIONS else self._solve(error.zero)
        if solution is None:
            involved = self.scope.sources([error.zero])
            fixed = [n for n, terms in enumerate(self._sizes) if self.scope.sources([terms]) & involved]
            for number in fixed or range(len(self._sizes)):
                self._sizes[number] = polynomial.constant(self.scope.values[number])
                self._equations.append(polynomial.add({(number,): 1}, self._sizes[number], -1))
        else:
            variable, value, zero = solution
            self._sizes = [polynomial.substitute(terms, {variable: value}) for terms in self._sizes]
            self._equations.append(zero)
        now = map(polynomial.variables, self._sizes)
        return [axis for axis, was_open, is_open in zip(self._axes, before, now) if was_open and not is_open]

    def finish(self) -> None:
        """Ends the attempt that succeeded. Its guards are all known now."""
        self._holds = self.scope.checker()

    def match(self, shapes: tuple[tuple[int, ...], ...]) -> list[int] | None:
        """The size of each open axis, if the plan serves these shapes."""
        assert self._holds is not None
        sizes = [shapes[position][axis] for position, axis in self._axes]
        return sizes if shapes == self._with_sizes(sizes) and self._holds(*sizes) else None

    def _with_sizes(self, sizes: Sequence[int]) -> tuple[tuple[int, ...], ...]:
        shapes = list(map(list, self._given))
        for (position, axis), size in zip(self._axes, sizes):
            shapes[position][axis] = size
        return tuple(map(tuple, shapes))

    def _solve(self, zero: Polynomial) -> tuple[int, Polynomial, Polynomial] | None:
        """A variable of the input shapes, what it equals, and the equation, if that is linear in one."""
        zero = self._without_modulo(zero)
        common = math.gcd(*zero.values())
        zero = {monomial: coefficient // common for monomial, coefficient in zero.items()}
        for variable in sorted({each for terms in self._sizes for each in polynomial.variables(terms)}):
            factor = zero.get((variable,), 0)
            rest = polynomial.add(zero, {(variable,): factor}, -1)
            if abs(factor) == 1 and variable not in polynomial.variables(rest):
                return variable, polynomial.add({}, rest, -factor), zero
        return None

    def _without_modulo(self, terms: Polynomial) -> Polynomial:
        """With each `a % b` written as `a - b * (a // b)`, so that "4 divides n" can be solved for n."""
        replacements = {}
        for variable in polynomial.variables(terms) & self.scope.derivations.keys():
            operation, a, b = self.scope.derivations[variable]
            if operation is Operation.MODULO:
                whole = terms_of(divided(self.scope, a, b, may_guard=False))
                replacements[variable] = polynomial.add(a, polynomial.multiply(b, whole), -1)
        return polynomial.substitute(terms, replacements)


@contextlib.contextmanager
def inferring(shapes: Sequence[tuple[int, ...]]) -> Iterator[None]:
    """For inferring other shapes from these. Only inside it are sizes equal by their value, and not just their form."""
    scopes = {size.scope for shape in shapes for size in shape if isinstance(size, Size)}
    for scope in scopes:
        scope.is_inferring = True
    try:
        yield
    finally:
        for scope in scopes:
            scope.is_inferring = False
