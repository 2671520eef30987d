"""Chooses how finely dynamic-range layers quantize their float inputs."""

import dataclasses

from armnnpy.layers import BatchMatMulDescriptor, Convolution2dDescriptor, FullyConnectedDescriptor
from armnnpy.layers.packed import PackedFullyConnectedDescriptor
from armnnpy.layers.type_rules import is_hybrid
from armnnpy.network import Layer, Network


def with_finer_input_ranges(network: Network) -> Network:
    """A copy whose hybrid layers quantize as LiteRT's default kernels do, with less error than its reference kernels.

    Each input gets a zero point, and a pointwise convolution a range for each pixel. Recurrent layers stay as they
    are, since LiteRT has only the one arithmetic for them.
    """
    finer = Network(network.name)
    finer.inputs, finer.outputs, finer.refusal = network.inputs, network.outputs, network.refusal
    finer.layers = [_finer(layer) for layer in network.layers]
    return finer


def _finer(layer: Layer) -> Layer:
    descriptor, operands = layer.descriptor, [tensor.info for tensor in layer.operands]
    if isinstance(descriptor, PackedFullyConnectedDescriptor):
        return dataclasses.replace(layer, descriptor=dataclasses.replace(descriptor, asymmetric_inputs=True))
    if len(operands) < 2 or not is_hybrid(*operands[:2]):
        return layer
    if isinstance(descriptor, Convolution2dDescriptor):
        descriptor = dataclasses.replace(descriptor, asymmetric_inputs=True, pixel_ranges=True)
    elif isinstance(descriptor, FullyConnectedDescriptor | BatchMatMulDescriptor):
        descriptor = dataclasses.replace(descriptor, asymmetric_inputs=True)
    return dataclasses.replace(layer, descriptor=descriptor)
