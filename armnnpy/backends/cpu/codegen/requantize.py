"""Shortcuts in the shared legalization of rescaling, for x86's multiplier and for sums whose range is known."""

from collections import defaultdict
from enum import StrEnum, auto

import numpy as np

from armnnpy.backends.cpu.codegen.float_rescale import float_rescale
from armnnpy.backends.cpu.codegen.quantize import legalize_quantize
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import (
    Const,
    ExactRescale,
    Expr,
    Op,
    Rescale,
    Type,
    constant_operand,
    nodes,
    substitute,
    transform,
)
from armnnpy.compiler.passes.requantize import legalize_rescale, legalize_rescales
from armnnpy.tensor import Array, Shape


class CpuOp(StrEnum):
    """Operations that only this backend's rewriting makes.

    The first two take `a`, `b`, and `b` of the next channel, which spares x86 a shuffle.
    """

    HIGH_WORD = auto()
    """`a * b >> 32`, with both unsigned."""
    PAIRED_HIGH_PRODUCT = auto()
    """`Op.HIGH_PRODUCT` of `a` and `b`."""
    FLOAT64_RESCALE = auto()
    """`Op.RESCALE_EXACT` of `a`, by the float64 whose bits are the LONG `b`."""
    BFLOAT16_BITS = auto()
    """The nearest bfloat16 to a FLOAT, as the low 16 bits of an INT."""


def legalize(root: Expr, shape: Shape) -> Expr:
    """The expression without its rescales and with cheaper quantizing, for a kernel over this shape."""

    def in_float64(node: Expr) -> Expr:
        if not isinstance(node, ExactRescale) or node.scale.max() > 0.5:  # a larger result might overflow
            return node
        bits = node.scale.view(np.int64)
        return Expr(CpuOp.FLOAT64_RESCALE, Type.INT, (*node.args, per_channel(bits, np.int64, shape)))

    return legalize_rescales(transform(transform(root, legalize_quantize), in_float64), shape, _high_product)


def merge_offsets(root: Expr) -> Expr:
    """Moves a constant that is added after a clamp to before it, where it cancels against a zero point."""

    def rule(node: Expr) -> Expr:
        if node.type is Type.INT and node.op in (Op.ADD, Op.SUB) and isinstance(node.args[1], Const):
            return _offset(node.args[0], node.args[1].value * (1 if node.op is Op.ADD else -1)) or node
        return node

    return transform(root, rule)


def specialize_rescale(epilogue: Expr, shape: Shape, bias: Array, reach: Array, target: Target) -> tuple[Expr, Array]:
    """A cheaper epilogue, and its bias, for an accumulator that stays within `reach` of `bias` in each channel."""
    users = defaultdict[Expr, list[Expr]](list)
    for node in nodes([epilogue]):
        for arg in node.args:
            users[arg].append(node)
    readers = [user for node in users if node.op is Op.ACCUMULATOR for user in users[node]]
    if len(readers) != 1 or not isinstance(rescale := readers[0], Rescale):
        return epilogue, bias
    exponent, farthest = rescale.exponent, np.abs(bias.astype(np.int64)) + reach
    if np.any(farthest >= 2.0 ** (29 - np.maximum(exponent, 0))):
        return epilogue, bias
    if target.architecture.has_high_product or exponent.max() > 0 or exponent.min() < -31:
        return substitute(epilogue, rescale, legalize_rescale(rescale, shape, True, _high_product)), bias

    def constant_use(node: Expr, op: Op) -> int | None:
        """`c`, if the node's only use is in `op(node, c)`."""
        return constant_operand(users[node][0], op) if len(users[node]) == 1 else None

    zero = constant_use(rescale, Op.ADD) or 0
    result = users[rescale][0] if zero else rescale
    floor = constant_use(result, Op.MAX)
    is_rectified = floor is not None and floor >= zero
    if target.floor_of_line is not None and 2 * shape[-1] > target.lanes:  # it has no form for half a register
        in_floats = float_rescale(rescale, zero, is_rectified, int(farthest.max()), shape)
        if in_floats is not None:
            return substitute(epilogue, result, in_floats), bias
    cheaper, offset = _offset_rescale(rescale, zero, is_rectified, shape)
    return substitute(epilogue, result, cheaper), (bias + offset).astype(np.int32)


def _offset_rescale(node: Rescale, zero: int, is_rectified: bool, shape: Shape) -> tuple[Expr, Array]:
    """`node + zero`, for an argument that comes with an offset `b` added. Returns that offset too.

    `b` makes the argument positive, and has `b * m = 2^30 + k * 2^31`. So `(x * m + 2^30) >> 31` is the high word of
    `(x + b) * 2m`, less `k`. Negative ties need no care where they are clamped away.
    """
    (x,), multiplier, bits = node.args, node.multiplier, -node.exponent
    lowest_bit = np.maximum(multiplier & -multiplier, 1)
    b = (1 << 30) + (1 << 30) // lowest_bit * (lowest_bit > 1)
    folds_zero = bool(np.all((abs(zero) << bits) < 2**29))
    addend = ((1 << bits) >> 1) - (b * multiplier >> 31) + (zero << bits) * folds_zero
    total = _product(CpuOp.HIGH_WORD, x, 2 * multiplier, shape) + _channels(addend, shape)
    if not is_rectified:
        total -= (x < _channels(b * (bits > 0), shape)).cast(Type.INT)
    steps = total >> _channels(bits, shape)
    return (steps if folds_zero else steps + zero), b


def _offset(x: Expr, amount: int) -> Expr | None:
    """`x + amount` without a further operation, if there is a way."""
    if x.op not in (Op.ADD, Op.MIN, Op.MAX) or not isinstance(operand := x.args[1], Const):
        return None
    if abs(operand.value) + abs(amount) > 2**20:
        return None
    inner, constant = x.args[0], operand.value + amount
    if x.op is Op.ADD:
        return inner + constant
    if inner.op in (Op.RESCALE, Op.SHIFT_RIGHT):  # far from overflow, and the clamp stays last
        return (inner + amount).apply(x.op, constant)
    moved = _offset(inner, amount) if inner.op is not Op.ADD or inner.args[0].op is Op.RESCALE else None
    return moved and moved.apply(x.op, constant)


def _high_product(x: Expr, multiplier: Array, shape: Shape) -> Expr:
    return _product(CpuOp.PAIRED_HIGH_PRODUCT, x, multiplier, shape)


def _product(op: CpuOp, x: Expr, multiplier: Array, shape: Shape) -> Expr:
    return Expr(op, Type.INT, (x, _channels(multiplier, shape), _channels(np.roll(multiplier, -1), shape)))


def _channels(values: Array, shape: Shape) -> Expr:
    return per_channel(values, np.int32, shape)
