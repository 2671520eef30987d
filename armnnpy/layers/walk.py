"""The order in which a layer that only picks and rearranges elements reads its input."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armnnpy.sizes import Span, has_sizes
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div


class Walk(NamedTuple):
    """The output, in row-major order, is input element `offset + sum(i * strides)` for each index `i` of `shape`."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def over(
        shape: Shape, picks: Mapping[int, range | Span] | None = None, order: Sequence[int] | None = None
    ) -> "Walk":
        """Takes the input to have this shape, keeps the picked indices of some axes, and then orders the axes."""
        dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        kept = [Span.of((picks or {}).get(axis, Span(0, size))) for axis, size in enumerate(shape)]
        axes = range(len(shape)) if order is None else order
        offset = sum(indices.start * stride for indices, stride in zip(kept, dense))
        return Walk(tuple(kept[a].count for a in axes), tuple(kept[a].step * dense[a] for a in axes), offset)

    def runs(self) -> list[tuple[int, int]]:
        """The fewest (size, stride) pairs that make the same walk."""
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides):
            if size != 1 and runs and runs[-1][1] == size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size != 1:
                runs.append((size, stride))
        return runs

    def then(self, second: "Walk") -> "Walk | None":
        """`second` applied to the output of this walk, as one walk, if strides can express it. Neither is empty.

        A position in between is a number with one digit for each run. Each axis of `second` is cut into
        pieces that move a single digit, and no digit may carry.
        """
        if has_sizes((self, second)):
            return None
        digits = self.runs()
        between = Walk.over(tuple(size for size, _ in digits))
        lowest = [second.offset // unit % size for size, unit in zip(between.shape, between.strides)]
        highest, offset = list(lowest), self.offset + sum(at * stride for at, (_, stride) in zip(lowest, digits))
        pieces: list[tuple[int, int]] = []
        for count, stride in reversed(second.runs()):
            if stride == 0:
                pieces.append((count, 0))
            while stride and count > 1:
                digit = next(index for index, unit in enumerate(between.strides) if unit <= abs(stride))
                step, rest = divmod(stride, between.strides[digit])
                piece = min(count, ceil_div(between.shape[digit], abs(step)))
                if rest or count % piece or piece == 1:
                    return None
                (highest if step > 0 else lowest)[digit] += (piece - 1) * step
                pieces.append((piece, step * digits[digit][1]))
                count, stride = count // piece, stride * piece
        if any(low < 0 or high >= size for low, high, size in zip(lowest, highest, between.shape)):
            return None
        return Walk(tuple(size for size, _ in pieces[::-1]), tuple(stride for _, stride in pieces[::-1]), offset)
