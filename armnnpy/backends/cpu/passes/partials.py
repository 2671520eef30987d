"""When and how CpuAcc cuts a long reduction with few results into partial results.

The cut depends only on the shape, so any number of threads gives the same bits.
"""

import dataclasses
import math

from armnnpy.backends.cpu.codegen.reduce import normalized, term_views
from armnnpy.compiler.ir.expr import map_views
from armnnpy.compiler.ir.kernels import Kernel, Reduce, Stage
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.split_reduction import ARG_FOLDS, Partials, split_reduction
from armnnpy.sizes import is_fixed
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
    if not isinstance(kernel, Reduce) or not is_fixed(*kernel.shape) or math.prod(kernel.shape) < _FEWEST_TERMS:
        return [kernel]
    if any(stage.fold in ARG_FOLDS for stage in kernel.stages):
        return [kernel]
    whole = normalized(kernel)
    axis = max(whole.axes, key=whole.shape.__getitem__)
    kept = tuple(1 if each in whole.axes else size for each, size in enumerate(whole.shape))
    before, channels = math.prod(kept[:axis]), math.prod(kept[axis:])
    interleaved = 1 < channels < _FEW_CHANNELS and any(view.strides[axis] == channels for view in term_views(whole))
    cut = _BLOCKS if before < _BLOCKS and channels <= 512 else 1, _NEIGHBOURS if interleaved else 1
    if cut == (1, 1) or whole.shape[axis] < 32 * math.prod(cut):
        return [kernel]
    stages, epilogue = split_reduction(whole, lambda stage: _fold_in_pieces(stage, axis, *cut))
    return [*(each for pieces, last in stages for each in (*pieces, last)), epilogue]


def _fold_in_pieces(whole: Reduce, axis: int, blocks: int, neighbours: int) -> Partials[Reduce]:
    ((fold, term),), result = whole.stages, whole.output
    pieces = blocks * neighbours
    length, rest = divmod(whole.shape[axis], pieces)
    partials = View.temporary(_with_axis(result.shape, axis, pieces + bool(rest)), result.dtype)

    def part(output: View, start: int, sizes: Shape, reduced: int) -> Reduce:
        """Folds the terms from `start`. Their axis becomes axes of these sizes, and number `reduced` is folded."""
        shape = _with_axis(whole.shape, axis, *sizes)
        own = map_views(term, lambda view: view.slice(axis, start, math.prod(sizes)).reshape(shape))
        before = [each for each in whole.axes if each < axis]
        after = [each + len(sizes) - 1 for each in whole.axes if each > axis]
        return Reduce(output, whole.epilogue, shape, (*before, axis + reduced, *after), (Stage(fold, own),))

    main = partials.slice(axis, 0, pieces).reshape(_with_axis(result.shape, axis, blocks, 1, neighbours))
    kernels = [part(main, 0, (blocks, length, neighbours), 1)]
    if rest:
        kernels.append(part(partials.slice(axis, pieces, 1), pieces * length, (rest,), 0))
    return Partials(kernels, partials, (axis,))


def _with_axis(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
