"""What the kernel families plan their calls with."""

import itertools
import math
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from armnnpy.backends.cpu.codegen.calls import Scratch
from armnnpy.backends.cpu.memory import ALIGNMENT, ConstantPool, address_of
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Span, is_fixed
from armnnpy.tensor import Array, Shape, TensorInfo
from armnnpy.utils.integers import align, ceil_div

T = TypeVar("T")

BARRIER_CYCLES = 2500
"""About what it costs to hand a task to other threads and wait for them."""

_CHUNKS_PER_THREAD, _LEAST_CHUNK_CYCLES, _LEAST_CHUNK_UNITS = 4, 50_000, 4


_SHARED_BYTES = 32 << 10
"""The size from which a constant's packed copy is shared between programs."""


@dataclass(eq=False)
class Packing:
    """What one scheduler packed, for others to use while the source's memory lasts."""

    source: weakref.ref[Array]
    packed: Any
    pool: ConstantPool


Packings = weakref.WeakValueDictionary[Hashable, Packing]
"""A backend's packed constants, which its signatures and plans share."""


class Scheduler:
    """One for each run of neighbouring layers."""

    def __init__(self, target: Target, threads: int, packings: Packings | None = None) -> None:
        self.target, self.threads = target, threads
        self.constants = ConstantPool()
        self._packed: dict[Hashable, tuple[Array, Any]] = {}
        self._shared = Packings() if packings is None else packings
        self._used: list[Packing] = []

    def zeros(self, shape: Shape, dtype: DTypeLike) -> Array:
        """Aligned memory for a packed constant."""
        return self.constants.zeros(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    def constant(self, array: Array) -> Array:
        packed = self.zeros(array.shape, array.dtype)
        packed[...] = array
        return packed

    def once(self, source: Array, layout: Hashable, pack: Callable[[], T]) -> T:
        """Packs the same memory in the same layout only once, for the steps of a recurrent layer or for signatures."""
        key = address_of(source), source.shape, source.strides, source.dtype, layout
        if key not in self._packed:
            result = self._share(source, key, pack) if source.nbytes >= _SHARED_BYTES else pack()
            self._packed[key] = source, result  # holding the source keeps its address from being used again
        packed: T = self._packed[key][1]
        return packed

    def _share(self, source: Array, key: Hashable, pack: Callable[[], Any]) -> Any:
        packing = self._shared.get(key)
        if packing is None or packing.source() is None:
            owner = source.base if isinstance(source.base, np.ndarray) else source
            packing = self._shared[key] = Packing(weakref.ref(owner), pack(), self.constants)
        self.constants.borrow_from(packing.pool)
        self._used.append(packing)
        return packing.packed

    def forget_sources(self) -> None:
        """Lets go of the arrays that were packed."""
        self._packed.clear()

    def ways(self, cycles: float, most: int) -> int:
        """Into how many chunks, at most `most`, work of this length is worth splitting."""
        return max(min(self.threads, most, int(cycles / BARRIER_CYCLES / 2)), 1)


def chunk_count(ways: int, cycles: float, units: int) -> int:
    """How many chunks `ways` threads get. Long work has several for each, so that a fast core can take over some."""
    finer = ways * _CHUNKS_PER_THREAD
    is_long = ways > 1 and cycles >= finer * _LEAST_CHUNK_CYCLES and units >= finer * _LEAST_CHUNK_UNITS
    return finer if is_long else ways


class ScratchSpace:
    """Lays out the buffers that one chunk uses together."""

    def __init__(self) -> None:
        self._end = 0

    def view(self, shape: Shape, dtype: DTypeLike) -> View:
        tensor = Scratch(TensorInfo(shape, dtype), position=self._end)
        self._end += align(tensor.info.nbytes, ALIGNMENT)
        return View.of(tensor)


def split_span(count: int, ways: int, unit: int = 1) -> list[Span]:
    """`count` indices, at least `unit`, in nearly equal parts. None is shorter than `unit`, unless it is empty.

    Only a run-time count leaves empty parts.
    """
    units = count // unit
    if is_fixed(count):
        starts = [part.start for part in split_range(units * unit, ways, unit)]
    else:
        starts = [units * way // ways * unit for way in range(ways)]
    parts = [Span(start, stop - start) for start, stop in itertools.pairwise([*starts, count])]
    return [part for part in parts if part.count != 0]


def split_range(count: int, ways: int, multiple: int = 1) -> list[range]:
    """`range(count)` in at most `ways` nearly equal pieces, which start at multiples of `multiple`."""
    units = ceil_div(count, multiple)
    bounds = [min(ceil_div(units * way, ways) * multiple, count) for way in range(ways + 1)]
    return [range(start, stop) for start, stop in itertools.pairwise(bounds) if start < stop]
