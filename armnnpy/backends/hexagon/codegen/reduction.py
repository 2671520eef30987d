"""Emits a `Reduce` whose axes come last. Pooling and depthwise convolution are such reductions too."""

from collections.abc import Callable

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.folds import FOLDS, ByteSums, WeightedSums, start_fold
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.vector import Block, store_epilogue
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.llvm import Value
from armnnpy.compiler.llvm.builder import Index

_UNROLLED_TAPS = 9
_UNROLLED_BLOCKS = 4

_BlockFold = Callable[[Frame, Reduce, list[Index], int], list[list[Value]]]
"""Folds a block of outputs, and returns the words of each stage's accumulators."""


def emit_across_outputs(frame: Frame, kernel: Reduce) -> None:
    """Each lane folds the terms of its own output, as in NHWC pooling."""
    _emit_blocks(frame, kernel, _across)


def emit_along_terms(frame: Frame, kernel: Reduce) -> None:
    """The lanes share the terms of one output, as in NCHW pooling."""
    _emit_blocks(frame, kernel, _along)


def _emit_blocks(frame: Frame, kernel: Reduce, fold_block: _BlockFold) -> None:
    lanes = kernel.axes[0] - 1
    for start, count in frame.blocks(kernel.shape[lanes]):
        for outer in frame.each(kernel.shape[:lanes]):
            index = [*outer, start]
            store_epilogue(frame, kernel, index, lanes, count, fold_block(frame, kernel, index, count))


def _across(frame: Frame, kernel: Reduce, index: list[Index], count: int) -> list[list[Value]]:
    lanes = len(index) - 1
    totals = [start_fold(frame, stage, Block(frame, index, lanes, count), WeightedSums) for stage in kernel.stages]
    for inner in frame.each(kernel.shape[lanes + 1 :], _UNROLLED_TAPS if len(totals) == 1 else 1):
        block = Block(frame, [*index, *inner], lanes, count)
        for total in totals:
            total.add(block)
    return [total.words() for total in totals]


def _along(frame: Frame, kernel: Reduce, index: list[Index], count: int) -> list[list[Value]]:
    """Folds each output's terms into a vector. A tree then folds each of those vectors into one lane."""
    parts, last = hvx.vectors_for(count), len(kernel.shape) - 1
    leaves, branches = parts * hvx.WORDS, parts * (hvx.WORDS - 1)
    trees = [frame.function.stack(hvx.VECTOR, leaves + branches) for _ in kernel.stages]
    for (lane,) in frame.each([count]):
        output = [*index[:-1], index[-1] + lane]
        probe = Block(frame, output, last, min(kernel.shape[last], hvx.WIDTH))
        totals = [start_fold(frame, stage, probe, ByteSums) for stage in kernel.stages]
        for inner in frame.each(kernel.shape[len(index) : last]):
            for start, length in frame.blocks(kernel.shape[last], _UNROLLED_BLOCKS if len(totals) == 1 else 1):
                block = Block(frame, [*output, *inner, start], last, length)
                for total in totals:
                    total.add(block, masked=True)
        for tree, total in zip(trees, totals):
            hvx.store(tree + lane * hvx.WORDS, [total.folded()])
    for stage, tree in zip(kernel.stages, trees):
        for (spare,) in frame.each([leaves - count]):  # LLVM may assume anything of memory that was never written
            hvx.store(tree + (spare + count) * hvx.WORDS, [frame.function.constant(hvx.VECTOR, 0)])
        for (branch,) in frame.each([branches]):
            low, high = (hvx.load(tree + branch * hvx.WORDS * 2, number) for number in range(2))
            evens, odds = hvx.halves(hvx.call("vdealvdd", high, low, -4, result=hvx.PAIR))
            hvx.store(tree + (branch + leaves) * hvx.WORDS, [FOLDS[stage.fold](evens, odds)])
    return [[hvx.load(tree, 2 * branches + part) for part in range(parts)] for tree in trees]
