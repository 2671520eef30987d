"""Functions that take a plain int or a Size alike, and record no guard."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from armnnpy.sizes import polynomial
from armnnpy.sizes.scope import Derivation, Operation, Scope
from armnnpy.sizes.size import Size, divided, size_of, terms_of

T = TypeVar("T")

_PLAIN = frozenset({int, bool, float, str, type(None)})
"""Most of what `map_leaves` meets. Passing over them makes loading noticeably quicker."""


def is_fixed(*numbers: int) -> bool:
    return not any(isinstance(number, Size) for number in numbers)


def typical(number: int) -> int:
    """A plain number to base estimates on. Nothing but speed may depend on it."""
    return polynomial.evaluate(number.terms, number.scope.typical) if isinstance(number, Size) else number


def modest(number: int) -> int:
    """Like `typical`, but only the first input's longest open axes are raised. On a GPU, a high guess costs more."""
    return polynomial.evaluate(number.terms, number.scope.modest()) if isinstance(number, Size) else number


def upper_bound(number: int) -> int:
    return number.scope.bounds(number.terms)[1] if isinstance(number, Size) else number


def maximum(*numbers: int) -> int:
    return functools.reduce(_larger, numbers)


def minimum(*numbers: int) -> int:
    return -maximum(*(-number for number in numbers))


def at_least(number: int, bound: int) -> int:
    """1 if `number >= bound`, and otherwise 0."""
    return minimum(maximum(number - bound + 1, 0), 1)


def common_divisor(*numbers: int) -> int:
    """The greatest plain number that is known to divide them all, for every input."""
    return math.gcd(*(coefficient for number in numbers for coefficient in terms_of(number).values()))


def loop_round(*beside: int) -> int:
    """A Size that stands for the round of a loop. It has no value on the host: only `split_round` can take it out.

    `beside` are the numbers that it will be added to or multiplied by, whose scope it must share.
    """
    scope = next((number.scope for number in beside if isinstance(number, Size)), None) or Scope(())
    return Size(scope, scope.add_round())


def split_round(number: int) -> tuple[int, int]:
    """`start` and `step`, for a number that is `start + loop_round() * step`."""
    if not isinstance(number, Size) or number.scope.round is None:
        return number, 0
    step, start = polynomial.divide(number.terms, number.scope.add_round())
    return size_of(number.scope, start), size_of(number.scope, step)


def quotient(a: int, b: int) -> int:
    """`a // b`, for a divisor that may be smaller than `a` for one input and larger for the next."""
    return divided(b.scope, terms_of(a), b.terms, may_guard=False) if isinstance(b, Size) else a // b


def _larger(a: int, b: int) -> int:
    difference = a - b
    if not isinstance(difference, Size):
        return a if difference >= 0 else b
    scope = difference.scope
    low, high = scope.bounds(difference.terms)
    if low >= 0 or high <= 0:
        return a if low >= 0 else b
    left, right = terms_of(a), terms_of(b)
    bounds = map(max, scope.bounds(left), scope.bounds(right))
    return size_of(scope, scope.derive(Derivation(Operation.MAXIMUM, left, right), *bounds))


@dataclass(frozen=True)
class Span:
    """A range of `count` indices, whose numbers may be run-time sizes."""

    start: int
    count: int
    step: int = 1

    @property
    def stop(self) -> int:
        return self.start + self.count * self.step

    @staticmethod
    def of(indices: "range | Span") -> "Span":
        return indices if isinstance(indices, Span) else Span(indices.start, len(indices), indices.step)

    @staticmethod
    def slicing(size: int, start: int | None, stop: int | None, step: int) -> "Span":
        """The indices that `[start:stop:step]` picks from an axis of this size."""
        first, last = (0, size) if step > 0 else (-1, size - 1)

        def within(index: int) -> int:
            return maximum(index + size, first) if index < 0 else minimum(index, last)

        begin = (first if step > 0 else last) if start is None else within(start)
        end = (last if step > 0 else first) if stop is None else within(stop)
        return Span(begin, maximum(-((begin - end) // step), 0), step)


def map_leaves(value: T, kind: type, change: Callable[[Any], object]) -> T:
    """The value with each instance of `kind` changed, through tuples and dataclasses. It is itself if it has none."""
    result: Any = value
    if isinstance(value, kind):
        result = change(value)
    elif isinstance(value, tuple):
        items = [item if type(item) in _PLAIN else map_leaves(item, kind, change) for item in value]
        if any(new is not old for new, old in zip(items, value)):
            result = tuple.__new__(type(value), items)
    elif dataclasses.is_dataclass(value) and not getattr(value, "is_leaf", False):
        for field in dataclasses.fields(value):
            old = getattr(value, field.name)
            if type(old) not in _PLAIN and (new := map_leaves(old, kind, change)) is not old:
                result = copy.copy(value) if result is value else result
                object.__setattr__(result, field.name, new)
    changed: T = result
    return changed


def has_sizes(value: object) -> bool:
    """Whether a Size is anywhere in these tuples and dataclasses."""
    return map_leaves(value, Size, lambda size: None) is not value


def evaluator(numbers: Sequence[int]) -> Callable[..., list[int]]:
    """A function from the sizes of the open axes to the values of these numbers."""
    scope = next((number.scope for number in numbers if isinstance(number, Size)), None)
    if scope is None:
        return lambda *_: list(numbers)
    return scope.evaluator(list(map(terms_of, numbers)))


def binder(value: T) -> Callable[..., T]:
    """A function from the sizes of the open axes to the value with a plain number in place of each Size."""
    sizes: list[int] = []
    map_leaves(value, Size, sizes.append)
    evaluate = evaluator(sizes)

    def bind(*axes: int) -> T:
        numbers = iter(evaluate(*axes))
        return map_leaves(value, Size, lambda _: next(numbers))

    return bind
