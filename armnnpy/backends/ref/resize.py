"""Resizing images."""

import functools

import numpy as np

from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers import ResizeDescriptor, ResizeMethod
from armnnpy.layers.interpolation import InterpolateDescriptor, Interpolation
from armnnpy.layers.resize import FRACTION_BITS
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import divide_by_power
from armnnpy.tensor import Array


class RefResizeWorkload(RefWorkload[ResizeDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, ResizeDescriptor)
        dtype, blended = layer.operands[0].dtype, FLOATS + QUANTIZED
        if layer.descriptor.method is ResizeMethod.NEAREST_NEIGHBOR or dtype.name in blended:
            return None
        return f"it blends {', '.join(blended)}, not {dtype}"

    def compute(self, x: Array) -> Array:
        descriptor = self.descriptor
        if descriptor.method is ResizeMethod.NEAREST_NEIGHBOR:
            for axis, size in zip(descriptor.axes, descriptor.size):
                x = x.take(descriptor.nearest(x.shape[axis], size), axis)
            return x
        fixed_point, (down, across) = x.dtype.kind == "i", descriptor.axes
        values, total = x.astype(np.int64 if fixed_point else np.float32), 0
        # The order of the float32 products and sums decides uint8 results.
        for columns, column_weights in self._taps(across, fixed_point):
            for rows, row_weights in self._taps(down, fixed_point):
                total = total + values.take(rows, down).take(columns, across) * row_weights * column_weights
        if fixed_point:
            return divide_by_power(total, 2 * FRACTION_BITS)
        return np.asarray(total) + (0.5 if x.dtype == np.uint8 else 0)

    def _taps(self, axis: int, fixed_point: bool) -> list[tuple[Array, Array]]:
        low, high, fraction = self.descriptor.neighbours(self.input.shape[axis], self.output.shape[axis], fixed_point)
        fraction = fraction.reshape(-1, *[1] * (3 - axis))
        return [(low, (1 << FRACTION_BITS if fixed_point else 1) - fraction), (high, fraction)]


class RefInterpolateWorkload(RefWorkload[InterpolateDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, InterpolateDescriptor)
        blends = layer.descriptor.method is not Interpolation.NEAREST
        return "it blends only floats" if blends and layer.operands[0].dtype.kind != "f" else None

    def compute(self, x: Array) -> Array:
        outside = np.zeros((), bool)
        for axis, scaling in self.descriptor.scalings(x.shape).items():
            positions, weights, is_outside = self.descriptor.taps(scaling)
            column = (-1, *[1] * (x.ndim - 1 - axis))
            outside = outside | is_outside.reshape(column)
            if self.descriptor.method is Interpolation.NEAREST:
                x = x.take(positions[:, 0], axis)
                continue
            terms = (x.take(at, axis) * weight.reshape(column) for at, weight in zip(positions.T, weights.T))
            x = functools.reduce(np.add, terms)
        return np.where(outside, np.array(self.descriptor.outside_value).astype(x.dtype), x)
