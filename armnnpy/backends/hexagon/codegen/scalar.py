"""Expressions, one element at a time. `compute` serves vectors too."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.wide import Wide, bit_length
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import BOOL, F32, I32, I64, Value
from armnnpy.compiler.llvm.builder import Index

IR_TYPES = {Type.INT: I32, Type.LONG: I64, Type.FLOAT: F32, Type.BOOL: BOOL}


def _high_product(a: Value, b: Value) -> Value:
    if a.type.lanes:
        return hvx.high_product(a, b)
    return ((a.convert(I64) * b.convert(I64) + (1 << 30)) >> 31).convert(I32)


OPERATIONS: dict[Op, Callable[..., Any]] = {
    Op.SELECT: lambda condition, a, b: a.where(condition, b) if isinstance(a, Wide) else condition.select(a, b),
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,  # `spelling` leaves only that of floats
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
    Op.BIT_LENGTH: lambda x: x.bit_length() if isinstance(x, Wide) else bit_length(x),
    Op.RESCALE: _high_product,  # all that `spelling` leaves of it
}


def compute(node: Expr, operands: Sequence[Any]) -> Any:
    """Operands and the result are Values, but a vector of LONG is Wide."""
    if node.op is not Op.CAST:
        return OPERATIONS[node.op](*operands)
    (x,) = operands
    if isinstance(x, Wide):
        x = x.low | x.high if node.type is Type.BOOL else x.low
    if node.type is Type.BOOL:
        return ~x.equals(0)
    if node.type is Type.LONG and x.type.lanes:
        return Wide.extending(x.convert(I32, signed=False))
    return x.convert(IR_TYPES[node.type], signed=x.type.element != BOOL)


class Scalar:
    """Evaluates expressions at one index."""

    def __init__(
        self,
        frame: Frame,
        index: Sequence[Index],
        accumulators: Sequence[Value] = (),
        known: Mapping[Expr, Value] | None = None,
    ) -> None:
        self._frame, self._index, self._accumulators = frame, index, accumulators
        self.values = dict(known or {})

    def value(self, root: Expr) -> Value:
        for node in nodes([root]):
            if node not in self.values:
                self.values[node] = self._evaluate(node, [self.values[arg] for arg in node.args])
        return self.values[root]

    def store(self, output: View, root: Expr) -> None:
        value, pointer = self.value(root), self._frame.at(output, self._index)
        bits = _half_bits(value) if root.type is Type.FLOAT else value
        pointer.store(bits.convert(pointer.element), output.dtype.itemsize)

    def _evaluate(self, node: Expr, operands: list[Value]) -> Value:
        if node.op is Op.CONST:
            return self._frame.function.constant(IR_TYPES[node.type], node.value)
        if node.op is Op.ACCUMULATOR:
            return self._accumulators[node.value]
        if node.op is not Op.LOAD:
            return compute(node, operands)
        pointer = self._frame.at(node.value, self._index) + (operands[0] if operands else 0)
        loaded = pointer.load(align=node.value.dtype.itemsize)
        return loaded.convert(IR_TYPES[node.type], signed=node.value.dtype.kind != "u")


def _half_bits(x: Value) -> Value:
    """The nearest float16, ties to even. v66 has no instruction for it."""
    bits = x.bitcast(I32)
    size = bits & 0x7FFF_FFFF
    rebias, smallest_normal = (127 - 15) << 23, (127 - 14) << 23
    normal = ((size - rebias + 0xFFF + (size >> 13 & 1)) >> 13).min(0x7C00)
    # Floats just above 0.5 are spaced as float16's subnormal numbers are, so the addition rounds.
    subnormal = (size.bitcast(F32) + 0.5).bitcast(I32) & 0x7FF
    finite = (size < smallest_normal).select(subnormal, normal)
    return (size <= 0x7F80_0000).select(finite, 0x7E00) | (bits >> 16 & 0x8000)
