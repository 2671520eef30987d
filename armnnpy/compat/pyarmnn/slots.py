"""Layers and their slots: a graph that may be wired in any order, and is translated when it is optimized."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from armnnpy.compat.errors import require_type
from armnnpy.compat.pyarmnn.tensors import TensorInfo

_guids = itertools.count(1)
_T = TypeVar("_T")


class IInputSlot:
    def __init__(self) -> None:
        self._source: IOutputSlot | None = None

    def GetConnection(self) -> "IOutputSlot | None":
        return self._source


class IOutputSlot:
    def __init__(self, owner: "IConnectableLayer", index: int) -> None:
        self._owner, self._index = owner, index
        self._info: TensorInfo | None = None
        self._targets: list[IInputSlot] = []

    def __len__(self) -> int:
        return len(self._targets)

    def __getitem__(self, index: int) -> IInputSlot:
        return self.GetConnection(index)

    def __iter__(self) -> Iterator[IInputSlot]:
        return iter(self._targets)

    def Connect(self, destination: IInputSlot) -> int:
        require_type(destination, IInputSlot)
        if destination._source is not None:
            raise RuntimeError("That input slot already has a connection. Disconnect it first.")
        destination._source = self
        self._targets.append(destination)
        return len(self._targets) - 1

    def Disconnect(self, slot: IInputSlot) -> None:
        if slot in self._targets:
            self._targets.remove(slot)
            slot._source = None

    def GetNumConnections(self) -> int:
        return len(self._targets)

    def GetConnection(self, index: int) -> IInputSlot:
        return _item(self._targets, index, "connections")

    def SetTensorInfo(self, tensorInfo: TensorInfo) -> None:
        require_type(tensorInfo, TensorInfo)
        self._info = TensorInfo(tensorInfo)

    def GetTensorInfo(self) -> TensorInfo:
        return self._info or TensorInfo()

    def IsTensorInfoSet(self) -> bool:
        return self._info is not None

    def CalculateIndexOnOwner(self) -> int:
        return self._index

    def GetOwningLayerGuid(self) -> int:
        return self._owner.GetGuid()


class IConnectableLayer:
    """`translate` takes a Builder and the tensors of the input slots, and gives those of the output slots."""

    def __init__(self, name: str | None, translate: Callable[..., Any], inputs: int, outputs: int) -> None:
        self._name, self._translate, self._guid = name or "", translate, next(_guids)
        self._inputs = [IInputSlot() for _ in range(inputs)]
        self._outputs = [IOutputSlot(self, index) for index in range(outputs)]

    def GetName(self) -> str:
        return self._name

    def GetGuid(self) -> int:
        return self._guid

    def GetNumInputSlots(self) -> int:
        return len(self._inputs)

    def GetNumOutputSlots(self) -> int:
        return len(self._outputs)

    def GetInputSlot(self, index: int) -> IInputSlot:
        return _item(self._inputs, index, "input slots")

    def GetOutputSlot(self, index: int = 0) -> IOutputSlot:
        return _item(self._outputs, index, "output slots")


def _item(items: Sequence[_T], index: int, plural: str) -> _T:
    if not 0 <= index < len(items):
        raise ValueError(f"Invalid index {index}: there are {len(items)} {plural}.")
    return items[index]
