"""How arrays get into and out of a stream's memory."""

import functools
import math
import operator
from typing import Any

import numpy as np

from armnnpy.backends.cpu.memory import ALIGNMENT, address_of
from armnnpy.backends.handles import TensorHandle
from armnnpy.tensor import Array, Shape


class ArenaHandle(TensorHandle):
    """A small tensor, which is copied in and out."""

    def __init__(self, array: Array) -> None:
        self._array = array
        # Binding numpy's own methods saves a Python call each, which tiny models notice.
        self.write = functools.partial(operator.setitem, array, ...)  # type: ignore[method-assign]
        self.read = array.copy  # type: ignore[method-assign]

    def write(self, array: Array) -> None:
        self._array[...] = array

    def read(self) -> Array:
        return self._array.copy()

    def read_into(self, array: Array) -> None:
        array[...] = self._array


class DirectHandle(TensorHandle):
    """A large tensor: kernels read the caller's own array, or write the array that the caller will get."""

    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._columns: list[Array] = []
        """Where this tensor's address is written, in each table of base addresses."""
        self._dtype = dtype
        self.resize(shape)
        self._array: Any = None
        self._given = False
        self._imported: Array | None = None

    def resize(self, shape: Shape) -> None:
        self._shape, self._room = shape, math.prod(shape) * self._dtype.itemsize + ALIGNMENT

    def import_output(self, array: Array | None) -> None:
        self._imported = array

    def attach(self, column: Array) -> None:
        self._columns.append(column)
        if self._array is not None:
            column.fill(address_of(self._array))

    def write(self, array: Array) -> None:
        self._array = array if array.flags.c_contiguous else np.ascontiguousarray(array)
        self._point_at(address_of(self._array))

    def renew(self) -> None:
        """Makes the array for this run's result. It starts on a cache line, so that no store straddles two."""
        self._array, self._given = self._imported, False
        if self._imported is not None:
            self._point_at(address_of(self._imported))
            return
        memory = np.empty(self._room, np.uint8)
        start = address_of(memory)
        skip = -start % ALIGNMENT
        self._array = np.ndarray(self._shape, self._dtype, memory, skip)
        self._point_at(start + skip)

    def release(self) -> None:
        self._array = None

    def _point_at(self, address: int) -> None:
        for column in self._columns:
            column.fill(address)

    def read(self) -> Array:
        array: Array = self._array.copy() if self._given else self._array
        self._given = True
        return array

    def read_into(self, array: Array) -> None:
        if array is not self._array:
            array[...] = self._array
