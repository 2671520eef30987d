"""The table from descriptors to their lowering."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from armnnpy.compiler.ir.expr import ELEMENT_TYPES
from armnnpy.compiler.ir.kernels import MAX_ELEMENTS, Kernel
from armnnpy.compiler.ir.layer import DeclinedError, LoweredLayer
from armnnpy.descriptor import Descriptor
from armnnpy.network import Layer, Tensor
from armnnpy.tensor import Array, type_name

Lowering = Callable[..., Iterable[Kernel]]
L = TypeVar("L", bound=Lowering)

Reference = Callable[[Layer], list[Array] | None]
"""Gives the reference backend's outputs for a layer whose inputs are all constants."""

LOWERINGS: dict[type[Descriptor], Lowering] = {}
_USING_REFERENCE: set[Lowering] = set()


def lowers(*descriptors: type[Descriptor], uses_reference: bool = False) -> Callable[[L], L]:
    """Registers `function(descriptor, output, *inputs)`, which yields kernels. Several outputs come as a list.

    With `uses_reference` it also gets the keyword `reference`, from which it can fill a table of results.
    """

    def register(function: L) -> L:
        LOWERINGS.update(dict.fromkeys(descriptors, function))
        if uses_reference:
            _USING_REFERENCE.add(function)
        return function

    return register


def need(condition: object, reason: str) -> None:
    if not condition:
        raise DeclinedError(reason)


def lowering_for(descriptor: Descriptor) -> Lowering | None:
    return next((LOWERINGS[kind] for kind in type(descriptor).__mro__ if kind in LOWERINGS), None)


def lower(layer: Layer, reference: Reference) -> LoweredLayer:
    """The kernels of a layer that the reference takes. Raises DeclinedError if it has none."""
    lowering = lowering_for(layer.descriptor)
    if lowering is None:
        raise DeclinedError(f"{layer.type} has no accelerated kernel")
    need_addressable([*layer.operands, *layer.outputs])
    inner = layer.descriptor.intermediates(layer.input_infos)
    need(all(info.nbytes <= MAX_ELEMENTS for info in inner), f"its padded input has over {MAX_ELEMENTS:,} bytes")
    if lowering in _USING_REFERENCE:
        lowering = functools.partial(lowering, reference=reference)
    outputs: Any = layer.outputs[0] if len(layer.outputs) == 1 else layer.outputs
    return as_lowered(layer, lowering(layer.descriptor, outputs, *layer.inputs))


def need_addressable(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        need(tensor.dtype.name in ELEMENT_TYPES, f"it has no {type_name(tensor.dtype)} kernels")
        need(tensor.info.size > 0, "it has an empty tensor")
        need(tensor.info.size <= MAX_ELEMENTS, f"a tensor has over {MAX_ELEMENTS:,} elements")


def as_lowered(layer: Layer, kernels: Iterable[Kernel]) -> LoweredLayer:
    fields = {each.name: getattr(layer, each.name) for each in dataclasses.fields(Layer)}
    return LoweredLayer(**fields, kernels=[kernel for kernel in kernels if kernel.output.size])
