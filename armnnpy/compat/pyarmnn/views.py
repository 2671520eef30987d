"""The descriptors that place several tensors within a larger one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from armnnpy.compat.errors import require_type
from armnnpy.compat.pyarmnn.tensors import TensorShape


@dataclass(slots=True)
class _Views:
    """Where each of several tensors starts within a larger one."""

    numViews: int = 0
    numDimensions: int = 4
    _origins: dict[tuple[int, int], int] = field(default_factory=dict, init=False)

    def GetNumViews(self) -> int:
        return self.numViews

    def GetNumDimensions(self) -> int:
        return self.numDimensions if self.numViews else 0

    def GetViewOrigin(self, idx: int) -> list[int]:
        return self._row(self._origins, idx)

    def SetViewOriginCoord(self, view: int, coord: int, value: int) -> None:
        self._origins[self._place(view, coord)] = value

    def _row(self, table: dict[tuple[int, int], int], view: int) -> list[int]:
        return [table.get(self._place(view, axis), 0) for axis in range(self.numDimensions)]

    def _place(self, view: int, coord: int) -> tuple[int, int]:
        if not (0 <= view < self.numViews and 0 <= coord < self.numDimensions):
            raise RuntimeError(f"There are {self.numViews} views of rank {self.numDimensions}: no ({view}, {coord}).")
        return view, coord


@dataclass(slots=True)
class ConcatDescriptor(_Views):
    _axis: int = field(default=1, init=False)

    def GetConcatAxis(self) -> int:
        return self._axis

    def SetConcatAxis(self, concatAxis: int) -> None:
        self._axis = concatAxis


@dataclass(slots=True)
class SplitterDescriptor(_Views):
    _sizes: dict[tuple[int, int], int] = field(default_factory=dict, init=False)

    def GetViewSizes(self, idx: int) -> list[int]:
        return self._row(self._sizes, idx)

    def SetViewSize(self, view: int, coord: int, value: int) -> None:
        self._sizes[self._place(view, coord)] = value

    def GetOrigins(self) -> ConcatDescriptor:
        origins = ConcatDescriptor(self.numViews, self.numDimensions)
        origins._origins = dict(self._origins)
        return origins


def CreateDescriptorForConcatenation(shapes: Sequence[TensorShape], concatenationDimension: int) -> ConcatDescriptor:
    for shape in shapes:
        require_type(shape, TensorShape)
    axis = concatenationDimension
    others = {tuple(size for at, size in enumerate(shape) if at != axis) for shape in shapes}
    if len(others) != 1 or not all(0 <= axis < shape.GetNumDimensions() for shape in shapes):
        raise RuntimeError(f"The shapes must each have a dimension {axis}, and be equal in all the others.")
    descriptor, start = ConcatDescriptor(len(shapes), shapes[0].GetNumDimensions()), 0
    descriptor.SetConcatAxis(axis)
    for view, shape in enumerate(shapes):
        descriptor.SetViewOriginCoord(view, axis, start)
        start += shape[axis]
    return descriptor
