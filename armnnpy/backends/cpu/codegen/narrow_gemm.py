"""Quantized rows times panels of narrow weights. With tiles of one row it is a matrix-vector product."""

import itertools
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import emit_root, padded_lanes, store, widened
from armnnpy.backends.cpu.codegen.formula import Access, Formula
from armnnpy.backends.cpu.codegen.load_schedule import Factor, Register
from armnnpy.backends.cpu.codegen.loops import Place
from armnnpy.backends.cpu.codegen.narrow_panels import PanelLayout
from armnnpy.backends.cpu.codegen.tile_round import emit_round, lanes_of, load_of
from armnnpy.backends.cpu.codegen.tile_sums import TileSums
from armnnpy.compiler.llvm import F32, I8, I32, IrType, Pointer, Value, Variable
from armnnpy.utils.integers import ceil_div

LINE = 64


@dataclass(frozen=True)
class NarrowGemmRoutine(Routine):
    """Takes the counts of rows and of panels, the bytes of the next panel to prefetch in each round, the panels, the
    steps and ranges that `QuantizeRowsRoutine` wrote, the output, and the formula's operands.

    The last tile may read steps past the last row, and drops those sums.
    """

    layout: PanelLayout
    height: int
    """The rows of a tile."""
    width: int
    """The channels of a panel."""
    channels: int
    """How many of those are real: fewer only in a last panel."""
    prefetches: int
    """Lines in each round."""
    output: Access
    formula: Formula

    def emit(self, code: RoutineBuilder) -> None:
        rows, panels, advance = code.number(), code.number(), code.number()
        weights, steps = code.pointer(I8), code.pointer(IrType.storing(np.dtype(self.layout.instruction.dtype)))
        ranges, place = code.pointer(F32), Place.take(code, self.output, self.formula)
        lanes, panel_bytes = code.target.lanes, self.width * self.layout.channel_bytes
        sums = code.stack(F32.vector(lanes), self.height * self.width // lanes)
        with code.loop(0, panels, never_empty=True) as number:
            panel = weights + number * panel_bytes
            tile = _Tile(self, code, panel, sums, Variable((panel + panel_bytes).address), advance)
            with code.loop(0, rows, self.height, never_empty=True) as first:
                corner = place.moved(0, first).moved(1, number * self.width)
                if self.height > 1:
                    self._prefetch_results(corner)
                tile.multiply(steps + first * self.layout.depth)
                with code.loop(0, 1 if self.height == 1 else (rows - first).min(self.height), never_empty=True) as row:
                    tile.finish(row, ranges + 2 * (first + row), corner.moved(0, row))

    def _prefetch_results(self, corner: Place) -> None:
        """Fetches what the epilogue reads and writes while the tile is multiplied. Its rows are too far apart for
        the processor to foresee."""
        for access, pointer in zip(corner.accesses, corner.pointers):
            size = self.channels * access.strides[1] * access.element.bits // 8 if access.strides[0] != 0 else 0
            for row, at in itertools.product(range(self.height), range(0, size, LINE)):
                ((pointer + row * access.strides[0]).cast(I8) + at).prefetch(2)


@dataclass
class _Tile:
    """Emits the product of a few rows and one panel into `sums`, and then each row's results."""

    routine: NarrowGemmRoutine
    code: RoutineBuilder
    panel: Pointer
    sums: Pointer
    ahead: Variable
    advance: Value

    def __post_init__(self) -> None:
        self._layout, self._lanes = self.routine.layout, self.code.target.lanes
        self._starts = range(0, self.routine.channels, self._lanes)

    def multiply(self, steps: Pointer) -> None:
        layout, code, width = self._layout, self.code, self.routine.width
        places = list(itertools.product(range(self.routine.height), self._starts))
        values = self.panel + width * layout.scale_bytes
        if layout.is_one_sum:
            for (row, start), total in zip(places, self._integer_sums(steps, values)):
                self.sums.cast(I32)[row * width + start] = total
            return
        for row, start in places:
            self.sums[row * width + start] = code.constant(F32.vector(self._lanes), 0)
        with (
            code.loop(0, layout.blocks, never_empty=True) as block,
            code.loop(0, layout.block_size // layout.span, never_empty=True) as span,
        ):
            skipped = block * (width * layout.block_bytes)
            source = steps + block * layout.block_size + span * layout.span
            totals = self._integer_sums(source, values + skipped + span * (width * layout.span // layout.fields))
            scales = {start: self._scales(self.panel + skipped, start) for start in self._starts}
            for (row, start), total in zip(places, totals):
                kept = self.sums + (row * width + start)
                kept.store(total.convert(F32).multiply_add(scales[start], kept.load(self._lanes)))

    def finish(self, row: Value, parameters: Pointer, corner: Place) -> None:
        layout, lanes, width = self._layout, self._lanes, self.routine.width
        scale, zero = parameters[0] * (1 / layout.factor), parameters[1]
        element = I32 if layout.is_one_sum else F32
        sums, totals = (self.sums + row * width).cast(element), self.panel + width * (layout.channel_bytes - 4)
        for start in self._starts:
            centred = (sums + start).load(lanes) - (totals.cast(element) + start).load(lanes) * zero.convert(element)
            real = centred.convert(F32) * (self._scales(self.panel, start) * scale if layout.is_one_sum else scale)
            count = min(lanes, self.routine.channels - start)
            real = real.shuffle(min(lane, count - 1) for lane in range(padded_lanes(count)))
            target, *cursors = corner.moved(1, start).cursors(1)
            store(target, emit_root(self.code, self.routine.formula, cursors, count, [real]), count)

    def _scales(self, block: Pointer, start: int) -> Value:
        dtype = self._layout.scale_dtype
        return widened((block.cast(IrType.storing(np.dtype(dtype))) + start).load(self._lanes), dtype)

    def _integer_sums(self, steps: Pointer, values: Pointer) -> list[Value]:
        """Over one span, for each row and each register of channels."""
        layout, code, instruction = self._layout, self.code, self._layout.instruction
        zero = code.constant(I32.vector(self._lanes), 0)
        sums = TileSums(instruction, self.routine.height, [zero] * len(self._starts))
        round_bytes = self.routine.width * layout.round_depth // layout.fields
        with code.loop(0, layout.span // layout.round_depth, never_empty=True) as turn:
            ahead = self.ahead.get().pointing_to(I8)
            for line in range(self.routine.prefetches):
                (ahead + LINE * line).prefetch(2)
            self.ahead.set((ahead + self.advance).address)
            here, factors = steps + turn * layout.round_depth, self._factors(values + turn * round_bytes, steps.element)
            rows = [here + row * layout.depth for row in range(self.routine.height)]
            emit_round(code, instruction, rows, factors, sums.registers, reads_past=True)
        return [instruction.widen(total) for row in sums.results() for total in row]

    def _factors(self, values: Pointer, element: IrType) -> list[list[Factor]]:
        """The [word, register] weights of one round. Each stored word gives one for every field of its bytes."""
        layout, group = self._layout, self._layout.instruction.group
        size, total = self._lanes * group // layout.instruction.rows, self._lanes * group * len(self._starts)
        # No register holds only four bytes, so LLVM would unpack those through the stack.
        loaded, piece = (size, size) if size >= 8 else (16, 8)

        def unpacked(stored: Register, field: int, at: int) -> Register:
            if layout.bits == 8 and element == I8:
                return stored
            return Register(lambda own: layout.unpack(own, field).slice(at, piece).convert(element), (stored,))

        factors = []
        for word in range(layout.round_depth // group // layout.fields):
            stored = [
                load_of(values + word * self.routine.width * group + at, loaded) for at in range(0, total, loaded)
            ]
            for field in range(layout.fields):
                registers = [unpacked(stored[at // loaded], field, at % loaded) for at in range(0, total, piece)]
                factors.append([lanes_of(registers[at // piece], at % piece, size) for at in range(0, total, size)])
        return factors


def prefetching(layout: PanelLayout, width: int, tiles: int) -> tuple[int, int]:
    """The lines and the bytes to prefetch in each round, so that these tiles share the fetching of the next panel.

    A single tile reads the weights as one stream, which the processor follows better on its own.
    """
    advance = ceil_div(width * layout.channel_bytes, layout.depth // layout.round_depth * tiles) if tiles > 1 else 0
    return ceil_div(advance, LINE), advance
