"""Choosing how the threads of a reduction share its work."""

import math
from typing import NamedTuple

from armnnpy.backends.cl.codegen.indexing import Index, is_aligned, power_at_least, power_at_most
from armnnpy.backends.cl.codegen.reduce_pairs import StagePair
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.compiler.ir.expr import views_in
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import is_fixed, modest
from armnnpy.utils.integers import align, ceil_div

_VECTOR_BYTES = 16
_LONGEST_STAGED_ROW = 128
_TURNS_PER_CHUNK = 16
_SMALLEST_CHUNKED = 1 << 17
"""With fewer terms than this, a second launch costs more than it saves. In a sequence it costs less."""


class ReduceVariant(NamedTuple):
    threads: int
    batch: int
    """How many vectors a thread loads at a time."""
    load: int
    """How many threads to aim at for each compute unit."""


class ThreadPlan(NamedTuple):
    """How the threads share a reduction. A work group makes `across` results, with `along` threads for each.

    The terms are cut into `chunks` of `span` each. A thread loads `batch` vectors of `lanes` at a time, which run along
    the terms if `is_inner`, and else across the results. Rows of `staged` are first copied to local memory.
    With `is_paired`, two stages share one pass.
    """

    is_inner: bool
    lanes: int
    across: int
    along: int
    batch: int
    chunks: int
    span: int
    staged: View | None = None
    is_paired: bool = False

    @property
    def kept_lanes(self) -> int:
        return 1 if self.is_inner else self.lanes

    @property
    def folded_lanes(self) -> int:
        return self.lanes if self.is_inner else 1


def index_of(kernel: Reduce, is_inner: bool) -> Index:
    kept = [axis for axis in range(len(kernel.shape)) if axis not in kernel.axes]
    return {"kept": kept, "folded": kernel.axes} if is_inner else {"folded": kernel.axes, "kept": kept}


def kept_count(kernel: Reduce) -> int:
    """The product of the axes that are not reduced: how many separate reductions the kernel does."""
    return math.prod(size for axis, size in enumerate(kernel.shape) if axis not in kernel.axes)


def main_view(kernel: Reduce) -> View:
    """The view that the stages read most of."""
    views = views_in(stage.term for stage in kernel.stages) or [kernel.output.broadcast(kernel.shape)]
    return max(views, key=lambda view: math.prod(modest(size) for size, step in zip(view.shape, view.strides) if step))


