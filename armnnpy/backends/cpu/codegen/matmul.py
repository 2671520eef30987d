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
from armnnpy.backends.cpu.codegen.scheduler import ScratchSpace, split_range
from armnnpy.backends.cpu.isa.base import FMA, MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Type, const, load
from armnnpy.compiler.ir.kernels import Map, MatMul
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import F32, I16, I32, Variable
from armnnpy.utils.integers import power_below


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
            with code.loop(0, self.steps) as step:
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
    """The calls for any rectangle of one product."""

    def __init__(self, kernel: MatMul, target: Target) -> None:
        self.kernel = kernel
        (rows, depth), columns = kernel.left.shape[-2:], kernel.output.shape[-1]
        instruction = FMA if kernel.left.dtype.kind == "f" else target.int16_instruction
        lanes, group = min(target.lanes, power_below(columns)), instruction.group
        self.height, vectors = _tile(target, instruction, rows, columns / lanes)
        self.width, steps = vectors * lanes, math.ceil(depth / group)
        self.block = min(max(target.cache_bytes // (8 * depth), 16 * self.height), rows)
        """So many rows of the left matrix stay in the cache while the panels pass."""
        space = ScratchSpace()
        self._panel = space.view((steps, self.width, group), instruction.dtype)
        self._left = None
        if kernel.left.dtype != "float32":
            self._left = space.view((min(2 * self.block, rows), steps * group), instruction.dtype)
        formula, views = formula_of([kernel.epilogue], kernel.output.shape)
        strides = (self._left or kernel.left).strides[-2:]
        self._views = [kernel.output, *views]
        self._routine = PanelRoutine(
            instruction, self.height, vectors, lanes, steps, strides, Access.of(kernel.output), formula
        )
        self._pack_panel = self._panel_maps()

    def calls(self, batch: tuple[int, ...], rows: range, panels: range) -> Chunk:
        kernel, calls = self.kernel, []
        for block in row_blocks(rows, self.block, self.height):
            left = Address.of(kernel.left, *batch, block.start)
            if self._left is not None:
                calls += self._pack_left(self._left.slice(0, 0, len(block)), _matrix(kernel.left, batch), block)
                left = Address.of(self._left)
            for panel in panels:
                column = min(panel * self.width, kernel.output.shape[-1] - self.width)
                for pack, skipped in self._pack_panel:
                    call = pack.call(range(pack.views[0].shape[0]))
                    calls.append(
                        Call(call.routine, [*call.arguments[:2], Address.of(kernel.right, *batch, skipped, column)])
                    )
                places = [Address.of(view, *batch, block.start, column) for view in self._views]
                calls.append(Call(self._routine, [len(block), left, Address.of(self._panel), *places]))
        return calls

    def _panel_maps(self) -> list[tuple[RowMap, int]]:
        """Each with the first row of the right matrix that it reads. A last, partial group meets zeros on the left."""
        right, group = self.kernel.right, self._panel.shape[2]
        right = _matrix(right, (0,) * (len(right.shape) - 2)).slice(1, 0, self.width)
        (whole, rest), maps = divmod(right.shape[0], group), []
        for first, steps, members in ((0, whole, group), (whole, int(rest > 0), rest)):
            if steps:
                source = right.slice(0, first * group, steps * members).reshape((steps, members, self.width))
                target = self._panel.slice(0, first, steps).slice(2, 0, members)
                value = load(source.transpose((0, 2, 1))) - self.kernel.right_zero
                packing = Map(target, value)
                if members == 1:
                    packing = packing.with_views(lambda view: view.reshape(view.shape[:2]))
                maps.append((RowMap(packing, steps), first * group))
        return maps

    def _pack_left(self, target: View, matrix: View, rows: range) -> Chunk:
        depth = matrix.shape[1]
        maps = [Map(target.slice(1, 0, depth), load(matrix.slice(0, rows.start, len(rows))) - self.kernel.left_zero)]
        if depth < target.shape[1]:
            maps.append(Map(target.slice(1, depth, target.shape[1] - depth), const(0, Type.INT)))
        return [RowMap(each).call(range(len(rows))) for each in maps]


def _tile(target: Target, instruction: MatrixInstruction, rows: int, vectors: float) -> tuple[int, int]:
    """The rows and vectors of the tile that takes the fewest cycles, overlaps included."""
    spare = 0 if instruction.is_float else 1  # for a product on its way to the sum

    def cycles(tile: tuple[int, int]) -> tuple[float, int]:
        height, width = tile
        step = max(height * width, height + width, 8) + 0.3 * (height + width)
        return math.ceil(rows / height) * math.ceil(vectors / width) * step, -height * width

    tiles = itertools.product(range(1, min(rows, 8) + 1), range(1, min(int(vectors), 4) + 1))
    return min((t for t in tiles if (t[0] + 1) * t[1] + 1 + spare <= target.registers), key=cycles)


def row_blocks(rows: range, size: int, fewest: int) -> list[range]:
    """Pieces of about `size` rows, in whole tiles of `fewest` but for the last, which is not shorter than one."""
    tiles = split_range(len(rows) // fewest * fewest, math.ceil(len(rows) / size), fewest)
    return [*(rows[part.start : part.stop] for part in tiles[:-1]), rows[tiles[-1].start :]]


def _matrix(view: View, batch: tuple[int, ...]) -> View:
    offset = view.offset + sum(index * stride for index, stride in zip(batch, view.strides))
    return View(view.tensor, view.shape[-2:], view.strides[-2:], offset)
