"""The memory plan: tensors that are never alive together share bytes of one arena."""

import bisect
import heapq
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

from armnnpy.sizes import maximum, typical
from armnnpy.utils.integers import align

Key = TypeVar("Key", bound=Hashable)

_LARGEST_FIRST_LIMIT = 1000


class Block(NamedTuple):
    """Bytes that are needed from step `first` to step `last`, both included. A fraction is a time within a step."""

    size: int
    first: float
    last: float


def plan_memory(blocks: Mapping[Key, Block], alignment: int) -> tuple[dict[Key, int], int]:
    """An aligned offset for each block, and the arena's size."""
    padded = {key: block._replace(size=align(block.size, alignment)) for key, block in blocks.items()}
    # Largest first packs tighter, but its time grows with the square of the count.
    offsets = _largest_first(padded) if len(padded) <= _LARGEST_FIRST_LIMIT else _earliest_first(padded)
    return offsets, max((offsets[key] + block.size for key, block in padded.items()), default=0)


def plan_open_memory(blocks: Mapping[Key, Block], alignment: int) -> tuple[dict[Key, int], int]:
    """`plan_memory` for blocks of run-time size. They take turns in slots, each as large as its largest block."""
    slots: list[list[Key]] = []
    for key in sorted(blocks, key=lambda key: -typical(blocks[key].size)):
        _, first, last = blocks[key]
        free = (slot for slot in slots if all(blocks[each].last < first or last < blocks[each].first for each in slot))
        if (slot := next(free, None)) is None:
            slots.append(slot := [])
        slot.append(key)
    offsets, end = dict[Key, int](), 0
    for slot in slots:
        offsets |= dict.fromkeys(slot, end)
        end += align(maximum(*(blocks[key].size for key in slot)), alignment)
    return offsets, end


def _largest_first(blocks: Mapping[Key, Block]) -> dict[Key, int]:
    offsets: dict[Key, int] = {}
    placed: list[tuple[int, int, float, float]] = []
    for key in sorted(blocks, key=lambda key: -blocks[key].size):
        size, first, last = blocks[key]
        taken = [(start, end) for start, end, born, dies in placed if born <= last and first <= dies]
        offsets[key] = _lowest_gap(taken, size)
        bisect.insort(placed, (offsets[key], offsets[key] + size, first, last))
    return offsets


def _earliest_first(blocks: Mapping[Key, Block]) -> dict[Key, int]:
    """Hands each block the place of a dead one of its size, or new bytes."""
    offsets: dict[Key, int] = {}
    by_size: dict[int, list[tuple[float, int]]] = {}
    end = 0
    for key in sorted(blocks, key=lambda key: blocks[key].first):
        size, first, last = blocks[key]
        places = by_size.setdefault(size, [])
        if places and places[0][0] < first:
            offsets[key] = heapq.heappop(places)[1]
        else:
            offsets[key], end = end, end + size
        heapq.heappush(places, (last, offsets[key]))
    return offsets


def _lowest_gap(taken: list[tuple[int, int]], size: int) -> int:
    offset = 0
    for start, end in taken:
        if start - offset >= size:
            break
        offset = max(offset, end)
    return offset
