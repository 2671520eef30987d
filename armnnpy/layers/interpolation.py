"""Resizing along any axes, as ONNX defines it."""

import math
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import normalize_axis
from armnnpy.tensor import Array, Shape, TensorInfo


class Interpolation(StrEnum):
    NEAREST = auto()
    LINEAR = auto()
    CUBIC = auto()


class Alignment(StrEnum):
    """Where an output position lies in the input."""

    HALF_PIXEL = auto()
    HALF_PIXEL_SYMMETRIC = auto()
    PYTORCH_HALF_PIXEL = auto()
    ALIGN_CORNERS = auto()
    ASYMMETRIC = auto()
    TF_HALF_PIXEL_FOR_NN = auto()
    TF_CROP_AND_RESIZE = auto()


class NearestRounding(StrEnum):
    ROUND_PREFER_FLOOR = auto()
    ROUND_PREFER_CEIL = auto()
    FLOOR = auto()
    CEIL = auto()


class Aspect(StrEnum):
    """With NOT_LARGER and NOT_SMALLER, all axes share the one scale that brings them within or beyond their sizes."""

    STRETCH = auto()
    NOT_LARGER = auto()
    NOT_SMALLER = auto()


class Scaling(NamedTuple):
    """How one axis changes. `region` is the part of it that is read, as shares of its length."""

    old: int
    new: int
    given_scale: float | None
    region: tuple[float, float]

    @property
    def scale(self) -> float:
        return self.given_scale or int(self.new) / int(self.old)

    @property
    def changes_nothing(self) -> bool:
        return self.region == (0, 1) and self.given_scale in (None, 1) and self.old == self.new


class Taps(NamedTuple):
    """For each output position along an axis, a row of input positions and a row of their weights."""

    positions: Array
    weights: Array
    is_outside: Array
    """The output positions that get `outside_value` instead."""


