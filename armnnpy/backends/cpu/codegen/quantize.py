"""Quantizing floats to the reference's bits, without its division and its two truncations."""

import functools
from enum import StrEnum, auto

import numpy as np

from armnnpy.backends.cpu.codegen.calls import target_of
from armnnpy.compiler.ir.arithmetic import nearest_step
from armnnpy.compiler.ir.expr import Const, Expr, Op, Type, constant_operand
from armnnpy.compiler.llvm import F32, I32, Value

_NEIGHBOURS = np.arange(-4, 5, dtype=np.int32)
"""The floats around a tie, in units in the last place. No rounding error reaches further."""


class QuantizeOp(StrEnum):
    QUOTIENT = auto()
    """`a / b`, as exactly as rounding it to a step needs. The other two arguments add up to `1 / b`."""
    NEAREST_STEP = auto()
    """`arithmetic.nearest_step` of the first three arguments. The fourth is 1 if ties go away from zero, or else 0."""


def legalize_quantize(node: Expr) -> Expr:
    """A cheaper form of a node that `arithmetic.nearest_step` built. Any other is returned as it is."""
    match node:
        case Expr(Op.CAST, Type.INT, (Expr(Op.ROUND_EVEN, _, (clamped,)),)):
            ties_to_even = True
        case Expr(Op.CAST, Type.INT, (Expr(Op.ADD, _, (Expr(Op.TRUNC, _, (clamped,)), _)),)):
            ties_to_even = False
        case _:
            return node
    match clamped:
        case Expr(Op.MIN, _, (Expr(Op.MAX, _, (Expr(Op.SELECT, _, (_, steps, _)), Const() as low)), Const() as high)):
            reach = max(-low.value, high.value)
            fits = low.value <= 0 <= high.value and reach < 2**16
            if fits and node is nearest_step(steps, low.value, high.value, ties_to_even):
                args = _without_division(steps, int(reach)), low, high, node.like(int(not ties_to_even))
                return Expr(QuantizeOp.NEAREST_STEP, Type.INT, args)
    return node


@functools.lru_cache(1024)
def split_reciprocal(scale: float, reach: int) -> tuple[float, float] | None:
    """Two float32s such that `fma(x, high, x * low)` rounds to the same step as `x / scale`, up to `reach` steps.

    Only an `x` beside a tie could go astray, so all of those are tried. It gives None if one does, which is rare.
    """
    if not 2.0**-60 < scale < 2.0**60:  # a product might be flushed to zero
        return None
    high = np.nextafter(np.float32(1 / scale), np.float32(0))  # with both positive, infinity stays infinite
    low = np.float32(1 / scale - float(high))
    ties = ((np.arange(reach) + 0.5) * scale).astype(np.float32)
    x = (ties.view(np.int32)[:, None] + _NEIGHBOURS).view(np.float32)
    total = x.astype(np.float64) * float(high) + x * low
    # That sum was rounded to float64, so the exact one lies between its two neighbours.
    bounds = (np.nextafter(total, side).astype(np.float32) for side in (0, np.inf))
    return (float(high), float(low)) if all(np.array_equal(each, x / np.float32(scale)) for each in bounds) else None


def emit_quotient(x: Value, scale: Value, high: Value, low: Value) -> Value:
    return x / scale if target_of(x).is_baseline else x.intrinsic("fma", high, x * low)


def emit_nearest_step(x: Value, low: Value, high: Value, ties_away: Value) -> Value:
    """`QuantizeOp.NEAREST_STEP`: `x` clamped from `low` to `high` and rounded to an integer. NaN gives 0."""
    # As integers, positive floats are in signed order, and negative ones above them in unsigned order.
    bits = x.reinterpret(I32).min(high.reinterpret(I32)).intrinsic("umin", low.reinterpret(I32) | -(2**31))
    # Setting the last bit moves a tie away from zero, and no other value across one.
    bits = x.equals(x).select(bits | ties_away, 0)
    magic = x.like(1.5 * 2**23)  # adding it rounds, and leaves the integer in the low bits
    return (bits.reinterpret(F32) + magic).reinterpret(I32) - magic.reinterpret(I32)


def _without_division(steps: Expr, reach: int) -> Expr:
    """`steps`, with a division by a constant scale replaced by multiplications where those round alike."""
    scale = constant_operand(steps, Op.DIV)
    parts = None if scale is None else split_reciprocal(scale, reach)
    return steps if parts is None else steps.args[0].apply(QuantizeOp.QUOTIENT, scale, *parts)
