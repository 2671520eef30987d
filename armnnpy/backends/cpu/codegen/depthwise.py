"""Depthwise convolution and pooling: windows within each channel, which skip the padding rather than read it."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Address, Call, Routine, RoutineBuilder, Word
from armnnpy.backends.cpu.codegen.emit_expr import Cursor, load, padded_lanes
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, Pixel, bind_epilogue
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.backends.cpu.codegen.repeat import by_size
from armnnpy.backends.cpu.codegen.stage import (
    NO_PADS,
    Binding,
    Format,
    RowMaker,
    Stage,
    centred_weights,
    integer_epilogue,
    sum_reach,
    with_accumulator,
)
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Type, accumulator
from armnnpy.compiler.ir.kernels import Depthwise, Fold, Pool
from armnnpy.compiler.llvm import Pointer, Value, Variable
from armnnpy.compiler.llvm.operations import REGISTER_TYPES
from armnnpy.layers.common import Window
from armnnpy.sizes import Span, typical
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import ceil_div

WIDEST_UNROLLED = 9
_MOST_PIXELS = 8

TileFold: TypeAlias = Callable[[Value, Value, Value | int, int], list[Value]]
"""A tile's totals, from its offset in the source row, its block of channels, its first column and its width."""


@dataclass(frozen=True)
class WindowRoutine(Routine):
    """Takes the first and the last-plus-one output row, the source, the weights if any, and the epilogue's pointers.

    Weights come in blocks of `lanes` channels: a bias, then each tap. The last block overlaps the one before it.
    """

    fold: Fold | None
    """None multiplies by weights."""
    extent: Shape
    """The source's height, width and channels. Only padding needs the first two."""
    window: Window
    source: Access
    pixels: int
    lanes: int
    epilogue: Epilogue

    def emit(self, code: RoutineBuilder) -> None:
        first, stop = code.number(), code.number()
        source, folder, accesses = code.pointer(self.source.element), self._folder(code), self.epilogue.accesses
        origins = [code.pointer(access.element) for access in accesses]
        channels, (row_stride, column_stride), strides = self.extent[2], self.window.stride, self.source.strides
        with code.loop(0, stop - first, never_empty=True) as row:
            fold = folder(source + row * (row_stride * strides[1]), first + row)
            for start, end, pixels in self._segments():
                with (
                    code.loop(start, end, pixels, never_empty=True) as x,
                    code.loop(0, ceil_div(channels, self.lanes), never_empty=True) as block,
                ):
                    x = x if isinstance(end, int) else x.min(end - pixels)  # the last tile overlaps its neighbour
                    channel = (block * self.lanes).min(max(channels - self.lanes, 0))
                    offset = x * (column_stride * strides[2]) + channel
                    totals = fold(offset, block, start if self._is_unrolled else x, pixels)
                    here = [
                        p + (row * a.strides[1] + x * a.strides[2] + channel * a.strides[3])
                        for p, a in zip(origins, accesses)
                    ]
                    width = min(padded_lanes(self.lanes), code.target.lanes)
                    results = [
                        Pixel(
                            [p + pixel * a.strides[2] for p, a in zip(here, accesses)],
                            [total.slice(at, width) for at in range(0, total.type.lanes, width)],
                        )
                        for pixel, total in enumerate(totals)
                    ]
                    self.epilogue.emit(code, results, min(self.lanes, channels), accesses[0].strides[2])

    def _folder(self, code: RoutineBuilder) -> Callable[[Pointer, Value], TileFold]:
        """Takes the weights' arguments. The result takes an output row's corner and number."""
        weights = None if self.fold else code.pointer(REGISTER_TYPES[Type.holding(np.dtype(self.source.dtype))])
        block_size = padded_lanes(self.lanes) * (1 + self.window.size[0] * self.window.size[1])

        def for_row(corner: Pointer, row: Value) -> TileFold:
            rows = self._taps_inside(0, row)
            return lambda offset, block, x, pixels: self._fold_tile(
                code, corner + offset, weights and weights + block * block_size, rows, x, pixels
            )

        return for_row

    @property
    def _is_unrolled(self) -> bool:
        return self.window.size[1] <= WIDEST_UNROLLED

    def _taps_inside(self, axis: int, position: Value) -> tuple[Value, Value]:
        """The range of the window's taps along an axis that meet the source."""
        window, dilation = self.window, self.window.dilation[axis]
        if not any(window.pads[axis]):
            return position.like(0), position.like(window.size[axis])
        edge = position * window.stride[axis] - window.pads[axis][0]
        low, high = (bound.max(0) + (dilation - 1) for bound in (-edge, self.extent[axis] - edge))
        return low.binary("udiv", dilation), high.binary("udiv", dilation).min(window.size[axis])

    def _columns(self, pixels: int) -> dict[int, list[tuple[int, int]]]:
        """For each column that a tile covers, counted from its corner: the (pixel, tap) pairs that use it."""
        window, columns = self.window, dict[int, list[tuple[int, int]]]()
        for pixel, tap in itertools.product(range(pixels), range(window.size[1])):
            columns.setdefault(pixel * window.stride[1] + tap * window.dilation[1], []).append((pixel, tap))
        return columns

    def _uses(self, x: int, pixels: int) -> dict[int, list[tuple[int, int]]]:
        """Those of the columns that lie in the source, for a tile that starts at output column `x`."""
        if not any(self.window.pads[1]):
            return self._columns(pixels)
        edge = x * self.window.stride[1] - self.window.pads[1][0]
        return {at: uses for at, uses in self._columns(pixels).items() if 0 <= edge + at < self.extent[1]}

    def _segments(self) -> list[tuple[int, int, int]]:
        """Stretches of a row, as start, end and tile width, whose tiles meet the padding alike and so share code."""
        width = self.window.output[1]
        if not self._is_unrolled or not isinstance(width, int):
            return [(0, width, self.pixels)]
        tiles = [(x, min(self.pixels, width - x)) for x in range(0, width, self.pixels)]
        groups = [list(group) for _, group in itertools.groupby(tiles, lambda tile: (tile[1], self._uses(*tile)))]
        return [(group[0][0], sum(group[-1]), group[0][1]) for group in groups]

    def _fold_tile(
        self,
        code: RoutineBuilder,
        corner: Pointer,
        weights: Pointer | None,
        rows: tuple[Value, Value],
        x: Value | int,
        pixels: int,
    ) -> list[Value]:
        lanes, count, width = padded_lanes(self.lanes), min(self.lanes, self.extent[2]), self.window.size[1]
        kind = REGISTER_TYPES[Type.holding(np.dtype(self.source.dtype))].vector(lanes)
        lowest = -np.inf if kind.is_float else -(2**31)
        start = weights.load(lanes) if weights else code.constant(kind, lowest if self.fold is Fold.MAX else 0)
        totals, (_, row_step, column_step, _) = [Variable(start) for _ in range(pixels)], self.source.strides

        def factor(tap: Value) -> Value | None:
            return (weights + (tap + 1) * lanes).load(lanes) if weights else None

        def read(place: Pointer) -> Value:
            return load(Cursor(place, self.source.dtype), count)

        with code.loop(*rows) as y:
            line = corner + y * (self.window.dilation[0] * row_step)
            if isinstance(x, Value):
                with code.loop(*self._taps_inside(1, x)) as tap:
                    value = read(line + tap * (self.window.dilation[1] * column_step))
                    self._accumulate(totals[0], value, factor(y * width + tap))
            else:
                factors = [factor(y * width + tap) for tap in range(width)]
                for column, uses in sorted(self._uses(x, pixels).items()):
                    value = read(line + column * column_step)
                    for pixel, number in uses:
                        self._accumulate(totals[pixel], value, factors[number])
        return [total.get() for total in totals]

    def _accumulate(self, total: Variable, value: Value, weight: Value | None) -> None:
        if weight is not None:
            total.set(value.multiply_add(weight, total.get()))
        elif self.fold is Fold.SUM:
            total.set(total.get() + value)
        else:
            larger = total.get().max(value)
            total.set(value.equals(value).select(larger, value) if value.type.is_float else larger)


