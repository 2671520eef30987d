"""Folds a network's own arithmetic on shapes, where those hold run-time sizes."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from armnnpy.backends import registry
from armnnpy.descriptor import LateDescriptor
from armnnpy.layers import (
    BinaryOperation,
    CastDescriptor,
    ComparisonDescriptor,
    ComparisonOperation,
    ConcatDescriptor,
    ElementwiseBinaryDescriptor,
    GatherDescriptor,
    ReduceDescriptor,
    ReduceOperation,
    SelectDescriptor,
    ShapeDescriptor,
    StackDescriptor,
)
from armnnpy.layers.generating import SizesDescriptor
from armnnpy.layers.movement import SplittingDescriptor
from armnnpy.layers.rearranging import RearrangingDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.network import Layer, Tensor
from armnnpy.sizes import has_sizes, is_fixed, maximum, minimum, quotient
from armnnpy.tensor import Array, TensorInfo

_MOST_VALUES = 256
"""A larger tensor is data, not a shape."""

_MOVES = ConcatDescriptor, RearrangingDescriptor, ReshapingDescriptor, SplittingDescriptor, StackDescriptor

_FUNCTIONS: dict[object, Callable[[int, int], object]] = {
    BinaryOperation.ADD: operator.add,
    BinaryOperation.SUB: operator.sub,
    BinaryOperation.MUL: operator.mul,
    BinaryOperation.DIV: lambda a, b: quotient(abs(a), abs(b)) * (1 if (a < 0) == (b < 0) else -1),
    BinaryOperation.FLOOR_DIV: quotient,
    BinaryOperation.FLOOR_MOD: lambda a, b: a % b if is_fixed(b) else a - quotient(a, b) * b,
    BinaryOperation.MAXIMUM: maximum,
    BinaryOperation.MINIMUM: minimum,
    ComparisonOperation.EQUAL: operator.eq,
    ComparisonOperation.NOT_EQUAL: operator.ne,
    ComparisonOperation.LESS: operator.lt,
    ComparisonOperation.LESS_OR_EQUAL: operator.le,
    ComparisonOperation.GREATER: operator.gt,
    ComparisonOperation.GREATER_OR_EQUAL: operator.ge,
}
_FOLDS: dict[object, Callable[[int, int], object]] = {
    ReduceOperation.SUM: operator.add,
    ReduceOperation.PROD: operator.mul,
    ReduceOperation.MAX: maximum,
    ReduceOperation.MIN: minimum,
}


class ShapeArithmetic:
    """The integer tensors whose values follow from the input shapes alone, as arrays of Python objects."""

    def __init__(self) -> None:
        self._values: dict[Tensor, Array] = {}

    def bind(self, layer: Layer) -> Layer:
        """The layer with its late fields filled in, if they are all known and some are run-time sizes."""
        descriptor = layer.descriptor
        if not isinstance(descriptor, LateDescriptor):
            return layer
        inputs, fields = layer.inputs[: -len(descriptor.fields)], layer.operands[-len(descriptor.fields) :]
        values = self._known(fields)
        return (
            layer if values is None else dataclasses.replace(layer, descriptor=descriptor.bind(values), inputs=inputs)
        )

    def fold(self, layer: Layer) -> bool:
        """Works out a resolved layer's outputs, if it is such arithmetic. Those without a Size become constants."""
        results = self._results(layer)
        for tensor, values in zip(layer.outputs, results or ()):
            values = np.asarray(values, object).reshape(tensor.shape)
            if is_fixed(*values.flat):
                tensor.data = values.astype(tensor.dtype)
            elif all(np.iinfo(tensor.dtype).min <= value <= np.iinfo(tensor.dtype).max for value in values.flat):
                self._values[tensor] = values
            else:
                return False  # it wraps, which the layer's own kernel does
        return results is not None

    def layers_for(self, tensors: Sequence[Tensor]) -> list[Layer]:
        """Layers that give these tensors their values in a run, for those among them that were folded."""
        layers = []
        for tensor in filter(self._values.__contains__, dict.fromkeys(tensors)):
            descriptor = SizesDescriptor(tuple(self._values[tensor].flat), tensor.shape, tensor.dtype.name)
            layers.append(Layer(descriptor, [], [tensor], tensor.name))
        return layers

    def _known(self, tensors: Sequence[Tensor]) -> list[Array] | None:
        """The values of the tensors, if some hold run-time sizes and the others are small constants."""
        values = [self._values.get(tensor, tensor.data) for tensor in tensors]
        if self._values.keys().isdisjoint(tensors) or any(each is None or each.size > _MOST_VALUES for each in values):
            return None
        return [np.asarray(each).astype(object) for each in values]

    def _results(self, layer: Layer) -> Sequence[Any] | None:
        descriptor = layer.descriptor
        if isinstance(descriptor, ShapeDescriptor):
            source = layer.operands[0].info
            return [source.shape] if source.is_static and not is_fixed(*source.shape) else None
        values = self._known(layer.operands)
        if values is None or not all(map(_is_small_integer, (tensor.info for tensor in layer.outputs))):
            return None
        match descriptor:
            case CastDescriptor() if layer.outputs[0].dtype.kind == "i":
                return values
            case ElementwiseBinaryDescriptor() | ComparisonDescriptor() if descriptor.operation in _FUNCTIONS:
                function = np.frompyfunc(_FUNCTIONS[descriptor.operation], 2, 1)
                return None if getattr(descriptor, "activation", None) else [function(*values)]
            case ReduceDescriptor() if descriptor.operation in _FOLDS and layer.outputs[0].info.size == 1:
                return [functools.reduce(_FOLDS[descriptor.operation], values[0].flat)]
            case GatherDescriptor() if layer.operands[1].is_constant:
                return _moved(layer, {0: values[0]})
            case SelectDescriptor() if layer.operands[0].is_constant:
                return _moved(layer, {1: values[1], 2: values[2]})
        return _moved(layer, dict(enumerate(values))) if isinstance(descriptor, _MOVES) else None


def _is_small_integer(info: TensorInfo) -> bool:
    is_small = info.is_static and is_fixed(*info.shape) and info.size <= _MOST_VALUES
    return is_small and info.dtype.kind in "ib" and not info.is_quantized


def _moved(layer: Layer, operands: dict[int, Array]) -> list[Array] | None:
    """For a layer that only moves the elements of these operands: the reference moves their numbers instead."""
    inputs, elements = list(layer.inputs), list[object]()
    for position, values in operands.items():
        info = layer.operands[position].info
        numbers = np.arange(len(elements), len(elements) + values.size, dtype=info.dtype).reshape(values.shape)
        inputs[position] = Tensor(info, data=numbers)
        elements += values.flat
    results = None if has_sizes(layer.descriptor) else registry.evaluate(dataclasses.replace(layer, inputs=inputs))
    return results and [np.array(elements, object)[numbers] for numbers in results]
