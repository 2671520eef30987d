"""The workload of attention."""

import math
from typing import Any

from armnnpy.backends.cpu.codegen.attention import AttentionRoutine, Numbers
from armnnpy.backends.cpu.codegen.attention_bfloat16 import Bfloat16AttentionRoutine
from armnnpy.backends.cpu.codegen.attention_rows import RowAttentionRoutine
from armnnpy.backends.cpu.codegen.attention_tiles import TiledAttentionRoutine
from armnnpy.backends.cpu.codegen.calls import Address, Call, Task
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace
from armnnpy.backends.cpu.targets import Target
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import Attention
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import is_fixed, typical
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div, power_below

_MOST_SINGLE_ROWS = 4
"""Up to this many rows are quicker one by one than in the lanes of a vector."""
_MOST_SCORES = 8192
"""Those of a block of rows and keys. More would spread the fixed costs further, but leave the first-level cache."""
_MOST_KEYS = 1024
_CHUNKS_PER_THREAD = 4
"""Cores differ in speed and blocks in length, so a thread that is done should find chunks to take from the others."""
_BLOCKS_PER_MASK = 8
"""Each chunk scans the mask for itself, which this many blocks repay."""


class CpuAttentionWorkload(CpuKernelWorkload):
    """Runs whole blocks of rows in the widest tile, and the rows that are left in the routine that suits them."""

    family = Attention

    @classmethod
    def schedule(cls, kernel: Attention, scheduler: Scheduler) -> list[Task]:
        target, rows = scheduler.target, kernel.output.shape[-2]
        height = _most_vectors(target) * target.lanes
        whole, rest = rows // height * height, rows % height
        parts = [(0, whole, height), (whole, rest, _height_for(rest, target))]
        count = _chunk_count(kernel, height, scheduler)
        calls = [_calls(kernel.of_rows(start, size), high, count, target) for start, size, high in parts if size != 0]
        chunks = [[call for call in chunk if call] for chunk in zip(*calls)]
        return [[chunk for chunk in chunks if chunk]]


def _chunk_count(kernel: Attention, height: int, scheduler: Scheduler) -> int:
    *leading, rows, width = map(typical, kernel.output.shape)
    keys, depth = map(typical, kernel.key.shape[-2:])
    products = math.prod(leading) * max(rows, _MOST_SINGLE_ROWS) * keys * (depth + width)
    ways = scheduler.ways(products / (2 * scheduler.target.lanes), scheduler.threads)
    if ways == 1:
        return 1
    blocks = math.prod(leading) * ceil_div(rows, height)
    return ways * min(max(blocks // ways // (_BLOCKS_PER_MASK if kernel.mask else 1), 1), _CHUNKS_PER_THREAD)


def _most_vectors(target: Target) -> int:
    if target.registers > 16:
        return 4
    return 2 if target.is_baseline else 3


def _height_for(rows: int, target: Target) -> int:
    """For fewer rows than the widest tile has."""
    if not is_fixed(rows):
        return target.lanes
    return rows if rows <= _MOST_SINGLE_ROWS and rows != target.lanes else ceil_div(rows, target.lanes) * target.lanes


def _calls(kernel: Attention, height: int, count: int, target: Target) -> list[Call | None]:
    """So many calls that share the blocks of rows. None stands for one without any."""
    views = [view for view in (kernel.output, kernel.query, kernel.key, kernel.value, kernel.mask) if view]
    sizes = (*kernel.output.shape[:-1], kernel.key.shape[-2])
    routine, space = _routine(kernel, views, sizes, height, target), ScratchSpace()
    arguments: list[Address | int] = [*_open(sizes)]
    for view in views:
        arguments += [Address.of(view), *_open(view.strides)]
    arguments += [Address.of(space.view((size,), "float32")) for size in routine.workspace_sizes(target.lanes)]
    blocks = math.prod(sizes[:-2]) * ceil_div(sizes[-2], height)
    ranges = [(blocks * index // count, blocks * (index + 1) // count) for index in range(count)]
    return [Call(routine, [first, stop, *arguments]) if first != stop else None for first, stop in ranges]


def _routine(kernel: Attention, views: list[View], sizes: Shape, height: int, target: Target) -> AttentionRoutine:
    shared: dict[str, Any] = {
        "key_block": min(power_below(_MOST_SCORES // height), _MOST_KEYS),
        "depth": int(kernel.key.shape[-1]),
        "width": int(kernel.value.shape[-1]),
        "sizes": _fixed(sizes),
        "strides": tuple(_fixed(view.strides) for view in views),
        "mask_is_bool": kernel.mask is not None and kernel.mask.dtype == "bool",
        "scoring": kernel.scoring,
    }
    if height % target.lanes:
        return RowAttentionRoutine(height, **shared)
    tile = 8 if height // target.lanes * 16 <= target.registers else 4
    instruction = target.fast_math_instruction if target.fast_math else None
    if instruction is not None and Bfloat16AttentionRoutine.takes(instruction):
        return Bfloat16AttentionRoutine(height, tile=tile, instruction=instruction, **shared)
    return TiledAttentionRoutine(height, tile=tile, **shared)


def _fixed(numbers: Shape) -> Numbers:
    return tuple(number if is_fixed(number) else None for number in numbers)


def _open(numbers: Shape) -> list[int]:
    return [number for number in numbers if not is_fixed(number)]
