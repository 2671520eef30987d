"""Resizing images."""

from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import DataLayout, require_rank
from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Array, TensorInfo

FRACTION_BITS = 10
"""Signed integers are blended with weights of this many bits."""


class ResizeMethod(StrEnum):
    BILINEAR = auto()
    NEAREST_NEIGHBOR = auto()


class Neighbours(NamedTuple):
    """For each output position along an axis: the two input positions around it, and the weight of the second."""

    low: Array
    high: Array
    fraction: Array


@frozen
class ResizeDescriptor(Descriptor):
    """Resizes images to `size`, which is (height, width)."""

    size: tuple[int, int]
    method: ResizeMethod = ResizeMethod.BILINEAR
    align_corners: bool = False
    half_pixel_centers: bool = False
    layout: DataLayout = DataLayout.NHWC

    @property
    def axes(self) -> tuple[int, int]:
        return (1, 2) if self.layout is DataLayout.NHWC else (2, 3)

    def nearest(self, old: int, new: int) -> Array:
        """The input position that each output position copies, along an axis of these two sizes."""
        position = self._positions(old, new)
        return np.clip(round_away(position) if self.align_corners else np.floor(position), 0, old - 1).astype(np.int64)

    def neighbours(self, old: int, new: int, fixed_point: bool) -> Neighbours:
        position: Array
        if fixed_point:
            one, (span, steps) = 1 << FRACTION_BITS, self._spans(old, new)
            step = (one * span + steps // 2) // steps
            position = np.arange(new) * step + (step // 2 - one // 2) * self.half_pixel_centers
        else:
            one, position = 1, self._positions(old, new) - np.float32(self.half_pixel_centers / 2)
        low = np.clip(position // one, 0, old - 1)
        high = np.clip(np.ceil(position / one), 0, old - 1)
        return Neighbours(low.astype(np.int64), high.astype(np.int64), position - low * one)

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_rank(x, 4)
        batch, *extent, channels = self.layout.to_nhwc(x.shape)
        require(all(size >= 1 for size in (*self.size, *extent)), "the old and the new size must be at least 1")
        both = self.align_corners and self.half_pixel_centers and self.method is ResizeMethod.BILINEAR
        require(not both, "align_corners and half_pixel_centers exclude each other")
        return x.with_shape(self.layout.from_nhwc((batch, *self.size, channels)))

    def _spans(self, old: int, new: int) -> tuple[int, int]:
        return (old - 1, new - 1) if self.align_corners and new > 1 else (old, new)

    def _positions(self, old: int, new: int) -> Array:
        span, steps = map(np.float32, self._spans(old, new))
        return (np.arange(new, dtype=np.float32) + np.float32(self.half_pixel_centers / 2)) * (span / steps)
