"""Depthwise convolution on Hexagon."""

import math
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.hexagon.passes.legalize import legalize
from armnnpy.backends.hexagon.passes.windows import pad_source, padded_shape, weighted_as_reduction
from armnnpy.backends.hexagon.workloads.reduce import HexagonReduceWorkload
from armnnpy.compiler.ir.kernels import Depthwise, Kernel, Map, Reduce, Weighted


class HexagonDepthwiseWorkload(HexagonReduceWorkload):
    """Pads the source with its zero point, then sums each window's products with 16-bit weights."""

    families = (Map, Reduce, Depthwise)

    @classmethod
    def decline(cls, kernel: Kernel) -> str | None:
        return super().decline(kernel) or decline_wide_factors(kernel)

    @classmethod
    def largest_buffer(cls, kernel: Kernel) -> int:
        padded = math.prod(padded_shape(kernel)) if isinstance(kernel, Depthwise) else 0
        return max(padded, super().largest_buffer(kernel))

    @classmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        if not isinstance(kernel, Depthwise):
            yield from super().prepare(kernel, hvx)
            return
        source = yield from pad_source(kernel, kernel.source_zero)
        yield weighted_as_reduction(legalize(kernel), source)


def decline_wide_factors(kernel: Kernel) -> str | None:
    """The reason to refuse a kernel with weights whose factors or zero points do not fit a byte, or None."""
    if isinstance(kernel, Weighted):
        for zero, dtype in ((kernel.source_zero, kernel.source.dtype), (kernel.weight_zero, kernel.weights.dtype)):
            if dtype.itemsize != 1 or not np.iinfo(dtype).min <= zero <= np.iinfo(dtype).max:
                return "it multiplies only 8-bit values with 8-bit zero points"
    return None
