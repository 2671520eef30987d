"""Layers that make values from shapes and parameters."""

from collections.abc import Sequence

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import (
    IndexType,
    normalize_axis,
    require_indices,
    require_rank,
    require_same_type,
    require_valid_shape,
)
from armnnpy.layers.movement import require_storable
from armnnpy.sizes import has_sizes
from armnnpy.tensor import Array, TensorInfo


@frozen
class ShapeOnlyDescriptor(Descriptor):
    """A layer whose `fold` gives its result, since the values of its input do not matter."""


@frozen
class ShapeDescriptor(ShapeOnlyDescriptor):
    takes_strings = True

    output_type: IndexType = IndexType.INT32

    def fold(self, inputs: Sequence[TensorInfo]) -> list[Array]:
        return [np.array(inputs[0].shape, self.output_type.value)]

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo((x.rank,), self.output_type.value)


@frozen
class RankDescriptor(ShapeOnlyDescriptor):
    takes_strings = True

    def fold(self, inputs: Sequence[TensorInfo]) -> list[Array]:
        return [np.array(inputs[0].rank, np.int32)]

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo((), "int32")


@frozen
class ZerosLikeDescriptor(ShapeOnlyDescriptor):
    def fold(self, inputs: Sequence[TensorInfo]) -> list[Array]:
        return [np.full(inputs[0].shape, inputs[0].with_shape(()).zero_point, inputs[0].dtype)]

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(x.shape)


@frozen
class SizesDescriptor(Descriptor):
    """What a plan makes of shape arithmetic whose result depends on run-time sizes and is read as a tensor."""

    values: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str

    def infer(self) -> TensorInfo:
        return TensorInfo(self.shape, self.dtype)


@frozen
class FillDescriptor(Descriptor):
    """A tensor of this shape, full of its input's one value."""

    takes_strings = True

    shape: tuple[int, ...]

    def infer(self, value: TensorInfo) -> TensorInfo:
        require(value.size == 1, f"it takes one value, not {value.size}")
        require_valid_shape(self.shape)
        return value.with_shape(self.shape)


@frozen
class RangeDescriptor(Descriptor):
    """The values from `start` in steps of `delta`, up to but not including `limit`."""

    start: float
    limit: float
    delta: float = 1
    dtype: str = "int32"

    def infer(self) -> TensorInfo:
        info = TensorInfo((), self.dtype)
        require(info.dtype.kind in "if", f"it counts in floats and signed integers, not {info.dtype}")
        if info.dtype.kind == "i" and has_sizes(self):
            require(self.delta != 0 and (self.limit - self.start) * self.delta >= 0, "delta does not lead to the limit")
            return info.with_shape((-((self.start - self.limit) // self.delta),))  # type: ignore[arg-type]
        for value in (self.start, self.limit, self.delta):
            require_storable(value, info)
        with np.errstate(all="ignore"):
            start, limit, delta = np.array([self.start, self.limit, self.delta], info.dtype)
            leads_there = (delta > 0 and start <= limit) or (delta < 0 and start >= limit)
            require(leads_there, "delta does not lead to the limit")
            if info.dtype.kind == "f":
                count = np.ceil((limit - start) / delta)
            else:
                count = -((int(start) - int(limit)) // int(delta))
        require(np.isfinite(float(count)), "the range has no end")
        return info.with_shape((int(count),))


@frozen
class OneHotDescriptor(Descriptor):
    """Adds an axis of size `depth` that holds `on` at each index, and `off` elsewhere."""

    depth: int
    axis: int = -1

    def infer(self, indices: TensorInfo, on: TensorInfo, off: TensorInfo) -> TensorInfo:
        require_indices(indices)
        require_same_type(on, off)
        require(on.size == off.size == 1, "on and off must be single values")
        require(self.depth >= 0, "the depth must not be negative")
        axis = normalize_axis(self.axis, indices.rank + 1)
        return on.with_shape((*indices.shape[:axis], self.depth, *indices.shape[axis:]))


@frozen
class BroadcastArgsDescriptor(Descriptor):
    """The shape to which two shapes broadcast."""

    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        require_same_type(a, b)
        require_indices(a)
        require_rank(a, 1)
        require_rank(b, 1)
        return a.with_shape((max(a.size, b.size),))
