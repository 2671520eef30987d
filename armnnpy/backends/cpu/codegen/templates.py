"""Compiles routines that differ only in their constants, such as scales and zero points, once for all of them.

Their template reads those constants from a table that follows its code. So each routine's image is the template's
with a table of its own appended, and its calls stay as they are.
"""

import itertools
import struct
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.formula import Formula
from armnnpy.compiler.ir.expr import Const, Expr, Op, Type
from armnnpy.compiler.llvm import PTR, Value, operations
from armnnpy.compiler.llvm.linker import IMAGE_END
from armnnpy.sizes import map_leaves

_ENTRY_FORMATS = {Type.FLOAT: "<f4x", Type.INT: "<i4x", Type.LONG: "<q"}
"""How `struct` packs a constant of each type that a table can hold."""
_ENTRY_BYTES = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableEntry(Expr):
    """A CONST whose value is in the routine's table."""

    index: int

    @property
    def payload(self) -> Hashable:
        return self.index

    def emit(self, code: RoutineBuilder) -> Value:
        code.declarations[IMAGE_END] = f"@{IMAGE_END} = external hidden constant [0 x i64], align {_ENTRY_BYTES}"
        kind = operations.REGISTER_TYPES[self.type]
        table = Value(code, PTR, f"@{IMAGE_END}").pointing_to(kind)
        return (table + self.index * _ENTRY_BYTES * 8 // kind.bits).load(align=kind.bits // 8)


class Template(NamedTuple):
    """A routine to compile in place of several."""

    routine: Routine
    tables: dict[Routine, bytes]
    """What to append to its image, for each routine that it stands for."""


def templates_of(routines: Iterable[Routine]) -> list[Template]:
    """Groups the routines by all but their constants. A lone one is its own template, with an empty table."""
    groups = defaultdict[Routine, dict[Routine, list[Const]]](dict)
    for routine in routines:
        form, constants = _without_constants(routine)
        groups[form][routine] = constants
    return list(map(_template, groups.values()))


def _without_constants(routine: Routine) -> tuple[Routine, list[Const]]:
    """The routine with a table entry for every constant, and the constants in the order of those entries."""
    constants: list[Const] = []

    def take_out(constant: Const) -> Expr:
        constants.append(constant)
        return TableEntry(Op.CONST, constant.type, index=len(constants) - 1)

    return _map_constants(routine, take_out), constants


def _template(group: dict[Routine, list[Const]]) -> Template:
    """A constant that is the same in the whole group stays a literal, which LLVM can fold."""
    differs = [len(set(column)) > 1 for column in zip(*group.values())]
    decisions, indices = iter(differs), itertools.count()

    def take_out(constant: Const) -> Expr:
        return TableEntry(Op.CONST, constant.type, index=next(indices)) if next(decisions) else constant

    def table(constants: list[Const]) -> bytes:
        return b"".join(struct.pack(_ENTRY_FORMATS[c.type], c.value) for c in itertools.compress(constants, differs))

    first = next(iter(group))
    routine = _map_constants(first, take_out) if any(differs) else first
    return Template(routine, {each: table(constants) for each, constants in group.items()})


def _map_constants(routine: Routine, change: Callable[[Const], Expr]) -> Routine:
    """Calls `change` for each use of a constant, so that two which are equal by chance still count as two."""

    def changed(node: Expr) -> Expr:
        return change(node) if isinstance(node, Const) and node.type in _ENTRY_FORMATS else node

    def changed_formula(formula: Formula) -> Formula:
        rebuilt: dict[Expr, Expr] = {}
        for node in formula.nodes:
            args = tuple(rebuilt[arg] for arg in node.args)
            if node.op != Op.DIV or node.type is Type.FLOAT:  # a literal integer divisor is far quicker
                args = tuple(map(changed, args))
            rebuilt[node] = node if args == node.args else replace(node, args=args)
        return replace(formula, roots=tuple(changed(rebuilt[root]) for root in formula.roots))

    def changed_leaf(leaf: Formula | Const) -> object:
        return changed_formula(leaf) if isinstance(leaf, Formula) else changed(leaf)

    leaves: Any = Formula | Const
    return map_leaves(routine, leaves, changed_leaf)
