"""Turns the state that a model passes out and in again into variables, for `load(..., carry=...)`."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.layers import AssignVariableDescriptor, QuantizeDescriptor, ReadVariableDescriptor
from armnnpy.network import Layer, Network, Signature, Tensor, Variable
from armnnpy.optimizer.input_shapes import first_shapes
from armnnpy.optimizer.outputs import SelectedFile
from armnnpy.tensor import UNKNOWN, TensorInfo

Shapes = Mapping[str, Sequence[int]]


class _Port(NamedTuple):
    """An input or an output of one of a model's networks."""

    network: Network
    position: int


class _Ports:
    """A model's inputs and outputs, by their signatures' names for them and by their tensors' names."""

    def __init__(self, model: Network) -> None:
        self.networks = list(dict.fromkeys([model, *(each.network for each in model.signatures.values())]))
        self.inputs: dict[str, list[_Port]] = {}
        self.outputs: dict[str, list[_Port]] = {}
        for network in self.networks:
            own = [each for each in model.signatures.values() if each.network is network]
            self._add(self.inputs, network, network.inputs, [each.inputs for each in own])
            self._add(self.outputs, network, network.outputs, [each.outputs for each in own])

    def matches(self, source: str, target: str) -> list[tuple[_Port, _Port]]:
        """Each input of the first name with each output of the second that can feed it."""
        pairs = [(given, made) for given in self.inputs[source] for made in self.outputs[target]]
        return [(given, made) for given, made in pairs if _fits(_output(made).info, _input(given).info)]

    @staticmethod
    def _add(
        ports: dict[str, list[_Port]], network: Network, tensors: list[Tensor], aliases: list[dict[str, int]]
    ) -> None:
        positions = {tensor.name: position for position, tensor in enumerate(tensors) if tensor.name}
        for names in aliases:
            positions |= names
        for name, position in positions.items():
            ports.setdefault(name, []).append(_Port(network, position))


def with_carried_state(model: Network, carry: object, input_shapes: Shapes) -> tuple[Network, Shapes]:
    """A network in which the carried inputs and outputs are variables, and the `input_shapes` of its other inputs."""
    ports = _Ports(model)
    first = first_shapes(model, input_shapes)
    shapes = {model: first.main} | {model.signatures[key].network: own for key, own in first.signatures.items()}
    variables: dict[tuple[str, TensorInfo], Variable] = {}
    reads: dict[_Port, Variable] = {}
    writes: dict[_Port, dict[Variable, None]] = {}
    for source, target in _names(ports, carry).items():
        for given, made in ports.matches(source, target):
            info = _input(given).info
            if (source, info) not in variables:
                held = TensorInfo(shapes[given.network][given.position], info.dtype, info.quantization)
                variables[source, info] = Variable(source, held)
            variable = reads.setdefault(given, variables[source, info])
            writes.setdefault(made, {})[variable] = None
    rewritten = {network: _with_variables(network, reads, writes) for network in ports.networks}
    result = rewritten[model]
    result.signatures = {
        key: Signature(
            rewritten[each.network],
            _renumbered(each.inputs, _kept(each.network, each.network.inputs, reads)),
            _renumbered(each.outputs, _kept(each.network, each.network.outputs, writes)),
        )
        for key, each in model.signatures.items()
    }
    if model.file is not None:
        inputs, outputs = _kept(model, model.inputs, reads), _kept(model, model.outputs, writes)
        result.file = SelectedFile(model.file, len(model.inputs), len(model.outputs), inputs, outputs)
    left = {name: shape for name, shape in input_shapes.items() if not reads.keys() >= set(ports.inputs[name])}
    return result, left


