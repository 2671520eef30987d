"""Expressions, one element at a time. `compute` serves vectors too."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.wide import Wide
from armnnpy.compiler.ir.expr import Accumulator, Const, Expr, Load, Op, Type, nodes
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32, Value, operations
from armnnpy.compiler.llvm.builder import Index
from armnnpy.compiler.llvm.float16 import float16_bits
from armnnpy.compiler.llvm.operations import REGISTER_TYPES

OPERATIONS: Mapping[str, Callable[..., Any]] = {
    **operations.OPERATIONS,
    Op.SELECT: lambda condition, a, b: a.where(condition, b) if isinstance(a, Wide) else condition.select(a, b),
    Op.HIGH_PRODUCT: lambda a, b: hvx.high_product(a, b) if a.type.lanes else operations.high_product(a, b),
}


def compute(node: Expr, operands: Sequence[Any]) -> Any:
    """Operands and the result are Values, but a vector of LONG is Wide."""
    if node.op is not Op.CAST:
        return OPERATIONS[node.op](*operands)
    (x,) = operands
    if isinstance(x, Wide):
        x = x.low | x.high if node.type is Type.BOOL else x.low
    if node.type is Type.LONG and x.type.lanes:
        return Wide.extending(x.convert(I32, signed=False))
    return operations.cast(x, node.type)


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
        bits = float16_bits(value) if root.type is Type.FLOAT else value
        pointer.store(bits.convert(pointer.element), output.dtype.itemsize)

    def _evaluate(self, node: Expr, operands: list[Value]) -> Value:
        if isinstance(node, Const):
            return self._frame.function.constant(REGISTER_TYPES[node.type], node.value)
        if isinstance(node, Accumulator):
            return self._accumulators[node.number]
        if not isinstance(node, Load):
            return compute(node, operands)
        pointer = self._frame.at(node.view, self._index) + (operands[0] if operands else 0)
        loaded = pointer.load(align=node.view.dtype.itemsize)
        return loaded.convert(REGISTER_TYPES[node.type], signed=node.view.dtype.kind != "u")
