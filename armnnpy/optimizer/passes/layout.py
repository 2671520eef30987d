"""Carrying the channels-last layout through a channels-first network, so that only its ends are transposed."""

import dataclasses
from typing import Any

import numpy as np

from armnnpy import layers
from armnnpy.descriptor import Descriptor
from armnnpy.layers import DataLayout
from armnnpy.layers.any_rank import AxisSliceDescriptor
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.layers.interpolation import InterpolateDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.tensor import Shape, TensorInfo

_to_last = DataLayout.NCHW.to_nhwc

_FILTERS_FOLLOW_LAYOUT = layers.Convolution2dDescriptor, layers.TransposeConvolution2dDescriptor
_NEED_CHANNELS_LAST = (
    *_FILTERS_FOLLOW_LAYOUT,
    layers.DepthwiseConvolution2dDescriptor,
    layers.Convolution3dDescriptor,
    layers.Pooling2dDescriptor,
    layers.Pooling3dDescriptor,
)
_ALL_INPUTS_MOVE = ElementwiseDescriptor, layers.ConcatDescriptor, layers.LayerNormalizationDescriptor
"""The layers whose inputs all share one layout. Of any other, only the first input and any filters move."""


def carry_layout(graph: Graph) -> None:
    """NCHW convolutions and pools become NHWC ones, and so does each later layer that can follow them.

    Each such layer gets a transpose back to its old output. Those that nothing reads in the end are dropped.
    """
    carrier = _Carrier(graph)
    for layer in graph.network.layers:
        carrier.visit(layer)
    for tensor in carrier.twins:
        graph.prune(tensor)


class _Carrier:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.twins: dict[Tensor, Tensor] = {}
        """For each tensor that has one, the same values with the channels last."""
        self._carried: set[Tensor] = set()
        """The tensors whose twins a layer computes directly. Only their readers save a transpose by following."""

    def visit(self, layer: Layer) -> None:
        descriptor = layer.descriptor
        starts = _needs_transposing(layer)
        if not starts and self._carried.isdisjoint(layer.operands):
            return
        moving = layer.inputs if isinstance(descriptor, _ALL_INPUTS_MOVE) else layer.inputs[:1]
        carried = [tensor for tensor in moving if tensor is not None and (starts or tensor in self._carried)]
        if not carried or is_dynamic(layer) or any(_has_channel_scales(t) for t in (*moving, *layer.outputs)):
            return
        rank = max(tensor.info.rank for tensor in moving if tensor is not None)
        if isinstance(descriptor, layers.TransposeDescriptor):
            order = tuple(_axis(axis, rank) for axis in descriptor.order(rank))
            layer.descriptor = layers.TransposeDescriptor(order)
            self._graph.set_inputs(layer, [self.twins[carried[0]]])
        elif any(tensor.info.rank == rank for tensor in carried) and (moved := _channels_last(layer, rank)):
            self._rewrite(layer, moved, len(moving), rank)

    def _rewrite(self, layer: Layer, descriptor: Descriptor, moving: int, rank: int) -> None:
        before: list[Layer] = []
        moving += isinstance(descriptor, _FILTERS_FOLLOW_LAYOUT)
        inputs = [tensor and self._twin(tensor, rank, before) for tensor in layer.inputs[:moving]]
        # A result with no spatial axes left is the same in both layouts.
        outputs = [_like(tensor) if tensor.info.rank > 2 else tensor for tensor in layer.outputs]
        moved = dataclasses.replace(
            layer, descriptor=descriptor, inputs=inputs + layer.inputs[moving:], outputs=outputs
        )
        after = []
        for tensor, twin in zip(layer.outputs, outputs):
            if twin is not tensor:
                self.twins[tensor] = twin
                self._carried.add(tensor)
                back = layers.TransposeDescriptor(DataLayout.NCHW.from_nhwc(tuple(range(twin.info.rank))))
                after.append(Layer(back, [twin], [tensor], f"{layer.name}:channels-first"))
        self._graph.replace_with_several(layer, [*before, moved, *after], heir=None)

    def _twin(self, tensor: Tensor, rank: int, added: list[Layer]) -> Tensor:
        """The tensor as broadcast to this rank, with its channels last. Any new layers go to `added`."""
        shape, order = (1,) * (rank - tensor.info.rank) + tensor.shape, _to_last(tuple(range(rank)))
        if not tensor.shape:
            return tensor
        if tensor.data is not None:
            data = np.ascontiguousarray(tensor.data.reshape(shape).transpose(order))
            return Tensor(TensorInfo(data.shape, tensor.dtype, tensor.info.quantization), tensor.name, data)
        if tensor.info.rank < rank:
            wider = Tensor(tensor.info.with_shape(shape), tensor.name)
            added.append(Layer(layers.ReshapeDescriptor(shape), [tensor], [wider], f"{tensor.name}:broadcast"))
            tensor = wider
        if tensor not in self.twins:
            self.twins[tensor] = twin = _like(tensor)
            added.append(Layer(layers.TransposeDescriptor(order), [tensor], [twin], f"{tensor.name}:channels-last"))
        return self.twins[tensor]


