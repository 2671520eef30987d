"""Turning the slices, products and sums that spell a rotary embedding into one layer."""

from typing import NamedTuple

from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    BinaryOperation,
    ConcatDescriptor,
    ElementwiseBinaryDescriptor,
    ElementwiseUnaryDescriptor,
    RotaryEmbeddingDescriptor,
    SplitterDescriptor,
    UnaryOperation,
)
from armnnpy.layers.shapes import is_dynamic
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.attention_patterns import as_scaled
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.walks import walk_of
from armnnpy.sizes import Span

_ADD, _SUB, _MUL = map(ElementwiseBinaryDescriptor, (BinaryOperation.ADD, BinaryOperation.SUB, BinaryOperation.MUL))


class _Rotation(NamedTuple):
    x: Tensor
    cos: Tensor
    sin: Tensor


def fuse_rotary_embeddings(graph: Graph) -> None:
    """Both usual spellings of a rotary embedding become one layer, which computes the same products and sums."""
    reader = _Reader(graph)
    for layer in graph.network.layers:
        if not isinstance(layer.descriptor, ElementwiseBinaryDescriptor | ConcatDescriptor):
            continue
        output = layer.outputs[0]
        found = reader.whole(output) or reader.by_halves(output)
        if found and found.x.info == output.info and output.dtype == "float32":
            fused = Layer(RotaryEmbeddingDescriptor(), list(found), layer.outputs, f"fused-{layer.name}")
            graph.replace(layer, fused)
            for tensor in layer.operands:
                graph.prune(tensor, into=fused)


class _Reader:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def whole(self, output: Tensor) -> _Rotation | None:
        """`x * cos + concatenate(-second, first) * sin`"""
        for (x, cos), (turned, sin) in self._products(output, _ADD):
            halves = self._joined(turned)
            second = self._negated(halves[0]) if halves else None
            if second and self._halved(halves[1], second) is x and cos.shape[-1:] == sin.shape[-1:] == x.shape[-1:]:
                return _Rotation(x, cos, sin)
        return None

    def by_halves(self, output: Tensor) -> _Rotation | None:
        """`concatenate(first * cos - second * sin, second * cos + first * sin)`"""
        halves = self._joined(output)
        for (first, cos), (second, sin) in self._products(halves[0], _SUB) if halves else ():
            x = self._halved(first, second)
            is_matched = ((second, cos), (first, sin)) in self._products(halves[1], _ADD)
            if x and is_matched and cos.shape[-1:] == sin.shape[-1:] == first.shape[-1:]:
                return _Rotation(x, cos, sin)
        return None

    def _products(self, tensor: Tensor, combine: Descriptor) -> list[tuple[tuple[Tensor, Tensor], ...]]:
        """Each way to read the tensor as a sum or difference of two products."""
        terms = self._pairs(tensor, combine)
        return [(left, right) for a, b in terms for left in self._pairs(a, _MUL) for right in self._pairs(b, _MUL)]

    def _pairs(self, tensor: Tensor, descriptor: Descriptor) -> list[tuple[Tensor, Tensor]]:
        layer = self._producer(tensor)
        if layer is None or layer.descriptor != descriptor:
            return []
        a, b = layer.operands
        return [(a, b)] if descriptor == _SUB else [(a, b), (b, a)]

    def _joined(self, tensor: Tensor) -> list[Tensor]:
        """The two parts, if the tensor joins them along its last axis."""
        layer = self._producer(tensor)
        is_joined = layer and layer.descriptor in (ConcatDescriptor(-1), ConcatDescriptor(tensor.info.rank - 1))
        return layer.operands if layer and is_joined and len(layer.operands) == 2 else []

    def _negated(self, tensor: Tensor) -> Tensor | None:
        layer = self._producer(tensor)
        if layer and layer.descriptor == ElementwiseUnaryDescriptor(UnaryOperation.NEG):
            return layer.operands[0]
        scaled = layer and as_scaled(layer)
        return scaled[0] if scaled and scaled[1] == -1 else None

    def _halved(self, first: Tensor, second: Tensor) -> Tensor | None:
        """The tensor whose last axis these two halve."""
        layers = [layer for layer in map(self._producer, (first, second)) if layer and layer.operands]
        if len(layers) != 2 or first.shape != second.shape or not first.shape:
            return None
        x, half, axis = layers[0].operands[0], first.shape[-1], first.info.rank - 1
        if layers[1].operands[0] is not x or x.shape != (*first.shape[:-1], 2 * half):
            return None
        if isinstance(layers[0].descriptor, SplitterDescriptor):
            return x if layers[0].outputs == [first, second] else None
        wanted = [Walk.over(x.shape, {axis: Span(start, half)}) for start in (0, half)]
        return x if list(map(walk_of, layers)) == wanted else None

    def _producer(self, tensor: Tensor) -> Layer | None:
        layer = self._graph.producers.get(tensor)
        return None if layer is None or is_dynamic(layer) else layer
