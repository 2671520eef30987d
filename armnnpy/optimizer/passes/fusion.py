"""Folding a layer into a neighbour's descriptor."""

import dataclasses
from typing import Any

from armnnpy.layers import (
    ActivationDescriptor,
    Convolution2dDescriptor,
    DepthwiseConvolution2dDescriptor,
    PadDescriptor,
    PaddingMode,
)
from armnnpy.layers.common import Clamp
from armnnpy.layers.shapes import is_dynamic
from armnnpy.optimizer.graph import Graph


def fold_pads(graph: Graph) -> None:
    """Zeros added around the rows and columns of a convolution's input become its own padding."""
    for layer in graph.network.layers:
        convolution = layer.descriptor
        if not isinstance(convolution, Convolution2dDescriptor | DepthwiseConvolution2dDescriptor):
            continue
        padded, weights = layer.operands[:2]
        pad = graph.producers.get(padded)
        if pad is None or not isinstance(pad.descriptor, PadDescriptor) or is_dynamic(pad) or is_dynamic(layer):
            continue
        source = pad.operands[0]
        batch, *spatial, channels = (pad.descriptor.pads[axis] for axis in convolution.layout.to_nhwc((0, 1, 2, 3)))
        constant = pad.descriptor.mode is PaddingMode.CONSTANT
        adds_zeros = constant and pad.descriptor.stored_value(padded.info) == padded.info.zero_point
        if any(batch + channels) or not adds_zeros or source.info.quantization != padded.info.quantization:
            continue
        own = convolution.window(padded.info, weights.info).pads
        pads = tuple((a[0] + b[0], a[1] + b[1]) for a, b in zip(spatial, own))
        layer.descriptor = dataclasses.replace(convolution, padding=pads)
        graph.set_inputs(layer, [source, *layer.inputs[1:]])
        if not graph.is_used(padded):
            graph.remove(pad, into=layer)


def fuse_activations(graph: Graph) -> None:
    """A ReLU that keeps its input's quantization becomes the `activation` of the layer before it."""
    for layer in graph.network.layers:
        if not isinstance(layer.descriptor, ActivationDescriptor) or (bounds := layer.descriptor.clamp) is None:
            continue
        source = layer.operands[0]
        producer = graph.private_producer(source)
        if producer is None or source.info != layer.outputs[0].info:
            continue
        descriptor: Any = producer.descriptor
        holds_reals = source.dtype.kind == "f" or source.info.is_quantized
        if holds_reals and getattr(descriptor, "activation", None) == Clamp():
            producer.descriptor = dataclasses.replace(descriptor, activation=bounds)
            graph.set_outputs(producer, layer.outputs)
            graph.remove(layer, into=producer)
