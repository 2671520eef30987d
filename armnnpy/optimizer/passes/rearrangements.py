"""Cancelling and merging layers that only move elements."""

import dataclasses

import numpy as np

from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    ConcatDescriptor,
    PadDescriptor,
    ReshapeDescriptor,
    SelectDescriptor,
    TransposeDescriptor,
)
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.layers.rearranging import StridedCopyDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.walks import only_moves, walk_of
from armnnpy.tensor import Shape

_LONGEST_DETOUR = 32
"""The most layers in a row that two transposes may have between them and still cancel."""


def cancel_transposes(graph: Graph) -> None:
    """Elementwise layers, pads and joins between a transpose and its inverse run in the outer order instead.

    Models converted from NCHW frameworks have such a pair between most of their convolutions.
    """
    for layer in graph.network.layers:
        if not isinstance(layer.descriptor, TransposeDescriptor) or not only_moves(layer):
            continue
        source = layer.operands[0]
        producer, order = graph.private_producer(source), layer.descriptor.order(source.info.rank)
        if producer and _reordered(producer.descriptor, order) and _transposes_freely(graph, source, order):
            _transposed(graph, source, order)
            graph.set_outputs(producer, layer.outputs)
            graph.remove(layer)


def merge_rearrangements(graph: Graph) -> None:
    """A chain of transposes, reshapes, slices and evenly spaced gathers becomes one copy, one reshape, or nothing."""
    for layer in graph.network.layers:
        if (walk := walk_of(layer)) is None:
            continue
        between, output = layer.operands[0], layer.outputs[0]
        producer = graph.producers.get(between)
        if producer and (first := walk_of(producer)) and (merged := first.then(walk)):
            source = producer.operands[0]
            if _keeps_order(merged, source) or _all_readers_merge(graph, between, first):
                origin = producer if _keeps_order(walk, between) else layer
                layer.descriptor, walk = _copy(merged, source, output, origin.type), merged
                graph.set_inputs(layer, [source])
                graph.prune(between, into=None if _keeps_order(merged, source) else layer)
        walk = _undone_before_function(graph, layer, walk)
        source = layer.operands[0]
        if _keeps_order(walk, source) and source.info == output.info and output not in graph.outputs:
            for reader in dict.fromkeys(graph.consumers[output]):
                graph.set_inputs(reader, [source if tensor is output else tensor for tensor in reader.inputs])
            graph.remove(layer)


def _undone_before_function(graph: Graph, layer: Layer, walk: Walk) -> Walk:
    """Where the layer undoes a rearrangement, and only a function of each element lies between, both go.

    Gives the layer's walk afterwards.
    """
    function = graph.private_producer(layer.operands[0])
    if function is None or not isinstance(function.descriptor, ElementwiseDescriptor) or len(function.inputs) != 1:
        return walk
    rearranged = function.operands[0]
    earlier = graph.producers.get(rearranged)
    if earlier is None or (first := walk_of(earlier)) is None or _keeps_order(walk, rearranged):
        return walk
    source, both = earlier.operands[0], first.then(walk)
    if both is None or not _keeps_order(both, source):
        return walk
    result = Tensor(function.outputs[0].info.with_shape(source.shape), function.outputs[0].name)
    graph.set_inputs(function, [source])
    graph.set_outputs(function, [result])
    layer.descriptor = ReshapeDescriptor(layer.outputs[0].shape)
    graph.set_inputs(layer, [result])
    graph.prune(rearranged)
    return Walk.over(source.shape)


def _all_readers_merge(graph: Graph, between: Tensor, first: Walk) -> bool:
    """Whether the tensor can go altogether, without its readers each repeating the work of making it."""
    readers = graph.consumers[between]
    shared = len(readers) > 1 and sum(t.info.size for reader in readers for t in reader.outputs) > between.info.size
    walks = map(walk_of, readers)
    return between not in graph.outputs and not shared and all(walk and first.then(walk) for walk in walks)


def _keeps_order(walk: Walk, source: Tensor) -> bool:
    return walk.runs() == Walk.over(source.shape).runs()


def _copy(walk: Walk, source: Tensor, output: Tensor, origin: str) -> Descriptor:
    if _keeps_order(walk, source):
        return ReshapeDescriptor(output.shape)
    return StridedCopyDescriptor(origin, *walk, output.shape)


def _reordered(descriptor: Descriptor, order: Shape) -> Descriptor | None:
    """The descriptor that does the same work on transposed inputs, or None if there is none."""
    if isinstance(descriptor, PadDescriptor):
        return dataclasses.replace(descriptor, pads=tuple(descriptor.pads[axis] for axis in order))
    if isinstance(descriptor, ConcatDescriptor):
        return ConcatDescriptor(order.index(descriptor.axis % len(order)))
    by_rows = isinstance(descriptor, SelectDescriptor) and descriptor.by_rows
    return descriptor if isinstance(descriptor, ElementwiseDescriptor) and not by_rows else None


def _undone_by(layer: Layer, order: Shape) -> bool:
    if not isinstance(layer.descriptor, TransposeDescriptor) or not only_moves(layer):
        return False
    first = layer.descriptor.order(len(order))
    return all(first[axis] == position for position, axis in enumerate(order))


def _transposes_freely(graph: Graph, tensor: Tensor, order: Shape, depth: int = 0) -> bool:
    """Whether the tensor can be had in this order without a copy in each run."""
    quantization, producer = tensor.info.quantization, graph.producers.get(tensor)
    if quantization is not None and quantization.axis is not None:
        return False
    if tensor.is_constant:
        return True
    if producer is None or is_dynamic(producer) or tensor.info.rank != len(order) or depth > _LONGEST_DETOUR:
        return False
    if _undone_by(producer, order):
        return True
    if not graph.private_producer(tensor) or not _reordered(producer.descriptor, order):
        return False
    return all(_transposes_freely(graph, operand, order, depth + 1) for operand in producer.operands)


def _transposed(graph: Graph, tensor: Tensor, order: Shape) -> Tensor:
    """Rewrites a tensor's producers to give it transposed. `_transposes_freely` must hold for it."""
    if tensor.data is not None:
        data = np.ascontiguousarray(np.array(tensor.data, ndmin=len(order)).transpose(order))
        return Tensor(tensor.info.with_shape(data.shape), tensor.name, data)
    layer = graph.producers[tensor]
    if _undone_by(layer, order):
        return layer.operands[0]
    before = layer.operands
    layer.descriptor = _reordered(layer.descriptor, order) or layer.descriptor
    graph.set_inputs(layer, [_transposed(graph, operand, order) for operand in before])
    graph.set_outputs(layer, [Tensor(tensor.info.with_shape(tensor.shape[axis] for axis in order), tensor.name)])
    for operand in before:
        graph.prune(operand)
    return layer.outputs[0]
