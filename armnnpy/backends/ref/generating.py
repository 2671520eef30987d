"""Layers that make values from shapes and parameters."""

import numpy as np

from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers import BroadcastArgsDescriptor, FillDescriptor, OneHotDescriptor, RangeDescriptor
from armnnpy.layers.generating import ShapeOnlyDescriptor, SizesDescriptor
from armnnpy.tensor import Array


class RefSizesWorkload(RefWorkload[SizesDescriptor]):
    def compute(self) -> Array:
        return np.array(self.descriptor.values)


class RefShapeWorkload(RefWorkload[ShapeOnlyDescriptor]):
    def compute(self, x: Array) -> list[Array]:
        return self.descriptor.fold(self.inputs) or []


class RefFillWorkload(RefWorkload[FillDescriptor]):
    def compute(self, value: Array) -> Array:
        return np.full(self.output.shape, value.reshape(()))


class RefRangeWorkload(RefWorkload[RangeDescriptor]):
    def compute(self) -> Array:
        # Repeated addition, with the rounding that it brings to floats.
        steps = np.full(self.output.shape, self.descriptor.delta, self.output.dtype)
        steps[:1] = self.descriptor.start
        return np.cumsum(steps, dtype=steps.dtype)


class RefOneHotWorkload(RefWorkload[OneHotDescriptor]):
    def compute(self, indices: Array, on: Array, off: Array) -> Array:
        hot = np.moveaxis(indices[..., None] == np.arange(self.descriptor.depth), -1, self.descriptor.axis)
        return np.where(hot, on.reshape(()), off.reshape(()))


class RefBroadcastArgsWorkload(RefWorkload[BroadcastArgsDescriptor]):
    def compute(self, a: Array, b: Array) -> Array:
        return np.array(np.broadcast_shapes(a.tolist(), b.tolist()))
