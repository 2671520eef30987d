"""The IR's scalar operations as LLVM instructions. A backend adds or replaces what its processor does another way."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from armnnpy.compiler.ir.expr import Op, Type
from armnnpy.compiler.llvm.builder import Value
from armnnpy.compiler.llvm.types import BOOL, F32, I32, I64, IrType

REGISTER_TYPES: Mapping[Type, IrType] = {Type.FLOAT: F32, Type.INT: I32, Type.LONG: I64, Type.BOOL: BOOL}


def high_product(a: Value, b: Value) -> Value:
    return ((a.convert(I64) * b.convert(I64) + (1 << 30)) >> 31).convert(I32)


def cast(x: Value, to: Type) -> Value:
    if to is Type.BOOL:
        return ~x.equals(0)
    converted = x.convert(REGISTER_TYPES[to], signed=x.type.element != BOOL)
    # A float out of range gives poison, which must not spread through a lane that a SELECT then drops.
    return x.function.emit(converted.type, f"freeze {converted}") if x.type.is_float else converted


# These go through operators and methods, so that they also serve Hexagon's pairs of vectors.
OPERATIONS: Mapping[str, Callable[..., Any]] = {
    Op.SELECT: Value.select,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.MIN: lambda a, b: a.min(b),
    Op.MAX: lambda a, b: a.max(b),
    Op.NEG: operator.neg,
    Op.ABS: abs,
    Op.LESS: operator.lt,
    Op.LESS_EQUAL: operator.le,
    Op.EQUAL: lambda a, b: a.equals(b),
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.SHIFT_LEFT: operator.lshift,
    Op.SHIFT_RIGHT: operator.rshift,
    Op.BIT_LENGTH: lambda x: x.bit_length(),
    Op.HIGH_PRODUCT: high_product,
}
