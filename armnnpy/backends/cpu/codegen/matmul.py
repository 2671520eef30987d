"""Products of two matrices that are both computed, such as those of attention.

A few columns of the right one are copied into a panel in scratch memory, and register tiles move down the
left one. The last tile and the last panel overlap their neighbours, so one routine covers every edge.
"""

import itertools
import math
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Address, Call, Chunk, Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import emit_root, store
from armnnpy.backends.cpu.codegen.formula import Access, Formula, formula_of
from armnnpy.backends.cpu.codegen.loops import Place, pulled_back
from armnnpy.backends.cpu.codegen.map import RowMap
from armnnpy.backends.cpu.codegen.repeat import only_if, repeat
from armnnpy.backends.cpu.codegen.scheduler import ScratchSpace
from armnnpy.backends.cpu.isa.base import FMA, MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Type, const, load
from armnnpy.compiler.ir.kernels import Map, MatMul
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import F32, I16, I32, Variable
from armnnpy.sizes import Span, is_fixed, maximum, minimum, typical
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div, power_below


@dataclass(frozen=True)
class PanelRoutine(Routine):
    """Takes the number of rows, the left matrix, the panel, the output, and the formula's operands."""

    instruction: MatrixInstruction
    rows: int
    vectors: int
    lanes: int
    steps: int
    """The depth, in groups of the product."""
    left_strides: tuple[int, ...]
    output: Access
    formula: Formula

    def emit(self, code: RoutineBuilder) -> None:
        instruction, lanes, group = self.instruction, self.lanes, self.instruction.group
        element, kind = (F32, F32) if instruction.is_float else (I16, I32)
        count, left, panel = code.number(), code.pointer(element), code.pointer(element)
        place, tile = (
            Place.take(code, self.output, self.formula),
            code.stack(kind.vector(lanes), self.rows * self.vectors),
        )
        with code.loop(0, count, self.rows, never_empty=True) as row:
            first = pulled_back(row, count, self.rows)
            totals = [Variable(code.constant(kind.vector(lanes), 0)) for _ in range(self.rows * self.vectors)]
            corner = left + first * self.left_strides[0]
            with code.loop(0, self.steps, never_empty=True) as step:
                line, column = (
                    panel + step * (self.vectors * lanes * group),
                    corner + step * (self.left_strides[1] * group),
                )
                rights = [(line + vector * lanes * group).load(lanes * group) for vector in range(self.vectors)]
                for index in range(self.rows):
                    source = column + index * self.left_strides[0]
                    spread = (source.cast(I32) if group > 1 else source).load().splat(lanes).reinterpret(element)
                    for total, right in zip(totals[index * self.vectors :], rights):
                        total.set(instruction.emit(total.get(), spread, right))
            for index, total in enumerate(totals):
                tile[index * lanes] = total.get()
            with code.loop(0, self.rows) as finished:
                for start in range(0, self.vectors * lanes, lanes):
                    target, *cursors = place.moved(-2, first + finished).moved(-1, start).cursors(-1)
                    sums = (tile + finished * (self.vectors * lanes) + start).load(lanes)
                    store(target, emit_root(code, self.formula, cursors, lanes, [sums]), lanes)


