"""How GpuAcc cuts a long reduction in two: one launch folds chunks of the terms, and the next their totals."""

import dataclasses
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen import reduce
from armnnpy.backends.cl.codegen.reduce_pairs import StagePair
from armnnpy.backends.cl.codegen.reduce_shape import ReduceVariant, ThreadPlan, main_view, plan_threads, widest_vector
from armnnpy.backends.cl.codegen.source import KernelCode, Target
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.split_reduction import ARG_FOLDS, Partials
from armnnpy.sizes import common_divisor, upper_bound
from armnnpy.tensor import Shape

_NARROWEST_COLUMNS = 32


class _Cut(NamedTuple):
    """The first launch of a cut reduction, which folds `ways` neighbouring pixels apart."""

    kernel: Reduce
    plan: ThreadPlan
    ways: int

    @staticmethod
    def of(kernel: Reduce, variant: ReduceVariant, target: Target) -> "_Cut":
        ways, pair = _interleaving(kernel, target), StagePair.of(kernel)
        first = _interleaved(kernel, ways) if ways > 1 else kernel
        if pair is not None:  # its mean is then that of fewer terms
            first = dataclasses.replace(first, stages=pair.stages(first.stages[0].term, first.count))
        return _Cut(first, plan_threads(first, variant, target, may_chunk=True)._replace(is_paired=bool(pair)), ways)

    @property
    def shape(self) -> Shape:
        """That of its partial results."""
        shape = [1 if axis in self.kernel.axes else size for axis, size in enumerate(self.kernel.shape)]
        shape[self.kernel.axes[0]] = self.plan.chunks
        return tuple(shape)

    def as_terms(self, partial: View) -> View:
        """Partial results as the second launch sees them, with the pixels that were apart among the terms again."""
        shape = self.shape
        return partial.reshape((*shape[:-3], shape[-3] * self.ways, shape[-1])) if self.ways > 1 else partial

    def code(self, partials: list[View], target: Target) -> KernelCode:
        return reduce.generate(dataclasses.replace(self.kernel, output=partials[0]), self.plan, target, partials)


def fold_chunks(kernel: Reduce, variant: ReduceVariant, target: Target) -> Partials[KernelCode]:
    """The first launch of a reduction with one stage, and where it leaves each chunk's total."""
    ((fold, term),), cut = kernel.stages, _Cut.of(kernel, variant, target)
    totals = View.temporary(cut.shape, term.type.value)
    if fold not in ARG_FOLDS:
        return Partials([cut.code([totals], target)], cut.as_terms(totals), kernel.axes)
    places = View.temporary(cut.shape, np.int32)
    terms = cut.as_terms(places)
    position = load(terms)
    if cut.ways > 1:
        phase = np.arange(terms.shape[-2], dtype=np.int32)[:, None] % cut.ways
        position = position * cut.ways + load(View.constant(phase).broadcast(terms.shape))
    return Partials([cut.code([totals, places], target)], cut.as_terms(totals), kernel.axes, position)


def fold_pair_in_chunks(kernel: Reduce, pair: StagePair, variant: ReduceVariant, target: Target) -> list[KernelCode]:
    """Both launches of a reduction whose two stages share one pass."""
    cut = _Cut.of(kernel, variant, target)
    # Within a chunk, the second stage counts from that chunk's own mean or peak.
    firsts, seconds = (View.temporary(cut.shape, np.float32) for _ in range(2))
    shape, axis = cut.as_terms(firsts).shape, kernel.axes[0]
    counts = np.minimum(cut.kernel.count - cut.plan.span * np.arange(cut.plan.chunks), cut.plan.span)
    counts = counts.repeat(shape[axis] // cut.plan.chunks).reshape(-1, *[1] * (len(shape) - axis - 1))
    terms = cut.as_terms(firsts), cut.as_terms(seconds), View.constant(counts, np.float32).broadcast(shape)
    first, second, count = map(load, terms)
    merge = dataclasses.replace(kernel, shape=shape, stages=pair.merging(first, second, count, kernel.count))
    return [cut.code([firsts, seconds], target), fold_totals(merge, variant, target)]


def fold_totals(kernel: Reduce, variant: ReduceVariant, target: Target) -> KernelCode:
    """The second launch, which is never cut again."""
    kernel = kernel.simplified()
    return reduce.generate(kernel, plan_threads(kernel, variant, target, may_chunk=False), target)


def _interleaved(kernel: Reduce, ways: int) -> Reduce:
    """A few channels make poor vectors, so neighbouring pixels count as more channels until the second launch."""
    *outer, pixels, channels = kernel.shape
    wider = (*outer, pixels // ways, ways, channels)
    stages = kernel.with_views(lambda view: view.reshape(wider) if view.shape == kernel.shape else view).stages
    return dataclasses.replace(kernel, stages=stages, shape=wider)


def _interleaving(kernel: Reduce, target: Target) -> int:
    """How many neighbouring pixels to fold apart."""
    rank, view = len(kernel.shape), main_view(kernel)
    if rank < 2 or kernel.axes[-1] != rank - 2 or upper_bound(kernel.shape[-1]) >= _NARROWEST_COLUMNS:
        return 1
    lanes = widest_vector(view, target)
    return common_divisor(kernel.shape[-2], 4 * lanes // common_divisor(kernel.shape[-1], 4 * lanes))
