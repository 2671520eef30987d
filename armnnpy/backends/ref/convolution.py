"""Convolutions and fully connected layers."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from armnnpy.backends.ref.hybrid import quantize_by_range
from armnnpy.backends.ref.numerics import clamp, store, widen
from armnnpy.backends.ref.windows import (
    from_channels_last,
    has_more_taps_than_outputs,
    spread,
    taps,
    to_channels_last,
    windows,
)
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    BatchMatMulDescriptor,
    Convolution2dDescriptor,
    Convolution3dDescriptor,
    DepthwiseConvolution2dDescriptor,
    FullyConnectedDescriptor,
    TransposeConvolution2dDescriptor,
    TransposeConvolution3dDescriptor,
)
from armnnpy.layers.common import NO_CLAMP, DataLayout
from armnnpy.layers.type_rules import (
    Rounding,
    check_weighted_types,
    has_pixel_ranges,
    is_hybrid,
    multiplies_stored_values,
    quantizes_asymmetrically,
    rounding_of,
    sums_are_wide,
)
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import rescale_by, rescale_wide
from armnnpy.quantization.multipliers import accumulator_scales, round_away
from armnnpy.tensor import Array, Shape, TensorInfo

D = TypeVar("D", bound=Descriptor)

_RESCALES: dict[Rounding, Callable[[Array, Array], Array]] = {
    Rounding.DOUBLE: rescale_by,
    Rounding.SHORT: rescale_wide,
    Rounding.EXACT: lambda sums, scales: round_away(sums * scales),
    Rounding.EVEN: lambda sums, scales: np.rint(sums.astype(np.float32) * scales.astype(np.float32)),
}


class RefWeightedWorkload(RefWorkload[D]):
    """Sums of products, a bias and an activation.

    Integers are multiplied as floats, which is exact here and lets numpy use its fast matrix product.
    """

    types = FLOATS + QUANTIZED
    range_axes: Shape = ()
    """The axes along which a hybrid layer's input shares one range. The default is all but the first."""
    filter_axes: Shape | None = None
    """The axes of the weights that one sum runs along. They show when float32, which is faster, is exact too."""

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return check_weighted_types(layer)

    def configure(self) -> None:
        weights = self.layer.operands[1].data
        self._weights = None if weights is None else self._prepared(weights)

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        layout = getattr(self.descriptor, "layout", DataLayout.NHWC)
        activation = getattr(self.descriptor, "activation", NO_CLAMP)
        weights = self._prepared(weights) if self._weights is None else self._weights
        x, bias = self.arrange(to_channels_last(x, layout)), None if bias is None else bias.ravel()
        if x.dtype.kind != "f":
            return from_channels_last(store(self._steps(x, weights, bias), self.output, activation), layout)
        if is_hybrid(self.input, self.inputs[1]):
            asymmetric = quantizes_asymmetrically(self.descriptor, self.input, self.inputs[1])
            by_pixel = has_pixel_ranges(self.descriptor, self.input, self.inputs[1])
            axes = (-1,) if by_pixel else self.range_axes or tuple(range(1, x.ndim))
            steps, scale = quantize_by_range(x, axes, asymmetric)
            sums = self.multiply(steps, weights).astype(np.float32) * (scale * np.float32(self.inputs[1].scale))
        else:
            sums = self.multiply(widen(x), weights)
        return from_channels_last(clamp(sums if bias is None else sums + bias, self.output, activation), layout)

    def arrange(self, x: Array) -> Array:
        """The input in the shape that `multiply` takes."""
        return x

    @abstractmethod
    def multiply(self, x: Array, weights: Array) -> Array:
        """The sums of products, channels last."""

    def _steps(self, x: Array, weights: Array, bias: Array | None) -> Array:
        bias_info = None if bias is None else self.inputs[2]
        sums = self.multiply(self._centred(x, self.input, weights.dtype), weights)
        # Only sums in float64 can be beyond 32 bits, and those must wrap.
        sums = sums.astype(np.int32 if sums.dtype == np.float32 else np.int64)
        sums = sums.astype(np.int64 if sums_are_wide(self.input, bias_info) else np.int32, copy=False)
        if bias is not None:
            sums += bias
        if self.output.dtype == "int32":
            return sums
        scales = accumulator_scales(self.input, self.inputs[1], self.output)
        return _RESCALES[rounding_of(self.descriptor, self.input, bias_info)](sums, scales)

    def _prepared(self, weights: Array) -> Array:
        if weights.dtype.kind == "f":
            return widen(weights)
        centred = self._centred(weights, self.inputs[1], np.dtype(np.float64))
        if self.filter_axes is None or self.input.dtype.itemsize > 1:
            return centred
        largest_sum = np.abs(centred).sum(self.filter_axes).max(initial=0) * _reach(self.input)
        return centred.astype(np.float32) if largest_sum < 2**24 else centred

    def _centred(self, values: Array, info: TensorInfo, dtype: np.dtype[Any]) -> Array:
        floats = values.astype(dtype)
        if info.quantization is not None and not multiplies_stored_values(self.output):
            floats -= info.quantization.arrays(values.ndim)[1].astype(dtype)
        return floats


