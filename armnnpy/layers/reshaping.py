"""Layers that give the same elements, in the same order, another shape."""

import math

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import normalize_axes, normalize_axis
from armnnpy.tensor import TensorInfo


@frozen
class ReshapingDescriptor(Descriptor):
    """A layer that changes only the shape. Backends treat all subclasses alike."""

    takes_strings = True

    @property
    def layer_type(self) -> str:
        return "Reshape"


@frozen
class ReshapeDescriptor(ReshapingDescriptor):
    """Gives the input a new shape. One size may be -1, which takes what is left."""

    shape: tuple[int, ...]

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(
            self.shape.count(-1) <= 1 and all(size >= -1 for size in self.shape), f"{self.shape} is not a valid shape"
        )
        # As in LiteRT, empty axes do not count towards the free size unless only the input has one.
        given = math.prod(size for size in self.shape if size > 0)
        held = math.prod(size for size in x.shape if size) if 0 in self.shape else x.size
        shape = [held // given if size == -1 else size for size in self.shape]
        require(math.prod(shape) == x.size, f"{x.size} elements do not fill the shape {self.shape}")
        return x.with_shape(shape)


@frozen
class SqueezeDescriptor(ReshapingDescriptor):
    """Drops these axes of size 1, or all such axes."""

    axis: tuple[int, ...] | None = None

    def infer(self, x: TensorInfo) -> TensorInfo:
        axes = normalize_axes(self.axis, x.rank)
        require(self.axis is None or all(x.shape[a] == 1 for a in axes), f"the axes {axes} must have size 1")
        return x.with_shape(size for axis, size in enumerate(x.shape) if size != 1 or axis not in axes)


@frozen
class ExpandDimsDescriptor(ReshapingDescriptor):
    """Adds an axis of size 1."""

    axis: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        axis = normalize_axis(self.axis, x.rank + 1)
        return x.with_shape((*x.shape[:axis], 1, *x.shape[axis:]))
