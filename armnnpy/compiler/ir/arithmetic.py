"""Quantized arithmetic as expressions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnnpy.compiler.ir.expr import ExactRescale, Expr, Op, Rescale, Type, const, load, select
from armnnpy.compiler.ir.view import View
from armnnpy.layers.common import NO_CLAMP, Clamp
from armnnpy.quantization.fixed_point import INT32_MAX
from armnnpy.quantization.multipliers import split_multiplier, stored_bounds
from armnnpy.tensor import Shape, TensorInfo


def rescale(x: Expr, multiplier: ArrayLike, exponent: ArrayLike) -> Expr:
    multipliers, exponents = (np.atleast_1d(np.asarray(each, np.int64)) for each in (multiplier, exponent))
    return Rescale(Op.RESCALE, Type.INT, (x,), multiplier=multipliers, exponent=exponents)


def rescale_by(x: Expr, real: ArrayLike) -> Expr:
    return rescale(x, *split_multiplier(real))


def rescale_exactly(x: Expr, real: ArrayLike) -> Expr:
    return ExactRescale(Op.RESCALE_EXACT, Type.INT, (x,), scale=np.atleast_1d(np.asarray(real, np.float64)))


def bounded(x: Expr, info: TensorInfo, activation: Clamp = NO_CLAMP) -> Expr:
    """Clamps a value that is about to be stored in `info`: an integer also to the range of its type."""
    if info.dtype.kind == "f":
        return x.clamp(activation.low, activation.high)
    return x.clamp(*stored_bounds(activation.low, activation.high, info))


def stored(steps: Expr, info: TensorInfo, activation: Clamp = NO_CLAMP) -> Expr:
    """Adds the zero point to a count of output steps, and clamps."""
    return bounded(steps + info.zero_point, info, activation)


def requantized(x: Expr, source: TensorInfo, target: TensorInfo, ratio: float) -> Expr:
    """A stored value in the target's quantization, not yet clamped."""
    if ratio == 1 and source.dtype.itemsize <= 2:
        return x + (target.zero_point - source.zero_point)
    return rescale_by(x - source.zero_point, ratio) + target.zero_point


def wrapped(x: Expr, dtype: np.dtype[Any]) -> Expr:
    """Keeps the bits of an integer that a narrower type has room for."""
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        return x
    spare = 32 - 8 * dtype.itemsize
    return x & np.iinfo(dtype).max if dtype.kind == "u" else (x << spare) >> spare


def round_away(x: Expr) -> Expr:
    whole = x.apply(Op.TRUNC)
    # The fraction is exact, and twice it truncates to 1 or -1 from a half on.
    return whole + ((x - whole) * 2).apply(Op.TRUNC)


def nearest_step(steps: Expr, low: float, high: float, ties_to_even: bool) -> Expr:
    """The nearest INT within these bounds. NaN becomes 0."""
    steps = select(steps.equals(steps), steps, 0).clamp(low, high)
    return (steps.apply(Op.ROUND_EVEN) if ties_to_even else round_away(steps)).cast(Type.INT)


def quantize(x: Expr, info: TensorInfo, ties_to_even: bool = False) -> Expr:
    """For 8 and 16 bits. NaN becomes real zero."""
    limits, zero = np.iinfo(info.dtype), info.zero_point
    return nearest_step(x / info.scale, limits.min - zero, limits.max - zero, ties_to_even) + zero


def dequantize(x: Expr, info: TensorInfo) -> Expr:
    return (x - info.zero_point).cast(Type.FLOAT) * info.scale


def per_channel(values: ArrayLike, dtype: DTypeLike, shape: Shape) -> Expr:
    """One constant for each index of the last axis, in a kernel over this shape. Equal ones become a literal."""
    array = np.asarray(values).astype(dtype).ravel()
    if np.all(array == array[0]):
        return const(array[0], Type.holding(array.dtype))
    return load(View.constant(array).broadcast(shape))


def high_product(a: Expr, b: Expr | int) -> Expr:
    """`fixed_point.high_product` of LONG values that are not both -2^31."""
    return (a * b + (1 << 30)) >> 31


def divide_by_power(x: Expr, bits: Expr | int) -> Expr:
    """`x / 2^bits` with ties away from zero, for `bits >= 1`."""
    half = x.like(1) << (bits - 1)
    return (x + half - (x < 0).cast(x.type)) >> bits


def inverse_sqrt(x: Expr) -> tuple[Expr, Expr]:
    """`fixed_point.inverse_sqrt` of a LONG from 2 to 2^31: the multiplier, and an exponent that is not positive."""
    x = x.apply(Op.MAX, 2)
    pairs = (29 - x.apply(Op.BIT_LENGTH)) >> 1
    half, estimate = (((x << ((pairs + 1) << 1)) >> 3) + 1) >> 1, x.like(1 << 28)
    for _ in range(5):
        cube = (high_product(high_product(estimate, estimate), estimate) << 6).apply(Op.MIN, INT32_MAX)
        estimate = (high_product(estimate, 3 << 27) - high_product(half, cube)) << 3
    return high_product(estimate, round(2**30.5)) << (pairs - 11).apply(Op.MAX, 0), (pairs - 11).apply(Op.MIN, 0)
