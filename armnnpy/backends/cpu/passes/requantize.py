"""Rescaling of integers, in the fewest instructions that still give the reference's bits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import Any

import numpy as np

from armnnpy.compiler.ir.arithmetic import expand, per_channel
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes, transform
from armnnpy.tensor import Array, Shape


class CpuOp(StrEnum):
    """Products of INTs that only this backend's rewriting makes.

    Their arguments are `a`, `b`, and `b` of the next channel, which spares x86 a shuffle.
    """

    HIGH_WORD = auto()
    """`a * b >> 32`, with both unsigned."""
    HIGH_PRODUCT = auto()
    """`(a * b + 2^30) >> 31`, where `b` is not negative."""


def expand_rescales(roots: Sequence[Expr], shape: Shape) -> list[Expr]:
    def rule(node: Expr) -> Expr:
        if node.op is not Op.RESCALE:
            return node
        return _rescale(node, shape, is_small=_largest(node.args[0]) < 2.0 ** (30 - max(node.value[1].max(), 0)))

    return [expand(transform(root, rule), shape, Op.RESCALE_EXACT) for root in roots]


def merge_offsets(root: Expr) -> Expr:
    """Moves a constant that is added after a clamp to before it, where it cancels against a zero point."""

    def rule(node: Expr) -> Expr:
        if node.type is Type.INT and node.op in (Op.ADD, Op.SUB) and node.args[1].op is Op.CONST:
            return _offset(node.args[0], node.args[1].value * (1 if node.op is Op.ADD else -1)) or node
        return node

    return transform(root, rule)


def specialize_rescale(epilogue: Expr, shape: Shape, bias: Array, reach: Array, is_x86: bool) -> tuple[Expr, Array]:
    """A cheaper epilogue, and its bias, for an accumulator that stays within `reach` of `bias` in each channel."""
    users = defaultdict[Expr, list[Expr]](list)
    for node in nodes([epilogue]):
        for arg in node.args:
            users[arg].append(node)
    readers = [user for node in users if node.op is Op.ACCUMULATOR for user in users[node]]
    if len(readers) != 1 or readers[0].op is not Op.RESCALE:
        return epilogue, bias
    rescale, exponent = readers[0], readers[0].value[1]
    if np.any(np.abs(bias.astype(np.int64)) + reach >= 2.0 ** (29 - np.maximum(exponent, 0))):
        return epilogue, bias
    if not is_x86 or exponent.max() > 0 or exponent.min() < -31:
        return _replaced(epilogue, rescale, _rescale(rescale, shape, is_small=True)), bias

    def constant_use(node: Expr, op: Op) -> int | None:
        """`c`, if the node's only use is in `op(node, c)`."""
        is_plain = len(users[node]) == 1 and users[node][0].op is op and users[node][0].args[1].op is Op.CONST
        return users[node][0].args[1].value if is_plain else None

    zero = constant_use(rescale, Op.ADD) or 0
    result = users[rescale][0] if zero else rescale
    floor = constant_use(result, Op.MAX)
    cheaper, offset = _offset_rescale(rescale, zero, floor is not None and floor >= zero, shape)
    return _replaced(epilogue, result, cheaper), (bias + offset).astype(np.int32)


def _offset_rescale(node: Expr, zero: int, is_rectified: bool, shape: Shape) -> tuple[Expr, Array]:
    """`node + zero`, for an argument that comes with an offset `b` added. Returns that offset too.

    `b` makes the argument positive, and has `b * m = 2^30 + k * 2^31`. So `(x * m + 2^30) >> 31` is the high word of
    `(x + b) * 2m`, less `k`. Negative ties need no care where they are clamped away.
    """
    (x,), multiplier, bits = node.args, node.value[0].astype(np.int64), -node.value[1].astype(np.int64)
    lowest_bit = np.maximum(multiplier & -multiplier, 1)
    b = (1 << 30) + (1 << 30) // lowest_bit * (lowest_bit > 1)
    folds_zero = bool(np.all((abs(zero) << bits) < 2**29))
    addend = ((1 << bits) >> 1) - (b * multiplier >> 31) + (zero << bits) * folds_zero
    total = _product(CpuOp.HIGH_WORD, x, 2 * multiplier, shape) + _channels(addend, shape)
    if not is_rectified:
        total -= (x < _channels(b * (bits > 0), shape)).cast(Type.INT)
    steps = total >> _channels(bits, shape)
    return (steps if folds_zero else steps + zero), b


def _rescale(node: Expr, shape: Shape, is_small: bool) -> Expr:
    """`is_small` promises that the argument, after any left shift, is below 2^30."""
    (x,), (multiplier, exponent) = node.args, node.value
    bits = np.maximum(-exponent, 0)
    if exponent.max() > 31 or (bits.max() > 30 and not is_small):  # a shift or the rounding term would overflow
        return expand(node, shape, Op.RESCALE)
    if exponent.max() > 0:
        x = x << _channels(np.maximum(exponent, 0), shape)
    x = _product(CpuOp.HIGH_PRODUCT, x, multiplier, shape)
    if not bits.any():
        return x
    below = x >> 31 if bits.all() else (x >> 31) & _channels(-(bits > 0).astype(np.int32), shape)
    shift, half = _channels(bits, shape), _channels((1 << bits) >> 1, shape)
    if is_small:
        return (x + half + below) >> shift
    return (x >> shift) + (((x & _channels((1 << bits) - 1, shape)) + half + below) >> shift)


def _largest(root: Expr) -> float:
    """A bound on the magnitude of an INT."""
    bounds: dict[Expr, float] = {}
    for node in nodes([root]):
        args = [bounds[arg] for arg in node.args]
        if node.op is Op.CONST:
            bounds[node] = abs(node.value)
        elif node.op is Op.LOAD and node.value.dtype.kind in "iu":
            bounds[node] = 256.0**node.value.dtype.itemsize
        elif node.op is Op.MIN and node.args[0].op is Op.MAX:
            bounds[node] = max(args[1], bounds[node.args[0].args[1]])
        elif node.op in (Op.ADD, Op.SUB, Op.MUL):
            bounds[node] = math.prod(args) if node.op is Op.MUL else sum(args)
        else:
            bounds[node] = math.inf
    return bounds[root]


def _offset(x: Expr, amount: int) -> Expr | None:
    """`x + amount` without a further operation, if there is a way."""
    if (
        x.op not in (Op.ADD, Op.MIN, Op.MAX)
        or x.args[1].op is not Op.CONST
        or abs(x.args[1].value) + abs(amount) > 2**20
    ):
        return None
    inner, constant = x.args[0], x.args[1].value + amount
    if x.op is Op.ADD:
        return inner + constant
    if inner.op in (Op.RESCALE, Op.SHIFT_RIGHT):  # far from overflow, and the clamp stays last
        return (inner + amount).apply(x.op, constant)
    moved = _offset(inner, amount) if inner.op is not Op.ADD or inner.args[0].op is Op.RESCALE else None
    return moved and moved.apply(x.op, constant)


def _replaced(root: Expr, old: Expr, new: Expr) -> Expr:
    return transform(root, lambda node: new if node is old else node)


def _product(op: Any, x: Expr, multiplier: Array, shape: Shape) -> Expr:
    return Expr(op, Type.INT, (x, _channels(multiplier, shape), _channels(np.roll(multiplier, -1), shape)))


def _channels(values: Array, shape: Shape) -> Expr:
    return per_channel(values, np.int32, shape)
