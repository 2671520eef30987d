"""Fixing a layer's descriptor and output shapes once its inputs are known."""

import dataclasses
from collections.abc import Sequence

from armnnpy.descriptor import LateDescriptor, check_arity, check_strings, infer_outputs, require
from armnnpy.errors import InvalidArgumentError, LayerValidationError
from armnnpy.network import Layer, Tensor, invalid_layer
from armnnpy.options import Limits
from armnnpy.sizes import has_sizes, is_fixed
from armnnpy.tensor import UNKNOWN, TensorInfo


def resolve(layer: Layer, inputs: Sequence[Tensor | None]) -> Layer:
    """A copy of the layer that reads these tensors, with new outputs of the shapes that follow from them.

    Outputs keep their declared type and quantization. Their shapes are unknown if an input's is, or if
    a late field is not a constant.
    """
    layer = dataclasses.replace(layer, inputs=list(inputs))
    try:
        _bind_late_fields(layer)
        infos = _output_infos(layer)
    except (LayerValidationError, InvalidArgumentError) as error:
        raise invalid_layer(layer, error) from None
    layer.outputs = [Tensor(info, tensor.name, index=tensor.index) for tensor, info in zip(layer.outputs, infos)]
    return layer


def is_dynamic(layer: Layer) -> bool:
    """Whether a shape or a field of the layer is known only during a run."""
    return isinstance(layer.descriptor, LateDescriptor) or not all(
        tensor.info.is_static for tensor in (*layer.operands, *layer.outputs)
    )


def has_open_sizes(layer: Layer) -> bool:
    """Whether a shape or a field of the layer is a run-time size."""
    shapes = (tensor.shape for tensor in (*layer.operands, *layer.outputs))
    return not all(is_fixed(*shape) for shape in shapes) or has_sizes(layer.descriptor)


def check_sizes(layer: Layer, limits: Limits) -> None:
    """Raises a LimitError if a resolved layer makes too large a tensor, as an output or on the way."""
    inner = () if is_dynamic(layer) else layer.descriptor.intermediates(layer.input_infos)
    for info in (*(tensor.info for tensor in layer.outputs), *inner):
        limits.check_tensor(info, layer)


def _bind_late_fields(layer: Layer) -> None:
    if isinstance(layer.descriptor, LateDescriptor):
        count = len(layer.descriptor.fields)
        values = [tensor.data for tensor in layer.inputs[-count:] if tensor and tensor.data is not None]
        if len(values) == count:
            layer.descriptor, layer.inputs = layer.descriptor.bind(values), layer.inputs[:-count]


def _output_infos(layer: Layer) -> list[TensorInfo]:
    descriptor, declared = layer.descriptor, [tensor.info for tensor in layer.outputs]
    unknown = [TensorInfo([UNKNOWN] * max(info.rank, 1), info.dtype, info.quantization) for info in declared]
    if isinstance(descriptor, LateDescriptor):
        check_arity(descriptor.template, layer.inputs[: -len(descriptor.fields)])
        return unknown
    if not all(tensor.info.is_static for tensor in layer.operands):
        check_arity(descriptor, layer.inputs)
        return unknown
    inferred = infer_outputs(descriptor, layer.input_infos)
    check_strings(descriptor, declared)
    require(len(inferred) == len(declared), f"it gives {len(inferred)} outputs, not {len(declared)}")
    for found, stated in zip(inferred, declared):
        if found.dtype != stated.dtype and not descriptor.has_free_output_type:
            raise LayerValidationError(f"it gives {found.dtype}, but its output is declared as {stated.dtype}")
    return [TensorInfo(found.shape, stated.dtype, stated.quantization) for found, stated in zip(inferred, declared)]
