"""Layers that scale values by a statistic of their neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from armnnpy.backends.ref.integer_functions import logarithm
from armnnpy.backends.ref.numerics import centred, clamp, widen
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers import (
    L2NormalizationDescriptor,
    LayerNormalizationDescriptor,
    LogSoftmaxDescriptor,
    NormalizationDescriptor,
    SoftmaxDescriptor,
)
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import (
    bit_length,
    divide_by_power,
    high_product,
    inverse_sqrt,
    reciprocal,
    rescale,
    softmax_distances,
    softmax_table,
)
from armnnpy.quantization.tables import interpolate, wide_softmax_reciprocals, wide_softmax_table
from armnnpy.tensor import Array

_FLOATS_AND_BYTES = (*FLOATS, "uint8", "int8")


def _check_scales(layer: Layer) -> str | None:
    x = layer.operands[0].info
    if x.dtype.kind != "f" and not x.is_quantized:
        return f"the {x.dtype} input has no quantization"
    return check_per_tensor(layer)


class RefSoftmaxWorkload(RefWorkload[SoftmaxDescriptor]):
    types = FLOATS + QUANTIZED

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        source, target = layer.operands[0].dtype, layer.outputs[0].dtype
        if target != source and not (source.itemsize == 1 and target == "int16"):
            return f"it does not turn {source} into {target}"
        return _check_scales(layer)

    def configure(self) -> None:
        if self.input.is_quantized:
            table = softmax_table if self.input.dtype.itemsize == 1 else wide_softmax_table
            self._table = table(self.descriptor.beta, self.input.scale)

    def compute(self, x: Array) -> Array:
        axis = self.descriptor.axis
        if x.size == 0:
            return x
        if x.dtype.kind == "f":
            powers = np.exp(_below_peak(x, self.descriptor.beta, axis))
            return powers / powers.sum(axis, np.float64, keepdims=True)
        powers = self._table[x.max(axis, keepdims=True).astype(np.int64) - x]
        # Sums are kept in 64 bits, so long flat rows, on which LiteRT aborts, still get their share.
        if x.itemsize == 2:
            return _wide_shares(powers, powers.sum(axis, keepdims=True))
        fraction, bits = reciprocal(divide_by_power(powers, 12).sum(axis, keepdims=True))
        limits = np.iinfo(self.output.dtype)
        steps = divide_by_power(high_product(fraction, powers), bits + 11 - limits.bits)
        return np.minimum(steps + limits.min, limits.max)


class RefLogSoftmaxWorkload(RefWorkload[LogSoftmaxDescriptor]):
    types = _FLOATS_AND_BYTES

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return _check_scales(layer)

    def compute(self, x: Array) -> Array:
        axis, beta = self.descriptor.axis, self.descriptor.beta
        if x.size == 0:
            return x
        if x.dtype.kind == "f":
            shifted = _below_peak(x, beta, axis)
            return shifted - np.log(np.exp(shifted).sum(axis, np.float64, keepdims=True))
        distance = x.max(axis, keepdims=True).astype(np.int64) - x
        sums = divide_by_power(softmax_table(beta, self.input.scale), 12)[distance].sum(axis, keepdims=True)
        steps = divide_by_power(softmax_distances(beta, self.input.scale)[distance] - logarithm(sums), 22)
        return np.maximum(steps, -255).clip(max=0) + np.iinfo(x.dtype).max


class RefL2NormalizationWorkload(RefWorkload[L2NormalizationDescriptor]):
    types = _FLOATS_AND_BYTES

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return _check_scales(layer)

    def compute(self, x: Array) -> Array:
        axis = self.descriptor.axis
        if x.dtype.kind == "f":
            squares = np.square(x, dtype=np.float64).sum(axis, keepdims=True)
            return x / np.sqrt(np.maximum(squares, self.descriptor.epsilon))
        steps = centred(x, self.input)
        multiplier, exponent = inverse_sqrt(np.square(steps).sum(axis, keepdims=True))
        if x.dtype == np.uint8:
            return np.clip(rescale(steps << 7, multiplier, exponent) + 128, 0, 255)
        return np.clip(rescale(steps, multiplier, exponent + 7), -128, 127)


class RefNormalizationWorkload(RefWorkload[NormalizationDescriptor]):
    types = FLOATS

    def compute(self, x: Array) -> Array:
        descriptor, reach = self.descriptor, self.descriptor.reach(self.input)
        if x.size == 0:
            return x
        windows = sliding_window_view(np.pad(np.square(widen(x)), reach), [sum(pair) + 1 for pair in reach])
        return x * (descriptor.k + descriptor.alpha * windows.sum((4, 5, 6, 7))) ** -descriptor.beta


class RefLayerNormalizationWorkload(RefWorkload[LayerNormalizationDescriptor]):
    types = FLOATS

    def compute(self, x: Array, gamma: Array | None = None, beta: Array | None = None) -> Array:
        axes, x = normalize_axes(self.descriptor.axis, x.ndim), x.astype(np.float64)
        if x.size == 0:
            return x
        x = x - x.mean(axes, keepdims=True) if self.descriptor.center else x
        x = x / np.sqrt(np.square(x).mean(axes, keepdims=True) + self.descriptor.epsilon)
        x = x * (1 if gamma is None else gamma) + (0 if beta is None else beta)
        return clamp(x, self.output, self.descriptor.activation)


def _wide_shares(powers: Array, sums: Array) -> Array:
    """`2^15 * powers / sums`, through a table of the reciprocals of each sum's leading bits."""
    bits = bit_length(sums)
    leading = (((sums << 18) >> bits) + 1) >> 1
    factors = interpolate(wide_softmax_reciprocals(), np.minimum(leading - 3 * 2**15, 32767))
    half = 1 << (bits - 2)
    return np.clip((powers * factors + half) >> (bits - 1), 0, 32767)


def _below_peak(x: Array, beta: float, axis: int) -> Array:
    peak = x.max(axis, keepdims=True) if beta >= 0 else x.min(axis, keepdims=True)
    return (widen(x) - peak) * np.float32(beta)