class RefConvolution2dWorkload(RefWeightedWorkload[Convolution2dDescriptor]):
    filter_axes = (1, 2, 3)

    def multiply(self, x: Array, weights: Array) -> Array:
        window = self.descriptor.window(self.input, self.inputs[1])
        weights = to_channels_last(weights, self.descriptor.layout)
        count, depth = weights.shape[0], weights.shape[3]
        groups, pixels = x.shape[3] // depth, len(x) * window.output[0] * window.output[1]
        patches = np.moveaxis(windows(x, window).reshape(len(x), *window.output, *window.size, groups, depth), -2, 0)
        size = math.prod(window.size) * depth
        filters = weights.reshape(groups, count // groups, size).transpose(0, 2, 1)
        sums = np.ascontiguousarray(patches).reshape(groups, pixels, size) @ filters
        return sums.transpose(1, 0, 2).reshape(len(x), *window.output, count)


class RefDepthwiseConvolution2dWorkload(RefWeightedWorkload[DepthwiseConvolution2dDescriptor]):
    filter_axes = (1, 2)

    def multiply(self, x: Array, weights: Array) -> Array:
        window, count = self.descriptor.window(self.input, self.inputs[1]), weights.shape[3]
        x = x if count == x.shape[3] else np.repeat(x, count // x.shape[3], axis=3)
        if has_more_taps_than_outputs(window):
            return np.einsum("nhwijc,ijc->nhwc", windows(x, window), weights[0], dtype=np.float64).astype(x.dtype)
        sums = np.zeros((len(x), *window.output, count), x.dtype)
        for tap, factors in zip(taps(x, window), weights.reshape(window.size[0] * window.size[1], count)):
            sums += tap * factors
        return sums


class RefTransposeConvolution2dWorkload(RefWeightedWorkload[TransposeConvolution2dDescriptor]):
    def multiply(self, x: Array, weights: Array) -> Array:
        layout, window = self.descriptor.layout, self.descriptor.window(self.input, self.inputs[1])
        filters = np.moveaxis(to_channels_last(weights, layout), 0, -1)
        return spread(x, filters, window, layout.to_nhwc(self.output.shape))


class RefConvolution3dWorkload(RefWeightedWorkload[Convolution3dDescriptor]):
    def multiply(self, x: Array, weights: Array) -> Array:
        window = self.descriptor.window(self.input, self.inputs[1])
        if has_more_taps_than_outputs(window):
            return np.tensordot(windows(x, window), weights, 4)
        matrices = weights.reshape(math.prod(window.size), *weights.shape[3:])
        return functools.reduce(np.add, map(np.matmul, taps(x, window), matrices))


class RefTransposeConvolution3dWorkload(RefWeightedWorkload[TransposeConvolution3dDescriptor]):
    def multiply(self, x: Array, weights: Array) -> Array:
        return spread(x, weights.swapaxes(3, 4), self.descriptor.window(self.input, self.inputs[1]), self.output.shape)


class RefFullyConnectedWorkload(RefWeightedWorkload[FullyConnectedDescriptor]):
    filter_axes = (1,)

    def arrange(self, x: Array) -> Array:
        return x.reshape(-1, self.inputs[1].shape[1])

    def multiply(self, x: Array, weights: Array) -> Array:
        return x @ weights.T


class RefBatchMatMulWorkload(RefWeightedWorkload[BatchMatMulDescriptor]):
    range_axes = (-1,)

    def arrange(self, x: Array) -> Array:
        return x.swapaxes(-1, -2) if self.descriptor.transpose_left else x

    def multiply(self, x: Array, weights: Array) -> Array:
        return x @ (weights.swapaxes(-1, -2) if self.descriptor.transpose_right else weights)


def _reach(info: TensorInfo) -> int:
    """How far a stored integer can be from its zero point."""
    limits = np.iinfo(info.dtype)
    return int(max(limits.max - info.zero_point, info.zero_point - limits.min))
