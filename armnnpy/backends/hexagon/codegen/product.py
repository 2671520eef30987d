"""Convolutions and fully connected layers, as matrix products by `vrmpy`.

One instruction multiplies four bytes of a row, from a scalar register, by four unsigned weights of each of 32
channels. The weights' zero point is one more such column, whose sums are then taken from the others.
"""

from dataclasses import dataclass

import numpy as np

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.vector import store_epilogue
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32, Value, Variable
from armnnpy.compiler.llvm.builder import Index
from armnnpy.tensor import Array
from armnnpy.utils.integers import align, ceil_div

_TILE_ROWS = 4
"""The rows of a tile. With 128 channels they take 16 accumulators, which is half of the registers."""


@dataclass(frozen=True, eq=False)
class VrmpyProduct(Kernel):
    """The accumulator is `bias + sum(patches * (weights - weight_zero))`, and the output is [*rows, channels].

    `patches` is [*rows, height, width, run]. Each run starts on a word, and is read to the end of its last word.
    """

    patches: View
    weights: View
    bias: View
    weight_zero: int


def pack_weights(weights: Array, zero: int) -> tuple[View, int]:
    """[channels, height, width, run] as unsigned bytes in the order that they are read, and their zero point.

    Runs are filled up with the zero point, which cancels whatever follows a run of the input.
    """
    count, height, width, run = weights.shape
    lowest = np.iinfo(weights.dtype).min
    padded = np.full((align(count, hvx.WORDS), height, width, align(run, 4)), zero - lowest, np.uint8)
    padded[:count, ..., :run] = weights.view(np.uint8) ^ np.uint8(-lowest)
    words = padded.reshape(len(padded), -1).view(np.uint32)
    blocks = [words[start : start + hvx.WIDTH].T.ravel() for start in range(0, count, hvx.WIDTH)]
    return View.constant(np.concatenate(blocks)), zero - lowest


def emit_product(frame: Frame, kernel: VrmpyProduct) -> None:
    *outer_rows, rows, channels = kernel.output.shape
    height = min(rows, _TILE_ROWS)
    last = (channels - 1) // hvx.WIDTH * hvx.WIDTH
    for *outer, tile in frame.each([*outer_rows, ceil_div(rows, height)]):
        # The last tile overlaps the one before it, rather than needing code of its own.
        first = [*outer, (tile * height).min(rows - height) if isinstance(tile, Value) else 0]
        totals, offsets = _multiply(frame, kernel, first, height, last, channels - last, with_zero=True)
        _finish_tile(frame, kernel, first, last, channels - last, totals, offsets)
        for start, count in frame.blocks(last):
            totals, _ = _multiply(frame, kernel, first, height, start, count, with_zero=False)
            _finish_tile(frame, kernel, first, start, count, totals, offsets)


def _multiply(
    frame: Frame, kernel: VrmpyProduct, first: list[Index], height: int, start: Index, count: int, with_zero: bool
) -> tuple[list[list[Value]], list[Value]]:
    """For each row of a tile, its sums by the stored weights, and its sum by their zero point."""
    patches, function, parts = kernel.patches, frame.function, hvx.vectors_for(count)
    taps_down, taps_across, run = patches.shape[-3:]
    words = ceil_div(run, 4)
    row_stride = patches.strides[len(first) - 1]
    signed = patches.dtype.kind == "i"
    bias = [hvx.load(frame.at(kernel.bias, [start]), part) for part in range(parts)]
    totals = [[Variable(value) for value in (*bias, function.constant(hvx.VECTOR, 0))] for _ in range(height)]
    block = frame.at(kernel.weights) + start * (taps_down * taps_across * words)
    for y, x, word in frame.each([taps_down, taps_across, words]):
        step = block + ((y * taps_across + x) * words + word) * (parts * hvx.WORDS)
        columns = [hvx.load(step, part) for part in range(parts)]
        if with_zero and kernel.weight_zero:
            columns.append(hvx.splat_byte(function, kernel.weight_zero))
        source = frame.at(patches, [*first, y, x, word * 4])
        for row, sums in enumerate(totals):
            four = (source + row * row_stride).cast(I32).load(align=4)
            for total, column in zip(sums, columns):
                total.set(hvx.dot_bytes(total.get(), column, four, signed))
    return [[total.get() for total in sums[:-1]] for sums in totals], [sums[-1].get() for sums in totals]


def _finish_tile(
    frame: Frame,
    kernel: VrmpyProduct,
    first: list[Index],
    start: Index,
    count: int,
    totals: list[list[Value]],
    offsets: list[Value],
) -> None:
    """Stores a tile's epilogue. The sums pass through memory, so that it is compiled once and has every register."""
    parts = hvx.vectors_for(count)
    tile = frame.function.stack(hvx.VECTOR, len(totals) * parts)
    hvx.store(tile, [total - offset for sums, offset in zip(totals, offsets) for total in sums])
    for (row,) in frame.each([len(totals)]):
        sums = [hvx.load(tile + row * (parts * hvx.WORDS), part) for part in range(parts)]
        store_epilogue(frame, kernel, [*first[:-1], first[-1] + row, start], len(first), count, [sums])
