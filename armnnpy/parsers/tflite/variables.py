"""A model's variables. A file refers to them through handles, which are followed while it is parsed."""

import dataclasses
from collections.abc import Hashable, Iterable

from armnnpy.layers import AssignVariableDescriptor, ReadVariableDescriptor
from armnnpy.layers.control import of_unknown_shape
from armnnpy.network import Network, Variable
from armnnpy.tensor import TensorInfo


class Variables:
    def __init__(self) -> None:
        self._named: dict[Hashable, Variable] = {}
        self._assigned: dict[Variable, list[TensorInfo]] = {}

    def get(self, key: tuple[str, ...], info: TensorInfo) -> Variable:
        """The variable, which takes the type of its first use."""
        return self._named.setdefault(key, Variable(key[-1], info))

    def note_assignment(self, variable: Variable, value: TensorInfo) -> None:
        self._assigned.setdefault(variable, []).append(value)

    def settle(self, networks: Iterable[Network]) -> None:
        """Gives each variable the shape of what is assigned to it, or an unknown one if that varies."""
        settled = {}
        for variable, values in self._assigned.items():
            varies = len({value.shape for value in values}) > 1
            shape = of_unknown_shape(values[0]).shape if varies else values[0].shape
            settled[variable] = Variable(variable.name, variable.info.with_shape(shape))
        for network in networks if settled else ():
            for layer in network.layers:
                use = layer.descriptor
                if isinstance(use, ReadVariableDescriptor | AssignVariableDescriptor) and use.variable in settled:
                    layer.descriptor = dataclasses.replace(use, variable=settled[use.variable])