def widest_vector(view: View, target: Target) -> int:
    return min(_VECTOR_BYTES // target.layouts[view.tensor].dtype.itemsize, 8)


def plan_threads(kernel: Reduce, variant: ReduceVariant, target: Target, may_chunk: bool) -> ThreadPlan:
    view, traits = main_view(kernel), target.traits
    kept, count = modest(kept_count(kernel)), _count_to_plan_for(kernel)
    size = kept * count
    moving = [axis for axis in range(len(kernel.shape)) if view.varies_along(axis)]
    is_inner = bool(moving) and min(moving, key=lambda axis: abs(modest(view.strides[axis]))) in kernel.axes
    index, wanted = index_of(kernel, is_inner), max(variant.load * traits.units, 1)
    pair, lanes = StagePair.of(kernel), widest_vector(view, target)
    if pair and not is_inner:  # each lane then has five running values
        lanes = min(lanes, 4)
    # A small reduction is quickest with as many threads as it can use.
    while lanes > 1 and (not is_aligned(view, index, lanes) or size < lanes * min(wanted, 64 * traits.units)):
        lanes //= 2
    columns, steps = (kept, ceil_div(count, lanes)) if is_inner else (ceil_div(kept, lanes), count)
    local_bytes = traits.local_bytes - 1024
    # A few terms are still in registers for a second pass.
    is_paired = steps > variant.batch and pair is not None
    passes = 1 if is_paired else len(kernel.stages)
    thread_bytes = 12 * passes * (1 if is_inner else lanes)  # a total and a position for each pass
    threads = min(variant.threads, power_at_most(local_bytes / thread_bytes))
    if staged := _staged_plan(kernel, view, is_inner and lanes * view.dtype.itemsize < 8, threads, target):
        return staged

    # Threads share an output to fill the device, or to read one row side by side.
    along = power_at_least(wanted / columns)
    along = min(along, power_at_least(steps / (variant.batch if columns * steps > 4 * wanted else 1)))
    if not traits.is_gpu:
        along = 1
    elif is_inner:
        along = min(max(along, min(32, power_at_least(steps / variant.batch))), threads)
    else:
        side_by_side = min(_innermost(kernel, view) // lanes or 1, 8 if columns * steps < 4 * wanted else 32)
        if passes > 1:  # later ones then find the group's values still in the cache
            along = max(along, power_at_least(steps / (2 * variant.batch)))
        along = min(along, power_at_most(threads / side_by_side))
    across = min(threads // along, columns)
    if not is_inner and 1 < (run := _innermost(kernel, view) // lanes) <= across:
        across -= across % run

    # How many times more work the device has room for.
    starved = wanted / (columns * along) if traits.is_gpu else traits.units * 4 / ceil_div(columns, across)
    chunks = 1
    if may_chunk and starved >= 2 and size >= _SMALLEST_CHUNKED // (8 if traits.in_sequence else 1):
        chunks = max(min(math.ceil(starved), steps // (along * variant.batch * 2)), 1)
        if is_inner and traits.is_gpu:  # with many short chunks, no unit is left working alone at the end
            chunks = max(chunks, min(steps // (along * _TURNS_PER_CHUNK), 16 * chunks))
    turns = ceil_div(steps, along * chunks)
    batch = ceil_div(turns, ceil_div(turns, variant.batch))
    span = ceil_div(turns, batch) * batch * along * (lanes if is_inner else 1)
    chunks = ceil_div(count, span)
    if not is_fixed(kernel.count):  # the chunks stay as many, and the last ones may be empty
        span = align(ceil_div(kernel.count, chunks), batch * along * (lanes if is_inner else 1))
    return ThreadPlan(is_inner, lanes, across, along, batch, chunks, span, None, is_paired)


def _count_to_plan_for(kernel: Reduce) -> int:
    """The count of terms to plan threads for.

    A few sums of run-time length are planned as long ones, since idle threads cost little and too few cost much.
    """
    kept, count = kept_count(kernel), modest(kernel.count)
    if is_fixed(kernel.count) or not is_fixed(kept) or kernel.keeps_shape:
        return count
    return max(count, ceil_div(_SMALLEST_CHUNKED, kept))


def _innermost(kernel: Reduce, view: View) -> int:
    """How many kept elements lie side by side."""
    last = max(kernel.axes, default=-1)
    return modest(math.prod(view.shape[last + 1 :]))


def _staged_plan(kernel: Reduce, view: View, is_unaligned: bool, threads: int, target: Target) -> ThreadPlan | None:
    """For many short rows that are one run in memory, but do not each start on a vector."""
    count, traits, layout = kernel.count, target.traits, target.layouts[view.tensor]
    size, lanes = layout.dtype.itemsize, _VECTOR_BYTES // layout.dtype.itemsize
    is_run = view.is_dense and view.offset % lanes == 0 and kernel.axes == (len(kernel.shape) - 1,)
    is_short = is_fixed(count) and 4 < count <= _LONGEST_STAGED_ROW
    if not (traits.is_gpu and is_unaligned and is_run and is_short) or layout.image:
        return None
    across = min(threads, power_at_most(traits.local_bytes / 2 / (count * size)))
    along = min(power_at_least(count * size / 128), threads // across)
    if StagePair.of(kernel) is StagePair.EXPONENTIALS:  # measured: sharing so short a row costs more than it saves
        along = 1
    if across < lanes or modest(view.size) < across * count * traits.units:
        return None
    batch = ceil_div(count, along)
    return ThreadPlan(True, 1, across, along, batch, 1, batch * along, view)
