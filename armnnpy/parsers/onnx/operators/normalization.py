"""Operators that scale values by a statistic of their neighbours."""

from collections.abc import Sequence

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported

_NCHW = layers.DataLayout.NCHW


@operator("BatchNormalization")
def _batch_normalization(node: Node) -> Value:
    supported(not node.get("training_mode") and not any(node.wanted[1:]), "in training mode")
    supported(node.get("spatial", 1), "with statistics for each position")
    x, gamma, beta, mean, variance = node.operands
    descriptor = layers.BatchNormalizationDescriptor(node["epsilon"], layout=_NCHW)
    return x.apply(descriptor, *(each.cast(x.dtype) for each in (mean, variance, beta, gamma)))


@operator("InstanceNormalization")
def _instance_normalization(node: Node) -> Value:
    x, gamma, beta = node.operands
    descriptor = layers.LayerNormalizationDescriptor(tuple(range(2, x.rank)), node["epsilon"])
    return x.apply(descriptor, *(fn.reshape(each, (-1, *[1] * (x.rank - 2))) for each in (gamma, beta)))


@operator("LayerNormalization")
def _layer_normalization(node: Node) -> Value | Sequence[Value | None]:
    return node.expand() if any(node.wanted[1:]) else _normalized(node, center=True)


@operator("RMSNormalization")
def _rms_normalization(node: Node) -> Value:
    return _normalized(node, center=False)


def _normalized(node: Node, center: bool) -> Value:
    x, axis, dtype = node.x, node["axis"], node.input(1).dtype
    axes = tuple(range(axis, 0) if axis < 0 else range(axis, x.rank))
    descriptor = layers.LayerNormalizationDescriptor(axes, node["epsilon"], center)
    return x.cast(dtype).apply(descriptor, node.input(1), node.optional(2))


@operator("LpNormalization")
def _lp_normalization(node: Node) -> Value:
    x, axis = node.x, node["axis"]
    supported(node["p"] in (1, 2), "for p other than 1 and 2")
    operation, terms = ("sum", fn.unary("abs", x)) if node["p"] == 1 else ("euclidean_norm", x)
    norm = fn.reduce(operation, terms, axis, keep_dims=True)
    return x / fn.where(norm.compare("equal", 0), x.like(1), norm)


@operator("LRN")
def _local_response_normalization(node: Node) -> Value:
    x, size = node.x, node["size"]
    alpha, beta, bias = node["alpha"] / size, node["beta"], node["bias"]
    if size % 2 and x.rank == 4:
        return x.apply(layers.NormalizationDescriptor(size // 2, alpha, beta, bias, layout=_NCHW))
    ones, others = (1,) * x.rank, ((0, 0),) * (x.rank - 2)
    window, pads = (1, size, *ones[2:]), ((0, 0), ((size - 1) // 2, size // 2), *others)
    descriptor = layers.ReduceWindowDescriptor(layers.ReduceOperation.SUM, window, ones, ones, pads=pads)
    return x / ((x * x).apply(descriptor, x.like(0)) * alpha + bias).combine("power", beta)
