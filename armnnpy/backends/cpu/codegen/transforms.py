"""Winograd's transforms for 3x3 filters, and the routines that apply them to tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen import bfloat16
from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import padded_lanes
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, Pixel
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.compiler.llvm import F32, I16, I32, Value
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div


@dataclass(frozen=True)
class Transform:
    """Along one axis, `size` outputs from `size + 2` products, by interpolation at 0, infinity and pairs of points.

    The integer form scales the filters until they are whole, so its results are `gain` times too large on each axis.
    """

    size: int
    is_integer: bool

    @property
    def span(self) -> int:
        return self.size + 2

    @property
    def points(self) -> tuple[float, ...]:
        # In floats, this pair has a fifth of the rounding error of 1 and 2.
        return (1,) if self.size == 2 else (1, 2) if self.is_integer else (0.625, 1.5)

    @property
    def gain(self) -> int:
        return {2: 2, 4: 24}[self.size] if self.is_integer else 1

    @property
    def _last_factor(self) -> int:
        """The part of the last product's gain that would overflow int16 filters, and so comes afterwards."""
        return 4 if self.gain > 2 else 1

    def filter_matrix(self) -> Array:
        squares = [point**2 for point in self.points]
        rows = [np.array([1, 0, 0]) / np.prod(squares)]
        for point in self.points:
            divisor = 2 * point**2 * np.prod([point**2 - other for other in squares if other != point**2])
            rows += [np.array([1, sign * point, point**2]) / divisor for sign in (1, -1)]
        matrix = np.array([*rows, np.array([0, 0, 1]) / self._last_factor]) * self.gain
        return np.rint(matrix) if self.is_integer else matrix

    def inputs(self, d: Sequence[Value]) -> list[Value]:
        if self.size == 2:
            return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]]
        a, b = (point**2 for point in self.points)
        first, last = (_plus(_plus(d[i + 4], -(a + b), d[i + 2]), a * b, d[i]) for i in (0, 1))
        middle = []
        for point, other in zip(self.points, (b, a)):
            even, odd = _plus(d[4], -other, d[2]), _plus(d[3], -other, d[1])
            middle += [_plus(even, point, odd), _plus(even, -point, odd)]
        return [first, *middle, last]

    def outputs(self, m: Sequence[Value]) -> list[Value]:
        pairs = [(m[at] + m[at + 1], m[at] - m[at + 1]) for at in range(1, self.size, 2)]
        results = []
        for power in range(self.size):
            terms = [(point**power, pair[power % 2]) for point, pair in zip(self.points, pairs)]
            terms = [*[(1, m[0])] * (power == 0), *[(self._last_factor, m[-1])] * (power == self.size - 1), *terms]
            (factor, total), *others = terms
            total = total if factor == 1 else total * factor
            for factor, term in others:
                total = _plus(total, factor, term)
            results.append(total)
        return results


@dataclass(frozen=True)
class InputRoutine(Routine):
    """Takes the count of rows of tiles, their corner, and the result: a [tile, channel] matrix for each position.

    Floats are rounded to the result's type, in which int16 stands for the bits of bfloat16.
    """

    transform: Transform
    across: int
    channels: int
    source: Access
    result: Access

    def emit(self, code: RoutineBuilder) -> None:
        size, span = self.transform.size, self.transform.span
        rows, source, result = code.number(), code.pointer(self.source.element), code.pointer(self.result.element)
        element = I16 if self.transform.is_integer else F32
        is_bfloat16 = element == F32 and result.element == I16
        lanes = min(code.target.lanes * 32 // element.bits, padded_lanes(self.channels))
        (_, row_step, pixel_step, _), (position_step, tile_step, _) = self.source.strides, self.result.strides
        with (
            code.loop(0, rows, never_empty=True) as y,
            code.loop(0, self.across, never_empty=True) as x,
            code.loop(0, self.channels, lanes, never_empty=True) as start,
        ):
            channel = start.min(max(self.channels - lanes, 0))
            corner = source + (y * (size * row_step) + x * (size * pixel_step) + channel)
            target = result + ((y * self.across + x) * tile_step + channel)

            def read(row: int, column: int) -> Value:
                value = (corner + (row * row_step + column * pixel_step)).load(lanes)
                return value.convert(element, signed=self.source.dtype != "uint8")

            for row, line in enumerate(_down_columns(self.transform.inputs, read, span)):
                for column, value in enumerate(self.transform.inputs(line)):
                    stored = bfloat16.round_lanes(value) if is_bfloat16 else value.convert(result.element)
                    (target + (row * span + column) * position_step).store(stored)


@dataclass(frozen=True)
class OutputRoutine(Routine):
    """Takes the count of output rows, the products, and the epilogue's pointers."""

    transform: Transform
    width: int
    channels: int
    products: Access
    epilogue: Epilogue

    def emit(self, code: RoutineBuilder) -> None:
        size, span, accesses = self.transform.size, self.transform.span, self.epilogue.accesses
        rows, products = code.number(), code.pointer(I32 if self.transform.is_integer else F32)
        origins = [code.pointer(access.element) for access in accesses]
        across, lanes = ceil_div(self.width, size), min(code.target.lanes, padded_lanes(self.channels))
        always, (position_step, tile_step, _) = self.width - (across - 1) * size, self.products.strides
        with (
            code.loop(0, (rows + (size - 1)) / size, never_empty=True) as y,
            code.loop(0, across, never_empty=True) as x,
            code.loop(0, self.channels, lanes, never_empty=True) as start,
        ):
            channel = start.min(max(self.channels - lanes, 0))
            tile = products + ((y * across + x) * tile_step + channel)
            corners = [
                origin + (y * (size * a.strides[1]) + x * (size * a.strides[2]) + channel * a.strides[3])
                for origin, a in zip(origins, accesses)
            ]

            def read(row: int, column: int) -> Value:
                return (tile + (row * span + column) * position_step).load(lanes)

            for row, line in enumerate(_down_columns(self.transform.outputs, read, span)):
                with code.when(y * size + row < rows):
                    pixels = [
                        Pixel(
                            [p + (row * a.strides[1] + at * a.strides[2]) for p, a in zip(corners, accesses)], [total]
                        )
                        for at, total in enumerate(self.transform.outputs(line))
                    ]
                    count, step = min(lanes, self.channels), accesses[0].strides[2]
                    self.epilogue.emit(code, pixels[:always], count, step)
                    if always < size:
                        with code.when(x < across - 1):
                            self.epilogue.emit(code, pixels[always:], count, step)


def _down_columns(
    transform: Callable[[Sequence[Value]], list[Value]], read: Callable[[int, int], Value], span: int
) -> list[tuple[Value, ...]]:
    """The rows of a tile whose columns have each been transformed."""
    return list(zip(*(transform([read(row, column) for row in range(span)]) for column in range(span))))


def _plus(total: Value, factor: float, term: Value) -> Value:
    if abs(factor) == 1:
        return total + term if factor > 0 else total - term
    return term.multiply_add(factor, total)
