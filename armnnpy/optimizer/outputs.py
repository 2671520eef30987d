"""Gives a network other outputs, for `load(..., outputs=[...])`."""

import copy
import dataclasses
import difflib
from collections.abc import Sequence
from typing import NamedTuple

from armnnpy.errors import InvalidArgumentError
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.network import Network, Signature, SourceFile, Tensor


class SelectedFile(NamedTuple):
    """The file of a network with other inputs or outputs than the file's own. Its metadata follows them."""

    file: SourceFile
    own_inputs: int
    own_outputs: int
    inputs: Sequence[int]
    outputs: Sequence[int | None]
    """Where each output is among the file's own, if it is one."""

    @property
    def name(self) -> str:
        return self.file.name

    def content(self) -> bytes:
        return self.file.content()

    def metadata(self, inputs: int, outputs: int) -> Metadata:
        packed = self.file.metadata(self.own_inputs, self.own_outputs)
        given = [packed.inputs[position] for position in self.inputs]
        chosen = [TensorMetadata() if position is None else packed.outputs[position] for position in self.outputs]
        return dataclasses.replace(packed, inputs=tuple(given), outputs=tuple(chosen))


def with_outputs(network: Network, names: Sequence[str]) -> Network:
    """A network with the same layers, whose outputs are the named tensors. Its signatures give them by these names."""
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise InvalidArgumentError(f"outputs must be a list of tensor names, like ['embedding'], not {names!r:.60}.")
    chosen = copy.copy(network)
    chosen.weight_store = network.weight_store  # a copy, like a pickle, leaves out this and the file
    chosen.outputs = [tensor_named(network, name) for name in names]
    by_name = {name: position for position, name in enumerate(names)}
    chosen.signatures = {
        key: Signature(chosen, signature.inputs, by_name) if signature.network is network else signature
        for key, signature in network.signatures.items()
    }
    if network.file is not None:
        own = {tensor: position for position, tensor in enumerate(network.outputs)}
        inputs, outputs = range(len(network.inputs)), list(map(own.get, chosen.outputs))
        chosen.file = SelectedFile(network.file, len(network.inputs), len(network.outputs), inputs, outputs)
    return chosen


def tensor_named(network: Network, name: str) -> Tensor:
    """The tensor of this name, or the output to which a signature gives it."""
    named: dict[str, list[Tensor]] = {}
    for tensor in network.tensors():
        named.setdefault(tensor.name, []).append(tensor)
    for signature in network.signatures.values():
        if signature.network is network:
            for alias, position in signature.outputs.items():
                named.setdefault(alias, [network.outputs[position]])
    if name not in named:
        # Converters join the names of fused layers into long ones, so a part of a name is a likely guess.
        nearest = [known for known in named if name in known][-3:] or difflib.get_close_matches(name, named)
        hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
        raise InvalidArgumentError(f"The model has no tensor {name!r}.{hint} `armnnpy inspect --tensors` lists them.")
    if len(named[name]) > 1:
        raise InvalidArgumentError(
            f"{len(named[name])} tensors are named {name!r}. Choose one from armnnpy.parse(model).tensors(), and "
            "give it to that network's add_output."
        )
    return named[name][0]
