"""How much work a layer is, for reports."""

import math

from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer


def multiply_adds(layer: Layer) -> int:
    """The multiply-adds of a convolution, matrix product, attention or recurrent layer, padding included.

    Masked keys count too. Other layers, and 3D transposed convolutions, count as 0.
    """
    if (
        len(layer.operands) < 2
        or is_dynamic(layer)
        or not all(t.info.size for t in (*layer.outputs, *layer.operands[:2]))
    ):
        return 0
    x, weights, *_ = (tensor.info for tensor in layer.operands)
    match layer.type:
        case "Convolution2d" | "Convolution3d" | "FullyConnected":
            filters = weights.shape[-1 if layer.type == "Convolution3d" else 0]
            fields = 8 // getattr(layer.descriptor, "bits", 8)  # packed weights have several in a byte
            return layer.outputs[0].info.size * weights.size * fields // filters
        case "DepthwiseConvolution2d":
            return layer.outputs[0].info.size * weights.size // weights.shape[3]
        case "TransposeConvolution2d":
            return x.size * weights.size // _input_channels(layer)
        case "Attention":
            output = layer.outputs[0].info
            keys = math.prod(weights.shape[-2:]) // x.shape[-1]
            return output.size // output.shape[-1] * keys * (x.shape[-1] + output.shape[-1])
        case "BatchMatMul":
            # Whichever way the operands are transposed, their matrices have rows x depth and depth x columns values.
            output = layer.outputs[0].info
            depth = math.isqrt(math.prod(x.shape[-2:] + weights.shape[-2:]) // math.prod(output.shape[-2:]))
            return output.size * depth
    if any(word in layer.type.lower() for word in ("lstm", "rnn", "svdf")):
        matrices = [tensor for tensor in layer.operands[1:] if tensor.is_constant and tensor.info.rank == 2]
        return x.size // x.shape[-1] * sum(tensor.info.size for tensor in matrices)
    return 0


def arithmetic(layer: Layer) -> str:
    """The element type in which a layer with multiply-adds multiplies. A hybrid layer quantizes its input first."""
    x, weights = layer.operands[:2]
    if x.dtype.kind == "f" and weights.dtype.kind == "f":
        return x.dtype.name
    return "int16" if x.dtype.name == "int16" else "int8"


def bytes_moved(layer: Layer) -> int:
    """The bytes of each of the layer's tensors, once. That is too many for a gather, which reads only a part."""
    return sum(tensor.info.nbytes for tensor in {*layer.operands, *layer.outputs})


def _input_channels(layer: Layer) -> int:
    return layer.operands[0].shape[1 if getattr(layer.descriptor, "layout", None) == "nchw" else -1]
