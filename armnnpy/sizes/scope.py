"""The variables behind one plan's run-time sizes, and the conditions under which that plan is right."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from armnnpy.sizes import polynomial
from armnnpy.sizes.polynomial import Polynomial

SMALLEST, LARGEST = 2, 2**40
"""The range of an open axis. Sizes of 0 and 1 change what layers mean, as in broadcasting, so they stay fixed."""
_SMALLEST_TYPICAL = 64
_ROUND = "round"

Evaluator: TypeAlias = Callable[..., list[int]]
"""Takes the size of each open axis."""


class Operation(StrEnum):
    """How a derived variable follows from two polynomials, as Python spells it."""

    DIVIDE = "{} // {}"
    MODULO = "{} % {}"
    MAXIMUM = "a if (a := {}) > (b := {}) else b"  # several times quicker than a call of max


class Relation(StrEnum):
    """What a guard asks of a polynomial, as Python spells it."""

    NOT_NEGATIVE = "{} >= 0"
    ZERO = "{} == 0"
    NOT_ZERO = "{} != 0"


_FUNCTIONS: dict[Operation, Callable[[int, int], int]] = {
    Operation.DIVIDE: operator.floordiv,
    Operation.MODULO: operator.mod,
    Operation.MAXIMUM: max,
}


class Derivation(NamedTuple):
    operation: Operation
    left: Polynomial
    right: Polynomial


class Scope:
    """Variables are numbered: first one for each open axis, then those derived from earlier ones."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.axes = len(sizes)
        self.values = list(sizes)
        """For the input that the plan is made with."""
        self.typical = [max(size, _SMALLEST_TYPICAL) for size in sizes]
        """For choices that only affect speed, which a small first input should not decide."""
        self.derivations: dict[int, Derivation] = {}
        self.guards: dict[str, Polynomial] = {}
        """By their source text."""
        self.is_inferring = False
        """While shapes are inferred, equality is decided by value. Otherwise it means known to be always equal."""
        self._lows, self._highs = [SMALLEST] * len(sizes), [LARGEST] * len(sizes)
        self._numbers: dict[str, int] = {}
        self._bounds: dict[frozenset[Any], tuple[int, int]] = {}

    def bounds(self, terms: Polynomial) -> tuple[int, int]:
        key = frozenset(terms.items())
        if key not in self._bounds:
            self._bounds[key] = polynomial.bounds(terms, self._lows, self._highs)
        return self._bounds[key]

    def derive(self, derivation: Derivation, low: int, high: int) -> Polynomial:
        """The variable for this operation, whose result is always within these bounds."""
        if low == high:
            return polynomial.constant(low)
        source = _source_of(derivation)
        if source not in self._numbers:
            self._numbers[source] = len(self.values)
            self.derivations[len(self.values)] = derivation
            for values in (self.values, self.typical):
                values.append(_value_of(derivation, values))
            self._lows.append(low)
            self._highs.append(high)
        return {(self._numbers[source],): 1}

    def modest(self) -> list[int]:
        """Like `typical`, but only the longest axes are raised: a small batch of short sequences stays small."""
        values = self._modest
        for number in range(len(values), len(self.values)):
            values.append(_value_of(self.derivations[number], values) if number in self.derivations else 0)
        return values

    @functools.cached_property
    def _modest(self) -> list[int]:
        axes = self.values[: self.axes]
        return [typical if size == max(axes) else size for size, typical in zip(axes, self.typical)]

    @property
    def round(self) -> int | None:
        """The variable that counts a loop's rounds, if `add_round` has made one."""
        return self._numbers.get(_ROUND)

    def add_round(self) -> Polynomial:
        """The variable that counts the rounds of any loop. No input decides it, so never compare or evaluate it."""
        if self.round is None:
            self._numbers[_ROUND] = len(self.values)
            for values, value in ((self.values, 0), (self.typical, 0), (self._lows, 0), (self._highs, LARGEST)):
                values.append(value)
        return {(self._numbers[_ROUND],): 1}

    def guard(self, terms: Polynomial, relation: Relation) -> None:
        self.guards[relation.format(polynomial.as_source(terms))] = terms

    def sources(self, roots: Iterable[Polynomial]) -> set[int]:
        """The variables that these depend on, directly or not."""
        found = {variable for root in roots for variable in polynomial.variables(root)}
        for number, (_, left, right) in reversed(self.derivations.items()):
            if number in found:
                found |= polynomial.variables(left) | polynomial.variables(right)
        return found

    def evaluator(self, roots: Sequence[Polynomial]) -> Evaluator:
        return self._function(roots, f"[{', '.join(map(polynomial.as_source, roots))}]")

    def checker(self) -> Callable[..., bool]:
        """A function of the open axes' sizes that says whether every guard holds."""
        holds = self._function(list(self.guards.values()), " and ".join(self.guards) or "True")

        def check(*sizes: int) -> bool:
            try:
                return all(SMALLEST <= size <= LARGEST for size in sizes) and holds(*sizes)
            except ZeroDivisionError:
                return False

        return check

    def _function(self, roots: Sequence[Polynomial], result: str) -> Callable[..., Any]:
        """Compiled, because a run with a new size evaluates hundreds of these. The text holds only our own numbers."""
        needed = self.sources(roots)
        lines = [f"def evaluate({', '.join(f'v{axis}' for axis in range(self.axes))}):"]
        lines += [f"    v{n} = {_source_of(derivation)}" for n, derivation in self.derivations.items() if n in needed]
        namespace: dict[str, Any] = {}
        exec("\n".join([*lines, f"    return {result}"]), namespace)
        function: Callable[..., Any] = namespace["evaluate"]
        return function


def _value_of(derivation: Derivation, values: Sequence[int]) -> int:
    operation, left, right = derivation
    a, b = polynomial.evaluate(left, values), polynomial.evaluate(right, values)
    return _FUNCTIONS[operation](a, b) if b or operation is Operation.MAXIMUM else 0


def _source_of(derivation: Derivation) -> str:
    operation, left, right = derivation
    return operation.format(polynomial.as_source(left), polynomial.as_source(right))
