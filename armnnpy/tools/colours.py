"""Colours that tell classes apart in a picture."""

import functools
import itertools
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

Colour: TypeAlias = tuple[int, int, int]

_USUAL = 10
"""Classes share out this many colours by their numbers, and take rarer ones only to avoid a clash."""
_LUMA = np.array([0.299, 0.587, 0.114])


def class_colours(classes: Iterable[int]) -> dict[int, Colour]:
    """A different colour for each class in one picture. A class keeps its own unless a lower one has taken it."""
    palette, slots = _palette(), dict[int, int]()
    for index in sorted(set(classes)):
        taken = set(slots.values())
        slots[index] = next(slot for slot in itertools.count(index % _USUAL) if slot not in taken)
    return {index: palette[slot % len(palette)] for index, slot in slots.items()}


def text_colour(background: Colour) -> str:
    return "black" if np.dot(background, _LUMA) > 130 else "white"


@functools.cache
def _palette() -> list[Colour]:
    """Vivid colours, in an order in which each is as far as possible from all those before it."""
    grid = np.array(list(itertools.product(range(0, 256, 36), repeat=3)))
    grid = grid[(np.ptp(grid, axis=1) > 100) & (grid @ _LUMA > 50)]
    distances, palette = np.full(len(grid), np.inf), []
    chosen = int(np.abs(grid - (0, 216, 72)).sum(axis=1).argmin())
    for _ in grid:
        red, green, blue = grid[chosen].tolist()
        palette.append((red, green, blue))
        distances = np.minimum(distances, np.linalg.norm(grid - grid[chosen], axis=1))
        chosen = int(distances.argmax())
    return palette
