"""Elementwise kernels, copies and gathers."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Address, Call, Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import (
    NEAR,
    Cursor,
    emit_nodes,
    emit_root,
    is_within,
    padded_lanes,
    store,
    widened,
)
from armnnpy.backends.cpu.codegen.formula import Access, Formula, OperandLoad, formula_of
from armnnpy.backends.cpu.codegen.loops import Place, instructions, pulled_back, take_sizes
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import Value, concatenate
from armnnpy.compiler.llvm.builder import Index
from armnnpy.sizes import Span
from armnnpy.tensor import Shape
from armnnpy.utils.integers import power_below

WIDEST = 128
"""The most lanes that a routine handles in one step."""
_LONG_FORMULA = 40
_FEW_COLUMNS = 64


@dataclass(frozen=True)
class MapRoutine(Routine):
    """Takes the hidden size, the output, and the formula's operands."""

    sizes: Shape
    least: int
    """What the last two sizes reach if they are hidden or known only during a run, where `tiled_sizes` lists them."""
    output: Access
    formula: Formula

    def emit(self, code: RoutineBuilder) -> None:
        sizes, lanes = take_sizes(code, self.sizes), code.target.lanes
        nest = _Nest(code, self.formula, sizes, Place.take(code, self.output, self.formula))
        rows, columns = (1, *(size if isinstance(size, int) and size else self.least for size in self.sizes))[-2:]
        transposed = self._transposed_loads() if len(sizes) > 1 else []
        if rows >= lanes and self._has_short_rows(lanes):
            nest.emit_short_rows(lanes, columns)
        elif transposed and min(rows, columns) >= 4:
            narrowest = min(self.formula.operands[node.operand].element.bits for node in transposed)
            bits = narrowest if instructions(self.formula) == 1 else max(narrowest, 32)  # arithmetic widens
            side = power_below(min(rows, columns, 128 // bits))
            nest.emit_squares(side, min(power_below(columns), lanes * 32 // bits), transposed)
        else:
            nest.emit_rows(self._width(code.target), columns)

    def _width(self, target: Target) -> int:
        """Several registers at a time, so that one's long chain of operations hides behind another's."""
        count = instructions(self.formula)
        # Bytes that are only moved or looked up are never widened.
        if count <= 3 and all(access.element.bits == 8 for access in (self.output, *self.formula.operands)):
            return 8 * target.lanes
        return target.lanes * target.registers // (8 if count <= _LONG_FORMULA else 16)

    def _has_short_rows(self, lanes: int) -> bool:
        columns = self.sizes[-1]
        gathers = any(node.args and not node.is_lookup for node in self.formula.loads)
        if gathers or not is_short_row(columns, lanes) or self.output.strides[-2:] != (columns, 1):
            return False
        return all(is_within(access.strides[-2], NEAR * columns) for access in self.formula.operands)

    def _transposed_loads(self) -> list[OperandLoad]:
        """The nodes that read memory down the columns."""
        plain = [node for node in self.formula.loads if not node.args]
        return [node for node in plain if is_transposed(self.formula.operands[node.operand].strides, -2)]


class _Nest:
    """The loops of a map. Whatever does not change inside a loop is computed before it."""

    def __init__(self, code: RoutineBuilder, formula: Formula, sizes: list[Index], origin: Place) -> None:
        self._code, self._formula, self._sizes, self._origin = code, formula, sizes, origin
        self._known: dict[Expr, Value] = {}

    def emit_rows(self, width: int, least: int) -> None:
        """Lanes run along the last axis, which is at least `least` long."""
        code, length = self._code, self._sizes[-1]
        width = min(width, power_below(least))
        with self._outer_loops(1) as row:
            if not isinstance(length, int):
                with code.loop(0, length, width, never_empty=True) as start:
                    self._emit(row.moved(-1, pulled_back(start, length, width)), width)
            elif length < code.target.lanes and instructions(self._formula) > 1:
                self._emit(row, length)
            else:
                with code.loop(0, length - length % width, width, never_empty=True) as start:
                    self._emit(row.moved(-1, start), width)
                if length % width:
                    last = padded_lanes(length % width)
                    self._emit(row.moved(-1, length - last), last)

    def emit_short_rows(self, height: int, columns: int) -> None:
        """Lanes run through `height` whole rows, such as those of RGB pixels."""
        rows = self._sizes[-2]
        with self._outer_loops(2) as plane, self._code.loop(0, rows, height, never_empty=True) as start:
            place = plane.moved(-2, pulled_back(start, rows, height))
            target, *cursors = place.cursors(-1)
            cursors = [c._replace(wrap=(columns, a.strides[-2])) for c, a in zip(cursors, self._formula.operands)]
            count = height * columns
            store(target, emit_root(self._code, self._formula, cursors, count, known=dict(self._known)), count)

    def emit_squares(self, side: int, width: int, transposed: list[OperandLoad]) -> None:
        """Lanes run along the last axis, through a row of squares that are transposed in registers."""
        code, columns = self._code, self._sizes[-1]
        loops = [(-2, side), (-1, width)]
        with self._outer_loops(2) as corner, contextlib.ExitStack() as stack:
            # A square reads only part of each cache line, so the rest must be read soon after.
            for axis, step in loops if isinstance(columns, int) and columns <= _FEW_COLUMNS else reversed(loops):
                start = stack.enter_context(code.loop(0, self._sizes[axis], step, never_empty=True))
                corner = corner.moved(axis, pulled_back(start, self._sizes[axis], step))
            cursors = corner.cursors(-1)[1:]
            lines = {node: _transposed(cursors[node.operand], side, width) for node in transposed}
            for row in range(side):
                self._emit(corner.moved(-2, row), width, {node: own[row] for node, own in lines.items()})

    @contextlib.contextmanager
    def _outer_loops(self, inner: int) -> Iterator[Place]:
        place, rank = self._origin, len(self._sizes)
        with contextlib.ExitStack() as loops:
            for axis in range(rank - inner + 1):
                varying = self._formula.varying(*range(axis, rank))
                fixed = [node for node in self._formula.nodes if node not in varying and node not in self._known]
                emit_nodes(self._code, self._formula, fixed, place.cursors(-1)[1:], 1, (), self._known)
                if axis < rank - inner:
                    index = loops.enter_context(self._code.loop(0, self._sizes[axis], never_empty=True))
                    place = place.moved(axis, index)
            yield place

    def _emit(self, place: Place, count: int, given: dict[Expr, Value] | None = None) -> None:
        target, *cursors = place.cursors(-1)
        store(target, emit_root(self._code, self._formula, cursors, count, known=self._known | (given or {})), count)


class RowMap:
    """A map, ready to be called on any range of its first axis of at least `least` indices."""

    def __init__(self, kernel: Map, least: int = 1) -> None:
        formula, views = formula_of([kernel.epilogue], kernel.output.shape)
        self.routine = MapRoutine((0, *kernel.output.shape[1:]), rounded_size(least), Access.of(kernel.output), formula)
        self.views: list[View] = [kernel.output, *views]

    def call(self, rows: range | Span) -> Call:
        own = Span.of(rows)
        return Call(self.routine, [own.count, *(Address.of(view, own.start) for view in self.views)])


def is_short_row(columns: object, lanes: int) -> bool:
    return isinstance(columns, int) and 1 < columns <= max(lanes // 2 - 1, 3)


def tiled_sizes(kernel: Map, lanes: int) -> Shape:
    """The sizes along which a routine may take several indices at once: the last, and perhaps the one before."""
    shape = kernel.output.shape
    transposes = len(shape) > 1 and any(is_transposed(view.strides, -2) for view in kernel.sources)
    return shape[-2:] if transposes or is_short_row(shape[-1], lanes) else shape[-1:]


def rounded_size(size: int) -> int:
    """As much of a size as matters to a routine."""
    return min(power_below(size), WIDEST)


def is_transposed(strides: Shape, axis: int) -> bool:
    return strides[axis] == 1 and not is_within(strides[-1], NEAR)


def _transposed(corner: Cursor, side: int, width: int) -> list[Value]:
    """`side` rows of `width` lanes. Each square takes a round of perfect shuffles for each halving of its side."""
    columns = [(corner.pointer + column * corner.stride).load(side) for column in range(width)]
    lines, half = [concatenate(columns[first::side]) for first in range(side)], side // 2
    picks = [
        [lane - lane % side + start + lane % side // 2 + width * (lane % 2) for lane in range(width)]
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        lines = [a.shuffle(pick, b) for a, b in zip(lines, lines[half:]) for pick in picks]
    return [widened(line, corner.dtype) for line in lines]
