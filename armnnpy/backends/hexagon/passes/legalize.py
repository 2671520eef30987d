"""Spells rescaling and division in the 32-bit operations that HVX has."""

import dataclasses

import numpy as np

from armnnpy.compiler.ir.arithmetic import expand, per_channel
from armnnpy.compiler.ir.expr import Expr, Op, Type, const, nodes, select, transform
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.tables import as_table
from armnnpy.quantization.fixed_point import INT32_MAX
from armnnpy.tensor import Array, Shape


def without_floats(kernel: Kernel) -> Kernel:
    """HVX v66 has no floats, but a function of one byte can be a table. Requantizing concatenations need that."""
    uses_floats = any(node.type is Type.FLOAT for node in nodes([kernel.epilogue]))
    return (as_table(kernel) if uses_floats else None) or kernel


def spell(root: Expr, shape: Shape) -> Expr:
    """Afterwards per-channel constants are views like any other, and a RESCALE is just `_high_product`."""

    def rule(node: Expr) -> Expr:
        if node.op is Op.RESCALE:
            return _rescale(node.args[0], node.value[0], node.value[1], shape)
        return _divide(*node.args) if node.op is Op.DIV and node.type is Type.INT else node

    return expand(transform(root, rule), shape, Op.RESCALE_EXACT)


def split_tables(root: Expr) -> Expr:
    """Looks up a short table of words, such as a softmax's exponentials, byte by byte: HVX can look up only those."""

    def rule(node: Expr) -> Expr:
        table = node.value.tensor.data if node.op is Op.LOAD and node.args else None
        if table is None or table.dtype != np.int32 or table.size > 256:
            return node
        planes = (View.constant((table >> shift).astype(np.uint8)).tensor for shift in (0, 8, 16, 24))
        found = [dataclasses.replace(node, value=dataclasses.replace(node.value, tensor=plane)) for plane in planes]
        return found[0] | found[1] << 8 | found[2] << 16 | found[3] << 24

    return transform(root, rule)


def known_divisors(divisor: Expr) -> Array | None:
    """All that a divisor can be, if that is known and positive. v66 has no instruction to divide integers."""
    values = np.asarray(divisor.value) if divisor.op is Op.CONST else None
    if divisor.op is Op.LOAD and not divisor.args:
        values = divisor.value.tensor.data
    return values if values is not None and divisor.type is Type.INT and values.min() > 0 else None


def _high_product(a: Expr, b: Expr) -> Expr:
    return Expr(Op.RESCALE, Type.INT, (a, b))


def _rescale(x: Expr, multiplier: Array, exponent: Array, shape: Shape) -> Expr:
    def each(values: Array) -> Expr:
        return per_channel(values, np.int32, shape)

    if np.any(exponent > 0):
        x = x << each(np.clip(exponent, 0, 31))
    high = _high_product(x, each(np.where(exponent > 31, 0, multiplier)))
    if np.all(exponent >= 0):
        return high
    # Ties go away from zero. The last bit is shifted out on its own, so that adding the half cannot overflow.
    rounds = each(exponent < 0)
    sign = high >> 31 if np.all(exponent < 0) else (high >> 31) * rounds
    return (((high + sign) >> each(np.maximum(-exponent - 1, 0))) + rounds) >> rounds


def _divide(x: Expr, divisor: Expr) -> Expr:
    """The product with the reciprocal is within one of the quotient, and the remainder says which way."""
    values = known_divisors(divisor)
    assert values is not None
    reciprocals = np.minimum((1 << 31) // values.astype(np.int64), INT32_MAX)
    if divisor.op is Op.CONST:
        reciprocal = const(int(reciprocals), Type.INT)
    else:
        table = dataclasses.replace(divisor.value, tensor=View.constant(reciprocals, np.int32).tensor)
        reciprocal = dataclasses.replace(divisor, value=table)
    size = abs(x)
    estimate = _high_product(size, reciprocal)
    remainder = size - estimate * divisor
    quotient = select(remainder < divisor, estimate + (remainder >> 31), estimate + 1)
    return select(x < 0, -quotient, quotient)
