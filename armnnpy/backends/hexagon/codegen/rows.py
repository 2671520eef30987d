"""Emits a `Reduce` one row at a time, which suits any of them: a softmax, or one with no adjacent elements."""

from collections.abc import Sequence

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.folds import FOLDS, identity
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.scalar import Scalar
from armnnpy.backends.hexagon.codegen.vector import Block, can_vectorize, has_vector_epilogue
from armnnpy.backends.hexagon.codegen.wide import Wide
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes
from armnnpy.compiler.ir.kernels import Reduce, Stage
from armnnpy.compiler.llvm import I64, Value, Variable
from armnnpy.compiler.llvm.builder import Index
from armnnpy.compiler.llvm.operations import REGISTER_TYPES

SHORTEST_VECTOR_ROW = 16


def emit_by_rows(frame: Frame, kernel: Reduce) -> None:
    first, last = kernel.axes[0], kernel.axes[-1]
    kept, reduced = kernel.shape[:first], kernel.shape[first:]
    long_rows = frame.hvx and reduced[-1] >= SHORTEST_VECTOR_ROW
    for outer in frame.each(kept):
        totals: list[Value] = []
        for stage in kernel.stages:
            fold = _fold_vectors if long_rows and can_vectorize([stage.term], last) else _fold_scalars
            totals.append(fold(frame, stage, outer, reduced, _row_invariants(frame, stage.term, totals)))
        shared = _row_invariants(frame, kernel.epilogue, totals)
        if kernel.keeps_shape and long_rows and has_vector_epilogue(kernel, last):
            for inner in frame.each(reduced[:-1]):
                for start, count in frame.blocks(reduced[-1]):
                    Block(frame, [*outer, *inner, start], last, count, (), shared).store(kernel.output, kernel.epilogue)
        else:
            for inner in frame.each(reduced if kernel.keeps_shape else ()):
                Scalar(frame, [*outer, *inner], (), shared).store(kernel.output, kernel.epilogue)


def _row_invariants(frame: Frame, root: Expr, totals: Sequence[Value]) -> dict[Expr, Value]:
    """Computes what is the same all along a row, such as the reciprocal in a softmax."""
    row = Scalar(frame, (), totals)
    for node in nodes([root]):
        if node.op is not Op.LOAD and all(arg in row.values for arg in node.args):
            row.value(node)
    return row.values


def _start(frame: Frame, stage: Stage) -> Value:
    return frame.function.constant(REGISTER_TYPES[stage.type], identity(stage.fold, stage.type.value))


def _fold_scalars(
    frame: Frame, stage: Stage, outer: list[Index], reduced: Sequence[int], shared: dict[Expr, Value]
) -> Value:
    total = Variable(_start(frame, stage))
    for inner in frame.each(reduced):
        total.set(FOLDS[stage.fold](total.get(), Scalar(frame, [*outer, *inner], (), shared).value(stage.term)))
    return total.get()


def _fold_vectors(
    frame: Frame, stage: Stage, outer: list[Index], reduced: Sequence[int], shared: dict[Expr, Value]
) -> Value:
    """Folds the row into one vector of 64-bit lanes, and that into a scalar."""
    fold, last = FOLDS[stage.fold], len(outer) + len(reduced) - 1
    nothing = Wide.splat(_start(frame, stage).convert(I64))
    low, high = Variable(nothing.low), Variable(nothing.high)
    for inner in frame.each(reduced[:-1]):
        for start, count in frame.blocks(reduced[-1]):
            terms = Block(frame, [*outer, *inner, start], last, count, (), shared).words(stage.term)
            for number, term in enumerate(terms):
                wide = term if stage.type is Type.LONG else Wide.extending(term)
                size = 4 * count - number * hvx.WIDTH
                low_words = hvx.first_bytes(size, wide.low, nothing.low)
                high_words = hvx.first_bytes(size, wide.high, nothing.high)
                total = fold(Wide(low.get(), high.get()), Wide(low_words, high_words))
                low.set(total.low)
                high.set(total.high)
    total = Wide(low.get(), high.get())
    for distance in (64, 32, 16, 8, 4):
        total = fold(total, Wide(hvx.call("vror", total.low, distance), hvx.call("vror", total.high, distance)))
    words = total.low.lane(0).convert(I64, signed=False) | total.high.lane(0).convert(I64) << 32
    return words.convert(REGISTER_TYPES[stage.type])
