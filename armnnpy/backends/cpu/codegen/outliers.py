"""Keeps an outlier from spoiling its neighbours in float Winograd's 4x4 tiles.

Each output of such a tile takes rounding errors from all 6x6 inputs, even those outside its own 3x3 window. So a tile
in which some window is far weaker than the whole is computed again, directly. A 2x2 tile keeps to its windows anyway.
"""

import functools
import operator
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import padded_lanes
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, Pixel
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.compiler.llvm import F32, I32, IrType, Pointer, Value, Variable, concatenate
from armnnpy.utils.integers import ceil_div

TILE = 4
_WINDOW = 3
_MOST_ENERGY_RATIO = 2.0**12
"""Of a tile to its weakest window. An input may then be 64 times a window's norm, which costs six of 24 bits."""


def covered(outputs: int) -> int:
    """How many source pixels the tiles of this many outputs cover along one axis."""
    return ceil_div(outputs, TILE) * TILE + _WINDOW - 1


@dataclass(frozen=True)
class EnergyRoutine(Routine):
    """Takes the count of source rows, their corner, and a matrix for each pixel's energy: its sum of squares."""

    columns: int
    depth: int
    source: Access

    def emit(self, code: RoutineBuilder) -> None:
        rows, source, energies = code.number(), code.pointer(self.source.element), code.pointer(F32)
        # No lane may reach the next pixel. Counting some channels twice does no harm.
        lanes = min(code.target.lanes, 1 << self.depth.bit_length() - 1)
        _, row_step, pixel_step, _ = self.source.strides
        with code.loop(0, rows, never_empty=True) as y, code.loop(0, self.columns, TILE, never_empty=True) as start:
            x = start.min(self.columns - TILE)
            pixels = [source + (y * row_step + (x + at) * pixel_step) for at in range(TILE)]
            lasts = [(pixel + (self.depth - lanes)).load(lanes).convert(F32) for pixel in pixels]
            squares = [Variable(last * last) for last in lasts]
            with code.loop(0, self.depth - lanes, lanes) as channel:
                for pixel, total in zip(pixels, squares):
                    value = (pixel + channel).load(lanes).convert(F32)
                    total.set(value.multiply_add(value, total.get()))
            (energies + (y * self.columns + x)).store(_lane_sums([total.get() for total in squares]))


@dataclass(frozen=True)
class RepairRoutine(Routine):
    """Takes the count of output rows, the energies, the source's corner, [tap, depth, channel] weights, and the
    epilogue's pointers. It overwrites the tiles that hold an outlier.
    """

    width: int
    depth: int
    channels: int
    source: Access
    epilogue: Epilogue

    def emit(self, code: RoutineBuilder) -> None:
        rows, energies = code.number(), code.pointer(F32)
        source, weights = code.pointer(self.source.element), code.pointer(F32)
        origins = [code.pointer(access.element) for access in self.epilogue.accesses]
        with (
            code.loop(0, rows, TILE, never_empty=True) as top,
            code.loop(0, self.width, TILE, never_empty=True) as left,
            code.when(self._has_outlier(energies + (top * covered(self.width) + left), rows - top, self.width - left)),
            code.loop(top, (top + TILE).min(rows), never_empty=True) as y,
        ):
            columns = [(left + at).min(self.width - 1) for at in range(TILE)]
            self._convolve(code, source, weights, origins, y, columns)

    def _has_outlier(self, corner: Pointer, rows_left: Value, columns_left: Value) -> Value:
        """Whether a window is too weak for its tile. In a tile with an infinity or a NaN, every window is."""
        code, step = rows_left.function, covered(self.width)
        lines = [
            _sum([(corner + (row * step + at)).load(TILE) for at in range(_WINDOW)]) for row in range(covered(TILE))
        ]
        windows = [_sum(lines[row : row + _WINDOW]) for row in range(TILE)]
        ends = windows[0] + windows[-1]
        tile = ends.lane(0) + ends.lane(TILE - 1)  # the four corner windows cover it
        is_weak = [
            (window * _MOST_ENERGY_RATIO - tile).compare("ult", 0) & (rows_left > row)
            for row, window in enumerate(windows)
        ]
        is_inside = code.constant(I32.vector(TILE), range(TILE)) < columns_left.convert(I32)
        return ~(functools.reduce(operator.or_, is_weak) & is_inside).bitcast(IrType("i", TILE)).equals(0)

    def _convolve(
        self,
        code: RoutineBuilder,
        source: Pointer,
        weights: Pointer,
        origins: list[Pointer],
        y: Value,
        columns: list[Value],
    ) -> None:
        """Computes and finishes these pixels of one output row."""
        lanes = min(code.target.lanes, padded_lanes(self.channels))
        _, row_step, pixel_step, _ = self.source.strides
        with code.loop(0, self.channels, lanes, never_empty=True) as start:
            channel = start.min(max(self.channels - lanes, 0))
            totals = [Variable(code.constant(F32.vector(lanes), 0)) for _ in columns]
            with code.loop(0, _WINDOW) as down, code.loop(0, _WINDOW) as across, code.loop(0, self.depth) as element:
                position = (down * _WINDOW + across) * self.depth + element
                factors = (weights + (position * self.channels + channel)).load(lanes)
                line = source + ((y + down) * row_step + across * pixel_step + element)
                for x, total in zip(columns, totals):
                    total.set(line[x * pixel_step].convert(F32).multiply_add(factors, total.get()))

            def places(x: Value) -> list[Pointer]:
                steps = (access.strides for access in self.epilogue.accesses)
                return [origin + (y * s[1] + x * s[2] + channel * s[3]) for origin, s in zip(origins, steps)]

            pixels = [Pixel(places(x), [total.get()]) for x, total in zip(columns, totals)]
            self.epilogue.emit(code, pixels, min(lanes, self.channels))


def _sum(values: list[Value]) -> Value:
    return functools.reduce(operator.add, values)


def _lane_sums(vectors: list[Value]) -> Value:
    """One lane for the sum of each vector. Adding neighbouring lanes of them all together takes the fewest shuffles."""
    totals = concatenate(vectors)
    while (lanes := totals.type.lanes) > len(vectors):
        totals = totals.shuffle(range(0, lanes, 2)) + totals.shuffle(range(1, lanes, 2))
    return totals
