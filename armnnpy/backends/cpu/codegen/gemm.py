"""The matrix product that convolutions run on: a register tile of pixels by channels, over packed weights."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, Pixel
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.llvm import I8, I16, I32, IrType, Pointer, Value, Variable, concatenate
from armnnpy.utils.integers import align, ceil_div

Runs: TypeAlias = tuple[tuple[int, int], ...]
"""Nested loops, as a count and a stride in elements."""

LINE = 64
_CACHE_BYTES_PER_CYCLE = 26
_FULL_UNROLL_PRODUCTS = 128


class Tile(NamedTuple):
    pixels: int
    vectors: int
    lanes: int

    @property
    def channels(self) -> int:
        return self.vectors * self.lanes


@dataclass(frozen=True)
class GemmRoutine(Routine):
    """Takes the counts of pixels and of channel blocks, the bytes to prefetch in each step, the weights, and a
    pointer for the source and each of the epilogue's accesses, followed by a table where its step is None.

    A pixel's source is `runs` of `words` adjacent words, a word being what one lane multiplies at once.
    """

    instruction: MatrixInstruction
    tile: Tile
    channels: int
    """In each block. It is less than the tile's only in a last block."""
    words: int
    runs: Runs
    steps: tuple[int | None, ...]
    """Elements from pixel to pixel, or None where a table lists each pixel's offset."""
    weight_bits: int
    epilogue: Epilogue
    blocks_outermost: bool
    prefetches: int
    """Lines in each step: of the next block's weights if blocks are outermost, or else of the next tile's source."""
    far: tuple[bool, ...]
    """Which of the epilogue's accesses to prefetch while a tile is multiplied."""
    reads_past: bool = False
    """Whether a load may take a whole register from the source where it needs only a part."""

    @property
    def unroll(self) -> int:
        return unroll_for(self.instruction, self.tile, self.words)

    def emit(self, code: RoutineBuilder) -> None:
        pixels, blocks, advance = code.number(), code.number(), code.number()
        weights = code.pointer(I8)
        elements = [
            IrType.storing(np.dtype(self.instruction.dtype)),
            *(access.element for access in self.epilogue.accesses),
        ]
        walks = [_walk(code, element, step) for element, step in zip(elements, self.steps)]
        tile, panel_bytes = self.tile, self._panel_bytes()

        def emit_tile(first: Value, block: Value, ahead: Variable) -> None:
            # The last tile overlaps the one before it, rather than have code of its own.
            start = first.min(pixels - tile.pixels)

            def places(index: int) -> list[Pointer]:
                skip = block * (tile.channels * self.epilogue.accesses[index].strides[3])
                return [pixel + skip for pixel in walks[1 + index](start, tile.pixels)]

            for index, access in enumerate(self.epilogue.accesses):
                size = self.channels * access.strides[3] * access.element.bits // 8
                for place, at in itertools.product(places(index) if self.far[index] else (), range(0, size, LINE)):
                    (place.cast(I8) + at).prefetch(2)
            totals = self._multiply(code, walks[0](start, tile.pixels), weights + block * panel_bytes, ahead, advance)
            origins = zip(*map(places, range(len(self.far))))
            self.epilogue.emit(code, list(map(Pixel, origins, totals)), self.channels, self.steps[1])

        if self.blocks_outermost:
            with code.loop(0, blocks, never_empty=True) as block:
                ahead = Variable((weights + (block + 1) * panel_bytes).address)
                with code.loop(0, pixels, tile.pixels, never_empty=True) as first:
                    emit_tile(first, block, ahead)
        else:
            with code.loop(0, pixels, tile.pixels, never_empty=True) as first:
                ahead = Variable((walks[0](first + tile.pixels, 1)[0] if self.prefetches else weights).address)
                with code.loop(0, blocks, never_empty=True) as block:
                    emit_tile(first, block, ahead)

    def _panel_bytes(self) -> int:
        words = self.words * math.prod(count for count, _ in self.runs)
        return self.tile.channels * (4 + words * self.instruction.group * self.weight_bits // 8)

    def _multiply(
        self, code: RoutineBuilder, sources: list[Pointer], panel: Pointer, ahead: Variable, advance: Value
    ) -> list[list[Value]]:
        tile, group, rows, unroll = self.tile, self.instruction.group, self.instruction.rows, self.unroll
        bias = panel.cast(self.instruction.sum_type)
        starts = [(bias + vector * tile.lanes).load(tile.lanes) for vector in range(tile.vectors)]
        totals = [list(map(Variable, _as_blocks(starts, rows))) for _ in sources[::rows]]
        weights = (bias + tile.channels).cast(IrType(sources[0].element.kind, self.weight_bits))

        def step(offset: Value, first: Value | int, count: int) -> None:
            if self.prefetches and count == unroll:
                for line in range(self.prefetches):
                    (ahead.get().pointing_to(I8) + LINE * line).prefetch(2)
                ahead.set((ahead.get().pointing_to(I8) + advance).address)
            here = [source + (offset + first * group) for source in sources]
            self._words(code, here, weights + first * (tile.channels * group), count, totals)

        with contextlib.ExitStack() as loops:
            offset, run = code.as_index(0), code.as_index(0)
            for count, stride in self.runs:
                index = loops.enter_context(code.loop(0, count, never_empty=True))
                offset, run = offset + index * stride, run * count + index
            weights += run * (self.words * tile.channels * group)
            with code.loop(0, self.words - self.words % unroll, unroll, never_empty=True) as first:
                step(offset, first, unroll)
            if self.words % unroll:
                step(offset, self.words - self.words % unroll, self.words % unroll)
        blocks = [[total.get() for total in row] for row in totals]
        return [_row_of(blocks[pixel // rows], pixel % rows, rows) for pixel in range(len(sources))]

    def _words(
        self, code: RoutineBuilder, sources: list[Pointer], weights: Pointer, count: int, totals: list[list[Variable]]
    ) -> None:
        instruction, lanes, across = self.instruction, self.tile.lanes, len(totals[0])
        element, size = sources[0].element, lanes // instruction.rows * instruction.group
        word_type = element if instruction.group == 1 else IrType("i", 8 * instruction.word_bytes)
        words = [source.cast(word_type) for source in sources]
        if instruction.rows == 1:
            loaders = code.target.architecture.broadcast_words(words, count, lanes, self.reads_past)
        else:
            loaders = _stacked_words(words, count, instruction.rows)
        for word, loader in enumerate(loaders):
            factors = [(weights + (word * across + index) * size).load(size) for index in range(across)]
            factors = [factor.convert(I16) if element == I16 else factor for factor in factors]
            for number, row in enumerate(totals):
                values = loader(number).reinterpret(element)
                for total, factor in zip(row, factors):
                    total.set(instruction.emit(total.get(), values, factor))


def _as_blocks(vectors: list[Value], rows: int) -> list[Value]:
    """One pixel's vectors of channels, as registers that each hold fewer channels in every one of `rows` rows."""
    columns = vectors[0].type.lanes // rows
    return [concatenate([vector.slice(part * columns, columns)] * rows) for vector in vectors for part in range(rows)]


def _row_of(blocks: list[Value], row: int, rows: int) -> list[Value]:
    """Undoes `_as_blocks` for one of the rows."""
    columns = blocks[0].type.lanes // rows
    parts = [block.slice(row * columns, columns) for block in blocks]
    return [concatenate(parts[first : first + rows]) for first in range(0, len(parts), rows)]


def _stacked_words(pixels: list[Pointer], count: int, rows: int) -> Iterator[Callable[[int], Value]]:
    """For each of `count` adjacent words, a function from the number of a block of `rows` pixels to their words.

    The last pixel fills the spare rows of its block.
    """

    def stack(registers: list[Value], word: int, block: int) -> Value:
        own = concatenate([registers[min(block * rows + row, len(pixels) - 1)] for row in range(rows)])
        return own.shuffle(range(word, own.type.lanes, registers[0].type.lanes))

    for first in range(0, count, rows):
        pixels[0].address.function.keep_order()  # loads that were moved up would leave too few registers
        wanted = min(rows, count - first)
        loaded = [(pixel + first).load(wanted) for pixel in pixels]
        yield from (functools.partial(stack, loaded, word) for word in range(wanted))


def _walk(code: RoutineBuilder, element: IrType, step: int | None) -> Callable[[Value, int], list[Pointer]]:
    """Takes a pointer argument, and gives a function from a first pixel and a count to those pixels."""
    origin = code.pointer(element)
    if step is None:
        table = code.pointer(I32)
        return lambda first, count: [origin + (table + first)[pixel] for pixel in range(count)]
    return lambda first, count: [origin + first * step + pixel * step for pixel in range(count)]


def unroll_for(instruction: MatrixInstruction, tile: Tile, words: int) -> int:
    if words * tile.pixels * tile.vectors <= _FULL_UNROLL_PRODUCTS and tile.lanes > 4:
        return words
    return min(words, instruction.unroll)


def word_cycles(tile: Tile, instruction: MatrixInstruction, target: Target) -> float:
    """For one word of a tile: the slowest of the multipliers, the loads, the cache and an accumulator's latency."""
    latency = 4.4 if instruction.is_fused else 1
    rows, pixels = instruction.rows, align(tile.pixels, instruction.rows)
    loads = rows * (tile.vectors + pixels / (4 if target.architecture.multiplies_by_lane else 1))
    reading = rows * 4 * tile.channels / _CACHE_BYTES_PER_CYCLE
    shuffles = pixels // rows if rows > 1 else 0
    return max((pixels * tile.vectors + shuffles) / 2, loads / 2, reading, latency) + loads * 0.04


@functools.lru_cache(4096)
def choose_tile(
    pixels: int, channels: int, instruction: MatrixInstruction, target: Target, has_table: bool
) -> tuple[Tile, float]:
    """The tile that covers this product soonest, and its cycles for each word."""
    lanes = 8 if channels <= 8 < target.lanes else target.lanes
    rows, vectors, options = instruction.rows, ceil_div(channels, lanes), []
    for most_pixels, width in {(p, min(v, vectors)) for p, v in target.tiles if p >= rows}:
        if has_table:
            most_pixels = min(most_pixels, target.architecture.most_row_pointers)
        if not instruction.is_fused:
            most_pixels = min(most_pixels, max((target.registers - 3) // width - 1, 1))
        if rows > 1:  # each pixel keeps a register of sources, and a few more are needed to interleave them
            most_pixels = min(most_pixels, (target.registers - 4 - rows * width) // (width + 1))
        tiles = ceil_div(pixels, most_pixels - most_pixels % rows)
        tile = Tile(min(align(ceil_div(pixels, tiles), rows), pixels), width, lanes)
        cycles = vectors // width * word_cycles(tile, instruction, target)
        if vectors % width:
            cycles += word_cycles(tile._replace(vectors=vectors % width), instruction, target) * 1.02
        options.append((tiles * cycles, tile))
    cycles, tile = min(options)
    return tile, cycles
