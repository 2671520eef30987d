"""The maps from each tensor to the layers that write and read it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from armnnpy.network import Layer, Tensor

L = TypeVar("L", bound=Layer)


class Dataflow(Generic[L]):
    """An index over layers, which a pass keeps up to date as it adds and removes them."""

    def __init__(self, layers: Iterable[L] = ()) -> None:
        self.producers: dict[Tensor, L] = {}
        """Where several layers each write a part of a tensor, the last of them."""
        self.consumers: defaultdict[Tensor, list[L]] = defaultdict(list)
        """A layer is listed once for each input that is the tensor."""
        for layer in layers:
            self.link(layer)

    def link(self, layer: L) -> None:
        self.producers.update(dict.fromkeys(layer.outputs, layer))
        for tensor in layer.operands:
            self.consumers[tensor].append(layer)

    def unlink(self, layer: L) -> None:
        """Forgets what the layer reads. It stays the producer of its outputs until another is linked."""
        for tensor in layer.operands:
            self.consumers[tensor].remove(layer)

    def has_one_consumer(self, tensor: Tensor) -> bool:
        return len(set(self.consumers[tensor])) == 1
