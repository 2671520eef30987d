"""Reductions. Floats accumulate in float64."""

from typing import Any

import numpy as np

from armnnpy.backends.ref.numerics import centred, store, widen
from armnnpy.backends.ref.workload import FLOATS, INTEGERS, QUANTIZED, RefWorkload
from armnnpy.layers import (
    ArgMinMaxDescriptor,
    ArgMinMaxFunction,
    CumulativeSumDescriptor,
    MeanDescriptor,
    ReduceDescriptor,
    ReduceOperation,
)
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.reduction import reduced_count
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import rescale_by, rescale_sum, rescale_wide
from armnnpy.quantization.multipliers import limits_of, mean_multiplier
from armnnpy.tensor import Array, Shape, TensorInfo

_NUMBERS = FLOATS + QUANTIZED + INTEGERS
_TYPES = {
    **dict.fromkeys(ReduceOperation, FLOATS),
    **dict.fromkeys(map(ReduceOperation, ("sum", "prod", "max", "min")), (*_NUMBERS, "bool")),
    **dict.fromkeys((ReduceOperation.ANY, ReduceOperation.ALL), ("bool",)),
}


class RefMeanWorkload(RefWorkload[MeanDescriptor]):
    types = _NUMBERS
    needs_one_scale = True

    def compute(self, x: Array) -> Array:
        axes = normalize_axes(self.descriptor.axis, x.ndim)
        count = reduced_count(x.shape, axes)
        if x.dtype.kind == "f":
            return x.sum(axes, np.float64) / count
        if self.input.is_quantized:
            return _quantized_sum(x, axes, count, self.input, self.output)
        sums = x.sum(axes, np.int64)
        return np.sign(sums) * (np.abs(sums) // max(count, 1))


class RefReduceWorkload(RefWorkload[ReduceDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, ReduceDescriptor)
        operation, dtype = layer.descriptor.operation, layer.operands[0].dtype
        if dtype.name not in _TYPES[operation]:
            return f"{operation} takes {', '.join(_TYPES[operation])}, not {dtype}"
        return check_per_tensor(layer)

    def compute(self, x: Array) -> Any:
        axes, quantized = normalize_axes(self.descriptor.axis, x.ndim), self.input.is_quantized
        wide = np.float64 if x.dtype.kind == "f" else x.dtype
        match self.descriptor.operation:
            case ReduceOperation.SUM:
                return _quantized_sum(x, axes, 1, self.input, self.output) if quantized else x.sum(axes, wide)
            case ReduceOperation.PROD:
                return _quantized_product(x, axes, self.input, self.output) if quantized else x.prod(axes, wide)
            case ReduceOperation.MAX | ReduceOperation.ANY:
                return self._extreme(np.fmax, x, axes, limits_of(x.dtype)[0])
            case ReduceOperation.MIN | ReduceOperation.ALL:
                return self._extreme(np.fmin, x, axes, limits_of(x.dtype)[1])
            case ReduceOperation.VARIANCE:
                return _variance(x, axes)
            case ReduceOperation.STD:
                return np.sqrt(_variance(x, axes))
            case ReduceOperation.EUCLIDEAN_NORM:
                return np.sqrt(np.square(x, dtype=np.float64).sum(axes))
            case ReduceOperation.LOGSUMEXP:
                largest = x.max(axes, keepdims=True, initial=-np.inf).astype(np.float64)
                shift = np.where(np.isfinite(largest), largest, 0)
                return np.log(np.exp(x - shift).sum(axes, keepdims=True)) + shift

    def _extreme(self, function: np.ufunc, x: Array, axes: Shape, start: float) -> Array:
        """The maximum or minimum. As in LiteRT, NaN is skipped, and a full reduction starts from the first value."""
        if len(axes) == x.ndim and x.size:
            first = x.flat[0]
            result = first if np.isnan(first) else function.reduce(x, None)
        else:
            is_unbounded = self.descriptor.from_infinity and x.dtype.kind == "f"
            result = function.reduce(x, axes, initial=start * np.inf if is_unbounded else start)
        if self.input.quantization == self.output.quantization:
            return result
        return store(rescale_by(centred(result, self.input), self.input.scale / self.output.scale), self.output)


class RefArgMinMaxWorkload(RefWorkload[ArgMinMaxDescriptor]):
    types = (*_NUMBERS, "bool")
    needs_one_scale = True

    def compute(self, x: Array) -> Array:
        largest = self.descriptor.function is ArgMinMaxFunction.MAX
        if x.dtype.kind == "f":
            x = np.where(np.isnan(x), -np.inf if largest else np.inf, x)
        return x.argmax(self.descriptor.axis) if largest else x.argmin(self.descriptor.axis)


class RefCumulativeSumWorkload(RefWorkload[CumulativeSumDescriptor]):
    types = FLOATS + INTEGERS

    def compute(self, x: Array) -> Array:
        order = slice(None, None, -1 if self.descriptor.reverse else 1)
        x = np.moveaxis(widen(x), self.descriptor.axis, 0)[order]
        if self.descriptor.exclusive:
            x = np.concatenate([np.zeros_like(x[:1]), x[:-1]])
        return np.moveaxis(x.cumsum(0, x.dtype)[order], 0, self.descriptor.axis)


def _variance(x: Array, axes: Shape) -> Array:
    count = reduced_count(x.shape, axes)
    return np.square(x - x.sum(axes, np.float64, keepdims=True) / count).sum(axes) / count


def _quantized_sum(x: Array, axes: Shape, divisor: int, source: TensorInfo, target: TensorInfo) -> Array:
    if not x.size:
        return np.zeros(target.shape)  # LiteRT gives a stored 0
    steps = x.sum(axes, np.int64) - reduced_count(x.shape, axes) * source.zero_point
    return store(rescale_sum(steps, *map(int, mean_multiplier(source.scale / target.scale, divisor))), target)


def _quantized_product(x: Array, axes: Shape, source: TensorInfo, target: TensorInfo) -> Array:
    """A quantized product. Like LiteRT, it rescales after each factor, so their order matters."""
    count = reduced_count(x.shape, axes)
    if not x.size:
        return store(np.full(target.shape, np.floor(1 / target.scale + 0.5)), target)
    factors = np.moveaxis(centred(x, source), axes, range(len(axes))).reshape(count, -1)
    real, product = source.scale / target.scale ** (1 / count), factors[0]
    for factor in factors[1:]:
        product = rescale_wide(product * factor, real)
    return store(rescale_wide(product, real), target)
