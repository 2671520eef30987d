"""Layers that touch variables or run other networks."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.network import Layer, Network, Tensor, Variable
from armnnpy.tensor import UNKNOWN, TensorInfo


@frozen
class ReadVariableDescriptor(Descriptor):
    """A variable's value at this point of the run."""

    has_state = True
    takes_strings = True

    variable: Variable

    def infer(self) -> TensorInfo:
        return self.variable.info


@frozen
class AssignVariableDescriptor(Descriptor):
    """Replaces a variable's value. Only a variable whose shape has a -1 can change its size."""

    has_state = True
    takes_strings = True

    variable: Variable

    def infer(self, value: TensorInfo) -> list[TensorInfo]:
        held = self.variable.info
        fits = value.dtype == held.dtype and (not held.is_static or value.size == held.size)
        require(fits, f"the variable {self.variable.name!r} is fixed as {held}, and cannot take {value}")
        return []


@frozen
class BranchingDescriptor(Descriptor):
    """Runs one of its networks on the inputs after the first. A plan works out the shapes of the outputs."""

    takes_strings = True

    def choose(self, selector: int) -> int:
        """The index among `subnetworks` of the one to run."""
        raise NotImplementedError

    def infer(self, selector: TensorInfo, *operands: TensorInfo) -> list[TensorInfo]:
        require(selector.size == 1 and selector.dtype.kind in "biu", "the first input must be one bool or integer")
        require(self.subnetworks, "it needs a branch")
        results = [tensor.info for tensor in self.subnetworks[0].outputs]
        for branch in self.subnetworks:
            _require_types(branch.inputs, operands, "a branch's inputs")
            _require_types(branch.outputs, results, "a branch's outputs")
        return list(map(of_unknown_shape, results))


@frozen
class IfDescriptor(BranchingDescriptor):
    """Runs one of two networks. The first input is the condition, and the others go to the chosen branch."""

    then_branch: Network
    else_branch: Network

    @property
    def subnetworks(self) -> Sequence[Network]:
        return self.then_branch, self.else_branch

    def choose(self, selector: int) -> int:
        return 0 if selector else 1


@frozen
class CaseDescriptor(BranchingDescriptor):
    """Runs the branch that the first input numbers, on the other inputs. An index out of range picks the last."""

    branches: tuple[Network, ...]

    @property
    def subnetworks(self) -> Sequence[Network]:
        return self.branches

    def choose(self, selector: int) -> int:
        return selector if 0 <= selector < len(self.branches) else len(self.branches) - 1


@frozen
class WhileDescriptor(Descriptor):
    """Replaces its inputs with the body's outputs for as long as the condition holds, and gives their last values.

    A plan sets `grows` when it finds that the values keep changing their shapes.
    """

    takes_strings = True

    condition: Network
    body: Network
    grows: bool = False

    @property
    def subnetworks(self) -> Sequence[Network]:
        return self.condition, self.body

    @cached_property
    def changing(self) -> list[int]:
        """The positions of the values that the body does not just pass on."""
        return [index for index, (old, new) in enumerate(zip(self.body.inputs, self.body.outputs)) if old is not new]

    @cached_property
    def growing(self) -> "WhileDescriptor":
        """This loop with `grows` set. It is cached, so that all plans share one `step` network."""
        return dataclasses.replace(self, grows=True)

    @cached_property
    def step(self) -> Network:
        """One round as a network: the body, then the condition. Its outputs are the changing values and the test."""
        step, copies = Network(self.body.name), dict(zip(self.condition.inputs, self.body.outputs))
        step.inputs, step.weight_store = self.body.inputs, self.body.weight_store
        step.shapes_recur = not self.grows
        step.layers = [*self.body.layers, *copy_layers(self.condition, copies, "again:")]
        verdict = [copies.get(tensor, tensor) for tensor in self.condition.outputs]
        step.outputs = [self.body.outputs[position] for position in self.changing] + verdict
        return step

    def infer(self, *values: TensorInfo) -> list[TensorInfo]:
        _require_types(self.condition.inputs, values, "the condition's inputs")
        _require_types(self.condition.outputs, [TensorInfo((), "bool")], "the condition's outputs")
        _require_types(self.body.inputs, values, "the body's inputs")
        _require_types(self.body.outputs, values, "the body's outputs")
        return list(map(of_unknown_shape, values))


@frozen
class SetItemDescriptor(Descriptor):
    """A copy of `items` with `item`, whose first size is 1, in place of the one at `index`."""

    def infer(self, items: TensorInfo, index: TensorInfo, item: TensorInfo) -> TensorInfo:
        require(index.size == 1 and item.shape == (1, *items.shape[1:]), "it needs one index and one item")
        return items


@dataclasses.dataclass(eq=False, kw_only=True)
class InlinedLayer(Layer):
    """A loop or a branch whose networks are already planned, at fixed shapes. It has absorbed their layers."""

    networks: list[Network]
    """One for each of the descriptor's `subnetworks`."""
    positions: list[int]
    """Where each of its outputs is among those of the networks. It leaves out the outputs that nothing reads."""
    original: Layer
    """What a backend gets instead, if it steers the networks from Python."""


def with_inner_layers(layers: Iterable[Layer]) -> Iterator[Layer]:
    for layer in layers:
        yield layer
        for network in layer.networks if isinstance(layer, InlinedLayer) else ():
            yield from with_inner_layers(network.layers)


def copy_layers(network: Network, copies: dict[Tensor, Tensor], prefix: str) -> list[Layer]:
    """Copies of a network's layers, with its tensors replaced as `copies` says. New outputs are added to `copies`."""
    layers = []
    for layer in network.layers:
        inputs = [tensor and copies.get(tensor, tensor) for tensor in layer.inputs]
        outputs = [copies.setdefault(tensor, dataclasses.replace(tensor, index=None)) for tensor in layer.outputs]
        layers.append(Layer(layer.descriptor, inputs, outputs, prefix + layer.name))
    return layers


def of_unknown_shape(info: TensorInfo) -> TensorInfo:
    return info.with_shape([UNKNOWN] * max(info.rank, 1))


def _require_types(tensors: Sequence[Tensor], wanted: Sequence[TensorInfo], role: str) -> None:
    found, needed = ([each.dtype.name for each in listed] for listed in (tensors, wanted))
    require(found == needed, f"{role} must be ({', '.join(needed)}), not ({', '.join(found)})")
