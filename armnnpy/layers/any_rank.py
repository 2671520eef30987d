"""Reshapes and slices whose parameters name only some axes, so that they fit an input of any rank and size."""

import math

from armnnpy.descriptor import frozen, require
from armnnpy.layers.common import broadcast_shapes, normalize_axes, normalize_axis, require_valid_shape
from armnnpy.layers.rearranging import BroadcastToDescriptor, RearrangingDescriptor, SlicingDescriptor
from armnnpy.layers.reshaping import ReshapeDescriptor, ReshapingDescriptor
from armnnpy.layers.walk import Walk
from armnnpy.sizes import Span
from armnnpy.tensor import Shape, TensorInfo


@frozen
class CopyingReshapeDescriptor(ReshapeDescriptor):
    """A reshape in which a size of 0 stands for the input's size along that axis."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(0 not in self.shape[x.rank :], f"{self.shape} copies an axis that the input lacks")
        shape = tuple(x.shape[axis] if size == 0 else size for axis, size in enumerate(self.shape))
        return ReshapeDescriptor(shape).infer(x)


@frozen
class FlattenDescriptor(ReshapingDescriptor):
    """Makes a matrix whose rows are the axes before `axis`."""

    axis: int = 1

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(-x.rank <= self.axis <= x.rank, f"axis {self.axis} is out of range for rank {x.rank}")
        return x.with_shape((math.prod(x.shape[: self.axis]), math.prod(x.shape[self.axis :])))


@frozen
class UnsqueezeDescriptor(ReshapingDescriptor):
    """Adds axes of size 1, at these positions of the output."""

    axes: tuple[int, ...] = ()

    def infer(self, x: TensorInfo) -> TensorInfo:
        rank, sizes = x.rank + len(self.axes), iter(x.shape)
        added = normalize_axes(self.axes, rank)
        require(len(added) == len(self.axes), f"the axes {self.axes} are not distinct")
        return x.with_shape([1 if axis in added else next(sizes) for axis in range(rank)])


@frozen
class ExpandDescriptor(RearrangingDescriptor):
    """Broadcasts the input against `shape`, either of which may be the larger along an axis."""

    shape: tuple[int, ...] = ()

    @property
    def layer_type(self) -> str:
        return "BroadcastTo"

    def walk(self, shape: Shape) -> Walk:
        return BroadcastToDescriptor(broadcast_shapes(shape, self.shape)).walk(shape)

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_valid_shape(self.shape)
        return x.with_shape(broadcast_shapes(x.shape, self.shape))


@frozen
class AxisSliceDescriptor(SlicingDescriptor):
    """`[start:end:step]` along each of `axes`, which are by default the first ones."""

    starts: tuple[int, ...] = ()
    ends: tuple[int, ...] = ()
    axes: tuple[int, ...] | None = None
    steps: tuple[int, ...] | None = None

    @property
    def layer_type(self) -> str:
        return "StridedSlice"

    def picks(self, shape: Shape) -> list[Span]:
        count = len(self.starts)
        axes = [normalize_axis(axis, len(shape)) for axis in (range(count) if self.axes is None else self.axes)]
        steps = (1,) * count if self.steps is None else self.steps
        require(len(self.ends) == len(steps) == len(axes) == len(set(axes)) == count, "each axis needs one slice")
        picks = [Span(0, size) for size in shape]
        for axis, start, end, step in zip(axes, self.starts, self.ends, steps):
            require(step != 0, "a step is 0")
            picks[axis] = Span.slicing(shape[axis], _bounded(start), _bounded(end), _bounded(step))
        return picks


def _bounded(index: int) -> int:
    """Files say "to the end" with numbers of 63 bits, which must not reach address arithmetic."""
    return max(min(index, 2**40), -(2**40)) if isinstance(index, int) else index