class WindowStage(Stage[Depthwise | Pool]):
    is_channelwise = True

    def __init__(self, kernel: Depthwise | Pool, target: Target) -> None:
        super().__init__(kernel, target)
        self.format = Format(kernel.source.dtype.name)
        self._reach: Array | None = None
        if isinstance(kernel, Depthwise):
            self._filters = centred_weights(kernel).reshape(-1, kernel.weights.shape[2])
            self.weight_bytes = 4 * self._filters.size
            if kernel.source.dtype.kind != "f":
                self._reach = sum_reach(kernel, self._filters.T)
                # Sums this small are exact in floats, whose multiply-add is a single instruction.
                self.format = Format("float32" if self._reach.max() <= 2**24 else "int32", -kernel.source_zero)
        self._per_register = self.window.size[0] * self.window.size[1] * 0.6 + self.epilogue_cycles()

    def cycles(self, rows: int) -> float:
        return (
            rows
            * typical(self.window.output[1])
            * ceil_div(self.kernel.output.shape[3], self.target.lanes)
            * self._per_register
            + 40
        )

    def bind(self, binding: Binding) -> RowMaker:
        kernel, (pixels, lanes) = self.kernel, self._tile()
        expression, weights = self._constants(binding, lanes)
        epilogue, operands = bind_epilogue(binding.output, expression, self.target)
        source = Access(self.format.dtype, (0, *binding.source.strides[1:3], 1))
        fold = kernel.fold if isinstance(kernel, Pool) else None
        window = replace(self.window, output=(0, self.window.output[1]))
        extent = kernel.source.shape[1:] if window.pads != NO_PADS else (0, 0, kernel.source.shape[3])

        @functools.cache
        def routine(least_width: int) -> WindowRoutine:
            return self._routine(WindowRoutine(fold, extent, window, source, min(pixels, least_width), lanes, epilogue))

        def make(image: int, rows: Span, corner: Address, target: Address) -> list[Call]:
            others = (Address.of(view, image, rows.start) for view in operands)
            arguments: list[Word] = [rows.start, rows.stop, corner, *weights, target, *others]
            return by_size(window.output[1], (pixels, 1), lambda least: [[Call(routine(least), arguments)]])[0]

        return make

    def _routine(self, plain: WindowRoutine) -> WindowRoutine:
        return plain

    def _constants(self, binding: Binding, lanes: int) -> tuple[Expr, list[Address]]:
        """The epilogue that goes with the packed weights, and those."""
        kernel, epilogue = self.kernel, binding.epilogue
        if not isinstance(kernel, Depthwise):
            return epilogue, []
        bias = kernel.bias
        if self._reach is not None:
            epilogue, bias = integer_epilogue(kernel, epilogue, self._reach, self.target)
            if self.format.dtype == "float32":
                epilogue, bias = _from_float_sum(epilogue, bias, kernel.output.shape), np.zeros_like(bias)
        blocks = in_blocks(np.vstack([bias, self._filters]).astype(Type.holding(np.dtype(self.format.dtype))), lanes)
        return epilogue, [Address(binding.scheduler.constant(blocks))]

    def _tile(self) -> tuple[int, int]:
        """Pixels and channels. A narrow image takes more channels, to keep enough sums in flight."""
        width, channels, taps = typical(self.window.output[1]), self.kernel.output.shape[3], self.window.size[1]
        most = min(_MOST_PIXELS, self.target.registers - taps - 2) if taps <= WIDEST_UNROLLED else 1
        pixels = ceil_div(width, ceil_div(width, most))
        vectors = 1 if pixels > 4 else 2 if pixels > 1 else 4
        lanes = self.target.lanes * vectors
        while lanes > self.target.lanes and channels % lanes:
            lanes //= 2
        return pixels, min(lanes, channels)


def _from_float_sum(epilogue: Expr, bias: Array, shape: Shape) -> Expr:
    total = accumulator(Type.FLOAT).cast(Type.INT) + per_channel(bias, np.int32, shape)
    return with_accumulator(epilogue, total)


def in_blocks(rows: Array, lanes: int) -> Array:
    """[row, channel] values as [block, row, lane]."""
    channels = rows.shape[1]
    starts = np.minimum(np.arange(0, channels, lanes), channels - lanes)
    picks = starts[:, None] + np.minimum(np.arange(padded_lanes(lanes)), lanes - 1)
    return rows[:, picks].swapaxes(0, 1)
