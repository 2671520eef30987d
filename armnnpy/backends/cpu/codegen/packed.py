"""Filters in the order that the matrix product reads them, and the calls that multiply by them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cpu.codegen import bfloat16
from armnnpy.backends.cpu.codegen.calls import Address, Call, Scratch
from armnnpy.backends.cpu.codegen.epilogue import Epilogue
from armnnpy.backends.cpu.codegen.fast_math import FEW_PIXELS
from armnnpy.backends.cpu.codegen.gemm import LINE, GemmRoutine, Runs, Tile, choose_tile, unroll_for
from armnnpy.backends.cpu.codegen.repeat import by_size
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, split_range
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.network import Tensor
from armnnpy.sizes import typical
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

_MOST_PREFETCHES = 8
_PACKING_BYTES = 4 << 20
"""About how much is packed at once, so that converting a large matrix never copies all of it."""


class Walk(NamedTuple):
    """A first pixel, and the elements from each pixel to the next or else a table of all their offsets."""

    address: Address
    step: int | Address


class PackedProduct:
    """[channel, run, element] filters, packed for calls of about `pixels` pixels.

    `family_bytes` is the size of all the products that take turns with this one.
    """

    def __init__(
        self,
        filters: Array,
        bias: Array,
        instruction: MatrixInstruction,
        pixels: int,
        has_table: bool,
        scheduler: Scheduler,
        family_bytes: int = 0,
    ) -> None:
        channels, self._runs, length = filters.shape
        self._instruction, self._target, self._cache_bytes = instruction, scheduler.target, scheduler.target.cache_bytes
        tile, _ = choose_tile(pixels, channels, instruction, scheduler.target, has_table)
        narrow = instruction.dtype.endswith("8") or (filters.dtype == np.int8 and pixels < FEW_PIXELS)
        dtype = "int8" if narrow else instruction.weight_dtype
        self._bits, self._words = 8 * np.dtype(dtype).itemsize, ceil_div(length, instruction.group)
        whole = channels - channels % tile.channels
        rest = tile._replace(vectors=ceil_div(channels - whole, tile.lanes))
        self._parts = [
            (own, start, stop, _panels(filters[start:stop], bias[start:stop], own, instruction, dtype, scheduler))
            for own, start, stop in ((tile, 0, whole), (rest, whole, channels))
            if start < stop
        ]
        self._streams = max(family_bytes, sum(part[3].nbytes for part in self._parts)) > self._cache_bytes // 4
        """Whether the weights are read once, block by block, because they would not stay in cache."""

    def calls(self, pixels: int, runs: Runs, epilogue: Epilogue, walks: Sequence[Walk]) -> list[Call]:
        """`walks` are the source's, and then those of the epilogue's accesses."""
        tallest = self._parts[0][0].pixels
        (calls,) = by_size(
            pixels, (tallest, min(tallest, 3), 1), lambda least: [self._calls(pixels, least, runs, epilogue, walks)]
        )
        return calls

    def _calls(self, pixels: int, least: int, runs: Runs, epilogue: Epilogue, walks: Sequence[Walk]) -> list[Call]:
        calls = []
        steps = tuple(None if isinstance(step, Address) else step for _, step in walks)
        source_is_far, *far = (self._is_far(address) for address, _ in walks)
        for tile, start, stop, panels in self._parts:
            tile = tile._replace(pixels=min(tile.pixels, least))
            tiles = ceil_div(max(typical(pixels), least), tile.pixels)
            unroll = unroll_for(self._instruction, tile, self._words, self._target)
            turns = self._runs * (self._words // unroll)
            if self._streams:
                ahead = panels.shape[1] / tiles if tiles > 1 else 0
            elif source_is_far and start == 0:
                pixel_bytes = typical(steps[0] or 0) * np.dtype(self._instruction.dtype).itemsize
                ahead = pixel_bytes * tile.pixels / len(panels)
            else:
                ahead = 0
            advance = math.ceil(ahead / turns)
            routine = GemmRoutine(
                instruction=self._instruction,
                tile=tile,
                channels=min(stop - start, tile.channels),
                words=self._words,
                unroll=unroll,
                runs=runs,
                steps=steps,
                weight_bits=self._bits,
                epilogue=epilogue,
                blocks_outermost=self._streams,
                prefetches=min(ceil_div(advance, LINE), _MOST_PREFETCHES),
                far=tuple(far),
                reads_past=isinstance(walks[0].address.owner, Scratch) and self._target.architecture.multiplies_by_lane,
            )
            arguments: list[Address | int] = [pixels, len(panels), advance, Address(panels)]
            skips = [0, *(start * access.strides[3] * access.element.bits // 8 for access in epilogue.accesses)]
            for ((owner, offset), step), skip in zip(walks, skips):
                arguments += [Address(owner, offset + skip), *([step] if isinstance(step, Address) else [])]
            calls.append(Call(routine, arguments))
        return calls

    def _is_far(self, address: Address) -> bool:
        """Whether it is in a tensor too large to be found in the core's own cache."""
        owner = address.owner
        if not isinstance(owner, Tensor) or isinstance(owner, Scratch):
            return False
        return typical(owner.info.nbytes) > self._cache_bytes / 2


def _panels(
    filters: Array, bias: Array, tile: Tile, instruction: MatrixInstruction, dtype: str, scheduler: Scheduler
) -> Array:
    """[channel, run, element] filters as rows of bytes: each block's bias, then its weights word by word."""
    channels, runs, length = filters.shape
    group, blocks, words = instruction.group, ceil_div(channels, tile.channels), ceil_div(length, instruction.group)
    panels = scheduler.zeros((blocks, tile.channels * (4 + runs * words * group * np.dtype(dtype).itemsize)), np.uint8)
    padded_bias = np.pad(bias, (0, blocks * tile.channels - channels))
    panels[:, : 4 * tile.channels].view(bias.dtype)[...] = padded_bias.reshape(blocks, -1)
    for part in split_range(blocks, ceil_div(panels.nbytes, _PACKING_BYTES)):
        source = filters[part.start * tile.channels : part.stop * tile.channels]
        spare = len(part) * tile.channels - len(source)
        if spare or words * group > length:
            source = np.pad(source, ((0, spare), (0, 0), (0, words * group - length)))
        if instruction.is_bfloat16 or instruction.widens_weights:
            source = bfloat16.round_array(source)
        source = np.ascontiguousarray(source, dtype).reshape(len(part), tile.channels, -1)
        instruction.pack(panels[part.start : part.stop, 4 * tile.channels :], source, group)
    return panels
