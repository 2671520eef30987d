"""A rough model of time, which chooses how to cut chains, how tall their bands are and how threads share them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cpu.codegen.bands import rows_needed
from armnnpy.backends.cpu.codegen.scheduler import BARRIER_CYCLES, split_range
from armnnpy.backends.cpu.codegen.stage import Stage
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.view import View
from armnnpy.utils.integers import ceil_div

# Cycles for each byte.
_CONVERT, _FAR, _NEAR, _WEIGHTS, _OTHER_CORE = 0.04, 0.05, 0.005, 0.02, 0.05
_STREAM = 0.12
_NOT_OVERLAPPED = 0.5

_STRAGGLING = 0.2
"""The share of a chunk that the others wait for the slowest thread. Cores that are shared differ in speed."""
_CHUNKS_PER_THREAD = (1, 4, 7)
_SHORTEST_STOLEN = 25_000

_MOST_BAND_BYTES = 16 << 20
"""What a band may hold, unless it is the shortest. Past the cache, the model alone would take the whole image."""


class Strategy(NamedTuple):
    cycles: float
    band: int
    ways: int = 1
    by_channels: bool = False


def channel_multiple(target: Target) -> int:
    return max(2 * target.lanes, 16)


def lone_cycles(stage: Stage) -> float:
    """For one image on one thread, with the weights coming from memory."""
    compute, reading = stage.cycles(stage.kernel.output.shape[1]), stage.weight_bytes * _STREAM
    return max(compute, reading) + min(compute, reading) * _NOT_OVERLAPPED


def best_strategy(stages: Sequence[Stage], target: Target, threads: int) -> Strategy:
    images, height, _, _ = stages[-1].kernel.output.shape
    alone = _banded(stages, height, target, 1)
    options = [alone._replace(cycles=alone.cycles * images)]
    threads = min(threads, int(options[0].cycles / BARRIER_CYCLES))
    if threads > 1:
        most = options[0].cycles / threads / _SHORTEST_STOLEN
        for each in (count for count in _CHUNKS_PER_THREAD if count == 1 or count <= most):
            options += _shared(stages, target, threads, threads * each)
    return min(options)


def _shared(stages: Sequence[Stage], target: Target, threads: int, ways: int) -> Iterator[Strategy]:
    """The work in at most this many chunks: of rows, and of channels where the stages allow that."""
    images, height, _, channels = stages[-1].kernel.output.shape

    def total(chunk: float, count: int) -> float:
        return chunk * (ceil_div(count, threads) + _STRAGGLING) + BARRIER_CYCLES

    parts = split_range(images * height, ways, stages[-1].row_multiple if images == 1 else 1)
    longest = max(map(len, parts))
    each = _banded(stages, min(longest, height), target, threads)
    yield Strategy(total(each.cycles * max(longest / height, 1), len(parts)), each.band, len(parts))
    parts = split_range(channels, ways, channel_multiple(target))
    if len(parts) > 1 and all(stage.is_channelwise for stage in stages[1:]):
        each = _banded(stages, height, target, threads, max(map(len, parts)) / channels)
        gather = _bytes(stages[0].kernel.source) * _OTHER_CORE
        yield Strategy(total(each.cycles * images, len(parts)) + gather, each.band, len(parts), True)


def _banded(stages: Sequence[Stage], rows: int, target: Target, threads: int, share: float = 1.0) -> Strategy:
    """The best band for one chunk, which makes this many rows of one image and this share of the channels."""
    first, last, multiple = stages[0], stages[-1], max(stage.row_multiple for stage in stages)
    shares = [share if stage.is_channelwise else 1.0 for stage in stages]
    row_bytes = [
        math.prod(stage.kernel.source.shape[2:]) * np.dtype(stage.format.dtype).itemsize * part
        for stage, part in zip(stages, shares)
    ]
    heights = [stage.kernel.source.shape[1] for stage in stages] + [last.kernel.output.shape[1]]

    def counts(final: int) -> list[int]:
        return [min(len(needed), height) for needed, height in zip(rows_needed(stages, range(final)), heights)]

    def footprint(band: int) -> float:
        held = counts(band)
        scratch = max(stage.scratch_per_row * count for stage, count in zip(stages, held[1:]))
        return sum(count * size for count, size in zip(held, row_bytes)) + scratch

    totals, weights = counts(rows), sum(stage.weight_bytes for stage in stages) * share
    fixed = 0.0 if first.reads_in_place else totals[0] * row_bytes[0] * _CONVERT
    for view, part in ((first.kernel.source, shares[0]), (last.kernel.output, share)):
        is_far = _bytes(view) / threads > target.cache_bytes / 2
        fixed += _bytes(view) / view.shape[0] * rows / heights[-1] * part * (_FAR if is_far else _NEAR)
    options = []
    for band in _candidate_bands(rows, multiple):
        bands, held = ceil_div(rows, band), footprint(band)
        if held > _MOST_BAND_BYTES and band > multiple:
            continue
        cycles = fixed + weights * _WEIGHTS * (bands if weights + held > target.cache_bytes * 0.6 else 1)
        for stage, total in zip(stages, totals[1:]):
            each, extra = divmod(total, bands) if multiple == 1 else (ceil_div(total, bands), 0)
            cycles += share * (stage.cycles(max(each, 1)) * (bands - extra) + stage.cycles(each + 1) * extra)
        overflow = min(max(held / target.cache_bytes - 0.45, 0) * 1.5, 1)
        cycles += overflow * 2 * _FAR * held / band * rows + (bands - 1) * footprint(1) * _NEAR * 3
        options.append(Strategy(cycles, band))
        if not overflow:
            break
    return min(options)


def _candidate_bands(rows: int, multiple: int) -> list[int]:
    """From the whole height down, in steps of about a third."""
    counts = {math.ceil(1.4**step) for step in range(int(math.log(rows, 1.4)) + 2)}
    return sorted({ceil_div(rows, count * multiple) * multiple for count in counts}, reverse=True)


def _bytes(view: View) -> int:
    return view.size * view.dtype.itemsize
