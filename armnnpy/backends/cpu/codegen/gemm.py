"""The matrix product that convolutions run on: a register tile of pixels by channels, over packed weights."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen import bfloat16
from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, Pixel
from armnnpy.backends.cpu.codegen.load_schedule import Factor, Register
from armnnpy.backends.cpu.codegen.tile_round import emit_round, lanes_of, load_of
from armnnpy.backends.cpu.codegen.tile_sums import Float16Sums, TileSums
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.llvm import I8, I32, IrType, Pointer, Value, Variable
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
    """The sums in each vector."""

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
    unroll: int
    """The words in each round of the innermost loop."""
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
        words = self.words * _turns(self.runs)
        return self.tile.channels * (4 + words * self.instruction.group * self.weight_bits // 8)

    def _multiply(
        self, code: RoutineBuilder, sources: list[Pointer], panel: Pointer, ahead: Variable, advance: Value
    ) -> list[list[Value]]:
        """Each pixel's vectors of sums, over the whole depth."""
        tile, instruction, group, unroll = self.tile, self.instruction, self.instruction.group, self.unroll
        bias = panel.cast(instruction.sum_type)
        depth = self.words * _turns(self.runs)
        span = instruction.most_depth // group or depth  # the words between two flushes
        if instruction.sums_per_lane == 1:
            starts = [(bias + vector * tile.lanes).load(tile.lanes) for vector in range(tile.vectors)]
            sums = TileSums(instruction, tile.pixels, starts)
        else:
            sums = Float16Sums(instruction, *tile, bias, has_spans=depth > span)
        stored = IrType("i" if instruction.widens_weights else sources[0].element.kind, self.weight_bits)
        weights = (bias + tile.channels).cast(stored)

        def step(offset: Value, run: Pointer, first: Value | int, count: int) -> None:
            if self.prefetches and count == unroll:
                for line in range(self.prefetches):
                    (ahead.get().pointing_to(I8) + LINE * line).prefetch(2)
                ahead.set((ahead.get().pointing_to(I8) + advance).address)
            here = [source + (offset + first * group) for source in sources]
            factors = self._factors(run + first * (tile.channels * group), count, sources[0].element)
            emit_round(code, instruction, here, factors, sums.registers, self.reads_past)

        def along_run(offset: Value, run: Pointer) -> None:
            last_span, whole = (self.words - 1) // span * span, self.words - self.words % unroll
            if last_span:
                with code.loop(0, last_span, span, never_empty=True) as start:
                    with code.loop(0, span, unroll, never_empty=True) as first:
                        step(offset, run, start + first, unroll)
                    sums.flush()
            if last_span < whole:
                with code.loop(last_span, whole, unroll, never_empty=True) as first:
                    step(offset, run, first, unroll)
            if whole < self.words:
                step(offset, run, whole, self.words - whole)

        # The inner loops are as many as stay within one span.
        outer = next((n for n in range(len(self.runs)) if self.words * _turns(self.runs[n:]) <= span), len(self.runs))
        with _nested(code, self.runs[:outer], code.as_index(0), code.as_index(0)) as place:
            with _nested(code, self.runs[outer:], *place) as (offset, number):
                along_run(offset, weights + number * (self.words * tile.channels * group))
            sums.flush()
        return sums.results()

    def _factors(self, weights: Pointer, words: int, element: IrType) -> list[list[Factor]]:
        """[word, register] weights, widened where they are stored narrower than the source's `element`."""
        instruction, across = self.instruction, self.tile.vectors * self.instruction.rows
        size = self.tile.lanes // instruction.rows * instruction.group
        shared = 2 if size * weights.element.bits < 64 else 1  # LLVM would widen only four bytes through the stack
        registers = [load_of(weights + index * size, shared * size) for index in range(0, words * across, shared)]
        if weights.element != element:
            widen = bfloat16.widen_lanes if instruction.widens_weights else lambda narrow: narrow.convert(element)
            registers = [Register(widen, (register,)) for register in registers]
        factors = [lanes_of(register, part * size, size) for register in registers for part in range(shared)]
        return [factors[word * across :][:across] for word in range(words)]


def _turns(runs: Runs) -> int:
    return math.prod(count for count, _ in runs)


@contextlib.contextmanager
def _nested(code: RoutineBuilder, runs: Runs, offset: Value, number: Value) -> Iterator[tuple[Value, Value]]:
    """These loops, inside others that have reached a run's `offset` and `number`. Gives both for the innermost."""
    with contextlib.ExitStack() as loops:
        for count, stride in runs:
            index = loops.enter_context(code.loop(0, count, never_empty=True))
            offset, number = offset + index * stride, number * count + index
        yield offset, number


def _walk(code: RoutineBuilder, element: IrType, step: int | None) -> Callable[[Value, int], list[Pointer]]:
    """Takes a pointer argument, and gives a function from a first pixel and a count to those pixels."""
    origin = code.pointer(element)
    if step is None:
        table = code.pointer(I32)
        return lambda first, count: [origin + (table + first)[pixel] for pixel in range(count)]
    return lambda first, count: [origin + first * step + pixel * step for pixel in range(count)]


def unroll_for(instruction: MatrixInstruction, tile: Tile, words: int, target: Target) -> int:
    if words * tile.pixels * tile.vectors <= _FULL_UNROLL_PRODUCTS and tile.lanes > 4 * instruction.sums_per_lane:
        return words
    return min(words, max(instruction.unroll, target.unroll))


def word_cycles(tile: Tile, instruction: MatrixInstruction, target: Target) -> float:
    """For one word of a tile: the slowest of the multipliers, the loads, the cache and an accumulator's latency."""
    latency = 4.4 if instruction.is_fused else 1
    rows, pixels = instruction.rows, align(tile.pixels, instruction.rows)
    loads = rows * (tile.vectors + pixels / (4 if target.architecture.multiplies_by_lane else 1))
    reading = rows * 4 * tile.channels / instruction.sums_per_lane / _CACHE_BYTES_PER_CYCLE
    shuffles = pixels // rows if rows > 1 else 0
    return max((pixels * tile.vectors + shuffles) / 2, loads / 2, reading, latency) + loads * 0.04


@functools.lru_cache(4096)
def choose_tile(
    pixels: int, channels: int, instruction: MatrixInstruction, target: Target, has_table: bool
) -> tuple[Tile, float]:
    """The tile that covers this product soonest, and its cycles for each word."""
    lanes = 8 if channels <= 8 < target.lanes else target.lanes * instruction.sums_per_lane
    rows, vectors, options = instruction.rows, ceil_div(channels, lanes), []
    for most_pixels, width in {(p, min(v, vectors)) for p, v in target.tiles if p >= rows}:
        if has_table:
            most_pixels = min(most_pixels, target.architecture.most_row_pointers)
        if not instruction.is_fused:
            most_pixels = min(most_pixels, max((target.registers - 3) // width - 1, 1))
        if rows > 1:  # each pixel keeps a register of sources, and two more take the weights in turn
            most_pixels = min(align(most_pixels, rows), (target.registers - 2) // (width + 1))
        tiles = ceil_div(pixels, most_pixels - most_pixels % rows)
        tile = Tile(min(align(ceil_div(pixels, tiles), rows), pixels), width, lanes)
        cycles = vectors // width * word_cycles(tile, instruction, target)
        if vectors % width:
            cycles += word_cycles(tile._replace(vectors=vectors % width), instruction, target) * 1.02
        options.append((tiles * cycles, tile))
    cycles, tile = min(options)
    return tile, cycles
