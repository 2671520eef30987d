"""Steps that many of CpuRef's kernels share."""

import numpy as np

from armnnpy.layers.common import NO_CLAMP, Clamp
from armnnpy.quantization.multipliers import round_away, stored_bounds
from armnnpy.tensor import Array, TensorInfo


def widen(x: Array) -> Array:
    """The array in the type that computes on it: float16 becomes float32."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def centred(x: Array, info: TensorInfo) -> Array:
    """Stored values less their zero point, as int64."""
    return x.astype(np.int64) - (info.quantization.arrays(x.ndim)[1] if info.quantization else 0)


def clamp(x: Array, info: TensorInfo, activation: Clamp = NO_CLAMP) -> Array:
    """Bounds values that are about to be stored in `info`: integers also to the range of its type."""
    if info.dtype.kind in "iu":
        return np.clip(x, *stored_bounds(activation.low, activation.high, info))
    return np.clip(x, activation.low, activation.high) if activation else x


def store(steps: Array, info: TensorInfo, activation: Clamp = NO_CLAMP) -> Array:
    """Adds the zero point to a count of output steps, and clamps."""
    return clamp(steps + info.zero_point, info, activation)


def dequantize(x: Array, info: TensorInfo) -> Array:
    if info.quantization is None:
        return x.astype(np.float32)
    return (centred(x, info) * info.quantization.arrays(x.ndim)[0]).astype(np.float32)


def quantize(x: Array, info: TensorInfo, ties_to_even: bool = False) -> Array:
    """Quantizes by a float32 division, ties by default away from zero. It saturates, and NaN becomes real zero."""
    assert info.quantization is not None
    scales, zero_points = info.quantization.arrays(x.ndim)
    quotients = x.astype(np.float32) / scales.astype(np.float32)
    steps = np.nan_to_num(np.rint(quotients) if ties_to_even else round_away(quotients))
    limits = np.iinfo(info.dtype)
    return np.clip(steps.astype(np.float64) + zero_points, limits.min, limits.max).astype(info.dtype)


def require_within(indices: Array, size: int) -> Array:
    """Refuses indices out of range, negative ones too, which numpy would count from the end."""
    outside = (indices < 0) | (indices >= size)
    if outside.any():
        raise IndexError(f"index {indices[outside].flat[0]} is out of range for size {size}")
    return indices.astype(np.int64)


def as_slice(indices: range) -> slice:
    if not indices:
        return slice(0)
    return slice(indices.start, None if indices.stop < 0 else indices.stop, indices.step)
