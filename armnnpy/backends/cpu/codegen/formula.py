"""Expressions as a routine holds them: they read its numbered operands, and name no tensor."""

import functools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cpu.codegen.calls import FAULT
from armnnpy.backends.cpu.codegen.requantize import legalize
from armnnpy.compiler.ir.expr import Checked, Expr, Load, Op, listing, nodes, transform
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import IrType
from armnnpy.compiler.passes.tables import is_lookup
from armnnpy.tensor import Shape


class Access(NamedTuple):
    """How a routine walks a view. The stride of an axis of size 1 is 0, so that equal walks compare equal."""

    dtype: str
    strides: Shape

    @staticmethod
    def of(view: View) -> "Access":
        return Access(view.dtype.name, tuple(s if n != 1 else 0 for n, s in zip(view.shape, view.strides)))

    @property
    def element(self) -> IrType:
        return IrType.storing(np.dtype(self.dtype))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OperandLoad(Expr):
    """A LOAD from one of the routine's operands."""

    operand: int
    is_lookup: bool
    """Whether the operand is a table of 256 bytes."""

    @property
    def payload(self) -> Hashable:
        return self.operand, self.is_lookup


@dataclass(frozen=True, repr=False)
class Formula:
    """Layers that differ only in their tensors have equal formulas, and so share their code."""

    roots: tuple[Expr, ...]
    operands: tuple[Access, ...]
    fault: int = -1
    """The operand in which a CHECKED node reports an index out of range."""

    def __repr__(self) -> str:
        return f"Formula({listing(self.roots)}, {self.operands}, {self.fault})"

    @functools.cached_property
    def nodes(self) -> list[Expr]:
        return nodes(self.roots)

    @property
    def loads(self) -> list[OperandLoad]:
        return [node for node in self.nodes if isinstance(node, OperandLoad)]

    def needed(self, root: Expr, known: Collection[Expr] = ()) -> list[Expr]:
        """The root and all that it is computed from, in order, down to the nodes that are known."""
        needed = {root}
        for node in reversed(self.nodes):
            if node in needed and node not in known:
                needed.update(node.args)
        return [node for node in self.nodes if node in needed and node not in known]

    def varying(self, *axes: int) -> set[Expr]:
        """The nodes whose values change along any of these axes. Accumulators are taken to be constant."""
        found: set[Expr] = {n for n in self.loads if any(self.operands[n.operand].strides[a] != 0 for a in axes)}
        for node in self.nodes:
            if found.intersection(node.args):
                found.add(node)
        return found


def formula_of(roots: Sequence[Expr], shape: Shape) -> tuple[Formula, list[View]]:
    """The formula for expressions of a kernel over this shape, and the view behind each operand."""
    operands: dict[View, int] = {}
    fault = View(FAULT, shape, (0,) * len(shape))

    def number_operands(node: Expr) -> Expr:
        if isinstance(node, Checked):
            operands.setdefault(fault, len(operands))
        if not isinstance(node, Load):
            return node
        number = operands.setdefault(node.view, len(operands))
        return OperandLoad(Op.LOAD, node.type, node.args, operand=number, is_lookup=is_lookup(node))

    numbered = tuple(transform(legalize(root, shape), number_operands) for root in roots)
    return Formula(numbered, tuple(map(Access.of, operands)), operands.get(fault, -1)), list(operands)
