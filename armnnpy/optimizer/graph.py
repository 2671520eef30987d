"""A network as its passes edit it."""

from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Layer, Network, Tensor


class Graph(Dataflow[Layer]):
    """An index over a specialized network. Edit through it, then `commit`."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.layers)
        self.network = network
        self.outputs = set(network.outputs)
        self._removed: set[Layer] = set()
        self._successors: dict[Layer, list[Layer]] = {}

    def __contains__(self, layer: Layer) -> bool:
        return layer not in self._removed

    def is_dead(self, layer: Layer) -> bool:
        """Whether running the layer has no effect that anything sees."""
        descriptor = layer.descriptor
        return not (descriptor.has_state or descriptor.subnetworks or any(map(self.is_used, layer.outputs)))

    def is_used(self, tensor: Tensor) -> bool:
        return tensor in self.outputs or bool(self.consumers[tensor])

    def private_producer(self, tensor: Tensor | None) -> Layer | None:
        """The layer that makes the tensor, if that is its only output and is read just once."""
        if tensor is None or tensor in self.outputs or len(self.consumers[tensor]) != 1:
            return None
        layer = self.producers.get(tensor)
        return layer if layer is not None and len(layer.outputs) == 1 else None

    def set_inputs(self, layer: Layer, inputs: list[Tensor | None]) -> None:
        self.unlink(layer)
        layer.inputs = inputs
        self.link(layer)

    def set_outputs(self, layer: Layer, outputs: list[Tensor]) -> None:
        for tensor in layer.outputs:
            if self.producers.get(tensor) is layer:
                del self.producers[tensor]
        layer.outputs = outputs
        self.producers.update(dict.fromkeys(outputs, layer))

    def remove(self, layer: Layer, into: Layer | None = None) -> None:
        """Drops a layer. `into` is the one that now does its work."""
        self.unlink(layer)
        self._removed.add(layer)
        if into is not None:
            into.absorb(layer)

    def replace(self, layer: Layer, successor: Layer) -> None:
        """Puts a new layer with the same outputs in another's place. It absorbs that one."""
        self.replace_with_several(layer, [successor], successor)

    def replace_with_several(self, layer: Layer, successors: list[Layer], heir: Layer | None) -> None:
        """Puts new layers, which together make the same outputs, in another's place. The heir absorbs that one."""
        self.remove(layer, into=heir)
        self._successors[layer] = successors
        for successor in successors:
            self.link(successor)

    def prune(self, tensor: Tensor, into: Layer | None = None) -> None:
        """Drops the layers that worked only towards this tensor, if nothing reads it any more."""
        pending = [tensor]
        while pending:
            layer = self.producers.get(pending.pop())
            if layer is not None and layer in self and self.is_dead(layer):
                self.remove(layer, into)
                pending += layer.operands

    def commit(self) -> None:
        layers = (each for layer in self.network.layers for each in self._successors.get(layer, [layer]))
        self.network.layers = [layer for layer in layers if layer in self]
