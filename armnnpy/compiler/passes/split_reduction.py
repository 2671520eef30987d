"""Splitting a long reduction with few results in two: many partial results first, and then those.

terms     a b c d e f g h i
partials  a+b+c  d+e+f  g+h+i     side by side, cut as the backend likes
result    their sum               and then the next stage, which reads it from memory
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from armnnpy.compiler.ir.expr import Accumulator, Expr, Load, accumulator, load, select, transform
from armnnpy.compiler.ir.kernels import Fold, Map, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Shape

Work = TypeVar("Work")

ARG_FOLDS = {Fold.ARG_MAX: Fold.MAX, Fold.ARG_MIN: Fold.MIN}
"""The folds that give a position, each with the fold that gives the value there."""

_NO_POSITION = 2**31 - 1


@dataclass(frozen=True)
class Partials(Generic[Work]):
    """How a backend cut one stage."""

    work: Sequence[Work]
    """What computes the partial results: kernels, or the backend's own code."""
    totals: View
    """The partial results. It has the stage's result shape, except along `axes`."""
    axes: Shape
    position: Expr | None = None
    """For an ARG fold: where among all the terms each partial result was found."""


class SplitReduction(NamedTuple, Generic[Work]):
    """Each stage's partial work and the reduction that finishes it, in order, and then the epilogue."""

    stages: list[tuple[Sequence[Work], Reduce]]
    epilogue: Map

    def with_epilogue_merged(self) -> list[tuple[Sequence[Work], Reduce]]:
        """The stages, with the last one storing the output itself. The reduction must not keep its shape."""
        *earlier, (work, last) = self.stages

        def rule(node: Expr) -> Expr:
            return last.epilogue if isinstance(node, Load) and node.view.tensor is last.output.tensor else node

        epilogue = transform(self.epilogue.epilogue, rule)
        return [*earlier, (work, dataclasses.replace(last, output=self.epilogue.output, epilogue=epilogue))]


def split_reduction(kernel: Reduce, cut: Callable[[Reduce], Partials[Work]]) -> SplitReduction[Work]:
    """`cut` is given each stage as a reduction of its own."""
    kept = tuple(1 if axis in kernel.axes else size for axis, size in enumerate(kernel.shape))
    results: list[View] = []
    stages: list[tuple[Sequence[Work], Reduce]] = []
    for fold, term in kernel.stages:
        stage = Stage(fold, _reading(term, results, kernel.shape))
        result = View.temporary(kept, stage.type.value)
        partials = cut(Reduce(result, accumulator(stage.type), kernel.shape, kernel.axes, (stage,)))
        stages.append((partials.work, _fold_partials(result, fold, partials)))
        results.append(result)
    return SplitReduction(stages, Map(kernel.output, _reading(kernel.epilogue, results, kernel.output.shape)))


def _fold_partials(result: View, fold: Fold, partials: Partials[Work]) -> Reduce:
    value = load(partials.totals)
    stages = [Stage(ARG_FOLDS.get(fold, fold), value)]
    if fold in ARG_FOLDS:  # the first position among those that hold the extreme
        assert partials.position is not None
        is_best = value.equals(accumulator(value.type)) | ~value.equals(value)
        stages.append(Stage(Fold.MIN, select(is_best, partials.position, _NO_POSITION)))
    total = accumulator(stages[-1].type, len(stages) - 1)
    return Reduce(result, total, partials.totals.shape, partials.axes, tuple(stages))


def _reading(expression: Expr, results: list[View], shape: Shape) -> Expr:
    """The expression with loads of the finished results in place of accumulators."""

    def rule(node: Expr) -> Expr:
        return load(results[node.number].broadcast(shape)) if isinstance(node, Accumulator) else node

    return transform(expression, rule)
