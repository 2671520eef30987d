"""Expressions in HVX, for a block of up to 128 neighbouring elements."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.frame import Frame, is_aligned, replaced
from armnnpy.backends.hexagon.codegen.scalar import Scalar, compute
from armnnpy.backends.hexagon.codegen.wide import Wide
from armnnpy.compiler.ir.expr import Accumulator, Const, Expr, Load, Op, Type, nodes
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import Value
from armnnpy.compiler.llvm.builder import Index

_BYTEWISE: dict[str, str] = {Op.ADD: "vaddb", Op.SUB: "vsubb", Op.AND: "vand", Op.OR: "vor", Op.XOR: "vxor"}
"""Operations whose low byte depends only on the low bytes of their operands, and the instruction for each."""


def can_vectorize(roots: Iterable[Expr], axis: int) -> bool:
    def fits(node: Expr) -> bool:
        if isinstance(node, Load):
            return node.type is Type.INT and (_is_byte_table(node.view) if node.args else _is_run(node.view, axis))
        return True

    return all(node.type is not Type.FLOAT and fits(node) for node in nodes(roots))


def store_epilogue(
    frame: Frame, kernel: Kernel, index: Sequence[Index], axis: int, count: int, accumulators: Sequence[list[Value]]
) -> None:
    """Stores the epilogue of a block, given the words of its accumulators: in HVX if it can, else lane by lane."""
    if has_vector_epilogue(kernel, axis):
        Block(frame, index, axis, count, accumulators).store(kernel.output, kernel.epilogue)
        return
    spilled = [frame.function.stack(hvx.VECTOR, len(words)) for words in accumulators]
    for slot, words in zip(spilled, accumulators):
        hvx.store(slot, words)
    for (lane,) in frame.each([count]):
        totals = [(slot + lane).load(align=4) for slot in spilled]
        Scalar(frame, replaced(index, axis, index[axis] + lane), totals).store(kernel.output, kernel.epilogue)


def has_vector_epilogue(kernel: Kernel, axis: int) -> bool:
    return _is_run(kernel.output, axis) and can_vectorize([kernel.epilogue], axis)


class Block:
    """Evaluates expressions at `count` indices along `axis`, from a multiple of 128. Further lanes hold anything."""

    def __init__(
        self,
        frame: Frame,
        index: Sequence[Index],
        axis: int,
        count: int,
        accumulators: Sequence[list[Value]] = (),
        scalars: Mapping[Expr, Value] | None = None,
    ) -> None:
        self._frame, self._index, self._axis, self.count = frame, index, axis, count
        self._accumulators, self._scalars = accumulators, scalars or {}
        self._words: dict[Expr, list[Any]] = {}

    def store(self, output: View, root: Expr) -> None:
        size = output.dtype.itemsize
        vectors = [self.low_bytes(root)] if size == 1 else hvx.narrow(self.words(root), size)
        hvx.store(self._frame.at(output, self._index), vectors, self.count * size, is_aligned(output, self._axis))

    def words(self, node: Expr) -> list[Any]:
        """A vector for each 32 elements, or a Wide if they are LONG."""
        if node not in self._words:
            self._words[node] = self._evaluate(node)
        return self._words[node]

    def low_bytes(self, node: Expr) -> Value:
        """One vector of the values modulo 256. Copies and tables never leave this form."""
        if not self._is_bytewise(node):
            return hvx.narrow(self.words(node.cast(Type.INT)), 1)[0]
        if isinstance(node, Const):
            return hvx.splat_byte(self._frame.function, node.value)
        operands = [self.low_bytes(arg) for arg in node.args]
        if not isinstance(node, Load):
            return hvx.call(_BYTEWISE[node.op], *operands)
        if operands:
            return hvx.look_up(hvx.byte_table(self._frame.at(node.view)), operands[0])
        return self.load(node.view)[0]

    def load(self, view: View) -> list[Value]:
        """The elements as they are stored."""
        pointer, aligned = self._frame.at(view, self._index), is_aligned(view, self._axis)
        return [hvx.load(pointer, n, aligned) for n in range(hvx.vectors_for(self.count, view.dtype.itemsize))]

    def is_load(self, node: Expr, itemsize: int) -> bool:
        """Whether the node is a plain load of consecutive elements of this size."""
        if not isinstance(node, Load) or node.args:
            return False
        return node.view.dtype.itemsize == itemsize and node.view.varies_along(self._axis)

    def _is_bytewise(self, node: Expr) -> bool:
        if node.type is not Type.INT:
            return False
        if node.op in _BYTEWISE:
            return all(map(self._is_bytewise, node.args))
        return isinstance(node, Const) or (isinstance(node, Load) and bool(node.args)) or self.is_load(node, 1)

    def _evaluate(self, node: Expr) -> list[Any]:
        parts = hvx.vectors_for(self.count)
        if isinstance(node, Const) or node in self._scalars or _is_uniform_load(node, self._axis):
            scalar = Scalar(self._frame, self._index, (), self._scalars).value(node)
            return [Wide.splat(scalar) if node.type is Type.LONG else scalar.splat(hvx.WORDS)] * parts
        if isinstance(node, Accumulator):
            return self._accumulators[node.number]
        if not isinstance(node, Load):
            return [compute(node, operands) for operands in zip(*map(self.words, node.args))]
        stored = [self.low_bytes(node)] if node.args else self.load(node.view)
        return hvx.widen(stored, node.view.dtype, self.count)


def _is_uniform_load(node: Expr, axis: int) -> bool:
    return isinstance(node, Load) and not node.args and not node.view.varies_along(axis)


def _is_run(view: View, axis: int) -> bool:
    return not view.varies_along(axis) or view.strides[axis] == 1


def _is_byte_table(view: View) -> bool:
    fixed = view.offset == 0 and not any(map(view.varies_along, range(len(view.shape))))
    return fixed and view.dtype.itemsize == 1 and view.tensor.info.size <= 256
