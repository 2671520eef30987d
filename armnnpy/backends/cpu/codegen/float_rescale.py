"""The reference's integer rescale, exactly, in float32 multiply-adds that round down. AVX-512 has those.

On either side of zero, the rescale's two roundings amount to `floor(x * slope + intercept)`. The slope has 31 bits, so
it is split in two, and the sum is taken as `x * high + (x * low + intercept)`. That is exact because:

1. `high` is a multiple of `place`, a small power of two, so the floor changes only where the inner sum reaches one.
2. The inner sum is small enough that float32 holds those multiples, so rounding it down never passes one.
3. In the same way, rounding the outer sum down never passes an integer.
"""

from enum import StrEnum, auto

import numpy as np

from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Rescale, Type, select
from armnnpy.tensor import Array, Shape

_WHOLE = 2**24
"""float32 holds every integer up to this."""


class RescaleOp(StrEnum):
    FLOOR_OF_LINE = auto()
    """The INT `floor(a * b + (a * c + d))` of four FLOATs, with both sums rounded down."""


def float_rescale(node: Rescale, zero: int, is_rectified: bool, farthest: int, shape: Shape) -> Expr | None:
    """`node + zero` for an argument within `farthest` of zero, or None where float32 could not be exact.

    The node's exponents are not positive. If it `is_rectified`, negative results are clamped away afterwards.
    """
    if farthest > _WHOLE:
        return None
    step = 2.0**node.exponent
    slope = node.multiplier * step / 2**31
    nudge = np.where(node.exponent < 0, step / 2, 0)  # what rounding twice adds, away from zero
    # The zero point is folded into the intercept, unless that leaves too few bits for the slope.
    for folded in dict.fromkeys([zero, 0]):
        # The inner sum stays below `_WHOLE * place`: the intercept takes up to half of that, and `x * low` the rest.
        place = 2 * 2.0 ** abs(folded).bit_length() / _WHOLE
        high = np.round(slope / place) * place
        parts = high, slope - high, folded + 0.5 + nudge, folded + 0.5 - nudge
        if all(map(_fits, parts)):
            x = node.args[0].cast(Type.FLOAT)
            *slopes, above, below = (per_channel(part, np.float32, shape) for part in parts)
            intercept = above if is_rectified else select(node.args[0] < 0, below, above)
            return Expr(RescaleOp.FLOOR_OF_LINE, Type.INT, (x, *slopes, intercept)) + (zero - folded)
    return None


def _fits(values: Array) -> bool:
    return np.array_equal(values, values.astype(np.float32))
