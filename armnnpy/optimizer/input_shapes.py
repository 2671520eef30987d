"""Matches the names in `input_shapes` with a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.network import Network, Tensor
from armnnpy.tensor import UNKNOWN, Shape, TensorInfo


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
        for entry in [network] if network in owners else owners:
            shapes[entry][positions[entry][name]] = TensorInfo(shape).shape
    return FirstShapes(tuple(shapes[network]), {key: tuple(shapes[entry]) for key, entry in others.items()})


def with_open_axes(network: Network, given: FirstShapes) -> tuple[Network, FirstShapes]:
    """The network with each axis that is given as -1 made dynamic, and the shapes with its own size there."""
    entries = {network: given.main} | {network.signatures[key].network: own for key, own in given.signatures.items()}
    if not any(UNKNOWN in shape for shapes in entries.values() for shape in shapes):
        return network, given
    copies, firsts = {}, {}
    for entry, shapes in entries.items():
        copies[entry] = opened = Network.__new__(Network)
        vars(opened).update(vars(entry), dynamic_axes=dict(entry.dynamic_axes))
        firsts[entry] = tuple(_open(opened, tensor, shape) for tensor, shape in zip(entry.inputs, shapes))
    signatures = network.signatures.items()
    copies[network].signatures = {key: replace(each, network=copies[each.network]) for key, each in signatures}
    others = {key: firsts[network.signatures[key].network] for key in given.signatures}
    return copies[network], FirstShapes(firsts[network], others)


def _open(network: Network, tensor: Tensor, shape: Shape) -> Shape:
    if UNKNOWN not in shape:
        return shape
    if len(shape) != tensor.info.rank:
        raise InvalidArgumentError(f"Input {tensor.name!r} has rank {tensor.info.rank}, so it cannot take {shape}.")
    axes = {axis for axis, size in enumerate(shape) if size == UNKNOWN}
    network.dynamic_axes[tensor] = tuple(sorted(axes.union(network.dynamic_axes.get(tensor, ()))))
    return tuple(own if size == UNKNOWN else size for size, own in zip(shape, tensor.shape))


def input_positions(entry: Network, model: Network) -> dict[str, int]:
    """Each input's position, by its tensor's name and by the names that signatures give it."""
    positions = {tensor.name: index for index, tensor in enumerate(entry.inputs)}
    for signature in model.signatures.values():
        if signature.network is entry:
            positions = signature.inputs | positions
    return positions
