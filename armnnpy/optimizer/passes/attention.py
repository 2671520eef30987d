"""Turning the layers that spell attention into one."""

import math
from typing import Any

from armnnpy.descriptor import Descriptor, infer_outputs
from armnnpy.layers import (
    AttentionDescriptor,
    ConcatDescriptor,
    ElementwiseUnaryDescriptor,
    ReshapeDescriptor,
    TransposeDescriptor,
    UnaryOperation,
)
from armnnpy.layers.rearranging import StridedCopyDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.attention_patterns import AttentionReader, Match, as_scaled
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.walks import walk_of
from armnnpy.tensor import Shape


def fuse_attention(graph: Graph) -> None:
    """Two float products with a softmax between them become one layer, with their scale, soft cap and mask.

    Converters group heads by repeating the keys and values, or by stacking the queries and repeating the mask. Both
    repetitions are dropped.
    """
    for layer in graph.network.layers:
        if layer.type != "BatchMatMul" or (match := AttentionReader(graph, layer).read()) is None:
            continue
        rewrite = _Rewrite(graph, match)
        if fused := rewrite.build():
            graph.replace_with_several(layer, rewrite.layers, fused)
            for tensor in layer.operands:
                graph.prune(tensor, into=fused)


class _Rewrite:
    """The layers that take a match's place: an Attention layer, and those that put its tensors in shape."""

    def __init__(self, graph: Graph, match: Match) -> None:
        self._graph, self._match = graph, match
        self._last, self._first = match.steps[0], match.steps[-1]
        self._scale = match.scale
        self.layers: list[Layer] = []

    def build(self) -> Layer | None:
        """The Attention layer, or None if the shapes do not line up as attention's."""
        match, output = self._match, self._last.outputs[0]
        first: Any = self._first.descriptor
        last: Any = self._last.descriptor
        sides = list(zip(map(self._unscaled, self._first.operands), (first.transpose_left, not first.transpose_right)))
        (query, transpose_query), (key, transpose_key) = sides[::-1] if match.scores_are_transposed else sides
        if transpose_query:
            rank = query.info.rank
            query = self._add(TransposeDescriptor((*range(rank - 2), rank - 1, rank - 2)), query)
        value, weights = self._last.operands[1], self._last.operands[0].shape
        mask, scores = self._unstacked(match.mask, match.masked_shape or weights)
        if scores != weights or weights[:-1] != (*self._first.outputs[0].shape[:-2], query.shape[-2]):
            if (operands := self._regrouped(query, key, value, scores)) is None:
                return None
            query, key, value = operands
        key, value = self._unrepeated(query, key, value)
        if mask and match.mask_is_inverted:
            mask = self._add(ElementwiseUnaryDescriptor(UnaryOperation.LOGICAL_NOT), mask)
        descriptor = AttentionDescriptor(
            self._scale, match.soft_cap, transpose_key, last.transpose_right, match.masked_score, match.safe_softmax
        )
        result = self._add(descriptor, query, key, value, mask)
        fused = self.layers[-1]
        self._reshaped(result, output.shape)
        self.layers[-1].outputs = [output]
        self._drop_unused(output)
        return fused

    def _drop_unused(self, output: Tensor) -> None:
        used = {output}
        for layer in reversed(self.layers):
            used.update(layer.operands if layer.outputs[0] in used else ())
        self.layers = [layer for layer in self.layers if layer.outputs[0] in used]

    def _unscaled(self, tensor: Tensor) -> Tensor:
        """The tensor before a multiplication by a number, which joins the scale."""
        layer = self._source(tensor)
        scaled = layer and as_scaled(layer)
        if not scaled or not 1e-9 < abs(self._scale * scaled[1]) < 1e9:
            return tensor
        self._scale *= scaled[1]
        return self._reshaped(scaled[0], tensor.shape)

    def _unstacked(self, mask: Tensor | None, scores: Shape) -> tuple[Tensor | None, Shape]:
        """One copy of a mask that is repeated along its rows, and the scores' shape with a head for each copy."""
        layer = self._graph.producers.get(mask) if mask else None
        if not mask or not layer or not isinstance(layer.descriptor, ConcatDescriptor) or len(scores) < 3:
            return mask, scores
        part, copies = layer.operands[0], len(layer.operands)
        along_rows = layer.descriptor.axis in (-2, mask.info.rank - 2) and mask.shape[-3:-2] in ((), (1,))
        if mask.info.rank < 2 or not along_rows or set(layer.operands) != {part}:
            return mask, scores
        return part, (*scores[:-3], scores[-3] * copies, part.shape[-2], scores[-1])

    def _regrouped(self, query: Tensor, key: Tensor, value: Tensor, scores: Shape) -> list[Tensor] | None:
        """The three, with the leading axes of these scores. Each product's rows may span a group of their heads."""
        if len(scores) < 3 or self._last.operands[0].shape[-2] != query.shape[-2]:
            return None
        *batch, heads, rows, _ = scores
        group = query.shape[-2] // rows
        if group * rows != query.shape[-2] or heads % group != 0:
            return None
        shared = (*batch, heads // group)
        if any(math.prod(tensor.shape[:-2]) != math.prod(shared) for tensor in (query, key, value)):
            return None
        if math.prod(self._last.outputs[0].shape[:-2]) != math.prod(shared):
            return None
        others = [self._reshaped(tensor, (*shared, *tensor.shape[-2:])) for tensor in (key, value)]
        return [self._reshaped(query, (*scores[:-1], query.shape[-1])), *others]

    def _unrepeated(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The key and the value without their repeated heads, if both repeat them alike."""
        repeats = [self._repetition(tensor) for tensor in (key, value)]
        if not (repeats[0] and repeats[1]) or repeats[0][0] != repeats[1][0]:
            return key, value
        if not query.shape[-3:-2] == key.shape[-3:-2] == value.shape[-3:-2]:
            return key, value
        key, value = (self._add(copy, source) for _, copy, source in filter(None, repeats))
        return key, value

    def _repetition(self, tensor: Tensor) -> tuple[int, Descriptor, Tensor] | None:
        """How many neighbouring heads are copies of each other, and the layer and source that give one of each."""
        layer = self._source(tensor)
        walk = layer and walk_of(layer)
        if not layer or not walk or tensor.info.rank < 3:
            return None
        *batch, heads, rows, columns = tensor.shape
        runs = walk.runs()
        for index, (copies, stride) in enumerate(runs):
            if (
                stride == 0
                and math.prod(size for size, _ in runs[index + 1 :]) == rows * columns
                and heads % copies == 0
            ):
                kept = runs[:index] + runs[index + 1 :]
                single = Walk(tuple(size for size, _ in kept), tuple(step for _, step in kept), walk.offset)
                shape = (*batch, heads // copies, rows, columns)
                return copies, StridedCopyDescriptor(layer.type, *single, shape), layer.operands[0]
        return None

    def _source(self, tensor: Tensor) -> Layer | None:
        """The layer that makes the tensor's values, before any reshapes. It may be a new one."""
        made = {layer.outputs[0]: layer for layer in self.layers}
        while (layer := made.get(tensor) or self._graph.producers.get(tensor)) and not is_dynamic(layer):
            if not isinstance(layer.descriptor, ReshapingDescriptor):
                return layer
            tensor = layer.operands[0]
        return None

    def _reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        return tensor if tensor.shape == shape else self._add(ReshapeDescriptor(shape), tensor)

    def _add(self, descriptor: Descriptor, *inputs: Tensor | None) -> Tensor:
        suffix = "" if isinstance(descriptor, AttentionDescriptor) else f":{len(self.layers)}"
        layer = Layer(descriptor, list(inputs), [], f"fused-{self._last.name}{suffix}")
        layer.outputs = [Tensor(info, layer.name) for info in infer_outputs(descriptor, layer.input_infos)]
        self.layers.append(layer)
        return layer.outputs[0]
