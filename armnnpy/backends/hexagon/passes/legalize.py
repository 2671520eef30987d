"""Legalizes rescaling, division and tables: rewrites them in the 32-bit operations that HVX has."""

import dataclasses
from typing import TypeVar, cast

import numpy as np

from armnnpy.backends.hexagon.passes.half import as_integers
from armnnpy.compiler.ir.expr import Const, Expr, Load, Op, Type, const, nodes, select, transform
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.compiler.passes.tables import as_table
from armnnpy.quantization.fixed_point import INT32_MAX
from armnnpy.tensor import Array

K = TypeVar("K", bound=Kernel)


def without_floats(kernel: K) -> K:
    """Turns a float function of one byte, as in a requantizing concatenation, into a table. HVX v66 has no floats."""
    uses_floats = any(node.type is Type.FLOAT for node in nodes([kernel.epilogue]))
    table = as_table(kernel) if uses_floats else None
    return cast(K, table or kernel)  # only a Map becomes a table, which is a Map too


def legalize(kernel: K) -> K:
    """The same kernel with no rescale, no integer division and no float16 load."""

    def expand_division(node: Expr) -> Expr:
        return _divide(*node.args) if node.op is Op.DIV and node.type is Type.INT else node

    def expand(root: Expr) -> Expr:
        return legalize_rescales(transform(root, expand_division), kernel.output.shape)

    return cast(K, as_integers(without_floats(kernel).with_expressions(expand)))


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
    """The values of a divisor that is constant and positive, or None. v66 has no instruction to divide integers."""
    values = np.asarray(divisor.value) if isinstance(divisor, Const) else None
    if isinstance(divisor, Load) and not divisor.args:
        values = divisor.view.tensor.data
    return values if values is not None and divisor.type is Type.INT and values.min() > 0 else None


def _reading(node: Load, values: Array) -> Expr:
    """The same load from another constant of the same shape."""
    return dataclasses.replace(node, view=dataclasses.replace(node.view, tensor=View.constant(values).tensor))


def _divide(x: Expr, divisor: Expr) -> Expr:
    """Divides by multiplying with the reciprocal. That is off by one at most, and the remainder says which way."""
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
