"""Elementwise kernels, copies and gathers."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from armnnpy.backends.cl.codegen.indexing import is_aligned
from armnnpy.backends.cl.codegen.layout import TEXEL, count_images
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.sizes import is_fixed, upper_bound
from armnnpy.utils.integers import ceil_div

_MOST_MERGED = 12
_MOST_WRITTEN_IMAGES = 1


@dataclasses.dataclass(frozen=True, eq=False)
class ShiftedMap(Map):
    """A map whose output lies `shift` elements further on in its tensor: an INT that is known only during the run."""

    shift: Expr

    @property
    def expressions(self) -> list[Expr]:
        return [self.shift, self.epilogue]

    def with_expressions(self, change: Callable[[Expr], Expr]) -> Self:
        return dataclasses.replace(self, epilogue=change(self.epilogue), shift=change(self.shift))


def batches(kernels: Sequence[Kernel], target: Target) -> list[list[Any]]:
    """The kernels in order, each alone, except that independent maps come together."""
    found: list[list[Any]] = []
    for kernel in kernels:
        if isinstance(kernel, Map) and found and isinstance(found[-1][0], Map) and _can_join(found[-1], kernel, target):
            found[-1].append(kernel)
        else:
            found.append([kernel])
    return found


def _can_join(maps: Sequence[Map], other: Map, target: Target) -> bool:
    """Whether one launch can run the map together with these, in no particular order."""
    written = {each.output.tensor for each in (*maps, other)}
    read = {view.tensor for each in (*maps, other) for view in each.sources}
    return (
        len(maps) < _MOST_MERGED
        and not written & read
        and len(written | read) <= target.traits.max_arguments // 4
        and count_images(target.layouts, read) <= target.traits.max_images
        and count_images(target.layouts, written) <= _MOST_WRITTEN_IMAGES
        and not any(_may_overlap(each.output, other.output) for each in maps)
    )


def generate(maps: Sequence[Map], target: Target) -> KernelCode:
    source, calls, groups = Source(target), list[str](), 0
    threads = target.traits.group_near(128)
    for number, kernel in enumerate(maps):
        output = kernel.output
        shift = kernel.shift if isinstance(kernel, ShiftedMap) else None
        kernel = Map(output, legalize_rescales(kernel.epilogue, output.shape))
        index = {"element": range(len(output.shape))}
        lanes = next((each for each in _worthwhile_lanes(kernel, target) if is_aligned(output, index, each)), 1)
        lanes = lanes if shift is None else 1
        source.store_function(Signature(f"map{number}", index, lanes), kernel.epilogue, output, shift)
        calls.insert(0, f"MAP(map{number}, {source.unsigned(groups)}, {source.unsigned(output.size)}, {lanes})")
        groups += ceil_div(output.size, lanes * threads)
    source.define(MAPS=" ".join(calls))
    source.include("map")
    return source.code("map", groups, threads)


def _worthwhile_lanes(kernel: Map, target: Target) -> list[int]:
    """A small map is as quick with a thread for each element, and builds sooner.

    In a persistent kernel it is quicker still as one block, which can follow another such step without waiting.
    """
    size, traits = upper_bound(kernel.output.size), target.traits
    if target.layouts[kernel.output.tensor].image or size > 256 * traits.units:
        return [TEXEL]
    if traits.in_sequence and size > traits.max_group:
        return [lanes for lanes in (TEXEL, 2 * TEXEL) if size <= lanes * traits.max_group]
    return []


def _may_overlap(first: View, second: View) -> bool:
    if first.tensor is not second.tensor:
        return False
    if not all(is_fixed(*view.tensor.shape, *view.shape, *view.strides, view.offset) for view in (first, second)):
        return True
    # numpy solves this from the strides alone: the memory is never touched.
    cells = np.empty(first.tensor.info.size, np.uint8)
    a, b = (np.ndarray(view.shape, np.uint8, cells, view.offset, view.strides) for view in (first, second))
    return bool(np.may_share_memory(a, b, max_work=1000))  # type: ignore[arg-type]