def _names(ports: _Ports, carry: object) -> dict[str, str]:
    """The name of the output that feeds each carried input."""
    if carry is True:
        names = {name: name for name in ports.inputs if name in ports.outputs and ports.matches(name, name)}
        if not names:
            raise InvalidArgumentError(
                "carry=True found no output with the name, shape and type of an input. "
                "Name the pairs, as in carry={'state_in': 'state_out'}."
            )
        return names
    if not isinstance(carry, Mapping) or not all(isinstance(name, str) for pair in carry.items() for name in pair):
        raise InvalidArgumentError(f"carry must be True, or map input names to output names, not {carry!r:.60}.")
    fed: dict[_Port, str] = {}
    for source, target in carry.items():
        if source not in ports.inputs:
            raise unknown_name("input", source, ports.inputs)
        if target not in ports.outputs:
            raise unknown_name("output", target, ports.outputs)
        if not ports.matches(source, target):
            raise InvalidArgumentError(
                f"The output {target!r} is {_output(ports.outputs[target][0]).info}, so it cannot feed the input "
                f"{source!r}, which is {_input(ports.inputs[source][0]).info}. Carry pairs of one shape and type."
            )
        for port in ports.inputs[source]:
            if fed.setdefault(port, source) != source:
                raise InvalidArgumentError(f"{fed[port]!r} and {source!r} are the same input. Carry it once.")
    return dict(carry)


def _with_variables(
    network: Network, reads: Mapping[_Port, Variable], writes: Mapping[_Port, Mapping[Variable, None]]
) -> Network:
    """Each variable is read as late and assigned as early as it can be, so that a backend may update it in place."""
    unread = {_input(port): variable for port, variable in reads.items() if port.network is network}
    unassigned: dict[Tensor, list[Variable]] = {}
    for port, variables in writes.items():
        if port.network is network:
            unassigned.setdefault(_output(port), []).extend(variables)
    result = copy.copy(network)
    result.weight_store = network.weight_store  # a copy, like a pickle, leaves this out
    result.inputs = [network.inputs[position] for position in _kept(network, network.inputs, reads)]
    result.outputs = [network.outputs[position] for position in _kept(network, network.outputs, writes)]
    result.dynamic_axes = {tensor: axes for tensor, axes in network.dynamic_axes.items() if tensor not in unread}
    result.layers = []
    used = {*network.outputs, *(tensor for layer in network.layers for tensor in layer.operands)}

    def read(tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            if (variable := unread.pop(tensor, None)) and tensor in used:
                result.layers.append(Layer(ReadVariableDescriptor(variable), [], [tensor], f"read:{variable}"))

    def assign(tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            for variable in unassigned.pop(tensor, ()):
                read([tensor, *(given for given, own in unread.items() if own is variable)])
                result.layers += _assignment(variable, tensor)

    for layer in network.layers:
        read(layer.operands)
        result.layers.append(layer)
        assign(layer.outputs)
    assign(list(unassigned))
    read(result.outputs)
    return result


def _assignment(variable: Variable, value: Tensor) -> list[Layer]:
    """The layers that store the value, in the variable's own quantization."""
    layers, name = [], f"assign:{variable}"
    if (own := variable.info.quantization) and own != value.info.quantization:
        requantize = QuantizeDescriptor(value.dtype.name, own)
        requantized = Tensor(variable.info, name)
        layers.append(Layer(requantize, [value], [requantized], f"requantize:{variable}"))
        value = requantized
    return [*layers, Layer(AssignVariableDescriptor(variable), [value], [], name)]


def _fits(made: TensorInfo, given: TensorInfo) -> bool:
    sizes = zip(made.shape, given.shape)
    same_shape = made.rank == given.rank and all(size in (wanted, UNKNOWN) for size, wanted in sizes)
    return same_shape and (made.dtype, made.is_quantized) == (given.dtype, given.is_quantized)


def _input(port: _Port) -> Tensor:
    return port.network.inputs[port.position]


def _output(port: _Port) -> Tensor:
    return port.network.outputs[port.position]


def _kept(network: Network, tensors: Sequence[Tensor], carried: Mapping[_Port, object]) -> list[int]:
    return [position for position in range(len(tensors)) if _Port(network, position) not in carried]


def _renumbered(names: Mapping[str, int], kept: list[int]) -> dict[str, int]:
    return {name: kept.index(position) for name, position in names.items() if position in kept}
