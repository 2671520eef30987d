"""Layers that scale values by a statistic of their neighbours."""

import math

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import (
    NO_CLAMP,
    Clamp,
    DataLayout,
    Pads,
    broadcast_shapes,
    normalize_axes,
    normalize_axis,
    require_rank,
    require_same_type,
)
from armnnpy.tensor import Quantization, TensorInfo


@frozen
class SoftmaxDescriptor(Descriptor):
    """`exp(beta * x)`, divided by its sum along `axis`. A quantized result spans [0, 1)."""

    has_free_output_type = True

    beta: float = 1.0
    axis: int = -1

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_exponent(self.beta, self.axis, x)
        if not x.is_quantized:
            return x
        if x.dtype.itemsize > 1:
            return TensorInfo(x.shape, x.dtype, Quantization(2**-15))
        return TensorInfo(x.shape, x.dtype, Quantization(2**-8, np.iinfo(x.dtype).min))


@frozen
class LogSoftmaxDescriptor(Descriptor):
    """The logarithm of the softmax. A quantized result spans (-16, 0]."""

    beta: float = 1.0
    axis: int = -1

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_exponent(self.beta, self.axis, x)
        return TensorInfo(x.shape, x.dtype, Quantization(2**-4, np.iinfo(x.dtype).max)) if x.is_quantized else x


@frozen
class L2NormalizationDescriptor(Descriptor):
    """`x / sqrt(max(sum(x^2), epsilon))` along `axis`. A quantized result spans [-1, 1)."""

    axis: int = -1
    epsilon: float = 1e-12

    def infer(self, x: TensorInfo) -> TensorInfo:
        normalize_axis(self.axis, x.rank)
        zero_point = 128 if x.dtype.kind == "u" else 0
        return TensorInfo(x.shape, x.dtype, Quantization(2**-7, zero_point)) if x.is_quantized else x


@frozen
class NormalizationDescriptor(Descriptor):
    """Local response normalization: `x * (k + alpha * sum(x^2))^-beta`.

    The sum reaches `radius` channels to each side, or with `within_channel` that many rows and columns.
    """

    radius: int
    alpha: float = 1.0
    beta: float = 0.5
    k: float = 1.0
    within_channel: bool = False
    layout: DataLayout = DataLayout.NHWC

    def reach(self, x: TensorInfo) -> Pads:
        """How far the sum reaches before and after an element, along each axis."""
        summed = self.layout.from_nhwc((0, 1, 1, 0) if self.within_channel else (0, 0, 0, 1))
        radii = (min(self.radius * counts, max(size - 1, 0)) for counts, size in zip(summed, x.shape))
        return tuple((radius, radius) for radius in radii)

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_rank(x, 4)
        require(self.radius >= 0, "the radius must not be negative")
        return x


@frozen
class LayerNormalizationDescriptor(Descriptor):
    """`(x - mean) / sqrt(variance + epsilon) * gamma + beta` over `axis`. `gamma` and `beta` broadcast to `x`.

    Without `center` the mean counts as 0, which makes it RMS normalization.
    """

    weight_inputs = (1, 2)

    axis: tuple[int, ...] = (-1,)
    epsilon: float = 1e-5
    center: bool = True
    activation: Clamp = NO_CLAMP

    def infer(self, x: TensorInfo, gamma: TensorInfo | None = None, beta: TensorInfo | None = None) -> TensorInfo:
        normalize_axes(self.axis, x.rank)
        given = [info for info in (x, gamma, beta) if info is not None]
        require_same_type(*given)
        require(broadcast_shapes(*(info.shape for info in given)) == x.shape, "gamma and beta must broadcast to x")
        return x


def _check_exponent(beta: float, axis: int, x: TensorInfo) -> None:
    normalize_axis(axis, x.rank)
    require(math.isfinite(beta), "beta must be finite")
    require(beta >= 0 or not x.is_quantized, "beta must not be negative for a quantized input")