@frozen
class InterpolateDescriptor(Descriptor):
    """Resizes `axes`, by default all, to `sizes` or else by `scales`. `region` lists their starts, then their ends.

    With `antialias`, shrinking widens the filter. With `exclude_outside`, taps beyond the input count for nothing,
    where otherwise they read its edge.
    """

    method: Interpolation = Interpolation.NEAREST
    sizes: tuple[int, ...] = ()
    scales: tuple[float, ...] = ()
    axes: tuple[int, ...] | None = None
    alignment: Alignment = Alignment.HALF_PIXEL
    rounding: NearestRounding = NearestRounding.ROUND_PREFER_FLOOR
    aspect: Aspect = Aspect.STRETCH
    cubic_coefficient: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False
    region: tuple[float, ...] = ()
    outside_value: float = 0.0

    @property
    def layer_type(self) -> str:
        return "Resize"

    def listed_axes(self, rank: int) -> list[int]:
        return [normalize_axis(axis, rank) for axis in (range(rank) if self.axes is None else self.axes)]

    def scalings(self, shape: Shape) -> dict[int, Scaling]:
        """The axes that change."""
        axes = self.listed_axes(len(shape))
        old, count = [shape[axis] for axis in axes], len(axes)
        require(len(self.sizes or self.scales) == len(set(axes)) == count, f"it needs {count} sizes or scales")
        region = self.region or (0.0,) * count + (1.0,) * count
        require(len(region) == 2 * count and all(map(math.isfinite, region)), "its region needs each axis's two ends")
        require(all(size > 0 for size in (*old, *self.sizes)), "the old and the new sizes must be at least 1")
        require(all(0 < scale < 2**31 for scale in self.scales), "its scales must be positive")
        scales: Sequence[float | None] = self.scales
        if not self.sizes:
            new = list(map(_scaled, old, self.scales))
        elif self.aspect is Aspect.STRETCH:
            new, scales = list(self.sizes), [None] * count
        else:
            ratios = [int(size) / int(length) for size, length in zip(self.sizes, old)]
            shared = min(ratios) if self.aspect is Aspect.NOT_LARGER else max(ratios)
            new, scales = [int(int(length) * shared + 0.5) for length in old], [shared] * count
        found = map(Scaling, old, new, scales, zip(region[:count], region[count:]))
        return {axis: each for axis, each in zip(axes, found) if not each.changes_nothing}

    def tap_count(self, scaling: Scaling) -> int:
        if self.method is Interpolation.NEAREST:
            return 1
        return 2 * math.ceil((2 if self.method is Interpolation.CUBIC else 1) / self._narrowing(scaling))

    def taps(self, scaling: Scaling) -> Taps:
        centres, last = self._centres(scaling), scaling.old - 1
        is_outside = ((centres < 0) | (centres > last)) & (self.alignment is Alignment.TF_CROP_AND_RESIZE)
        if self.method is Interpolation.NEAREST:
            positions = self._nearest(centres)[:, None]
            return Taps(positions.clip(0, last).astype(np.int64), np.ones(positions.shape), is_outside)
        reach = self.tap_count(scaling) // 2
        positions = np.floor(centres)[:, None] + np.arange(1 - reach, reach + 1)
        weights = self._filter(np.abs(positions - centres[:, None]) * self._narrowing(scaling))
        if self.exclude_outside:
            weights *= (positions >= 0) & (positions <= last)
        totals = weights.sum(1, keepdims=True)
        return Taps(positions.clip(0, last).astype(np.int64), weights / np.where(totals, totals, 1), is_outside)

    def infer(self, x: TensorInfo) -> TensorInfo:
        changed = self.scalings(x.shape)
        return x.with_shape(changed[axis].new if axis in changed else size for axis, size in enumerate(x.shape))

    def intermediates(self, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
        shape, found = list(inputs[0].shape), []
        for axis, scaling in self.scalings(inputs[0].shape).items():
            shape[axis] = scaling.new
            found += [TensorInfo(shape), TensorInfo((scaling.new, self.tap_count(scaling)), "float64")]
        return found

    def _narrowing(self, scaling: Scaling) -> float:
        return min(scaling.scale, 1) if self.antialias else 1

    def _centres(self, scaling: Scaling) -> Array:
        old, new, scale, (start, end) = scaling.old, scaling.new, scaling.scale, scaling.region
        steps, exact = np.arange(new, dtype=np.float64), old * scale
        match self.alignment:
            case Alignment.ASYMMETRIC:
                return steps / scale
            case Alignment.TF_HALF_PIXEL_FOR_NN:
                return (steps + 0.5) / scale
            case Alignment.ALIGN_CORNERS:
                return steps * (old - 1) / (new - 1) if new > 1 else steps
            case Alignment.TF_CROP_AND_RESIZE:
                shares = steps / (new - 1) if new > 1 else steps + 0.5
                return (start + shares * (end - start)) * (old - 1)
            case Alignment.PYTORCH_HALF_PIXEL if new == 1:
                return steps
            case Alignment.HALF_PIXEL_SYMMETRIC:
                return old / 2 * (1 - new / exact) + (steps + 0.5) / scale - 0.5
        return (steps + 0.5) / scale - 0.5

    def _nearest(self, centres: Array) -> Array:
        centres = centres.astype(np.float32)  # so that a whole number which float64 just misses is one
        rounded = {
            NearestRounding.ROUND_PREFER_FLOOR: np.ceil(centres - 0.5),
            NearestRounding.ROUND_PREFER_CEIL: np.floor(centres + 0.5),
            NearestRounding.FLOOR: np.floor(centres),
            NearestRounding.CEIL: np.ceil(centres),
        }
        return rounded[self.rounding]

    def _filter(self, distance: Array) -> Array:
        if self.method is Interpolation.LINEAR:
            return np.maximum(1 - distance, 0)
        a = self.cubic_coefficient
        near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
        far = a * (((distance - 5) * distance + 8) * distance - 4)
        return np.select([distance <= 1, distance < 2], [near, far])


def _scaled(length: int, scale: float) -> int:
    # The product is rounded to float32 first, so that 0.6 of 5 is 3.
    return length * int(scale) if scale % 1 == 0 else int(np.float32(int(length) * scale))
