"""Functions of quantized values as tables, built with the roundings of LiteRT's reference kernels."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from armnnpy.quantization.fixed_point import rescale_sum
from armnnpy.quantization.multipliers import round_away, split_multiplier
from armnnpy.tensor import Array, TensorInfo

Function: TypeAlias = Callable[[Array], Array]


def in_float64(function: Function) -> Function:
    """The function, computed in float64 and rounded once. numpy's float32 functions can change a table."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def every_value(dtype: np.dtype[Any]) -> Array:
    """All values of an integer type, from the lowest."""
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def tabulate(function: Function, source: TensorInfo, target: TensorInfo) -> Array:
    """The stored result for each 8-bit input. NaN becomes real zero."""
    real = (every_value(source.dtype) - source.zero_point).astype(np.float32) * np.float32(source.scale)
    steps = np.nan_to_num(round_away(function(real) * np.reciprocal(np.float32(target.scale))))
    return np.clip(steps + target.zero_point, np.iinfo(target.dtype).min, np.iinfo(target.dtype).max)


def interpolation_table(function: Function, scale: Any, zero: int, output_scale: Any, output_zero: int) -> Array:
    """A function's table of 513 samples across the int16 range, computed in the numpy type of the scales.

    Each is moved by half the error that `interpolate` would make midway to the next.
    """
    # numpy 1 widens float32 scalars, and arrays too when they meet a large int.
    scale, output_scale = np.atleast_1d(scale, output_scale)
    low, high = scale * (-32768.0 - zero), scale * (32767.0 - zero)
    step = (high - low) / 512
    gain = 65536.0 / (output_scale * (32767.0 - output_zero) - output_scale * (-32768.0 - output_zero))
    points = low + np.arange(513, dtype=scale.dtype) * step
    values, midway = function(points) * gain, function(points[:-1] + step / 2) * gain
    samples = round_away(values[:-1])
    error = round_away((values[1:] + samples) / 2) - round_away(midway)
    table = np.append(samples - np.nan_to_num(round_away(error / 2)), round_away(function(high) * gain))
    return np.clip(np.nan_to_num(table) + output_zero, -32768, 32767).astype(np.int64)


def interpolate(table: Array, x: Array) -> Array:
    """Looks up int16 values: the top 9 bits pick a sample, and the other 7 interpolate towards the next."""
    x = x.astype(np.int64)
    base, following = table[(x >> 7) + 256], table[(x >> 7) + 257]
    slope = (following - base).astype(np.int16)  # wraps, as in LiteRT
    return (base + ((slope * (x & 127) + 64) >> 7)).astype(np.int16).astype(np.int64)


def wide_softmax_table(beta: float, scale: float) -> Array:
    """The int16 softmax's exponential, in Q0.15, for each distance below the row's maximum. It ends at exp(-10)."""
    samples = interpolation_table(np.exp, np.float64(10 / 65535), 32767, np.float64(2 / 65535), 0)
    multiplier, exponent = map(int, split_multiplier(scale * beta / (10 / 65535)))
    return interpolate(samples, np.maximum(rescale_sum(-np.arange(65536), multiplier, exponent) + 32767, -32768))


def wide_softmax_reciprocals() -> Array:
    """Samples of `1 / (1 + x)` for x from 0 to 1, in Q0.15."""
    return interpolation_table(lambda x: 1 / (1 + x), np.float64(1 / 65535), -32768, np.float64(2 / 65535), 0)
