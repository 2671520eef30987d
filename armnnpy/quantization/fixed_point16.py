"""The 16-bit sigmoid and tanh of integer LSTMs, as tables. They follow gemmlowp's steps, and so its roundings."""

import functools
import math

import numpy as np

from armnnpy.quantization.fixed_point import divide_by_power
from armnnpy.tensor import Array

ONE = 2**15 - 1
MIDDLE = 2**15
"""The index of the input 0 in each table."""


def product(a: Array | int, b: Array | int) -> Array:
    """The product of two Q0.15 numbers. Ties go upward."""
    return np.minimum((np.multiply(a, b) + (1 << 14)) >> 15, ONE)


def saturate(x: Array) -> Array:
    return np.clip(x, -ONE - 1, ONE)


@functools.cache
def sigmoid_table() -> Array:
    """The sigmoid, in Q0.15, of every Q3.12 number."""
    upper = saturate(_two_over_one_plus(_exp_of_negative(-np.arange(MIDDLE + 1), 3)) << 1)
    return np.concatenate([ONE - upper[:0:-1], [1 << 14], upper[1:-1]]).astype(np.int16)


@functools.cache
def tanh_table(integer_bits: int) -> Array:
    """The tanh, in Q0.15, of every int16 number with this many integer bits."""
    exponential = _exp_of_negative(-np.arange(MIDDLE + 1), integer_bits + 1)
    upper = saturate((_two_over_one_plus(exponential) - (1 << 13)) << 2)
    return np.concatenate([-upper[:0:-1], [0], upper[1:-1]]).astype(np.int16)


def _exp_of_negative(x: Array, integer_bits: int) -> Array:
    fraction_bits = 15 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    near_zero = (x & (quarter - 1)) - quarter
    # Four Taylor terms around -1/8.
    offset, centre = (near_zero << integer_bits) + (1 << 12), round(math.exp(-1 / 8) * 2**15)
    square = product(offset, offset)
    cubic = product(divide_by_power(product(square, square), 2) + product(square, offset), round(2**15 / 3))
    result = saturate(centre + product(centre, offset + divide_by_power(cubic + square, 1)))
    for power in range(-2, min(integer_bits, 5)):
        factor = round(math.exp(-(2.0**power)) * 2**15)
        result = np.where((near_zero - x) & (1 << (fraction_bits + power)), product(result, factor), result)
    return np.where(x == 0, ONE, np.where(x < -(32 << fraction_bits), 0, result))


def _two_over_one_plus(x: Array) -> Array:
    """`2 / (1 + x)` in Q2.13 for x in Q0.15, by three Newton steps."""
    half_denominator = (x + ONE + 1) >> 1
    estimate = round(48 / 17 * 2**13) + product(half_denominator, round(-32 / 17 * 2**13))
    for _ in range(3):
        estimate = estimate + saturate(product(estimate, (1 << 13) - product(half_denominator, estimate)) << 2)
    return estimate
