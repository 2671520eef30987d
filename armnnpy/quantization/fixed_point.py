"""Fixed-point arithmetic on int64 arrays, with the rounding of LiteRT's reference kernels."""

import math

import numpy as np
from numpy.typing import ArrayLike

from armnnpy.quantization.multipliers import split_multiplier
from armnnpy.tensor import Array

INT32_MAX = 2**31 - 1


def high_product(a: ArrayLike, b: ArrayLike) -> Array:
    """The product of two Q0.31 numbers. Ties go upward."""
    product = np.asarray(np.multiply(a, b, dtype=np.int64))
    product += 1 << 30  # in place, because whole layers pass through here
    product >>= 31
    return np.minimum(product, INT32_MAX, out=product)


def divide_by_power(x: ArrayLike, bits: ArrayLike) -> Array:
    """`x / 2^bits`, with ties away from zero."""
    x, bits = np.asarray(x, np.int64), np.asarray(bits, np.int64)
    nudged = x + ((1 << bits) >> 1)
    nudged -= (x < 0) & (bits > 0)
    nudged >>= bits
    return nudged


def saturating_shift(x: Array, bits: int) -> Array:
    return np.clip(x << bits, -INT32_MAX - 1, INT32_MAX)


def rescale(x: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike) -> Array:
    """`x * multiplier * 2^(exponent - 31)`, rounded twice: after the product and after the shift."""
    exponent = np.asarray(exponent, np.int64)
    if np.any(exponent > 0):
        x = (np.asarray(x, np.int64) << np.clip(exponent, 0, 32)).astype(np.int32)  # wraps, as the 32-bit kernels do
    return divide_by_power(high_product(x, multiplier), np.maximum(-exponent, 0))


def rescale_sum(x: Array, multiplier: int, exponent: int) -> Array:
    """`rescale` for a sum that may outgrow 32 bits. Nothing wraps."""
    if exponent > 0:
        x = np.clip(x, -(2**30), 2**30) << min(exponent, 31)
    return divide_by_power((x >> 31) * multiplier + high_product(x & INT32_MAX, multiplier), max(-exponent, 0))


def rescale_by(x: ArrayLike, real: ArrayLike) -> Array:
    return rescale(x, *split_multiplier(real))


def short_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """The 15-bit `multiplier` and the `bits` with `real = multiplier / 2^bits`, for sums that need 64 bits."""
    multiplier, exponent = split_multiplier(real)
    return np.minimum((multiplier + (1 << 15)) >> 16, 32767), np.maximum(15 - exponent, 1)


def rescale_wide(x: Array, real: ArrayLike) -> Array:
    """`x * real`, rounded once with ties upward."""
    multiplier, bits = short_multiplier(real)
    return (x * multiplier + (1 << (bits - 1))) >> bits


def exp_of_negative(x: Array, integer_bits: int = 5) -> Array:
    """`exp(x)` in Q0.31, for `x <= 0` with this many integer bits."""
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    near_zero = (x & (quarter - 1)) - quarter
    result = _exp_of_last_quarter(saturating_shift(near_zero, integer_bits))
    whole_quarters = near_zero - x
    for power in range(-2, min(integer_bits, 5)):
        factor = round(math.exp(-(2.0**power)) * 2**31)
        result = np.where(whole_quarters & (1 << (fraction_bits + power)), high_product(result, factor), result)
    if integer_bits > 5:
        result = np.where(x < -(1 << (fraction_bits + 5)), 0, result)
    return np.where(x == 0, INT32_MAX, result)


def _exp_of_last_quarter(x: Array) -> Array:
    """`exp(x)` for x in [-1/4, 0), from four Taylor terms around -1/8."""
    centre, third = round(math.exp(-1 / 8) * 2**31), round(2**31 / 3)
    x = x + (1 << 28)
    square = high_product(x, x)
    cube, fourth = high_product(square, x), high_product(square, square)
    higher_terms = divide_by_power(high_product(divide_by_power(fourth, 2) + cube, third) + square, 1)
    return centre + high_product(centre, x + higher_terms)


def reciprocal_of_one_plus(x: Array) -> Array:
    """`1 / (1 + x)` for x in [0, 1), both in Q0.31, by three Newton steps."""
    half_denominator = (x + INT32_MAX + 1) >> 1
    estimate = round(48 / 17 * 2**29) + high_product(half_denominator, round(-32 / 17 * 2**29))
    for _ in range(3):
        shortfall = (1 << 29) - high_product(half_denominator, estimate)
        estimate = estimate + saturating_shift(high_product(estimate, shortfall), 2)
    return saturating_shift(estimate, 1)


def bit_length(x: ArrayLike) -> Array:
    """The number of bits in each value, for values from 0 to 2^53."""
    return np.frexp(x)[1].astype(np.int64)


def reciprocal(x: Array) -> tuple[Array, Array]:
    """For positive `x`: a Q0.31 `fraction` and the bit length `bits`, with `1 / x = fraction * 2^(1 - bits)`."""
    bits = bit_length(x)
    normalized = np.where(bits <= 32, x << np.maximum(32 - bits, 0), x >> np.maximum(bits - 32, 0))
    return reciprocal_of_one_plus(normalized - 2**31), bits


def inverse_sqrt(x: Array) -> tuple[Array, Array]:
    """`1 / sqrt(x)` as a multiplier and an exponent, by five Newton steps in Q3.28. Below 1, `x` counts as 1."""
    pairs = (29 - bit_length(np.maximum(x, 2))) >> 1
    half = divide_by_power(np.where(pairs >= 0, x << 2 * abs(pairs), x >> 2 * abs(pairs)) >> 1, 1)
    estimate = np.full(np.shape(x), 1 << 28, np.int64)
    for _ in range(5):
        cube = saturating_shift(high_product(high_product(estimate, estimate), estimate), 6)
        estimate = saturating_shift(high_product(3 << 27, estimate) - high_product(half, cube), 3)
    multiplier = high_product(estimate, round(2**30.5)) << np.maximum(pairs - 11, 0)
    return np.where(x > 1, multiplier, INT32_MAX), np.where(x > 1, np.minimum(pairs - 11, 0), 0)


def softmax_distances(beta: float, scale: float) -> Array:
    """The 8-bit softmax's exponent, in Q5.26, for each distance below the row's maximum. -32 is out of reach."""
    multiplier, exponent = split_multiplier(min(beta * scale * 2**26, INT32_MAX))
    distance, shift = np.arange(256), max(int(exponent), 0)
    reachable = distance <= (31 << 26) >> shift
    return np.where(reachable, rescale(-distance * reachable, multiplier, exponent), -(2**31))


def softmax_table(beta: float, scale: float) -> Array:
    """The 8-bit softmax's exponential, in Q0.31, for each distance below the row's maximum."""
    distances = softmax_distances(beta, scale)
    return np.where(distances > -(2**31), exp_of_negative(distances), 0)
