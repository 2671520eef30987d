"""Rounding to number formats that numpy lacks."""

import numpy as np

from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers.narrow_formats import INTEGER_RANGES, BlockQuantizationDescriptor, NarrowDescriptor, NarrowFormat
from armnnpy.tensor import Array


class RefNarrowWorkload(RefWorkload[NarrowDescriptor]):
    def compute(self, x: Array) -> Array:
        if self.descriptor.format in INTEGER_RANGES:
            return np.clip(x, *INTEGER_RANGES[self.descriptor.format])
        # bfloat16 is the upper half of a float32.
        bits = x.view(np.uint32)
        rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000
        return np.where(np.isnan(x), x, rounded.view(np.float32))


class RefBlockQuantizationWorkload(RefWorkload[BlockQuantizationDescriptor]):
    def compute(self, x: Array) -> Array:
        blocks = x.reshape(-1, self.descriptor.size)
        least_step = np.abs(blocks).max(1, keepdims=True) / np.float32(self.descriptor.reach)
        exponent = np.ceil(np.log2(np.maximum(least_step, np.finfo(np.float32).tiny), dtype=np.float64))
        step = np.exp2(exponent)
        return np.clip(np.rint(blocks / step), *INTEGER_RANGES[NarrowFormat.INT4]) * step
