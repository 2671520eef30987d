"""Legalizes rescaling, division and tables: rewrites them in the 32-bit operations that HVX has."""

import dataclasses

import numpy as np

from armnnpy.compiler.ir.expr import Const, Expr, Load, Op, Type, const, nodes, select, transform
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.compiler.passes.tables import as_table
from armnnpy.quantization.fixed_point import INT32_MAX
from armnnpy.tensor import Array, Shape


def without_floats(kernel: Kernel) -> Kernel:
    """HVX v66 has no floats, but a function of one byte can be a table. Requantizing concatenations need that."""
    uses_floats = any(node.type is Type.FLOAT for node in nodes([kernel.epilogue]))
    return (as_table(kernel) if uses_floats else None) or kernel


def legalize(root: Expr, shape: Shape) -> Expr:
    """For a kernel over this shape. Afterwards there is no rescale and no integer division."""

    def rule(node: Expr) -> Expr:
        return _divide(*node.args) if node.op is Op.DIV and node.type is Type.INT else node

    return legalize_rescales(transform(root, rule), shape)


def split_tables(root: Expr) -> Expr:
    """Looks up a short table of words, such as a softmax's exponentials, byte by byte: HVX can look up only those."""

    def rule(node: Expr) -> Expr:
        if not isinstance(node, Load) or not node.args:
            return node
        table = node.view.tensor.data
        if table is None or table.dtype != np.int32 or table.size > 256:
            return node
        found = [_reading(node, (table >> shift).astype(np.uint8)) for shift in (0, 8, 16, 24)]
        return found[0] | found[1] << 8 | found[2] << 16 | found[3] << 24

    return transform(root, rule)


def known_divisors(divisor: Expr) -> Array | None:
    """All that a divisor can be, if that is known and positive. v66 has no instruction to divide integers."""
    values = np.asarray(divisor.value) if isinstance(divisor, Const) else None
    if isinstance(divisor, Load) and not divisor.args:
        values = divisor.view.tensor.data
    return values if values is not None and divisor.type is Type.INT and values.min() > 0 else None


def _reading(node: Load, values: Array) -> Expr:
    """The same load from another constant of the same shape."""
    return dataclasses.replace(node, view=dataclasses.replace(node.view, tensor=View.constant(values).tensor))


def _divide(x: Expr, divisor: Expr) -> Expr:
    """The product with the reciprocal is within one of the quotient, and the remainder says which way."""
    values = known_divisors(divisor)
    assert values is not None
    reciprocals = np.minimum((1 << 31) // values.astype(np.int64), INT32_MAX)
    if isinstance(divisor, Load):
        reciprocal = _reading(divisor, reciprocals.astype(np.int32))
    else:
        reciprocal = const(int(reciprocals), Type.INT)
    size = abs(x)
    estimate = size.apply(Op.HIGH_PRODUCT, reciprocal)
    remainder = size - estimate * divisor
    quotient = select(remainder < divisor, estimate + (remainder >> 31), estimate + 1)
    return select(x < 0, -quotient, quotient)
