"""Recognizes attention in the layers that converters write for it, from its last product back to its first."""

import math
from dataclasses import dataclass, field

from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    BatchMatMulDescriptor,
    BinaryOperation,
    ComparisonDescriptor,
    ComparisonOperation,
    ElementwiseBinaryDescriptor,
    SelectDescriptor,
    SoftmaxDescriptor,
)
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.norm_patterns import scalar_of
from armnnpy.optimizer.walks import walk_of
from armnnpy.tensor import Shape


@dataclass
class Match:
    """What lies between attention's two products."""

    steps: list[Layer] = field(default_factory=list)
    """From the last product back to the first."""
    scale: float = 1.0
    soft_cap: float = 0.0
    mask: Tensor | None = None
    masked_shape: Shape | None = None
    """The shape of the scores where the mask meets them."""
    masked_score: float = -math.inf
    mask_is_inverted: bool = False
    """Whether a bool mask is true where it hides a key."""
    safe_softmax: bool = False
    scores_are_transposed: bool = False
    """Whether the first product is `key @ query^T`."""


class AttentionReader:
    """Follows a product's left side backwards. Each private method takes its step, if the step is there."""

    def __init__(self, graph: Graph, product: Layer) -> None:
        self._graph, self._match = graph, Match([product])
        self._tensor = product.operands[0]
        self._keys = self._tensor.shape[-1]

    def read(self) -> Match | None:
        last = self._match.steps[0]
        if not _is_float_product(last) or getattr(last.descriptor, "transpose_left", False):
            return None
        self._zeros_for_nan()
        return self._match if self._softmax() and (self._masked_scores() or self._scores()) else None

    def _zeros_for_nan(self) -> None:
        """`where(x != x, 0, x)`, as PyTorch's exporter ends a softmax."""
        layer = self._producer()
        if layer and layer.descriptor == SelectDescriptor():
            condition, zero, weights = layer.operands
            test = self._graph.private_producer(condition)
            is_nan = test and test.descriptor == ComparisonDescriptor(ComparisonOperation.NOT_EQUAL)
            if test and is_nan and test.operands == [weights, weights] and scalar_of(zero) == 0:
                self._match.safe_softmax = True
                self._match.steps.append(test)
                self._take(layer, weights)

    def _softmax(self) -> bool:
        layer = self._producer()
        if layer is None or not isinstance(layer.descriptor, SoftmaxDescriptor):
            return False
        self._match.scale = layer.descriptor.beta
        self._take(layer, layer.operands[0])
        return layer.descriptor.axis in (-1, self._tensor.info.rank - 1)

    def _masked_scores(self) -> bool:
        """Scores with a mask added, or with a negative number where a condition picks it."""
        match, layer = self._match, self._producer()
        if layer is None or match.scale != 1:
            return False
        if layer.descriptor == ElementwiseBinaryDescriptor(BinaryOperation.ADD):
            a, b = layer.operands
            readings = [(a, b, -math.inf, False), (b, a, -math.inf, False)]
        elif layer.descriptor == SelectDescriptor():
            condition, a, b = layer.operands
            readings = [(a, condition, scalar_of(b), False), (b, condition, scalar_of(a), True)]
        else:
            return False
        masked, steps = self._tensor, match.steps
        for scores, mask, masked_score, is_inverted in readings:
            self._match = Match([*steps], 1.0, 0.0, mask, masked.shape, masked_score, is_inverted, match.safe_softmax)
            self._take(layer, scores)
            if masked_score < 0 and scores.info.size == masked.info.size and self._scores():
                return True
        self._match, self._tensor = match, masked
        return False

    def _scores(self) -> bool:
        match = self._match
        self._factors()
        if (layer := self._producer()) and layer.descriptor == ActivationDescriptor(ActivationFunction.TANH):
            if match.scale <= 0:
                return False
            match.soft_cap = match.scale  # and as the scale, it undoes the division by the cap
            self._take(layer, layer.operands[0])
            self._factors()
        if (layer := self._producer()) and _transposes_matrices(layer):
            match.scores_are_transposed = True
            self._keys = layer.operands[0].shape[-1]
            self._take(layer, layer.operands[0])
            self._factors()
        layer = self._producer()
        if layer is None or not _is_float_product(layer):
            return False
        match.steps.append(layer)
        return self._is_private() and math.isfinite(match.scale)

    def _factors(self) -> None:
        while (layer := self._producer()) and (scaled := as_scaled(layer)):
            self._match.scale *= scaled[1]
            self._take(layer, scaled[0])

    def _is_private(self) -> bool:
        """Whether nothing but these steps reads the scores or the weights."""
        steps, graph = self._match.steps, self._graph
        inner = [layer.outputs[0] for layer in steps[1:]]
        if steps[0].operands[1] in inner or self._match.mask in inner:
            return False
        return all(tensor not in graph.outputs and set(graph.consumers[tensor]) <= set(steps) for tensor in inner)

    def _producer(self) -> Layer | None:
        """The layer behind the current tensor, past any reshapes that leave the rows whole."""
        while (layer := self._graph.producers.get(self._tensor)) and not is_dynamic(layer):
            if not isinstance(layer.descriptor, ReshapingDescriptor) or layer.operands[0].shape[-1:] != (self._keys,):
                return layer if self._tensor.dtype == "float32" else None
            self._take(layer, layer.operands[0])
        return None

    def _take(self, layer: Layer, source: Tensor) -> None:
        self._match.steps.append(layer)
        self._tensor = source


def as_scaled(layer: Layer) -> tuple[Tensor, float] | None:
    """`x` and the factor, if the layer multiplies or divides `x` by one finite number that is not zero."""
    if layer.descriptor == ElementwiseBinaryDescriptor(BinaryOperation.MUL):
        readings, exponent = [layer.operands, layer.operands[::-1]], 1
    elif layer.descriptor == ElementwiseBinaryDescriptor(BinaryOperation.DIV):
        readings, exponent = [layer.operands], -1
    else:
        return None
    for x, constant in readings:
        if x.shape == layer.outputs[0].shape and 0 < abs(number := scalar_of(constant)) < math.inf:
            return x, number**exponent
    return None


def _is_float_product(layer: Layer) -> bool:
    if not isinstance(layer.descriptor, BatchMatMulDescriptor) or is_dynamic(layer):
        return False
    return all(tensor.dtype == "float32" and tensor.info.size != 0 for tensor in (*layer.operands, *layer.outputs))


def _transposes_matrices(layer: Layer) -> bool:
    walk, shape = walk_of(layer), layer.operands[0].shape if layer.operands else ()
    if walk is None or len(shape) < 2 or layer.outputs[0].shape[-1:] != shape[-2:-1]:
        return False
    swapped = Walk.over(shape, order=(*range(len(shape) - 2), len(shape) - 1, len(shape) - 2))
    return walk.runs() == swapped.runs()
