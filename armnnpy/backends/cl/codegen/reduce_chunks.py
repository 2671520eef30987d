"""How GpuAcc cuts a long reduction in two: one launch folds chunks of the terms, and the next their totals."""

import dataclasses
import math

import numpy as np

from armnnpy.backends.cl.codegen import reduce
from armnnpy.backends.cl.codegen.reduce_shape import ReduceVariant, main_view, plan_threads, widest_vector
from armnnpy.backends.cl.codegen.source import KernelCode, Target
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.split_reduction import ARG_FOLDS, Partials

_NARROWEST_COLUMNS = 32


def fold_chunks(kernel: Reduce, variant: ReduceVariant, target: Target) -> Partials[KernelCode]:
    """The first launch of a reduction with one stage, and where it leaves each chunk's total."""
    ((fold, term),) = kernel.stages
    ways = _interleaving(kernel, target)
    first = _interleaved(kernel, ways) if ways > 1 else kernel
    plan = plan_threads(first, variant, target, may_chunk=True)
    shape = [1 if axis in kernel.axes else size for axis, size in enumerate(first.shape)]
    shape[kernel.axes[0]] = plan.chunks
    totals, places = View.temporary(shape, term.type.value), View.temporary(shape, np.int32)
    first = dataclasses.replace(first, output=totals)
    code = reduce.generate(first, plan, target, places if fold in ARG_FOLDS else None, partial=True)

    if ways > 1:
        shape = [*shape[:-3], shape[-3] * ways, shape[-1]]
    position = load(places.reshape(shape))
    if ways > 1:
        phase = np.arange(shape[-2], dtype=np.int32)[:, None] % ways
        position = position * ways + load(View.constant(phase).broadcast(shape))
    return Partials([code], totals.reshape(shape), kernel.axes, position if fold in ARG_FOLDS else None)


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
    if rank < 2 or kernel.axes[-1] != rank - 2 or kernel.shape[-1] >= _NARROWEST_COLUMNS:
        return 1
    lanes = widest_vector(view, target)
    return math.gcd(kernel.shape[-2], 4 * lanes // math.gcd(kernel.shape[-1], 4 * lanes))
