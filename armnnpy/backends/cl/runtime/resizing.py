"""What a plan with run-time sizes does when its input's size changes: it works out numbers, and seldom allocates."""

import functools
import itertools
import operator
from collections.abc import Callable, Collection, Sequence
from ctypes import c_size_t
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.run_time import SizeSlots, keep_within
from armnnpy.backends.cl.runtime.memory import GrowingMemory, PinnedMemory, spare_bytes
from armnnpy.backends.cl.runtime.queue import Command, Queue
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.sizes import binder, evaluator, is_fixed
from armnnpy.tensor import Shape, TensorInfo

_UPLOADING = "take the input's size"


class _Numbers(NamedTuple):
    """Every number that follows from the open axes, as one list with a part for each use."""

    evaluate: Callable[..., list[int]]
    slots: slice
    """The contents of the buffer of sizes."""
    cells: slice
    """The grids of launches and the counts of loops."""
    needs: slice
    """The bytes that each growing buffer must hold."""
    shapes: list[tuple[Callable[[Shape], None], slice]]
    """Each function given to `watch`, with its shape."""


class Resizer:
    """One stream's buffers, grids and tables of run-time size. They are all listed before the first `resize`."""

    def __init__(self, queue: Queue, slots: SizeSlots, max_allocation: int, total_bytes: int) -> None:
        self._queue, self._slots, self._max_allocation, self._total_bytes = queue, slots, max_allocation, total_bytes
        self.sizes = GrowingMemory()
        """The buffer in which kernels find their sizes."""
        self._cells: dict[int, c_size_t] = {}
        self._buffers: dict[GrowingMemory, int] = {}
        self._capacities: list[int] = []
        self._tables: dict[SizeTable, tuple[GrowingMemory, Callable[..., tuple[object, ...]]]] = {}
        self._watchers: list[tuple[Callable[[Shape], None], Shape]] = []
        self._pinned: PinnedMemory | None = None
        self._upload: list[Command] = []

    def cell(self, size: int) -> c_size_t:
        """A `size_t` for a prepared call into the driver. Each `resize` writes the size's new value in it."""
        return c_size_t(size) if is_fixed(size) else self._cells.setdefault(size, c_size_t())

    def buffer(self, nbytes: int) -> GrowingMemory:
        """A new buffer, which each `resize` makes at least this large."""
        keep_within(nbytes, self._max_allocation)
        memory = GrowingMemory()
        self._buffers[memory] = nbytes
        self._capacities.append(0)
        return memory

    def table(self, table: SizeTable) -> GrowingMemory:
        """The buffer of a table, which each `resize` computes and uploads."""
        if table not in self._tables:
            self._tables[table] = self.buffer(table.info.nbytes), binder(table.sizes)
        return self._tables[table][0]

    def watch(self, shape: Shape, resize: Callable[[Shape], None]) -> None:
        """Has `resize` called with the shape's present value, after the buffers have grown."""
        self._watchers.append((resize, shape))

    def resize(self, axes: Sequence[int]) -> None:
        """Takes the size of each open axis, and brings every cell, buffer and table up to date."""
        queue, numbers = self._queue, self._numbers
        queue.run(())  # raises in a forked child, which may lack the pinned memory
        values = numbers.evaluate(*axes)
        for cell, value in zip(self._cells.values(), values[numbers.cells]):
            cell.value = value
        if any(map(operator.gt, values[numbers.needs], self._capacities)):
            self._grow(values[numbers.needs])
        if self._slots:
            pinned = self._pinned or self._allocate_sizes()
            pinned.array[:] = values[numbers.slots]
            queue.run(self._upload)
        for resize, part in numbers.shapes:
            resize(tuple(values[part]))
        for table, (memory, bind) in self._tables.items():
            array = np.ascontiguousarray(table.compute(*bind(*axes)), table.dtype)
            queue.lent.append(array)
            queue.run([queue.copy(memory.handle, array, to_device=True, wait=False, action=_UPLOADING)])

    def close(self) -> None:
        """Lets go of the memory. The queue must be finished afterwards."""
        pinned, self._pinned = self._pinned, None
        self._buffers, self._tables, self._watchers = {}, {}, []
        vars(self).pop("_numbers", None)
        if pinned:
            pinned.close()

    @functools.cached_property
    def _numbers(self) -> _Numbers:
        parts: list[Collection[int]] = [self._slots, self._cells, self._buffers.values()]
        parts += [shape for _, shape in self._watchers]
        ends = itertools.accumulate(map(len, parts), initial=0)
        slots, cells, needs, *shapes = itertools.starmap(slice, itertools.pairwise(ends))
        watchers = [(resize, part) for (resize, _), part in zip(self._watchers, shapes)]
        return _Numbers(evaluator(list(itertools.chain(*parts))), slots, cells, needs, watchers)

    def _allocate_sizes(self) -> PinnedMemory:
        queue = self._queue
        with queue.device.blame(_UPLOADING):
            pinned = PinnedMemory(queue, TensorInfo((len(self._slots),), "int32"))
            self.sizes.grow(queue.device, pinned.array.nbytes)
        self._upload = [queue.copy(self.sizes.handle, pinned.array, to_device=True, wait=False, action=_UPLOADING)]
        self._pinned = pinned
        return pinned

    def _grow(self, needs: Sequence[int]) -> None:
        """Gives each buffer its needed bytes, and spare ones as far as the limits allow.

        Those that are still large enough also grow, so that few runs pay for allocating.
        """
        spares = list(map(spare_bytes, needs))
        free_bytes = max(self._total_bytes - sum(needs), 0)
        share = min(free_bytes / sum(spares), 1)
        with self._queue.device.blame(f"allocate {sum(needs):,} bytes for an input of this size"):
            for number, (memory, need, spare) in enumerate(zip(self._buffers, needs, spares)):
                wanted = min(need + int(spare * share), self._max_allocation)
                if wanted > self._capacities[number]:
                    self._capacities[number] = 0  # in case the allocation fails
                    memory.grow(self._queue.device, wanted)
                    self._capacities[number] = wanted
