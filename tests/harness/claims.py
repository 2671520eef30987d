"""What the accelerated backends claim to run, from the lowering table and their own validators."""

import dataclasses
import enum
import functools
from typing import NamedTuple

import armnnpy as nn
import armnnpy.compiler.lowering
import armnnpy.parsers.tflite.operators
from armnnpy.backends import registry
from armnnpy.backends.support import probe_layer
from armnnpy.compiler.lowering.lower import LOWERINGS, lowering_for
from armnnpy.parsers.tflite.operator import ENTRIES
from harness.examples import EXAMPLES

ACCELERATED = [name for name in registry.backend_ids() if name != "CpuRef"]
ELEMENT_TYPES = ["float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool"]
_QUANTIZATIONS = {
    "uint8": nn.Quantization(0.031, 121),
    "int8": nn.Quantization(0.031, -5),
    "int16": nn.Quantization(0.000123),
}
_WEIGHT_QUANTIZATION = nn.Quantization(0.013)
_SETTINGS = {"activation", "layout", "output_type", "padding"}
"""Enum fields that adjust an operation. Any other enum field chooses one."""


class Claim(NamedTuple):
    """A layer that a backend takes. `stated` tells which inputs keep their type whatever `dtype` is."""

    dtype: str
    descriptor: nn.Descriptor
    inputs: list[nn.TensorInfo | None]
    stated: list[bool]


def operation_of(descriptor):
    """A name such as `Softmax` or `Reduce.sum`."""
    members = [member.name.lower() for member in _choices(descriptor).values()]
    return ".".join([type(descriptor).__name__.removesuffix("Descriptor"), *members])


def takes(backend, layer):
    return bool(_validator(backend).is_layer_supported(layer))


def lowered_descriptors():
    """Each of the package's descriptor classes that has a lowering, less the bases that only group others."""
    found, waiting = set(), list(LOWERINGS)
    while waiting:
        kind = waiting.pop()
        waiting += kind.__subclasses__()
        if kind.__module__.startswith("armnnpy.") and not kind.__subclasses__():
            found.add(kind)
    return found


@functools.cache
def typical_layers():
    """For each operation that has a lowering, the descriptors and inputs to ask the backends about."""
    examples = [*EXAMPLES, *((entry.example, entry.example_inputs) for entry in ENTRIES.values())]
    examples = [(each, inputs) for each, inputs in examples if lowering_for(each) and not each.has_state]
    siblings = [
        (dataclasses.replace(descriptor, **{field: member}), inputs)
        for descriptor, inputs in examples
        for field, chosen in _choices(descriptor).items()
        for member in type(chosen)
    ]
    layers = {}
    for descriptor, inputs in [*examples, *siblings]:
        layers.setdefault(operation_of(descriptor), {}).setdefault(tuple(inputs), descriptor)
    return layers


def claims(backend, operation):
    """Yields one claim for each element type in which the backend takes the operation."""
    for dtype in ELEMENT_TYPES:
        taken = (claim for claim, layer in _candidates(operation, dtype) if takes(backend, layer))
        if claim := next(taken, None):
            yield claim


def claimed_variables(backend):
    """Yields a variable of each element type that the backend can assign."""
    for dtype in ELEMENT_TYPES:
        variable = nn.Variable(dtype, nn.TensorInfo((19,), dtype))
        if takes(backend, probe_layer(nn.AssignVariableDescriptor(variable), [variable.info])):
            yield variable


def _candidates(operation, dtype):
    """Valid layers of one type, quantized ones first."""
    for quantization in dict.fromkeys([_QUANTIZATIONS.get(dtype), None]):
        for operands, descriptor in typical_layers()[operation].items():
            stated = [not isinstance(each, tuple) for each in operands]
            if all(stated) and operands[-1].dtype != dtype:
                continue
            inputs = [x if fixed else nn.TensorInfo(x, dtype, quantization) for x, fixed in zip(operands, stated)]
            if quantization and dtype != "uint8" and descriptor.weight_inputs[:1] == (1,) and len(inputs) == 2:
                inputs[1] = nn.TensorInfo(inputs[1].shape, "int8", _WEIGHT_QUANTIZATION)
            try:
                yield Claim(dtype, descriptor, inputs, stated), probe_layer(descriptor, inputs)
            except nn.LayerValidationError:
                continue


def _choices(descriptor):
    fields = vars(descriptor).items()
    return {name: value for name, value in fields if isinstance(value, enum.Enum) and name not in _SETTINGS}


@functools.cache
def _validator(backend):
    """It opens no device."""
    return registry.create_backend(backend)
