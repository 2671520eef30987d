"""Matches the names in `input_shapes` with a model's inputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.network import Network
from armnnpy.tensor import Shape, TensorInfo


class FirstShapes(NamedTuple):
    """A shape for each input in order: the one given, or else the file's."""

    main: tuple[Shape, ...]
    signatures: dict[str, tuple[Shape, ...]]
    """The input shapes of each signature that runs another network, by the signature's key."""


def first_shapes(network: Network, given: Mapping[str, Sequence[int]]) -> FirstShapes:
    """The input shapes to plan for first. A name that the main network lacks applies to the other signatures."""
    if not isinstance(given, Mapping):
        raise InvalidArgumentError("input_shapes must map input names to shapes, like {'image': (2, 224, 224, 3)}.")
    others = {key: each.network for key, each in network.signatures.items() if each.network is not network}
    positions = {entry: input_positions(entry, network) for entry in (network, *others.values())}
    shapes = {entry: [tensor.shape for tensor in entry.inputs] for entry in positions}
    for name, shape in given.items():
        owners = [entry for entry in positions if name in positions[entry]]
        if not owners:
            raise unknown_name("input", name, {known: None for names in positions.values() for known in names})
        if not TensorInfo(shape).is_static:
            raise InvalidArgumentError(f"input_shapes needs every size of {name!r}, not {tuple(shape)}.")
        for entry in [network] if network in owners else owners:
            shapes[entry][positions[entry][name]] = TensorInfo(shape).shape
    return FirstShapes(tuple(shapes[network]), {key: tuple(shapes[entry]) for key, entry in others.items()})


def input_positions(entry: Network, model: Network) -> dict[str, int]:
    """Each input's position, by its tensor's name and by the names that signatures give it."""
    positions = {tensor.name: index for index, tensor in enumerate(entry.inputs)}
    for signature in model.signatures.values():
        if signature.network is entry:
            positions = signature.inputs | positions
    return positions
