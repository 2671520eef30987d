"""Plans the networks inside loops and branches ahead of the run, so that a backend can compile them whole."""

import dataclasses
from collections.abc import Callable, Collection, Mapping

from armnnpy.errors import LayerValidationError
from armnnpy.layers.control import InlinedLayer, WhileDescriptor
from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Network, Tensor
from armnnpy.tensor import Shape

_MOST_LAYERS = 20_000
"""Networks that call each other many times could otherwise unfold without end."""


class Inliner:
    """`simplify` gives a copy of a network at these input shapes, after the optimizer's passes."""

    def __init__(self, simplify: Callable[[Network, tuple[Shape, ...]], Network]) -> None:
        self._simplify, self._room = simplify, _MOST_LAYERS

    def inline(self, network: Network) -> None:
        """Replaces each loop or branch of a simplified network with an InlinedLayer, if its shapes are fixed."""
        read = {*network.outputs, *(tensor for layer in network.layers for tensor in layer.operands)}
        network.layers = [self._inlined(layer, read) or layer for layer in network.layers]

    def _inlined(self, layer: Layer, read: Collection[Tensor]) -> InlinedLayer | None:
        descriptor = layer.descriptor
        if not descriptor.subnetworks or is_dynamic(layer):
            return None
        is_loop = isinstance(descriptor, WhileDescriptor)
        given = layer.operands if is_loop else layer.operands[1:]
        changing = descriptor.changing if isinstance(descriptor, WhileDescriptor) else []
        constants = {at: tensor for at, tensor in enumerate(given) if tensor.is_constant and at not in changing}
        networks: list[Network] = []
        for source in descriptor.subnetworks:
            self._room -= len(source.layers) + 1
            if self._room < 0 or source.refusal:
                return None
            try:
                inner = self._simplify(_with_constants(source, constants), tuple(tensor.shape for tensor in given))
            except LayerValidationError:  # it may never run. If it does, its own plan says what is wrong.
                return None
            shapes = [tensor.shape for tensor in inner.outputs]
            if is_loop and not networks:
                fits = inner.outputs[0].info.is_static and inner.outputs[0].info.size == 1
            else:
                fits = shapes == [tensor.shape for tensor in layer.outputs]
            if not fits:
                return None
            self.inline(inner)
            networks.append(inner)
        covered = {each.guid: each for inner in networks for own in inner.layers for each in own.covered}
        positions = [at for at, tensor in enumerate(layer.outputs) if tensor in read]
        outputs, absorbed = [layer.outputs[at] for at in positions], [*layer.absorbed, *covered.values()]
        basics = descriptor, layer.inputs, outputs, layer.name, layer.guid, absorbed
        return InlinedLayer(*basics, networks=networks, positions=positions, original=layer)


def _with_constants(network: Network, constants: Mapping[int, Tensor]) -> Network:
    """A copy that reads constants in place of the inputs at these positions, so that weights passed in are packed."""
    bound = {}
    for at, constant in constants.items():
        own = network.inputs[at]
        bound[own] = Tensor(own.info.with_shape(constant.shape), own.name, constant.data)
    copy = Network(network.name)
    copy.inputs, copy.outputs = network.inputs, [bound.get(tensor, tensor) for tensor in network.outputs]
    copy.layers = [
        dataclasses.replace(layer, inputs=[tensor and bound.get(tensor, tensor) for tensor in layer.inputs])
        for layer in network.layers
    ]
    return copy
