"""Long reductions with few results, in two stages: many partial results first, and then those.

The cut depends only on the shape, so any number of threads gives the same bits.
"""

import dataclasses
import math
from collections.abc import Iterator

from armnnpy.backends.cpu.codegen.reduce import normalized, term_views
from armnnpy.compiler.ir.expr import Accumulator, Expr, accumulator, load, map_views, transform
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Reduce, Stage
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Shape

_FEWEST_TERMS = 1 << 15
_BLOCKS = 16
"""Threads share so many blocks of terms."""
_FEW_CHANNELS = 16
_NEIGHBOURS = 16
"""With few channels, so many neighbouring pixels are summed apart, which fills the vectors."""


def with_partial_results(layer: LoweredLayer) -> LoweredLayer:
    return dataclasses.replace(layer, kernels=[piece for kernel in layer.kernels for piece in in_two_stages(kernel)])


def in_two_stages(kernel: Kernel) -> list[Kernel]:
    """Kernels that do the same work: the kernel itself, unless cutting it pays."""
    if not isinstance(kernel, Reduce) or math.prod(kernel.shape) < _FEWEST_TERMS:
        return [kernel]
    if any(stage.fold in (Fold.ARG_MAX, Fold.ARG_MIN) for stage in kernel.stages):
        return [kernel]
    whole = normalized(kernel)
    axis = max(whole.axes, key=whole.shape.__getitem__)
    kept = tuple(1 if each in whole.axes else size for each, size in enumerate(whole.shape))
    before, channels = math.prod(kept[:axis]), math.prod(kept[axis:])
    interleaved = 1 < channels < _FEW_CHANNELS and any(view.strides[axis] == channels for view in term_views(whole))
    cut = _BLOCKS if before < _BLOCKS and channels <= 512 else 1, _NEIGHBOURS if interleaved else 1
    if cut == (1, 1) or whole.shape[axis] < 32 * math.prod(cut):
        return [kernel]
    kernels: list[Kernel] = []
    results: list[View] = []
    for fold, term in whole.stages:
        stage = Stage(fold, _reading(term, results, whole.shape))
        results.append(View.temporary(kept, term.type.value))
        kernels += _fold_in_pieces(results[-1], stage, whole, axis, cut)
    return [*kernels, Map(whole.output, _reading(whole.epilogue, results, whole.output.shape))]


def _fold_in_pieces(result: View, stage: Stage, whole: Reduce, axis: int, cut: tuple[int, int]) -> Iterator[Reduce]:
    (blocks, neighbours), total = cut, accumulator(stage.type)
    pieces = blocks * neighbours
    length, rest = divmod(whole.shape[axis], pieces)
    partials = View.temporary(_with_axis(result.shape, axis, pieces + bool(rest)), result.dtype)

    def part(output: View, start: int, sizes: Shape, reduced: int) -> Reduce:
        """Over the terms from `start`, whose axis becomes axes of these sizes."""
        shape = _with_axis(whole.shape, axis, *sizes)
        term = map_views(stage.term, lambda view: view.slice(axis, start, math.prod(sizes)).reshape(shape))
        axes = tuple(each + (reduced if each == axis else (each > axis) * (len(sizes) - 1)) for each in whole.axes)
        return Reduce(output, total, shape, axes, (Stage(stage.fold, term),))

    main = partials.slice(axis, 0, pieces).reshape(_with_axis(result.shape, axis, blocks, 1, neighbours))
    yield part(main, 0, (blocks, length, neighbours), 1)
    if rest:
        yield part(partials.slice(axis, pieces, 1), pieces * length, (rest,), 0)
    yield Reduce(result, total, partials.shape, (axis,), (Stage(stage.fold, load(partials)),))


def _reading(expression: Expr, results: list[View], shape: Shape) -> Expr:
    """With loads of the finished results in place of accumulators."""
    return transform(
        expression, lambda node: load(results[node.number].broadcast(shape)) if isinstance(node, Accumulator) else node
    )


def _with_axis(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
