"""Which element types make sense together, and which arithmetic they select, on any backend."""

from enum import Enum, auto

import numpy as np

from armnnpy.descriptor import Descriptor
from armnnpy.layers.convolution import Convolution2dDescriptor, FullyConnectedDescriptor
from armnnpy.network import Layer
from armnnpy.tensor import TensorInfo


class Rounding(Enum):
    """How an integer sum of products becomes output steps. LiteRT's reference has no one rule."""

    DOUBLE = auto()
    """`fixed_point.rescale` of a 32-bit sum."""
    SHORT = auto()
    """`fixed_point.rescale_wide` of a 64-bit sum."""
    EXACT = auto()
    """A float64 product, with ties away from zero."""
    EVEN = auto()
    """A float32 product, with ties to even, as ONNX has it."""


def check_weighted_types(layer: Layer) -> str | None:
    """Why the input, weights and bias of a convolution or matrix product do not belong together."""
    (x, weights, *bias), output = (tensor.info for tensor in layer.operands), layer.outputs[0].info
    if x.dtype.kind == "f":
        if any(info.dtype.kind != "f" for info in (output, *bias)):
            return "a float input needs a float bias and output"
        if weights.dtype.kind != "f" and not (weights.dtype == "int8" and weights.is_quantized):
            return "a float input needs float or quantized int8 weights"
        return None
    if output.dtype == "int32" and x.dtype == weights.dtype == "int8" and not bias:
        return None
    if not (x.is_quantized and weights.is_quantized and output.is_quantized):
        return "an integer input, its weights and its output all need a quantization"
    if np.ndim(x.scale) or np.ndim(output.scale):
        return "only its weights may have a scale for each channel"
    kinds, biases = (("int8", "int16"), ("int32", "int64")) if x.dtype == "int16" else ((x.dtype.name,), ("int32",))
    if weights.dtype not in kinds or any(info.dtype not in biases for info in bias):
        return f"a {x.dtype} input needs {' or '.join(kinds)} weights and an {' or '.join(biases)} bias"
    return None


def multiplies_stored_values(output: TensorInfo) -> bool:
    """Whether zero points are ignored. Hybrid weights are symmetric, and int32 results are plain sums."""
    return output.dtype.kind == "f" or output.dtype == "int32"


def is_hybrid(x: TensorInfo, weights: TensorInfo) -> bool:
    """Whether a float input meets integer weights, and so is quantized in each run."""
    return x.dtype.kind == "f" and weights.dtype.kind != "f"


def quantizes_asymmetrically(descriptor: Descriptor, x: TensorInfo, weights: TensorInfo) -> bool:
    """Whether a hybrid layer gives its input a zero point."""
    if isinstance(descriptor, Convolution2dDescriptor):
        grouped = descriptor.layout.to_nhwc(x.shape)[3] != descriptor.filter_shape(weights)[3]
        return descriptor.asymmetric_inputs or grouped or bool(np.ptp(weights.scale))
    return getattr(descriptor, "asymmetric_inputs", True)


def has_pixel_ranges(descriptor: Descriptor, x: TensorInfo, weights: TensorInfo) -> bool:
    """Whether a hybrid layer quantizes each pixel by its own range. Each output must then read only its own pixel."""
    if not (isinstance(descriptor, Convolution2dDescriptor) and descriptor.pixel_ranges):
        return False
    window = descriptor.window(x, weights)
    return window.size == window.stride == (1, 1) and not any(map(any, window.pads))


def sums_are_wide(x: TensorInfo, bias: TensorInfo | None) -> bool:
    """Whether integer sums have 64 bits rather than wrapping at 32."""
    return x.dtype == "int16" and (bias is None or bias.dtype == "int64")


def rounding_of(descriptor: Descriptor, x: TensorInfo, bias: TensorInfo | None) -> Rounding:
    if getattr(descriptor, "ties_to_even", False):
        return Rounding.EVEN
    if isinstance(descriptor, FullyConnectedDescriptor) and not descriptor.rounds_twice:
        return Rounding.EXACT
    return Rounding.SHORT if sums_are_wide(x, bias) else Rounding.DOUBLE


def check_per_tensor(layer: Layer) -> str | None:
    """Why the layer's quantized tensors do not each have one positive scale, or None."""
    for tensor in (*layer.operands, *layer.outputs):
        quantization = tensor.info.quantization
        if quantization is not None and (quantization.axis is not None or quantization.scale == 0):
            return f"it takes one positive scale for each tensor, not {quantization}"
    return None
