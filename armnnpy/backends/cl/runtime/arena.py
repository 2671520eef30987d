"""Many small buffers as sub-buffers of a few large ones, the slabs.

NVIDIA's driver takes about 0.5 µs for each buffer among a launch's arguments, and a persistent kernel may use hundreds.
"""

import functools
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.layout import Layout
from armnnpy.backends.cl.codegen.linking import SUB_BUFFER_ALIGNMENT
from armnnpy.backends.cl.runtime.device import Device, Process
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.utils.integers import align

_MOST_SUB_BUFFER_BYTES = 4 << 20
"""A larger buffer is allocated on its own."""

_FIRST_SLAB_BYTES, _MOST_SLAB_BYTES = 1 << 20, 32 << 20


class SubBuffer(Memory):
    """A persistent kernel reaches it through its slab. Any other use makes an OpenCL sub-buffer of it."""

    def __init__(self, slab: Memory, offset: int, nbytes: int) -> None:
        self._slab, self._offset, self._nbytes = slab, offset, nbytes
        Process.owners.add(self)

    @functools.cached_property
    def handle(self) -> Any:
        return self._slab.handle.get_sub_region(self._offset, self._nbytes)

    @property
    def location(self) -> tuple[Memory, int]:
        return self._slab, self._offset


class Arena:
    """Gives out buffers from slabs, each twice as large as the last. A slab is freed with the last of its buffers."""

    def __init__(self, device: Device, shares_slabs: bool) -> None:
        self._device, self._most_bytes = device, _MOST_SUB_BUFFER_BYTES if shares_slabs else 0
        self._slab: Memory | None = None
        self._used = self._size = 0

    def allocate(self, nbytes: int) -> Memory:
        if nbytes > self._most_bytes:
            return self._buffer(nbytes)
        if self._slab is None or self._used + nbytes > self._size:
            size = min(max(2 * self._size, _FIRST_SLAB_BYTES, nbytes), _MOST_SLAB_BYTES)
            self._slab, self._used, self._size = self._buffer(size), 0, size
        memory = SubBuffer(self._slab, self._used, nbytes)
        self._used = align(self._used + nbytes, max(self._device.handle.mem_base_addr_align // 8, SUB_BUFFER_ALIGNMENT))
        return memory

    def close(self) -> None:
        self._slab = None

    def _buffer(self, nbytes: int) -> Memory:
        return Memory.empty(self._device, Layout(np.dtype("uint8")), nbytes)
