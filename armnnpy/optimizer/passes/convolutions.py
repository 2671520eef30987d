"""Patterns of several layers that are one convolution."""

import dataclasses

import numpy as np

from armnnpy.layers import (
    BatchNormalizationDescriptor,
    BatchToSpaceNdDescriptor,
    BinaryOperation,
    Convolution2dDescriptor,
    DataLayout,
    DepthwiseConvolution2dDescriptor,
    ElementwiseBinaryDescriptor,
    FullyConnectedDescriptor,
    SpaceToBatchNdDescriptor,
    TransposeConvolution2dDescriptor,
)
from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.tensor import Array, TensorInfo

_Sliding = Convolution2dDescriptor | DepthwiseConvolution2dDescriptor
_Weighted = _Sliding | TransposeConvolution2dDescriptor | FullyConnectedDescriptor


def fold_batch_norms(graph: Graph) -> None:
    """A float32 batch normalization becomes part of the weights and bias of the layer before it."""
    for layer in graph.network.layers:
        norm = layer.descriptor
        if not isinstance(norm, BatchNormalizationDescriptor):
            continue
        producer = graph.private_producer(layer.inputs[0])
        if producer is None or not isinstance(weighted := producer.descriptor, _Weighted) or weighted.activation:
            continue
        statistics, parameters = _float_constants(layer), _float_constants(producer)
        if not statistics or not parameters or getattr(weighted, "layout", DataLayout.NHWC) is not norm.layout:
            continue
        mean, variance, beta, gamma = (array.ravel() for array in statistics)
        weights, bias = parameters[0], parameters[1].ravel() if len(parameters) > 1 else 0
        with np.errstate(all="ignore"):
            factor = gamma / np.sqrt(variance + norm.epsilon)
        if not np.isfinite(factor).all():
            continue
        by_channel = isinstance(weighted, DepthwiseConvolution2dDescriptor)
        scaled = weights * (factor if by_channel else factor.reshape(-1, *[1] * (weights.ndim - 1)))
        constants = _constant(scaled), _constant((bias - mean) * factor + beta)
        producer.descriptor = dataclasses.replace(weighted, activation=norm.activation)
        graph.set_inputs(producer, [producer.inputs[0], *constants])
        graph.set_outputs(producer, layer.outputs)
        graph.remove(layer, into=producer)


def fold_biases(graph: Graph) -> None:
    """A float32 constant that is added to each channel becomes the bias of the layer before it, if that has none."""
    for layer in graph.network.layers:
        addition = layer.descriptor
        if not isinstance(addition, ElementwiseBinaryDescriptor) or addition.operation is not BinaryOperation.ADD:
            continue
        source, bias = sorted(layer.operands, key=lambda tensor: tensor.is_constant)
        producer = graph.private_producer(source)
        if bias.data is None or producer is None or not isinstance(weighted := producer.descriptor, _Weighted):
            continue
        if weighted.activation or getattr(weighted, "layout", DataLayout.NHWC) is not DataLayout.NHWC:
            continue
        is_plain = len(producer.operands) == 2 and producer.operands[1].is_constant and not is_dynamic(producer)
        if not is_plain or any(tensor.dtype != "float32" for tensor in (*producer.operands, source)):
            continue
        is_row = bias.info.rank <= source.info.rank and all(size == 1 for size in bias.shape[:-1])
        if is_row and bias.data.size in (1, source.shape[-1]):
            values = np.broadcast_to(bias.data.ravel(), source.shape[-1:])
            producer.descriptor = dataclasses.replace(weighted, activation=addition.activation)
            graph.set_inputs(producer, [*producer.operands, _constant(values)])
            graph.set_outputs(producer, layer.outputs)
            graph.remove(layer, into=producer)


def form_dilated_convolutions(graph: Graph) -> None:
    """A convolution between a space-to-batch and its inverse is a dilated one. TensorFlow exports them that way."""
    for last in graph.network.layers:
        if not isinstance(last.descriptor, BatchToSpaceNdDescriptor):
            continue
        middle = graph.private_producer(last.inputs[0])
        first = graph.private_producer(middle.inputs[0]) if middle is not None and middle.inputs else None
        if first is None or middle is None or (dilated := _dilated(first, middle, last)) is None:
            continue
        middle.descriptor = dilated
        graph.set_inputs(middle, [first.inputs[0], *middle.inputs[1:]])
        graph.set_outputs(middle, last.outputs)
        graph.remove(first, into=middle)
        graph.remove(last, into=middle)


def _dilated(first: Layer, middle: Layer, last: Layer) -> _Sliding | None:
    """The one descriptor that does the work of all three layers, if there is one."""
    split, convolution, join = first.descriptor, middle.descriptor, last.descriptor
    assert isinstance(join, BatchToSpaceNdDescriptor)
    if not isinstance(split, SpaceToBatchNdDescriptor) or not isinstance(convolution, _Sliding):
        return None
    if split.block_shape != join.block_shape or not split.layout is convolution.layout is join.layout:
        return None
    if len(split.block_shape) != 2 or convolution.stride != (1, 1) or any(map(is_dynamic, (first, middle, last))):
        return None
    x, weights = middle.operands[:2]
    requantizes = any(each.operands[0].info.quantization != each.outputs[0].info.quantization for each in (first, last))
    # A hybrid layer quantizes each batch by its own range, so its result depends on the split.
    if requantizes or (x.dtype.kind == "f" and weights.dtype.kind != "f"):
        return None
    own = convolution.window(x.info, weights.info).pads
    pads = np.array(split.pads) + np.array(own) * np.array(split.block_shape)[:, None] - np.array(join.crops)
    if pads.min() < 0:
        return None
    dilation = np.multiply(convolution.dilation, split.block_shape)
    return dataclasses.replace(convolution, dilation=dilation.tolist(), padding=pads.tolist())


def _float_constants(layer: Layer) -> list[Array]:
    """The layer's weights in float64. Empty unless they are constants and the whole layer is float32."""
    arrays = [tensor.data for tensor in layer.operands[1:] if tensor.data is not None]
    floats = all(tensor.dtype == "float32" for tensor in (*layer.operands, *layer.outputs))
    if not floats or is_dynamic(layer) or len(arrays) != len(layer.operands) - 1:
        return []
    return [array.astype(np.float64) for array in arrays]


def _constant(values: Array) -> Tensor:
    return Tensor(TensorInfo(values.shape), data=values.astype(np.float32))
