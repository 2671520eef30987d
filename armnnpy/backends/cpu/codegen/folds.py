"""Combining the terms of a reduction, a vector at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder, target_of
from armnnpy.compiler.ir.kernels import Fold
from armnnpy.compiler.llvm import BOOL, F64, I32, IrType, Value
from armnnpy.compiler.llvm.builder import Index

Partial: TypeAlias = tuple[Value, ...]
"""What some terms have come to: a vector of values and, for the ARG folds, one of their positions."""


@dataclass(frozen=True)
class Folder:
    fold: Fold
    term: IrType
    long: bool
    """Whether the running total takes so many additions that float32 would lose digits."""

    @property
    def has_positions(self) -> bool:
        return self.fold in (Fold.ARG_MAX, Fold.ARG_MIN)

    @property
    def result(self) -> IrType:
        return I32 if self.has_positions else self._number

    @property
    def total(self) -> list[IrType]:
        """The element types of a running total."""
        if self.has_positions:
            return [self._number, I32]
        return [F64 if self.long and self.fold is Fold.SUM and self.term.is_float else self._number]

    @property
    def _number(self) -> IrType:
        return I32 if self.term == BOOL else self.term

    @property
    def _identity(self) -> float:
        if self.fold in (Fold.SUM, Fold.PROD):
            return int(self.fold is Fold.PROD)
        highest = math.inf if self.term.is_float else 2 ** (self._number.bits - 1) - 1
        return highest if self.fold in (Fold.MIN, Fold.ARG_MIN) else -highest - 1

    def start(self, code: RoutineBuilder, lanes: int) -> Partial:
        return tuple(code.constant(kind.vector(lanes), n) for kind, n in zip(self.total, (self._identity, 0)))

    def partial(self, term: Value, lanes: int, skipped: Index = 0) -> Partial:
        """The values of one vector of terms. So many of its first lanes were counted before, and are left out."""
        value, code = term.convert(self._number, signed=False).splat(lanes), term.function
        if skipped != 0 and self.fold in (Fold.SUM, Fold.PROD):  # to the others, repeats make no difference
            if isinstance(skipped, Value):
                mask = code.constant(I32.vector(lanes), range(lanes)) >= skipped.convert(I32)
            else:
                mask = code.constant(BOOL.vector(lanes), [lane >= skipped for lane in range(lanes)])
            value = mask.select(value, self._identity)
        return (value,)

    def add(self, total: Partial, partials: Sequence[Partial]) -> Partial:
        """Folds partials, whose positions rise, among themselves first: that is both quicker and more accurate."""
        if self.fold in (Fold.MAX, Fold.MIN) and self.term.is_float:
            values = [partial[0] for partial in (*partials, total)]
            return (target_of(total[0]).architecture.float_extreme(values, self.fold is Fold.MAX),)
        while len(partials) > 1:
            pairs = [self.combine(a, b, rising=True) for a, b in zip(partials[::2], partials[1::2])]
            partials = [*pairs, *partials[2 * len(pairs) :]]
        return self.combine(total, tuple(value.convert(kind) for value, kind in zip(partials[0], self.total)))

    def combine(self, a: Partial, b: Partial, *, rising: bool = False) -> Partial:
        x, y = a[0], b[0]
        if self.has_positions:
            better = y > x if self.fold is Fold.ARG_MAX else y < x
            better = better if rising else better | (y.equals(x) & (b[1] < a[1]))
            return x.max(y) if self.fold is Fold.ARG_MAX else x.min(y), better.select(b[1], a[1])
        if self.fold in (Fold.SUM, Fold.PROD):
            return (x + y if self.fold is Fold.SUM else x * y,)
        if x.type.is_float:
            return (target_of(x).architecture.float_extreme([x, y], self.fold is Fold.MAX),)
        return (x.max(y) if self.fold is Fold.MAX else x.min(y),)

    def across_lanes(self, totals: Sequence[Partial]) -> Partial:
        """Lane `i` is all the lanes of `totals[i]`, folded in an order that does not depend on `i`."""
        lanes = totals[0][0].type.lanes
        while lanes > len(totals):
            lanes //= 2
            totals = [self.combine(*(tuple(v.slice(at, lanes) for v in t) for at in (0, lanes))) for t in totals]
        while half := len(totals) // 2:
            picks = [[lane + at + (lanes - half) * bool(lane & half) for lane in range(lanes)] for at in (0, half)]
            totals = [
                self.combine(*(tuple(x.shuffle(pick, y) for x, y in zip(a, b)) for pick in picks))
                for a, b in zip(totals, totals[half:])
            ]
        return totals[0]

    def finish(self, total: Partial) -> Value:
        return total[-1].convert(self.result)

    def accumulator(self, result: Value) -> Value:
        """A result, as the expressions that follow see it."""
        return result.compare("ne", 0) if self.term == BOOL and not self.has_positions else result


class Slots:
    """Vectors on the stack, found by the position of their first lane. A lone one ends up in registers."""

    def __init__(self, code: RoutineBuilder, kinds: Sequence[IrType], lanes: int, count: int) -> None:
        self._lanes = lanes
        self._arrays = [code.stack(kind.vector(lanes), count) for kind in kinds]

    def __getitem__(self, position: Index) -> Partial:
        return tuple((array + position).load(self._lanes) for array in self._arrays)

    def __setitem__(self, position: Index, values: Partial) -> None:
        for array, value in zip(self._arrays, values):
            array[position] = value.splat(self._lanes)

    def element(self, position: Index) -> Value:
        return self._arrays[0][position]
