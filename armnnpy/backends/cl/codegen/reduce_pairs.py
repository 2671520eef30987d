"""Reductions whose two stages can share one pass over the terms: a variance's, and a logsumexp's."""

import math
from enum import Enum, auto

from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, select
from armnnpy.compiler.ir.kernels import Fold, Reduce, Stage
from armnnpy.sizes import is_fixed


class StagePair(Enum):
    """Each has its branch in fold_pair.cl."""

    MOMENTS = auto()
    EXPONENTIALS = auto()

    @staticmethod
    def of(kernel: Reduce) -> "StagePair | None":
        """A reduction with an output for each term has none, since it reads its terms again anyway.

        Nor has one with a run-time count of terms: merging chunks takes a table of their counts.
        """
        term = kernel.stages[0].term
        if kernel.keeps_shape or term.type is not Type.FLOAT or not is_fixed(kernel.count):
            return None
        return next((pair for pair in StagePair if kernel.stages == pair.stages(term, kernel.count)), None)

    def stages(self, term: Expr, count: int) -> tuple[Stage, Stage]:
        if self is StagePair.EXPONENTIALS:
            return Stage(Fold.MAX, term), Stage(Fold.SUM, _exponential(term))
        deviation = _deviation(term, count)
        return Stage(Fold.SUM, term), Stage(Fold.SUM, deviation * deviation)

    def merging(self, first: Expr, second: Expr, counts: Expr, count: int) -> tuple[Stage, Stage]:
        """The stages that give the results for all `count` terms from those for chunks of `counts` terms each."""
        if self is StagePair.EXPONENTIALS:
            return Stage(Fold.MAX, first), Stage(Fold.SUM, second * _exponential(first))
        deviation = _deviation(first / counts, count)
        return Stage(Fold.SUM, first), Stage(Fold.SUM, second + counts * deviation * deviation)


def _deviation(term: Expr, count: int) -> Expr:
    return term - accumulator(Type.FLOAT) / count


def _exponential(term: Expr) -> Expr:
    peak = accumulator(Type.FLOAT)
    return (term - select(abs(peak) < math.inf, peak, 0)).apply(Op.EXP)
