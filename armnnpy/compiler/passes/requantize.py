"""Legalizes rescaling: turns it into plain integer operations that still give the reference's bits."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Const, ExactRescale, Expr, Load, Op, Rescale, Type, nodes, select, transform
from armnnpy.tensor import Array, Shape

HighProduct: TypeAlias = Callable[[Expr, Array, Shape], Expr]
"""Makes the HIGH_PRODUCT of a value and per-channel multipliers, in a kernel over a shape."""


def plain_high_product(x: Expr, multiplier: Array, shape: Shape) -> Expr:
    return x.apply(Op.HIGH_PRODUCT, per_channel(multiplier, np.int32, shape))


def legalize_rescales(root: Expr, shape: Shape, high_product: HighProduct = plain_high_product) -> Expr:
    """Expands each rescale in a kernel over this shape. Per-channel constants become views, so axes may then move."""

    def rule(node: Expr) -> Expr:
        if isinstance(node, Rescale):
            is_small = _magnitude_bound(node.args[0]) < 2.0 ** (30 - max(node.exponent.max(), 0))
            return legalize_rescale(node, shape, is_small, high_product)
        return _legalize_exact(node.args[0], node.scale, shape) if isinstance(node, ExactRescale) else node

    return transform(root, rule)


def legalize_rescale(node: Rescale, shape: Shape, is_small: bool, high_product: HighProduct) -> Expr:
    """Expands one rescale. `is_small` promises an argument below 2^30 after any left shift, saving an operation."""

    def channels(values: Array) -> Expr:
        return per_channel(values, np.int32, shape)

    (x,), exponent = node.args, node.exponent
    if exponent.max() > 0:
        x = x << channels(np.clip(exponent, 0, 31))
    product = high_product(x, np.where(exponent > 31, 0, node.multiplier), shape)  # such a shift leaves no bits
    bits = np.maximum(-exponent, 0)
    if not bits.any():
        return product
    # Ties go away from zero, so a negative product loses one before the half is added.
    rounds = channels(bits > 0)
    sign = product >> 31 if bits.all() else -((product >> 31) & rounds)
    if is_small:
        return (product + channels((1 << bits) >> 1) + sign) >> channels(bits)
    # The last bit is shifted out on its own, so that adding the half cannot overflow.
    return (((product + sign) >> channels(np.maximum(bits - 1, 0))) + rounds) >> rounds


def has_channel_arrays(node: Expr) -> bool:
    """Whether the node is a rescale that differs from channel to channel, which ties it to the last axis."""
    if isinstance(node, Rescale):
        return node.multiplier.size > 1 or node.exponent.size > 1
    return isinstance(node, ExactRescale) and node.scale.size > 1


def _magnitude_bound(root: Expr) -> float:
    """How large an INT can be, or infinity if that is not known."""
    bounds: dict[Expr, float] = {}
    for node in nodes([root]):
        args = [bounds[arg] for arg in node.args]
        if isinstance(node, Const):
            bounds[node] = abs(node.value)
        elif isinstance(node, Load) and node.view.dtype.kind in "iu":
            bounds[node] = 256.0**node.view.dtype.itemsize
        elif node.op is Op.MIN and node.args[0].op is Op.MAX:
            bounds[node] = max(args[1], bounds[node.args[0].args[1]])
        elif node.op in (Op.ADD, Op.SUB, Op.MUL):
            bounds[node] = math.prod(args) if node.op is Op.MUL else sum(args)
        else:
            bounds[node] = math.inf
    return bounds[root]


def _legalize_exact(x: Expr, real: Array, shape: Shape) -> Expr:
    """Expands an exact rescale, whose 84-bit product is computed in two halves.

    The reference rounds that product to float64. That matters only just below a tie, so half an ulp is added.
    """
    fraction, exponent = np.frexp(np.minimum(real, 2.0**25))
    mantissa = np.where(exponent < -34, 0, fraction * 2.0**53).astype(np.int64)
    shift = per_channel(np.minimum(27 - exponent, 61), np.int32, shape).cast(Type.LONG)
    size = abs(x.cast(Type.LONG))
    low, high = (size * per_channel(p, np.int32, shape).cast(Type.LONG) for p in (mantissa % 2**26, mantissa >> 26))
    half_ulp = (size.like(1) << (high + (low >> 26)).apply(Op.BIT_LENGTH)) >> 28
    steps = (high + ((low + half_ulp) >> 26) + (size.like(1) << (shift - 1))) >> shift
    magnitude = steps.apply(Op.MIN, 1 << 24).cast(Type.INT)
    return select(x < 0, -magnitude, magnitude)
