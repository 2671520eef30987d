"""A rounded sum of two 8-bit values, as one plane in 32-bit integers.

The reference rescales three times, but it has only 65,536 pairs of inputs. So a cheaper formula is found by
search, and used only if it gives the same result for every pair.
"""

import itertools
from typing import NamedTuple

import numpy as np

from armnnpy.compiler.ir.expr import Expr
from armnnpy.tensor import Array

_NEAR_A_STEP = 2.0**-9
_NUDGES = (0, 1, -1, 2, -2)


class Plane(NamedTuple):
    """The function `(a * slopes[0] + b * slopes[1] + offset) >> shift`."""

    slopes: tuple[int, int]
    offset: int
    shift: int

    def __call__(self, a: Expr, b: Expr) -> Expr:
        return (a * self.slopes[0] + b * self.slopes[1] + self.offset) >> self.shift


def fit_plane(
    table: Array, values: Array, slopes: tuple[float, float], offset: float, bounds: tuple[int, int]
) -> Plane | None:
    """A plane near the real one that, once clamped to `bounds`, gives `table[a, b]` for all pairs of `values`."""
    real = np.add.outer(values * slopes[0], values * slopes[1] + (offset + 0.5))
    shift = 31 - (int(max(np.abs(real).max(), *map(abs, slopes), abs(offset))) + 2).bit_length()
    if shift < 16:
        return None
    # Only pairs close to a rounding boundary can round either way.
    rows, columns = np.nonzero(np.abs(real - np.rint(real)) < _NEAR_A_STEP)
    wanted = table[rows, columns].astype(np.int64)
    unit = 1 << shift
    ideal = round((offset + 0.5) * unit)
    for nudges in itertools.product(_NUDGES, repeat=2):
        first, second = (round(slope * unit) + nudge for slope, nudge in zip(slopes, nudges))
        room = wanted * unit - values[rows] * first - values[columns] * second
        least = int(room[wanted > bounds[0]].max(initial=ideal - unit))
        most = int(room[wanted < bounds[1]].min(initial=ideal)) + unit - 1
        if least <= most:
            chosen = min(max(ideal, least), most)
            results = np.add.outer(values * first, values * second + chosen) >> shift
            if np.array_equal(np.clip(results, *bounds), table):
                return Plane((first, second), chosen, shift)
    return None
