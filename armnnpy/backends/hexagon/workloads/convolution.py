"""Convolutions and fully connected layers on Hexagon."""

import math
from collections.abc import Iterator

from armnnpy.backends.hexagon.codegen.library import Emitter
from armnnpy.backends.hexagon.codegen.product import VrmpyProduct, emit_product
from armnnpy.backends.hexagon.passes.legalize import legalize
from armnnpy.backends.hexagon.passes.windows import (
    convolution_as_product,
    pad_source,
    padded_shape,
    weighted_as_reduction,
)
from armnnpy.backends.hexagon.workloads.depthwise import decline_wide_factors
from armnnpy.backends.hexagon.workloads.reduce import HexagonReduceWorkload
from armnnpy.compiler.ir.kernels import Convolution, Kernel, Map, Reduce

_SLOWEST_PRODUCTS_PER_SECOND = 5e7


class HexagonConvolutionWorkload(HexagonReduceWorkload):
    """Runs each group of channels as a matrix product by `vrmpy`, or without HVX as a reduction."""

    families = (Map, Reduce, Convolution)

    @classmethod
    def decline(cls, kernel: Kernel) -> str | None:
        return super().decline(kernel) or decline_wide_factors(kernel)

    @classmethod
    def largest_buffer(cls, kernel: Kernel) -> int:
        if not isinstance(kernel, Convolution):
            return super().largest_buffer(kernel)
        padded = padded_shape(kernel)
        batch, height, _, channels = padded
        runs = batch * height * kernel.window.output[1] * kernel.window.size[1]
        word_aligned = runs * (channels + 3)
        return max(math.prod(padded), word_aligned, super().largest_buffer(kernel))

    @classmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        if not isinstance(kernel, Convolution):
            yield from super().prepare(kernel, hvx)
            return
        for group in kernel.split_groups() if kernel.groups > 1 else [kernel]:
            source = yield from pad_source(group, group.source_zero)
            if hvx:
                yield from convolution_as_product(legalize(group), source)
            else:
                yield weighted_as_reduction(legalize(group), source)

    @classmethod
    def pick_variant(cls, kernel: Kernel, hvx: bool) -> Emitter:
        return emit_product if isinstance(kernel, VrmpyProduct) else super().pick_variant(kernel, hvx)

    @classmethod
    def slowest_seconds(cls, kernel: Kernel) -> float:
        seconds = super().slowest_seconds(kernel)
        if isinstance(kernel, VrmpyProduct):
            products = kernel.output.size * math.prod(kernel.patches.shape[-3:])
            seconds += products / _SLOWEST_PRODUCTS_PER_SECOND
        return seconds
