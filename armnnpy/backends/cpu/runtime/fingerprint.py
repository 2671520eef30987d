"""Digests of layers that cover everything their machine code and packed weights depend on."""

import dataclasses
import enum
import hashlib
import marshal
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from armnnpy.layers.control import InlinedLayer
from armnnpy.network import Layer, Network, Tensor, Variable
from armnnpy.tensor import Array, TensorInfo

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_STABLE_FORMAT = 2  # later versions of marshal depend on which objects are shared


class UnknownValueError(Exception):
    """A layer holds something whose meaning no digest can cover, such as code from another package."""


class Fingerprinter:
    """Reads each constant only once."""

    def __init__(self, digests: dict[Tensor, bytes]) -> None:
        self._digests = digests
        self.tensors: dict[Tensor, int] = {}
        self.variables: dict[Variable, int] = {}
        """Both are numbered in the order that they were met."""

    def digest(self, layers: Sequence[Layer], needed: Collection[Tensor] = ()) -> str:
        """The same for layers that differ only in their names."""
        digest = hashlib.sha256()
        for layer in layers:
            tensors = [None if t is None else (self._tensor(t), t in needed) for t in (*layer.inputs, *layer.outputs)]
            facts = self._plain(layer.descriptor), len(layer.inputs), len(layer.absorbed), tensors
            inner = (
                (layer.positions, list(map(self._network, layer.networks))) if isinstance(layer, InlinedLayer) else None
            )
            digest.update(marshal.dumps((facts, inner), _STABLE_FORMAT))
        return digest.hexdigest()

    def _network(self, network: Network) -> object:
        inputs, layers = list(map(self._tensor, network.inputs)), self.digest(network.layers)
        return inputs, layers, list(map(self._tensor, network.outputs))

    def _tensor(self, tensor: Tensor) -> tuple[int, bytes]:
        if tensor not in self._digests:
            facts = marshal.dumps(self._plain((tensor.info, tensor.data)), _STABLE_FORMAT)
            self._digests[tensor] = hashlib.sha256(facts).digest()
        return self.tensors.setdefault(tensor, len(self.tensors)), self._digests[tensor]

    def _plain(self, value: object) -> Any:
        """The value in types that marshal takes."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if isinstance(value, TensorInfo):
            return self._plain(value.shape), value.dtype.str, value.quantization and vars(value.quantization)
        if isinstance(value, np.ndarray | np.generic):
            return _array_facts(np.asarray(value))
        if isinstance(value, tuple | list):
            return tuple(map(self._plain, value))
        if isinstance(value, Variable):
            return self.variables.setdefault(value, len(self.variables)), self._plain(value.info)
        if isinstance(value, np.dtype | enum.Enum):
            return str(value)
        if isinstance(value, Network):  # only the planned networks of an InlinedLayer are ever compiled
            return None
        if dataclasses.is_dataclass(value) and kind.__module__.startswith("armnnpy."):
            return kind.__qualname__, [self._plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
        raise UnknownValueError(kind.__qualname__)


def _array_facts(array: Array) -> object:
    if array.dtype.hasobject:
        raise UnknownValueError("objects")
    return array.shape, array.dtype.str, hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).digest()
