"""Reading a layer as a strided walk over its input."""

from armnnpy.layers import (
    GatherDescriptor,
)
from armnnpy.layers.rearranging import RearrangingDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer

_MOVES = RearrangingDescriptor, ReshapingDescriptor, GatherDescriptor


def only_moves(layer: Layer) -> bool:
    """Whether the layer leaves its values as they are stored, and has some to move."""
    source, output = layer.operands[0].info, layer.outputs[0].info
    return not is_dynamic(layer) and output.size > 0 and source.quantization == output.quantization


def walk_of(layer: Layer) -> Walk | None:
    """The order in which the layer reads its input, if all that it does is pick and rearrange."""
    descriptor = layer.descriptor
    if not isinstance(descriptor, _MOVES) or not only_moves(layer):
        return None
    shape = layer.operands[0].shape
    if isinstance(descriptor, GatherDescriptor):
        indices = layer.operands[1].data
        return None if indices is None else descriptor.walk(shape, indices)
    return descriptor.walk(shape) if isinstance(descriptor, RearrangingDescriptor) else Walk.over(shape)
