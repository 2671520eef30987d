"""8-bit depthwise convolution on dot products: one lane takes a channel's bytes from four rows."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Address, RoutineBuilder
from armnnpy.backends.cpu.codegen.depthwise import WIDEST_UNROLLED, TileFold, WindowRoutine, WindowStage, in_blocks
from armnnpy.backends.cpu.codegen.stage import (
    Binding,
    Format,
    centred_range,
    centred_weights,
    integer_epilogue,
    sum_reach,
)
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import Depthwise
from armnnpy.compiler.llvm import I8, I32, Pointer, Value, concatenate
from armnnpy.utils.integers import ceil_div

_ROWS = 4
_FEWEST_CHANNELS = 8
_MOST_FACTORS = 20
"""Registers of weights in a block."""


@dataclass(frozen=True)
class ByteWindowRoutine(WindowRoutine):
    """Takes a row of the zero point after the weights. A block's taps are by term, group of rows and column."""

    terms: int
    """Weights that need nine bits are sums of two."""
    zero: int

    def _folder(self, code: RoutineBuilder) -> Callable[[Pointer, Value], TileFold]:
        weights, blank = code.pointer(I32), code.pointer(I8)
        (height, width), lanes = self.window.size, self.lanes
        groups, (_, row_step, column_step, _) = ceil_div(height, _ROWS), self.source.strides
        padding = code.constant(I8.vector(_ROWS * lanes), self.zero)

        def for_row(corner: Pointer, row: Value) -> TileFold:
            low, high = self._taps_inside(0, row)
            lines = [corner + y * (self.window.dilation[0] * row_step) for y in range(height)]
            if any(self.window.pads[0]):
                chosen = [((low <= y) & (high > y)).select(p.address, blank.address) for y, p in enumerate(lines)]
                lines = [address.pointing_to(I8) for address in chosen]

            def fold(offset: Value, block: Value, x: Value | int, pixels: int) -> list[Value]:
                assert isinstance(x, int)
                own = weights + block * (lanes * (1 + self.terms * groups * width))
                totals = [own.load(lanes)] * pixels
                columns, inside = self._columns(pixels), self._uses(x, pixels)
                for group, column in itertools.product(range(groups), sorted(columns)):
                    rows = [line + offset + column * column_step for line in lines[_ROWS * group :][:_ROWS]]
                    word = _interleaved([row.load(lanes) for row in rows]) if column in inside else padding
                    for (pixel, tap), term in itertools.product(columns[column], range(self.terms)):
                        factor = (own + (1 + (term * groups + group) * width + tap) * lanes).load(lanes)
                        instruction = code.target.int8_instruction
                        totals[pixel] = instruction.emit(totals[pixel], word, factor.reinterpret(I8))
                return totals

            return fold

        return for_row


class ByteDepthwiseStage(WindowStage):
    def __init__(self, kernel: Depthwise, target: Target) -> None:
        super().__init__(kernel, target)
        dtype = target.int8_instruction.dtype
        shift = int(np.iinfo(dtype).min) - int(np.iinfo(kernel.source.dtype).min)
        self.format = Format(dtype, shift, fill=kernel.source_zero + shift)
        self._terms, groups = _terms(kernel), ceil_div(self.window.size[0], _ROWS)
        self.weight_bytes = 4 * self._terms * groups * self.window.size[1] * kernel.output.shape[3]
        products, shuffles = self._terms * groups * self.window.size[1], self.window.size[0] * self.window.stride[1]
        self._per_register = 0.5 * (products + shuffles) + self.epilogue_cycles()

    @staticmethod
    def applies(kernel: Depthwise, target: Target) -> bool:
        height, width, channels = kernel.weights.shape
        if kernel.source.dtype.itemsize != 1 or target.int8_instruction.group != _ROWS or channels < _FEWEST_CHANNELS:
            return False
        factors = _terms(kernel) * ceil_div(height, _ROWS) * width
        return height > 1 and width <= WIDEST_UNROLLED and factors <= _MOST_FACTORS and _terms(kernel) <= 2

    def _tile(self) -> tuple[int, int]:
        pixels, _ = super()._tile()
        return pixels, self.target.lanes if self.kernel.output.shape[3] >= self.target.lanes else _FEWEST_CHANNELS

    def _routine(self, plain: WindowRoutine) -> WindowRoutine:
        return ByteWindowRoutine(**vars(plain), terms=self._terms, zero=self.format.fill)

    def _constants(self, binding: Binding, lanes: int) -> tuple[Expr, list[Address]]:
        kernel = self.kernel
        assert isinstance(kernel, Depthwise)
        filters, (height, width, channels) = centred_weights(kernel), kernel.weights.shape
        flat = filters.reshape(-1, channels).T
        epilogue, bias = integer_epilogue(kernel, binding.epilogue, sum_reach(kernel, flat), self.target)
        bias = (bias - self.format.fill * flat.sum(1, np.int64)).astype(np.int32)
        first = filters.clip(-128, 127)
        terms = np.zeros((self._terms, height + -height % _ROWS, width, channels), np.int8)
        terms[:, :height] = [first, filters - first][: self._terms]
        words = terms.reshape(-1, _ROWS, width * channels).swapaxes(1, 2).copy().view(np.int32).reshape(-1, channels)
        columns = sum(self.window.pads[1]) + kernel.source.shape[2] if any(self.window.pads[0]) else 1
        blank = np.full(columns * max(binding.source.strides[2], channels), self.format.fill, self.format.dtype)
        arrays = in_blocks(np.vstack([bias, words]), lanes), blank
        return epilogue, [Address(binding.scheduler.constant(array)) for array in arrays]


def _terms(kernel: Depthwise) -> int:
    """How many int8 values the largest centred weight is a sum of."""
    low, high = centred_range(kernel)
    return max(-(low // 128), ceil_div(high, 127), 1)


def _interleaved(rows: Sequence[Value]) -> Value:
    """Each channel's bytes side by side. Missing rows meet weights of zero, so any byte will do for them."""
    quads = rows[0].type.lanes // 4
    picks = [min(row, len(rows) - 1) * quads + quad for quad in range(quads) for row in range(_ROWS)]
    # Whole words cross the register first, since byte shuffles mostly stay within 16 bytes.
    gathered = concatenate([row.reinterpret(I32) for row in rows]).shuffle(picks).reinterpret(I8)
    return gathered.shuffle(at // 16 * 16 + at % 4 * 4 + at % 16 // 4 for at in range(16 * quads))
