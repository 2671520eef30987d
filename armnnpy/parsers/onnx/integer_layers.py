"""Turning float layers between a DequantizeLinear and a QuantizeLinear into integer layers.

To ONNX a quantized tensor is plain integers, and its scale belongs to the operators around it. Here a tensor has a
quantization only between those operators, and 8 bits are always signed there, since the fastest kernels want that.
"""

import dataclasses

import numpy as np

from armnnpy import layers
from armnnpy.descriptor import Descriptor
from armnnpy.layers.rearranging import RearrangingDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.parsers.onnx.builder import Origin, Value
from armnnpy.tensor import Quantization, TensorInfo

_WEIGHTED = layers.Convolution2dDescriptor, layers.DepthwiseConvolution2dDescriptor, layers.FullyConnectedDescriptor
_DEEPEST = 32
"""The most layers that a fold looks through."""


def as_signed(x: Value) -> Value:
    """uint8 values less 128, as int8. Other types stay as they are."""
    if x.dtype != "uint8":
        return x
    if x.data is not None:
        return x.builder.constant((x.data ^ np.uint8(128)).view(np.int8))
    if x.builder.network is x.network and (signed := x.builder.signed_forms.get(x)):
        return signed
    signed = (x.cast("int32") - 128).cast("int8")
    if x.builder.network is x.network:
        x.builder.signed_forms[x] = signed
    return signed


def as_unsigned(x: Value) -> Value:
    """The inverse of `as_signed`."""
    unsigned = (x.cast("int32") + 128).cast("uint8")
    x.builder.signed_forms[unsigned] = x
    return unsigned


def dequantized(stored: Value, quantization: Quantization) -> Value:
    """The real values of plain integers. They must be constant to have a scale for each channel."""
    if stored.data is not None:
        quantized = _constant(stored, stored.data, quantization)
    elif (source := _before_cast(stored)) and _quantization(source) == quantization:
        quantized = source
    else:
        quantized = stored.apply(layers.CastDescriptor(stored.dtype.name), quantization=quantization)
    return quantized.apply(layers.DequantizeDescriptor())


def quantized(x: Value, dtype: str, quantization: Quantization) -> Value:
    """Real values as plain integers, rounded to even."""
    stored = _folded(x, TensorInfo((), dtype, quantization), layers.Clamp(), 0) if x.dtype == "float32" else None
    if stored is None:
        stored = x.apply(layers.QuantizeDescriptor(dtype, quantization, ties_to_even=True), quantization=quantization)
    return stored.apply(layers.CastDescriptor(dtype))


def _folded(x: Value, wanted: TensorInfo, bounds: layers.Clamp, depth: int) -> Value | None:
    """`x` clamped and quantized, if integer layers alone can compute that."""
    if x.origin is None or depth > _DEEPEST or (source := next(iter(x.origin.operands), None)) is None:
        return None
    descriptor = x.origin.descriptor
    if isinstance(descriptor, _WEIGHTED):
        return _weighted(x.origin, wanted, bounds)
    if isinstance(descriptor, layers.ActivationDescriptor) and descriptor.clamp and not bounds:
        return _folded(source, wanted, _on_steps(descriptor.clamp, wanted.scale), depth + 1)
    if isinstance(descriptor, layers.DequantizeDescriptor) and not bounds:
        return source if (source.dtype, _quantization(source)) == (wanted.dtype, wanted.quantization) else None
    if _keeps_values(descriptor) and (stored := _folded(source, wanted, bounds, depth + 1)):
        return stored.apply(descriptor, quantization=wanted.quantization, **x.origin.fields)
    return None


def _on_steps(bounds: layers.Clamp, scale: float) -> layers.Clamp:
    """The bounds moved to whole steps, since a layer would round a tie in them away from zero."""
    with np.errstate(over="ignore"):
        steps = np.rint(np.array([bounds.low, bounds.high], np.float32) / np.float32(scale))
    return layers.Clamp(*(step * scale for step in steps.tolist()))


def _weighted(origin: Origin, wanted: TensorInfo, bounds: layers.Clamp) -> Value | None:
    x, weights, bias = (*origin.operands, None)[:3]
    x, weights = _stored(x, 0), _stored(weights, 0)
    if x is None or weights is None or weights.data is None or not x.dtype == weights.dtype == wanted.dtype == "int8":
        return None
    inner, filters = x.tensor.info, weights.tensor.info
    assert inner.quantization is not None and filters.quantization is not None
    channel_axis = 3 if isinstance(origin.descriptor, layers.DepthwiseConvolution2dDescriptor) else 0
    if inner.quantization.axis is not None or filters.quantization.axis not in (None, channel_axis):
        return None
    if np.ptp(filters.zero_point):
        return None
    operands = [weights]
    if bias is not None:
        steps, scales = _stored(bias, 0), np.float32(inner.scale) * np.float32(filters.scale)
        if steps is None or steps.data is None or steps.dtype != "int32" or np.any(steps.tensor.info.zero_point):
            return None
        if not np.allclose(steps.tensor.info.scale, scales, rtol=1e-6, atol=0):
            return None
        operands.append(steps)
    descriptor = dataclasses.replace(origin.descriptor, activation=bounds, ties_to_even=True)  # type: ignore[call-arg]
    return x.apply(descriptor, *operands, quantization=wanted.quantization, **origin.fields)


def _stored(x: Value | None, depth: int) -> Value | None:
    """The quantized tensor of which `x` is the real values, if there is one."""
    if x is None or x.origin is None or depth > _DEEPEST:
        return None
    descriptor, operands, fields = x.origin
    if isinstance(descriptor, layers.DequantizeDescriptor):
        return operands[0]
    if not _keeps_values(descriptor) or (source := _stored(operands[0], depth + 1)) is None:
        return None
    info = source.tensor.info
    assert info.quantization is not None
    if info.quantization.axis is None:
        return source.apply(descriptor, quantization=info.quantization, **fields)
    assert source.data is not None
    if isinstance(descriptor, layers.TransposeDescriptor):
        return _constant(x, source.data.transpose(descriptor.order(info.rank)), descriptor.infer(info).quantization)
    keeps_channels = info.quantization.axis == 0 and x.is_sized and x.tensor.shape[:1] == info.shape[:1]
    if isinstance(descriptor, ReshapingDescriptor) and keeps_channels:
        return _constant(x, source.data.reshape(x.tensor.shape), info.quantization)
    return None


def _keeps_values(descriptor: Descriptor) -> bool:
    """Whether the layer only picks among its input's values, so that it may run before or after quantization."""
    is_max_pool = getattr(descriptor, "algorithm", None) is layers.PoolingAlgorithm.MAX
    return is_max_pool or isinstance(descriptor, RearrangingDescriptor | ReshapingDescriptor)


def _constant(near: Value, data: np.ndarray, quantization: Quantization | None) -> Value:
    value = near.builder.constant(data)
    value.tensor.info = TensorInfo(data.shape, data.dtype, quantization)
    return value


def _quantization(x: Value) -> Quantization | None:
    return x.tensor.info.quantization


def _before_cast(x: Value) -> Value | None:
    return x.origin.operands[0] if x.origin and isinstance(x.origin.descriptor, layers.CastDescriptor) else None
