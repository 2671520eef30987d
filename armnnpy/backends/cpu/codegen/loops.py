"""What the loop nests of maps, reductions and matrix products share."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from armnnpy.backends.cpu.codegen.calls import Address, Call, Routine, RoutineBuilder, Task
from armnnpy.backends.cpu.codegen.emit_expr import Cursor
from armnnpy.backends.cpu.codegen.formula import Access, Formula
from armnnpy.backends.cpu.codegen.functions import FUNCTIONS
from armnnpy.backends.cpu.codegen.quantize import QuantizeOp
from armnnpy.backends.cpu.codegen.repeat import only_if
from armnnpy.backends.cpu.codegen.scheduler import chunk_count, split_span
from armnnpy.compiler.ir.expr import Op
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import Pointer, Value
from armnnpy.compiler.llvm.builder import Index
from armnnpy.sizes import Span, typical
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div

_COSTS: dict[str, int] = {
    **dict.fromkeys(FUNCTIONS, 14),
    QuantizeOp.QUOTIENT: 2,
    QuantizeOp.NEAREST_STEP: 7,
    Op.CONST: 0,
    Op.ACCUMULATOR: 0,
}
"""In instructions, where an operation is not one."""


class Place(NamedTuple):
    """Where the output and each operand of a formula are at one index of a loop nest."""

    accesses: tuple[Access, ...]
    pointers: tuple[Pointer, ...]

    @staticmethod
    def take(code: RoutineBuilder, output: Access, formula: Formula) -> "Place":
        """From the routine's next arguments."""
        accesses = (output, *formula.operands)
        return Place(accesses, tuple(code.pointer(access.element) for access in accesses))

    def moved(self, axis: int, index: Index) -> "Place":
        steps = (access.strides[axis] for access in self.accesses)
        return Place(
            self.accesses, tuple(p + index * step if step != 0 else p for p, step in zip(self.pointers, steps))
        )

    def cursors(self, axis: int) -> list[Cursor]:
        """With lanes along this axis. The output comes first."""
        return [Cursor(p, access.dtype, access.strides[axis]) for p, access in zip(self.pointers, self.accesses)]


@contextlib.contextmanager
def nest(code: RoutineBuilder, place: Place, loops: Iterable[tuple[int, Index]]) -> Iterator[tuple[Place, list[Value]]]:
    """A loop for each axis and size. Gives the innermost place, and the indices."""
    with contextlib.ExitStack() as stack:
        indices = []
        for axis, size in loops:
            indices.append(stack.enter_context(code.loop(0, size, never_empty=True)))
            place = place.moved(axis, indices[-1])
        yield place, indices


def pulled_back(start: Value, size: Index, width: int) -> Value:
    """Where a piece of this width starts, if the last one overlaps its neighbour instead of passing the end."""
    return start if isinstance(size, int) and size % width == 0 else start.min(size - width)


def instructions(formula: Formula, root: int = -1) -> int:
    """About how many it takes to compute a vector of this root."""
    return sum(_COSTS.get(node.op, 1) for node in formula.needed(formula.roots[root]))


class ThreadSplit(NamedTuple):
    """Ranges of one axis, for the threads to share."""

    axis: int
    parts: list[Span]

    @staticmethod
    def choose(sizes: Shape, units: Shape, ways: int, cycles: float) -> "ThreadSplit":
        """The outermost axis that divides about evenly. No part is shorter than the axis's unit."""
        counts = [max(typical(size) // unit, 1) for size, unit in zip(sizes, units)]
        speedups = [count / ceil_div(count, ways) for count in counts]
        axis = next(axis for axis, speedup in enumerate(speedups) if speedup >= 0.9 * max(speedups))
        return ThreadSplit(axis, split_span(sizes[axis], chunk_count(ways, cycles, counts[axis]), units[axis]))

    def hide(self, sizes: Shape, always: bool = False) -> Shape:
        """The sizes to compile into a routine, with 0 for the split axis, whose length is its first argument."""
        hidden = self.axis if always or len(self.parts) > 1 else None
        return tuple(0 if axis == hidden else size for axis, size in enumerate(sizes))

    def task(self, routine: Routine, views: Sequence[View]) -> Task:
        def call(part: Span) -> Call:
            index = *[0] * self.axis, part.start
            return Call(routine, [part.count, *(Address.of(view, *index) for view in views)])

        return [only_if(part.count, [call(part)]) for part in self.parts]


def take_sizes(code: RoutineBuilder, hidden: Shape) -> list[Index]:
    """Undoes `ThreadSplit.hide`, with the routine's next argument."""
    length = code.number()
    return [length if size == 0 else size for size in hidden]
