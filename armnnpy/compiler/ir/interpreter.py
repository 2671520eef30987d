"""Computes expressions with numpy, for passes that need their values while a model loads."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from armnnpy.compiler.ir.expr import Const, ExactRescale, Expr, Load, Op, Rescale, nodes
from armnnpy.quantization import fixed_point
from armnnpy.quantization.multipliers import round_away
from armnnpy.quantization.tables import in_float64
from armnnpy.tensor import Array


def _divide(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


_OPERATIONS: dict[str, Callable[..., Any]] = {
    Op.CAST: np.asarray,
    Op.SELECT: np.where,
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: _divide,
    Op.MIN: lambda a, b: np.where(b < a, b, a),
    Op.MAX: lambda a, b: np.where(b > a, b, a),
    Op.NEG: np.negative,
    Op.ABS: np.abs,
    Op.LESS: np.less,
    Op.LESS_EQUAL: np.less_equal,
    Op.EQUAL: np.equal,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
    Op.SHIFT_LEFT: np.left_shift,
    Op.SHIFT_RIGHT: np.right_shift,
    Op.BIT_LENGTH: np.vectorize(lambda x: int(x).bit_length()),
    Op.HIGH_PRODUCT: fixed_point.high_product,
    Op.FLOOR: np.floor,
    Op.CEIL: np.ceil,
    Op.TRUNC: np.trunc,
    Op.ROUND_EVEN: np.rint,
    Op.SQRT: np.sqrt,
    Op.EXP: in_float64(np.exp),
    Op.LOG: in_float64(np.log),
    Op.TANH: in_float64(np.tanh),
    Op.ERF: in_float64(np.vectorize(math.erf)),
    Op.GELU: in_float64(np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2)),
    Op.SIN: in_float64(np.sin),
    Op.COS: in_float64(np.cos),
    Op.POW: np.float_power,
}


def interpret(root: Expr, given: Mapping[Expr, Array]) -> Array:
    """The root's values. `given` holds those of every accumulator and load, except for look-ups in constant tables."""
    values: dict[Expr, Array] = {}
    with np.errstate(all="ignore"):
        for node in nodes([root]):
            value = given[node] if node in given else _compute(node, [values[arg] for arg in node.args])
            values[node] = np.asarray(value).astype(node.type.value)
    return values[root]


def _compute(node: Expr, args: list[Array]) -> Any:
    match node:
        case Const():
            return node.value
        case Load():
            return np.asarray(node.view.tensor.data).take(args[0] + node.view.offset, mode="clip")
        case Rescale():
            return fixed_point.rescale(args[0], node.multiplier, node.exponent)
        case ExactRescale():
            return round_away(args[0] * node.scale).clip(-(2**24), 2**24)
    return _OPERATIONS[node.op](*args)
