"""numpy's common functions, on the values of a network under construction. Sizes are values too."""

from collections.abc import Sequence

import numpy as np

from armnnpy import layers
from armnnpy.layers.any_rank import AxisSliceDescriptor, ExpandDescriptor, UnsqueezeDescriptor
from armnnpy.layers.common import IndexType
from armnnpy.parsers.onnx.builder import Operand, Value

END = 2**63 - 1
"""A slice's bound that lies beyond every axis."""


def unary(operation: str, x: Value) -> Value:
    return x.apply(layers.ElementwiseUnaryDescriptor(layers.UnaryOperation(operation)))


def activation(function: str, x: Value, a: float | None = None, b: float | None = None) -> Value:
    return x.apply(layers.ActivationDescriptor(layers.ActivationFunction(function), a, b))


def logical(operation: str, a: Value, b: Value) -> Value:
    return a.apply(layers.LogicalBinaryDescriptor(layers.LogicalBinaryOperation(operation)), b)


def maximum(a: Value, b: Operand) -> Value:
    return a.combine("maximum", b)


def minimum(a: Value, b: Operand) -> Value:
    return a.combine("minimum", b)


def where(condition: Value, chosen: Value, otherwise: Operand) -> Value:
    return condition.apply(layers.SelectDescriptor(), chosen, chosen.like(otherwise))


def reduce(operation: str, x: Value, axes: "Operand | None" = None, keep_dims: bool = False) -> Value:
    if operation == "mean":
        return x.apply(layers.MeanDescriptor(None, keep_dims), axis=axes)
    descriptor = layers.ReduceDescriptor(layers.ReduceOperation(operation), None, keep_dims)
    return x.apply(descriptor, axis=axes, from_infinity=operation in ("max", "min"))


def reshape(x: Value, shape: Operand) -> Value:
    return x.apply(layers.ReshapeDescriptor(()), shape=shape)


def transpose(x: Value, order: Sequence[int]) -> Value:
    if list(order) == list(range(x.known_rank or 0)):
        return x
    result = x.apply(layers.TransposeDescriptor(tuple(order)))
    if x.dims is not None and not result.is_sized and sorted(order) == list(range(x.rank)):
        result.dims = tuple(x.dims[axis] for axis in order)
    return result


def swap_axes(x: Value, first: int, second: int) -> Value:
    order = list(range(x.rank))
    order[first], order[second] = order[second], order[first]
    return transpose(x, order)


def unsqueeze(x: Value, axes: Operand) -> Value:
    return x.apply(UnsqueezeDescriptor(), axes=axes)


def squeeze(x: Value, axes: "Operand | None") -> Value:
    return x.apply(layers.SqueezeDescriptor(), axis=axes)


def expand(x: Value, shape: Operand) -> Value:
    return x.apply(ExpandDescriptor(), shape=shape)


def reverse(x: Value, *axes: int) -> Value:
    return x.apply(layers.ReverseV2Descriptor(axes))


def cut(x: Value, start: Operand, stop: Operand = END, axis: Operand = 0, step: Operand = 1) -> Value:
    """`x[start:stop:step]` along an axis."""
    return x.apply(AxisSliceDescriptor(), starts=start, ends=stop, axes=axis, steps=step)


def take(x: Value, indices: Operand, axis: int = 0) -> Value:
    """`numpy.take`, for indices that are not negative."""
    return x.apply(layers.GatherDescriptor(axis), integers(x, indices))


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    return parts[0].apply(layers.ConcatDescriptor(axis), *parts[1:])


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return parts[0].apply(layers.StackDescriptor(axis), *parts[1:])


def integers(near: Value, values: Operand) -> Value:
    """The operand as a value in the same network as `near`. Numbers become int64."""
    return values if isinstance(values, Value) else near.builder.constant(values, np.int64)


def shape_of(x: Value) -> Value:
    shape = x.apply(layers.ShapeDescriptor(IndexType.INT64))
    if x.dims is not None:
        shape.dims, shape.is_sized = (x.rank,), True
        shape.tensor.info = shape.tensor.info.with_shape(shape.dims)
    return shape


def size_of(x: Value, axis: int) -> Value:
    """One axis's size, as a scalar."""
    return reshape(cut(shape_of(x), axis, axis + 1 or END), ())


def shape_from(near: Value, *parts: Operand) -> Value:
    """A vector of these scalars and vectors, one after another."""
    return concat([reshape(integers(near, part), (-1,)) for part in parts])


def full(shape: Operand, value: Value) -> Value:
    return value.apply(layers.FillDescriptor(()), shape=shape)


def arange(start: Operand, stop: Value, step: Operand = 1) -> Value:
    descriptor = layers.RangeDescriptor(0, 0, dtype=stop.dtype.name)
    return stop.builder.add(descriptor, start=start, limit=stop, delta=step)


def positions(x: Value, axis: int) -> Value:
    """The index along an axis, in a shape that broadcasts against `x`."""
    later_axes = -1 - axis if axis < 0 else x.rank - 1 - axis
    return reshape(arange(0, size_of(x, axis)), (-1, *[1] * later_axes))


def from_start(indices: Value, size: Value) -> Value:
    """The indices, with the negative ones counted back from `size`."""
    if indices.data is not None and indices.data.min(initial=0) >= 0:
        return indices
    return where(indices < 0, indices + size.cast(indices.dtype), indices)
