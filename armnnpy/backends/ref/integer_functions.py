"""The functions that LiteRT's reference kernels compute in integers, step for step."""

import functools
import math

import numpy as np

from armnnpy.quantization.fixed_point import (
    INT32_MAX,
    bit_length,
    divide_by_power,
    high_product,
    inverse_sqrt,
    reciprocal,
    reciprocal_of_one_plus,
    rescale,
    saturating_shift,
)
from armnnpy.quantization.multipliers import ratio32, split_multiplier
from armnnpy.tensor import Array


def hard_swish(steps: Array, scale: float, output_scale: float) -> Array:
    """Hard swish of 8-bit values, in 16-bit fixed point. Both sides are without their zero points."""
    fine, fine_scale = steps << 7, scale / 128
    multiplier, exponent = _short_multiplier(ratio32(fine_scale, output_scale))
    gate_multiplier, gate_exponent = _short_multiplier(ratio32(fine_scale, 3 / 32768))
    gate = _short_product(_saturate(fine << min(max(gate_exponent - 1, 0), 16)), gate_multiplier)
    gate = _saturate(gate << 1) if gate_exponent > 0 else divide_by_power(gate, -gate_exponent)
    product = ((gate + 32768) >> 1) * _short_product(fine, multiplier)
    return divide_by_power(np.sign(product) * (np.abs(product) >> 15), -exponent)


def rsqrt(steps: Array, scale: float, output_scale: float) -> Array:
    multiplier, exponent = inverse_sqrt(steps)
    factor, shift = split_multiplier(1 / float(np.sqrt(np.float32(scale)) * np.float32(output_scale)))
    return rescale(rescale(1, multiplier, exponent + 20), factor, shift - 20)


def quotient(a: Array, b: Array, real: float) -> Array:
    """`real * a / b`. Dividing by zero gives a result that saturates any output."""
    a, b = np.where(b < 0, -a, a), np.abs(b)
    fraction, bits = reciprocal(np.maximum(b, 1))
    headroom = 31 - bit_length(np.where(a < 0, ~a, a))
    multiplier, exponent = split_multiplier(real)
    shift = bits - 1 + headroom - exponent
    steps = divide_by_power(high_product(high_product(a << headroom, fraction), multiplier), np.clip(shift, 0, 62))
    return np.where(b == 0, np.sign(a) << 30, steps)


def logarithm(x: Array) -> Array:
    """The logarithm in Q5.26 of Q12.19 values from 1: a power of the square root of two, and a rational rest."""
    root, fourth_root, q31 = round(2**30.5), round(2**30.75), 2**31.25
    excess = np.maximum(bit_length(x) - 31, 0)
    x = x >> excess
    room, other_room = 31 - bit_length(x), 31 - bit_length(high_product(x, root))
    rest = np.minimum(saturating_shift(high_product(x << room, root), 1), np.minimum(x << other_room, INT32_MAX))
    power = np.maximum(((11 - room) << 25) + (1 << 23), ((12 - other_room) << 25) - (1 << 23)) + (excess << 25)
    middle, gap = (rest + fourth_root + 1) >> 1, 2 * (rest - fourth_root)
    square = high_product(gap, gap)
    numerator = high_product(gap, rest) + high_product(high_product(gap, square), round(11 / 240 * q31))
    factor = round(2**31.75 - q31) + gap + high_product(square, round(q31 / 20))
    denominator = high_product(middle, factor) + high_product(gap, round(q31 / 4))
    fraction = high_product(divide_by_power(numerator, 6), reciprocal_of_one_plus(denominator))
    return saturating_shift(high_product(power, round(math.log(2) * 2**31)) + fraction, 1)


def sigmoid(x: Array, scale: float) -> Array:
    """The sigmoid of int16 values, in Q0.15."""
    position = _table_position(x, scale, exact_powers=(-12,))
    value = _sigmoid_between(np.abs(position), 9, 0x7FFF << 10)
    return np.where(position >= 0, value + 512, (1 << 25) - value + 511) >> 10


def tanh(x: Array, scale: float) -> Array:
    """The tanh of int16 values in Q0.15, as `2 * sigmoid(2 * x) - 1`."""
    position = _table_position(x, scale, exact_powers=(-12, -11))
    value = _sigmoid_between(np.abs(position), 8, 0xFFFF << 8) - (1 << 23)
    return np.where(position >= 0, value + 128, 127 - value) >> 8


def _table_position(x: Array, scale: float, exact_powers: tuple[int, ...]) -> Array:
    """The input in steps of 1/12288."""
    power = math.log2(scale)
    if round(power) in exact_powers and abs(power - round(power)) < 1e-3:
        scale = 2.0 ** round(power)
    multiplier, shift = min(scale * 12288, 2**31), 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return (x.astype(np.int64) * int(multiplier) + (1 << shift >> 1)) >> shift


def _sigmoid_between(position: Array, bits: int, largest: int) -> Array:
    table, index = _sigmoid_table(), np.minimum(position >> bits, 254)
    value = (table[index] << bits) + (position & ((1 << bits) - 1)) * (table[index + 1] - table[index])
    return np.where(position >> bits > 254, largest, value)


@functools.cache
def _sigmoid_table() -> Array:
    """`sigmoid(i / 24)` in Q0.16, each raised by half of what a straight line to the next would miss. The last is 1."""
    curve = 65536 / (1 + np.exp(-np.arange(513) / 48))
    ends, middles = curve[::2], curve[1::2]
    missed = middles - (ends[:-1] + ends[1:]) / 2
    raised = np.round(ends[:-1] + missed / 2)
    return np.append(raised[:-1], 65535).astype(np.int64)


def _short_multiplier(real: float) -> tuple[int, int]:
    multiplier, exponent = map(int, split_multiplier(real))
    return min((multiplier + (1 << 15)) >> 16, 32767), exponent


def _short_product(a: Array, b: int) -> Array:
    return (a * b + (1 << 14)) >> 15


def _saturate(x: Array) -> Array:
    return np.clip(x, -32768, 32767)
