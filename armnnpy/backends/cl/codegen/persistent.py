"""Which kernels are short enough to run as steps of a persistent kernel: one launch that runs a sequence of them.

Queueing a launch takes NVIDIA's driver longer than most kernels run at batch 1. See kernels/sequence.cl.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import TypeGuard

from armnnpy.backends.cl.codegen import attention_tensor_cores
from armnnpy.backends.cl.codegen.attention import AttentionShape
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.compiler.ir.kernels import Attention, Convolution, DynamicRangeProduct, Kernel, MatMul
from armnnpy.sizes import modest

OVERLAPPING_STEPS = 8
"""How far apart two layers may be that a persistent kernel should be free to run side by side."""

_REGISTERS = 255
"""A persistent kernel has one work group on each compute unit, so each thread may use every register it can address."""
_ADDRESS_BYTES = 4096
"""The local memory in which it keeps its buffers' addresses."""

# What one compute unit gets through in about the time of a launch.
_MOST_BYTES = 150_000
_MOST_PRODUCTS = 1_000_000
_MOST_NARROW_PRODUCTS = 4_000_000

_HIDING_LOAD = 0.6


def are_launches_hidden(kernels: Sequence[Kernel], target: Target) -> bool:
    """Whether a model's kernels take so long that the host stays ahead. Each is then faster in a launch of its own."""
    return sum(_load([kernel], target) for kernel in kernels) > _HIDING_LOAD * len(kernels)


def persistent_kernel_target(kernels: Sequence[Kernel], target: Target) -> Target | None:
    """The target that makes these kernels steps of a persistent kernel, or None if they need their own launch."""
    traits, layouts = target.traits, target.layouts
    views = {view for kernel in kernels for view in (kernel.output, *kernel.sources)}
    has_room = traits.local_bytes >= 4 * _ADDRESS_BYTES
    if not (traits.sequences and has_room) or any(layouts[view.tensor].image for view in views):
        return None
    if _load(kernels, target) > 1:
        return None
    room = traits.local_bytes - _ADDRESS_BYTES
    units = target.own_units.get(kernels[0], traits.units)
    inside = dataclasses.replace(traits, in_sequence=True, registers=_REGISTERS, local_bytes=room, units=units)
    return dataclasses.replace(target, traits=inside)


def divide_units(kernels: Sequence[Kernel], target: Target) -> dict[Kernel, int]:
    """Each product's share of the compute units, where neighbouring steps read one tensor and nothing else.

    Such steps, like the projections before attention, then run side by side rather than in turn.
    """
    shares: dict[Kernel, int] = {}
    for first, kernel in enumerate(kernels):
        if kernel in shares or not _reads_only_its_source(kernel):
            continue
        following = kernels[first : first + OVERLAPPING_STEPS]
        products = [each for each in following if type(each) is Convolution]
        readers = [each for each in products if each.source.tensor is kernel.source.tensor]
        if len(readers) == 1:
            continue
        steps = list(itertools.takewhile(lambda each: _load([each], target) <= 1, following))
        siblings = [each for each in readers if each in steps and _reads_only_its_source(each)]
        if len(siblings) > 1:
            total = sum(map(_multiply_adds, siblings))
            shares |= {each: max(target.traits.units * _multiply_adds(each) // total, 1) for each in siblings}
    return shares


def _reads_only_its_source(kernel: Kernel) -> TypeGuard[Convolution]:
    return type(kernel) is Convolution and sum(not view.tensor.is_constant for view in kernel.sources) == 1


def _load(kernels: Sequence[Kernel], target: Target) -> float:
    """The kernels' work, as a share of the most that a step should have."""
    views = {view for kernel in kernels for view in (kernel.output, *kernel.sources)}
    counts = {view: min(modest(view.size), modest(view.tensor.info.size)) for view in views}
    moved = sum(count * target.layouts[view.tensor].dtype.itemsize for view, count in counts.items())
    work = sum(_product_work(kernel, target) for kernel in kernels)
    return max(moved / _MOST_BYTES, work) / target.traits.units


def _product_work(kernel: Kernel, target: Target) -> float:
    if isinstance(kernel, MatMul):
        return modest(kernel.output.size * kernel.left.shape[-1]) / _MOST_PRODUCTS
    if isinstance(kernel, DynamicRangeProduct):
        return modest(kernel.output.size) * kernel.weights.depth / _MOST_PRODUCTS
    if isinstance(kernel, Attention):
        groups, rows, keys, depth, width = map(modest, AttentionShape.of(kernel))
        is_narrow = target.fast_math and attention_tensor_cores.suits(kernel, target.traits)
        # Its groups are about as few and as large in a launch of its own, so it loses less here than a product does.
        return groups * rows * keys * (depth + width) / 2 / (_MOST_NARROW_PRODUCTS if is_narrow else _MOST_PRODUCTS)
    if not isinstance(kernel, Convolution):
        return 0
    is_narrow = target.traits.tensor_cores and (kernel.source.dtype.itemsize == 1 or target.fast_math)
    return _multiply_adds(kernel) / (_MOST_NARROW_PRODUCTS if is_narrow else _MOST_PRODUCTS)


def _multiply_adds(kernel: Convolution) -> int:
    return modest(kernel.output.size) * math.prod(kernel.weights.shape[1:])
