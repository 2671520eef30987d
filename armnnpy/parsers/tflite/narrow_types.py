"""Computed tensors of bfloat16, int4, uint4 and int2. Each is held in a wider type, and rounded when it is written."""

from collections.abc import Mapping

from tflite import TensorType

from armnnpy.errors import UnsupportedError
from armnnpy.layers import BitcastDescriptor, CastDescriptor
from armnnpy.layers.narrow_formats import INTEGER_RANGES, NarrowDescriptor, NarrowFormat
from armnnpy.network import Layer, Tensor
from armnnpy.parsers.tflite.tensors import INT2, UINT4

NARROW_FORMATS = {
    TensorType.BFLOAT16: NarrowFormat.BFLOAT16,
    TensorType.INT4: NarrowFormat.INT4,
    UINT4: NarrowFormat.UINT4,
    INT2: NarrowFormat.INT2,
}


def with_narrowing(layer: Layer, formats: Mapping[Tensor, NarrowFormat]) -> list[Layer]:
    """The layer, and after it one that rounds each of its outputs that has a narrow format."""
    _require_same_meaning(layer, formats)
    layers = [layer]
    for position, output in enumerate(layer.outputs):
        if output in formats:
            layer.outputs[position] = wide = Tensor(output.info, f"{output.name}:wide")
            layers.append(Layer(NarrowDescriptor(formats[output]), [wide], [output], f"{layer.name}:{position}/Narrow"))
    return layers


def _require_same_meaning(layer: Layer, formats: Mapping[Tensor, NarrowFormat]) -> None:
    """Refuses what depends on a tensor's width: reading its bits, and wrapping an integer around."""
    narrow = [formats[tensor] for tensor in (*layer.operands, *layer.outputs) if tensor in formats]
    if not narrow:
        return
    is_integer_cast = isinstance(layer.descriptor, CastDescriptor) and all(t.dtype.kind in "iu" for t in layer.operands)
    wraps = is_integer_cast and any(formats.get(tensor) in INTEGER_RANGES for tensor in layer.outputs)
    if wraps or isinstance(layer.descriptor, BitcastDescriptor):
        raise UnsupportedError(
            f"The {layer} depends on the bits of {narrow[-1]} values, which armnnpy holds in a wider type. "
            "Export the model with a float cast or QUANTIZE in its place."
        )