class Panels:
    """The calls for any rectangle of one product, which has at least so many rows and columns."""

    def __init__(self, kernel: MatMul, target: Target, least_rows: int, least_columns: int) -> None:
        self.kernel = kernel
        rows, depth = kernel.left.shape[-2:]
        instruction = FMA if kernel.left.dtype.kind == "f" else target.int16_instruction
        lanes, group = min(target.lanes, power_below(least_columns)), instruction.group
        self.height, vectors = _tile(target, instruction, least_rows, least_columns / lanes)
        self.width, steps = vectors * lanes, ceil_div(depth, group)
        self.block = max(target.cache_bytes // (8 * typical(depth)) // self.height, 16) * self.height
        """So many rows of the left matrix stay in the cache while the panels pass."""
        space = ScratchSpace()
        self._panel = space.view((steps, self.width, group), instruction.dtype)
        self._left = None
        if kernel.left.dtype != "float32":
            self._left = space.view((minimum(2 * self.block, rows), steps * group), instruction.dtype)
        formula, views = formula_of([kernel.epilogue], kernel.output.shape)
        strides = (self._left or kernel.left).strides[-2:]
        self._views = [kernel.output, *views]
        self._routine = PanelRoutine(
            instruction, self.height, vectors, lanes, steps, strides, Access.of(kernel.output), formula
        )
        self._pack_panel = self._panel_maps()

    def calls(self, batch: Shape, rows: Span, panels: Span) -> Chunk:
        """For at least a tile of rows. The last block of them also takes what is left over."""
        block = self.block
        leading = maximum(rows.count // block - 1, 0)
        calls = repeat(leading, lambda index: self._block_calls(batch, Span(rows.start + index * block, block), panels))
        last = Span(rows.start + leading * block, rows.count - leading * block)
        return calls + self._block_calls(batch, last, panels)

    def _block_calls(self, batch: Shape, rows: Span, panels: Span) -> Chunk:
        kernel, columns = self.kernel, self.kernel.output.shape[-1]
        calls, left = list[Call](), Address.of(kernel.left, *batch, rows.start)
        if self._left is not None:
            calls, left = self._pack_left(self._left, _matrix(kernel.left, batch), rows), Address.of(self._left)

        def panel_calls(column: int) -> Chunk:
            own = []
            for pack, steps, skipped in self._pack_panel:
                source = Address.of(kernel.right, *batch, skipped, column)
                own += only_if(steps, [Call(pack.routine, [steps, Address.of(pack.views[0]), source])])
            places = [Address.of(view, *batch, rows.start, column) for view in self._views]
            return [*own, Call(self._routine, [rows.count, left, Address.of(self._panel), *places])]

        calls += repeat(panels.count - 1, lambda index: panel_calls((panels.start + index) * self.width))
        return calls + panel_calls(minimum((panels.stop - 1) * self.width, columns - self.width))

    def _panel_maps(self) -> list[tuple[RowMap, int, int]]:
        """The maps that fill a panel, each with its count of steps and the first row of the right matrix it reads.

        A last, partial group meets zeros on the left.
        """
        right, group = self.kernel.right, self._panel.shape[2]
        right = _matrix(right, (0,) * (len(right.shape) - 2)).slice(1, 0, self.width)
        (whole, rest), maps = divmod(right.shape[0], group), []
        pieces = [(0, whole, group)]
        if not is_fixed(rest):  # only a group of two can leave such a rest, which is then one row or none
            pieces.append((whole, rest, 1))
        elif rest:
            pieces.append((whole, 1, rest))
        for first, steps, members in pieces:
            (row_stride, column_stride), offset = right.strides, right.offset + first * group * right.strides[0]
            source = View(
                right.tensor, (2, self.width, members), (group * row_stride, column_stride, row_stride), offset
            )
            target = self._panel.slice(0, first, 2).slice(2, 0, members)
            packing = Map(target, load(source) - self.kernel.right_zero)
            if members == 1:
                packing = packing.with_views(lambda view: view.reshape(view.shape[:2]))
            if steps != 0:
                maps.append((RowMap(packing, steps if is_fixed(steps) else 1), steps, first * group))
        return maps

    def _pack_left(self, target: View, matrix: View, rows: Span) -> Chunk:
        depth, width = matrix.shape[1], target.shape[1]
        source = matrix.slice(0, rows.start, target.shape[0])
        copy = RowMap(Map(target.slice(1, 0, depth), load(source) - self.kernel.left_zero))
        # The last element of each row is cleared first, in case it lies beyond the depth.
        clear = [] if width == depth else [RowMap(Map(target.slice(1, width - 1, 1), const(0, Type.INT)))]
        return [each.call(Span(0, rows.count)) for each in (*clear, copy)]


def _tile(target: Target, instruction: MatrixInstruction, rows: int, vectors: float) -> tuple[int, int]:
    """The rows and vectors of the tile that takes the fewest cycles, overlaps included."""
    spare = 0 if instruction.is_float else 1  # for a product on its way to the sum

    def cycles(tile: tuple[int, int]) -> tuple[float, int]:
        height, width = tile
        step = max(height * width, height + width, 8) + 0.3 * (height + width)
        return math.ceil(rows / height) * math.ceil(vectors / width) * step, -height * width

    tiles = itertools.product(range(1, min(rows, 8) + 1), range(1, min(int(vectors), 4) + 1))
    return min((t for t in tiles if (t[0] + 1) * t[1] + 1 + spare <= target.registers), key=cycles)


def _matrix(view: View, batch: tuple[int, ...]) -> View:
    offset = view.offset + sum(index * stride for index, stride in zip(batch, view.strides))
    return View(view.tensor, view.shape[-2:], view.strides[-2:], offset)
