"""Turns layers that were wired through slots into an armnnpy Network."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from armnnpy.compat.pyarmnn.slots import IConnectableLayer, IOutputSlot
from armnnpy.compat.pyarmnn.tensors import ConstTensor, to_engine
from armnnpy.descriptor import Descriptor, require
from armnnpy.errors import InvalidArgumentError, LayerValidationError
from armnnpy.layers import ReshapeDescriptor
from armnnpy.network import Network, Tensor
from armnnpy.runtime.storage.package import Package
from armnnpy.tensor import TensorInfo

_T = TypeVar("_T")


class BoundNetwork(NamedTuple):
    """A network, with the binding id of each of its inputs and outputs."""

    network: Network
    input_ids: list[int]
    output_ids: list[int]
    package: Package | None = None
    """The one that it was read from, if any."""


class Builder:
    """What one layer's translation adds to the network with."""

    def __init__(self, bound: BoundNetwork, layer: IConnectableLayer) -> None:
        self.bound, self.name = bound, layer.GetName() or None
        self._slots = layer._outputs

    def declared(self, index: int = 0) -> TensorInfo:
        """The info of an output slot, for layers that cannot do without it."""
        require(self._slots[index].IsTensorInfoSet(), "its output needs SetTensorInfo")
        return to_engine(self._slots[index].GetTensorInfo())

    def step(self, descriptor: Descriptor, *inputs: Any) -> Any:
        """Adds a layer that prepares an operand."""
        return self.bound.network.add(descriptor, *inputs)

    def result(self, descriptor: Descriptor, *inputs: Any, slots: Sequence[int] | None = None) -> Any:
        """Adds the layer that fills the output slots, or these among them, in their quantization."""
        outputs = self.bound.network.add(descriptor, *inputs, name=self.name)
        for tensor, index in zip(_listed(outputs), slots or range(len(self._slots))):
            if self._slots[index].IsTensorInfoSet() and self.declared(index).is_quantized:
                declared = self.declared(index)
                tensor.info = TensorInfo(tensor.shape, declared.dtype, declared.quantization)
        return outputs

    def conform(self, tensor: Tensor, index: int) -> Tensor:
        """Checks a result against its slot. Only axes of size 1 may differ, since Arm NN has no scalars."""
        if not self._slots[index].IsTensorInfoSet():
            return tensor if tensor.shape else self.step(ReshapeDescriptor((1,)), tensor)
        declared = self.declared(index)
        fits = [size for size in tensor.shape if size != 1] == [size for size in declared.shape if size != 1]
        require(fits and tensor.dtype == declared.dtype, f"it gives {tensor.info}, but its slot is set to {declared}")
        if tensor.shape == declared.shape:
            return tensor
        return self.step(ReshapeDescriptor(declared.shape), tensor)


def constant(source: ConstTensor) -> Tensor:
    """A copy, so that the caller may reuse its array, as with Arm NN."""
    if not isinstance(source, ConstTensor) or source.get_memory_area() is None:
        raise TypeError(f"Expected a ConstTensor with data, not {source!r}.")
    info = to_engine(source.GetInfo())
    return Network().add_constant(source.get_memory_area().reshape(info.shape), info.quantization)


def choose(table: Mapping[int, _T], value: int, field: str) -> _T:
    if value not in table:
        raise InvalidArgumentError(f"{field} is {value!r}, which this layer does not take")
    return table[value]


def build(layers: Sequence[IConnectableLayer]) -> BoundNetwork:
    bound, tensors = BoundNetwork(Network(), [], []), dict[IOutputSlot, Tensor]()
    for layer in _in_order(layers):
        builder = Builder(bound, layer)
        try:
            outputs = layer._translate(builder, *(tensors[source] for source in _sources(layer)))
            for index, (slot, tensor) in enumerate(zip(layer._outputs, _listed(outputs))):
                tensors[slot] = builder.conform(tensor, index)
        except (LayerValidationError, InvalidArgumentError) as error:
            raise LayerValidationError(f"In {_describe(layer)}: {error}") from None
    return bound


def _in_order(layers: Sequence[IConnectableLayer]) -> list[IConnectableLayer]:
    needs = {layer: [source._owner for source in _sources(layer)] for layer in layers}
    try:
        ordered = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise LayerValidationError(f"The network has a cycle through {_describe(error.args[1][0])}.") from None
    if len(ordered) != len(layers):
        raise LayerValidationError("A layer is connected to one of another network.")
    return ordered


def _sources(layer: IConnectableLayer) -> list[IOutputSlot]:
    sources = [slot.GetConnection() for slot in layer._inputs]
    if None in sources:
        raise LayerValidationError(f"Input slot {sources.index(None)} of {_describe(layer)} is not connected.")
    return [source for source in sources if source is not None]


def _describe(layer: IConnectableLayer) -> str:
    return f"layer {layer.GetName()!r}" if layer.GetName() else f"the layer with GUID {layer.GetGuid()}"


def _listed(outputs: Any) -> list[Tensor]:
    return [outputs] if isinstance(outputs, Tensor) else list(outputs or ())
