"""The memory that the host shares with the emulated DSP: one sparse file, which the DSP maps at a fixed address."""

import contextlib
import mmap
import os
import weakref
from collections import deque

import numpy as np

from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.errors import ExecutionError, LimitError
from armnnpy.system.memory_files import open_memory_file
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

BASE = 0x5000_0000
"""Where the DSP maps the shared memory: above the stack that QEMU gives a program."""
CODE_BYTES = 64 << 20
TOTAL_BYTES = 2 << 30
SLACK = 2 * WIDTH
"""Spare bytes after every tensor. The last vector of a row reads them, and may write them back unchanged."""


class Region:
    """Bytes of the DSP's memory. They are free again once nothing refers to the region."""

    def __init__(self, address: int) -> None:
        self.address = address


class Heap:
    """Hands out one range of addresses, first fit."""

    def __init__(self, start: int, stop: int) -> None:
        self._free = [(start, stop)]
        # Finalizers run in any thread at any time, so all that they do is append here.
        self._dropped: deque[tuple[int, int]] = deque()

    def allocate(self, size: int) -> Region:
        size = align(max(size, 1), WIDTH)
        for number, (start, stop) in enumerate(self._free):
            if stop - start >= size:
                self._free[number] = start + size, stop
                region = Region(start)
                weakref.finalize(region, self._dropped.append, (start, start + size)).atexit = False
                return region
        raise LimitError(
            f"The emulated Hexagon has no room for {size:,} more bytes in its {TOTAL_BYTES >> 30} GiB. "
            "Use smaller inputs, fewer streams or another backend."
        )

    def reclaim(self) -> list[tuple[int, int]]:
        """Makes the ranges of dropped regions available, and returns them."""
        dropped = [self._dropped.popleft() for _ in range(len(self._dropped))]
        if dropped:
            merged: list[tuple[int, int]] = []
            for start, stop in sorted(self._free + dropped):
                if merged and merged[-1][1] == start:
                    merged[-1] = merged[-1][0], stop
                else:
                    merged.append((start, stop))
            self._free = merged
        return dropped


class SharedMemory:
    def __init__(self) -> None:
        self.file = open_memory_file("armnnpy-hexagon")
        try:
            self.file.truncate(TOTAL_BYTES)
        except OSError:
            self.file.close()
            raise
        self.code, self.data = Heap(BASE, BASE + CODE_BYTES), Heap(BASE + CODE_BYTES, BASE + TOTAL_BYTES)

    def write(self, address: int, array: Array) -> None:
        left = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        try:
            while left.size:
                written = os.pwrite(self.file.fileno(), left.data, address - BASE)
                left, address = left[written:], address + written
        except OSError as error:
            raise ExecutionError(f"Hexagon's shared memory cannot grow: {error.strerror}. Free some memory.") from None

    def read(self, address: int, array: Array) -> Array:
        """Fills a contiguous array, and returns it."""
        left = array.reshape(-1).view(np.uint8)
        while left.size:
            count = os.preadv(self.file.fileno(), [left.data], address - BASE)
            left, address = left[count:], address + count
        return array

    def trim(self) -> None:
        """Gives the whole pages of dropped data back to the system."""
        for start, stop in self.data.reclaim():
            start = align(start, mmap.PAGESIZE)
            if (size := (stop - start) // mmap.PAGESIZE * mmap.PAGESIZE) > 0:
                with contextlib.suppress(OSError), mmap.mmap(self.file.fileno(), size, offset=start - BASE) as pages:
                    pages.madvise(mmap.MADV_REMOVE)
