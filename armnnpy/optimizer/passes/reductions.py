"""Turning the chains of float operators that spell a statistic or a norm back into one layer."""

from collections.abc import Callable

from armnnpy.descriptor import Descriptor
from armnnpy.layers import LayerNormalizationDescriptor, MeanDescriptor, ReduceDescriptor, ReduceOperation
from armnnpy.layers.common import NO_CLAMP
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.layers.reduction import reduced_shape
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.norm_patterns import Chains, Statistic

_LAST_STEPS = ElementwiseDescriptor, MeanDescriptor
_STATISTICS: dict[ReduceOperation, Callable[[Chains, Tensor], Statistic | None]] = {
    ReduceOperation.STD: Chains.std,
    ReduceOperation.VARIANCE: Chains.variance,
    ReduceOperation.EUCLIDEAN_NORM: Chains.euclidean_norm,
    ReduceOperation.LOGSUMEXP: Chains.logsumexp,
}


def fuse_reductions(graph: Graph) -> None:
    """Replaces each statistic or norm with one layer. It walks backwards, to find a norm before its variance.

    A step of a chain that something else reads stays. The others are absorbed by the new layer.
    """
    for layer in reversed(graph.network.layers):
        if layer not in graph or not isinstance(layer.descriptor, _LAST_STEPS):
            continue
        if found := _as_norm(graph, layer) or _as_statistic(graph, layer):
            fused = Layer(*found, layer.outputs, f"fused-{layer.name}")
            graph.replace(layer, fused)
            for tensor in layer.operands:
                graph.prune(tensor, into=fused)


def _as_norm(graph: Graph, layer: Layer) -> tuple[Descriptor, list[Tensor | None]] | None:
    output = layer.outputs[0]
    norm = Chains(graph, unclamped=layer).norm(output)
    if norm is None or norm.x.info != output.info:
        return None
    activation = getattr(layer.descriptor, "activation", NO_CLAMP)
    descriptor = LayerNormalizationDescriptor(norm.axes, norm.epsilon, norm.center, activation)
    return descriptor, [norm.x, norm.gamma, norm.beta]


def _as_statistic(graph: Graph, layer: Layer) -> tuple[Descriptor, list[Tensor | None]] | None:
    chains, output = Chains(graph), layer.outputs[0]
    for operation, read in _STATISTICS.items():
        if (found := read(chains, output)) and (keep_dims := _keep_dims(found, output)) is not None:
            return ReduceDescriptor(operation, found.axes, keep_dims), [found.x]
    found = None if isinstance(layer.descriptor, MeanDescriptor) else chains.mean(output)
    if found and (keep_dims := _keep_dims(found, output)) is not None:
        return MeanDescriptor(found.axes, keep_dims), [found.x]
    return None


def _keep_dims(statistic: Statistic, output: Tensor) -> bool | None:
    """The value of `keep_dims` that gives the output's shape, or None if neither does."""
    shapes = {reduced_shape(statistic.x.shape, statistic.axes, keep): keep for keep in (False, True)}
    return shapes.get(output.shape)
