"""Running sums."""

from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import emit_root, padded_lanes, store
from armnnpy.backends.cpu.codegen.formula import Access, Formula
from armnnpy.backends.cpu.codegen.loops import Place, pulled_back
from armnnpy.compiler.llvm import Variable, operations


@dataclass(frozen=True)
class ScanRoutine(Routine):
    """Takes the sizes of [outer, length, inner], the output, and the operands of the term and the epilogue.

    `width` lanes run along the inner axis, and each adds its terms in order.
    """

    width: int
    exclusive: bool
    output: Access
    formula: Formula

    def emit(self, code: RoutineBuilder) -> None:
        outer, length, inner = code.number(), code.number(), code.number()
        origin, width, lanes = Place.take(code, self.output, self.formula), self.width, padded_lanes(self.width)
        zero = code.constant(operations.REGISTER_TYPES[self.formula.roots[0].type].vector(lanes), 0)
        with code.loop(0, outer) as plane, code.loop(0, inner, width) as start:
            column, total = origin.moved(0, plane).moved(2, pulled_back(start, inner, width)), Variable(zero)
            with code.loop(0, length) as position:
                target, *cursors = column.moved(1, position).cursors(2)
                before = total.get()
                total.set(before + emit_root(code, self.formula, cursors, width, root=0))
                sums = before if self.exclusive else total.get()
                store(target, emit_root(code, self.formula, cursors, width, [sums]), width)