def _needs_transposing(layer: Layer) -> bool:
    """Whether the layer is NCHW and needs its channels last. A global pool is a reduction, which reads either."""
    descriptor = layer.descriptor
    if not isinstance(descriptor, _NEED_CHANNELS_LAST) or descriptor.layout is not DataLayout.NCHW:
        return False
    return not isinstance(descriptor, layers.Pooling2dDescriptor) or layer.outputs[0].shape[2:] != (1, 1)


def _channels_last(layer: Layer, rank: int) -> Descriptor | None:
    """The descriptor that does the layer's work with the channels last, or None if there is none."""
    descriptor: Any = layer.descriptor
    result = layer.outputs[0].shape
    if getattr(descriptor, "layout", None) is DataLayout.NCHW:
        shape = getattr(descriptor, "output_shape", None)
        changes = {} if shape is None else {"output_shape": _to_last(shape)}
        return _changed(descriptor, layout=DataLayout.NHWC, **changes)
    match descriptor:
        case layers.SelectDescriptor(by_rows=True):
            return None
        case ElementwiseDescriptor():
            return descriptor
        case layers.PadDescriptor():
            return _changed(descriptor, pads=tuple(descriptor.pads[axis] for axis in _to_last(tuple(range(rank)))))
        case layers.ConcatDescriptor() | layers.SplitterDescriptor() | layers.ChannelShuffleDescriptor():
            return _changed(descriptor, axis=_axis(descriptor.axis, rank))
        case layers.SoftmaxDescriptor() | layers.LogSoftmaxDescriptor():
            return _changed(descriptor, axis=_axis(descriptor.axis, rank))
        case layers.LayerNormalizationDescriptor():
            return _changed(descriptor, axis=_axes(descriptor.axis, rank))
        case layers.MeanDescriptor() | layers.ReduceDescriptor():
            is_spatial = normalize_axes(descriptor.axis, rank) == tuple(range(2, rank))
            return (
                _changed(descriptor, axis=_axes(descriptor.axis, rank)) if descriptor.keep_dims or is_spatial else None
            )
        case InterpolateDescriptor():
            return _changed(descriptor, axes=[_axis(axis, rank) for axis in descriptor.listed_axes(rank)])
        case AxisSliceDescriptor():
            axes = range(len(descriptor.starts)) if descriptor.axes is None else descriptor.axes
            return _changed(descriptor, axes=[_axis(axis, rank) for axis in axes])
        case ReshapingDescriptor() if len(result) >= 2 and result[:2] == layer.operands[0].shape[:2]:
            return layers.ReshapeDescriptor(_to_last(result))
    return None


def _changed(descriptor: Descriptor, **fields: Any) -> Descriptor:
    return dataclasses.replace(descriptor, **fields)


def _axis(axis: int, rank: int) -> int:
    """Where an axis is once the channels are last."""
    return _to_last(tuple(range(rank))).index(axis % rank)


def _axes(axes: Shape | None, rank: int) -> Shape:
    return tuple(sorted(_axis(axis, rank) for axis in normalize_axes(axes, rank)))


def _like(tensor: Tensor) -> Tensor:
    return Tensor(tensor.info.with_shape(_to_last(tensor.shape)), tensor.name)


def _has_channel_scales(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.info.quantization is not None and tensor.info.quantization.axis is not None
