"""Expressions in the flat, comparable form that routines hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cpu.codegen.calls import FAULT
from armnnpy.backends.cpu.passes.requantize import expand_rescales
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import IrType
from armnnpy.compiler.passes.tables import is_lookup
from armnnpy.tensor import Shape

LOOKUP = "lookup"
"""The operation of a LOAD from a table of 256 bytes."""


class Access(NamedTuple):
    """How a routine walks a view. The stride of an axis of size 1 is 0, so that equal walks compare equal."""

    dtype: str
    strides: Shape

    @staticmethod
    def of(view: View) -> "Access":
        return Access(view.dtype.name, tuple(s if n > 1 else 0 for n, s in zip(view.shape, view.strides)))

    @property
    def element(self) -> IrType:
        return IrType.storing(np.dtype(self.dtype))


class Node(NamedTuple):
    """`args` are positions of earlier nodes. A LOAD's value is its operand's number; CHECKED's is (limit, number)."""

    op: str
    type: str
    args: tuple[int, ...]
    value: Any


@dataclass(frozen=True)
class Formula:
    nodes: tuple[Node, ...]
    roots: tuple[int, ...]
    operands: tuple[Access, ...]

    def type_of(self, root: int = -1) -> Type:
        return Type(self.nodes[self.roots[root]].type)

    def varying(self, *axes: int) -> set[int]:
        """The nodes whose values change along any of these axes. Accumulators are taken to be constant."""
        found: set[int] = set()
        for position, node in enumerate(self.nodes):
            moves = node.op == Op.LOAD and any(self.operands[node.value].strides[axis] for axis in axes)
            if moves or found.intersection(node.args):
                found.add(position)
        return found


def flatten(roots: Sequence[Expr], shape: Shape) -> tuple[Formula, list[View]]:
    """The formula for expressions of a kernel over this shape, and the view behind each operand."""
    roots = expand_rescales(roots, shape)
    flat: dict[Node, int] = {}
    positions: dict[Expr, int] = {}
    views: dict[View, int] = {}
    for node in nodes(roots):
        value = node.value
        if node.op is Op.LOAD:
            value = views.setdefault(value, len(views))
        elif node.op is Op.CHECKED:
            value = value, views.setdefault(View(FAULT, shape, (0,) * len(shape)), len(views))
        elif isinstance(value, float):
            value = value.hex()  # NaN must equal itself, and -0.0 must not equal 0.0
        key = Node(
            LOOKUP if is_lookup(node) else str(node.op),
            str(node.type),
            tuple(positions[arg] for arg in node.args),
            value,
        )
        positions[node] = flat.setdefault(key, len(flat))
    formula = Formula(tuple(flat), tuple(positions[root] for root in roots), tuple(map(Access.of, views)))
    return formula, list(views)
