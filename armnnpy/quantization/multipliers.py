"""The constants of quantized arithmetic, as LiteRT's reference kernels derive them from scales."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from armnnpy.tensor import Array, TensorInfo


def round_away(x: ArrayLike) -> Array:
    """Rounds to whole numbers, with ties away from zero."""
    x = np.asarray(x)
    whole = np.trunc(x)
    with np.errstate(invalid="ignore"):
        return np.asarray(whole + np.copysign(np.abs(x - whole) >= 0.5, x))


def split_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """The int64 `multiplier` in [2^30, 2^31) and `exponent` with `real = multiplier * 2^(exponent - 31)`."""
    fraction, exponent = np.frexp(np.nan_to_num(np.asarray(real, np.float64), posinf=2.0**128))  # absurd scales
    multiplier = np.floor(fraction * 2.0**31 + 0.5).astype(np.int64)
    carried = multiplier == 1 << 31
    multiplier, exponent = np.where(carried, 1 << 30, multiplier), exponent.astype(np.int64) + carried
    return np.where(exponent < -31, 0, multiplier), np.where(exponent < -31, 0, exponent)


def mean_multiplier(real: float, count: int) -> tuple[Array, Array]:
    """`split_multiplier(real)` with the division by `count` folded in. The result is not renormalized."""
    multiplier, exponent = map(int, split_multiplier(real))
    count = max(count, 1)
    shift = min(count.bit_length() - 1, 32, 31 + exponent)
    return np.asarray((multiplier << shift) // count), np.asarray(exponent - shift)


def accumulator_scales(x: TensorInfo, weights: TensorInfo, output: TensorInfo) -> Array:
    """What one step of a product sum is worth in output steps: one float64, or one for each channel."""
    return np.atleast_1d(np.asarray(weights.scale, np.float64)) * x.scale / output.scale


def stored_bounds(low: float, high: float, info: TensorInfo) -> tuple[int, int]:
    """Real bounds as stored values of an integer tensor, within its type's range."""
    limits = np.iinfo(info.dtype)
    with np.errstate(over="ignore"):
        steps = round_away(np.array([low, high], np.float32) / np.float32(info.scale)).tolist()
    stored = [int(min(max(step + info.zero_point, limits.min), limits.max)) for step in steps]
    return stored[0], stored[1]


def ratio32(a: ArrayLike, b: ArrayLike) -> float:
    """`a / b` in float32, as some kernels form their multiplier."""
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.asarray(a, np.float32) / np.asarray(b, np.float32)))


def shift_between(source: TensorInfo, target: TensorInfo) -> int:
    """The right shift from one power-of-two scale to a coarser one."""
    return int(np.clip(np.round(np.log2(target.scale / source.scale)), 0, 30))


def concatenation_line(source: TensorInfo, target: TensorInfo) -> tuple[float, float] | None:
    """The float32 slope and intercept from a concatenation's stored input to output steps. None for a plain copy."""
    if not (source.is_quantized and target.is_quantized) or source.quantization == target.quantization:
        return None
    if source.dtype.itemsize > 1:  # LiteRT copies wider values, whatever their scales
        return None
    slope = np.float32(source.scale) * np.reciprocal(np.float32(target.scale))
    return float(slope), float(np.float32(-source.zero_point) * slope)


def limits_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and the highest finite value of a type."""
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def scale_ratio(first: float, second: float, divisor: float) -> float:
    """`first * second / divisor` in float32, as the recurrent kernels have it."""
    with np.errstate(all="ignore"):
        return float(np.float32(first) * np.float32(second) / np.float32(divisor))
