"""Layers that reduce along axes."""

import math
from enum import StrEnum, auto

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import IndexType, normalize_axes, normalize_axis
from armnnpy.tensor import Shape, TensorInfo


class ReduceOperation(StrEnum):
    SUM = auto()
    MAX = auto()
    MIN = auto()
    PROD = auto()
    ANY = auto()
    ALL = auto()
    VARIANCE = auto()
    STD = auto()
    LOGSUMEXP = auto()
    EUCLIDEAN_NORM = auto()


class ArgMinMaxFunction(StrEnum):
    MIN = auto()
    MAX = auto()


@frozen
class MeanDescriptor(Descriptor):
    """The mean over `axis`: None is every axis, and () is none."""

    axis: tuple[int, ...] | None = None
    keep_dims: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(reduced_shape(x.shape, normalize_axes(self.axis, x.rank), self.keep_dims))


@frozen
class ReduceDescriptor(Descriptor):
    """Any other reduction over `axis`: None is every axis, and () is none. Variance divides by the count.

    A float maximum starts from the lowest finite number as in TFLite, or `from_infinity` as in ONNX. So does a minimum.
    """

    operation: ReduceOperation
    axis: tuple[int, ...] | None = None
    keep_dims: bool = False
    from_infinity: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(reduced_shape(x.shape, normalize_axes(self.axis, x.rank), self.keep_dims))


@frozen
class ArgMinMaxDescriptor(Descriptor):
    """The index of the smallest or largest value along one axis. The first index wins a tie, and NaN never wins."""

    function: ArgMinMaxFunction
    axis: int = -1
    keep_dims: bool = False
    output_type: IndexType = IndexType.INT32

    def infer(self, x: TensorInfo) -> TensorInfo:
        axis = normalize_axis(self.axis, x.rank)
        require(x.shape[axis] > 0, f"axis {axis} is empty, so it has no {self.function}")
        return TensorInfo(reduced_shape(x.shape, (axis,), self.keep_dims), self.output_type.value)


@frozen
class CumulativeSumDescriptor(Descriptor):
    """Running sums along an axis, from its end with `reverse`. `exclusive` leaves each element out of its own sum."""

    axis: int = 0
    exclusive: bool = False
    reverse: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        normalize_axis(self.axis, x.rank)
        return x


def reduced_shape(shape: Shape, axes: Shape, keep_dims: bool) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape) if keep_dims or axis not in axes)


def reduced_count(shape: Shape, axes: Shape) -> int:
    return math.prod(shape[axis] for axis in axes)
