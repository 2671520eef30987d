"""Buffers and images: a pool for each stream's tensors, and constants that streams share."""

import hashlib
import itertools
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.layout import Layout, Layouts
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.queue import Queue
from armnnpy.backends.memory_plan import Block
from armnnpy.network import Tensor
from armnnpy.tensor import Array, TensorInfo

_ALIGNMENT = 128
_MOST_RESTING_BYTES = 1 << 20
_CHANNEL_TYPES = {"float32": "FLOAT", "float16": "HALF_FLOAT", "uint8": "UNSIGNED_INT8", "bool": "UNSIGNED_INT8"}


class Memory:
    """A buffer or an image."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        Process.owners.add(self)

    @staticmethod
    def empty(device: Device, layout: Layout, size: int) -> "Memory":
        """Allocates a buffer or an image for this many elements."""
        cl = opencl()
        if layout.image is None:
            return Memory(cl.Buffer(device.context, cl.mem_flags.READ_WRITE, size * layout.dtype.itemsize))
        kind = getattr(cl.channel_type, _CHANNEL_TYPES.get(layout.dtype.name) or f"SIGNED_{layout.dtype.name.upper()}")
        texels = cl.ImageFormat(cl.channel_order.RGBA, kind)
        return Memory(cl.create_image(device.context, cl.mem_flags.READ_WRITE, texels, layout.image))

    @staticmethod
    def holding(device: Device, data: Array, writable: bool = False) -> "Memory":
        flags = opencl().mem_flags
        access = flags.READ_WRITE if writable else flags.READ_ONLY
        return Memory(opencl().Buffer(device.context, access | flags.COPY_HOST_PTR, hostbuf=data))


class PinnedMemory:
    """A page-locked array, which a separate GPU reads and writes while the host queues more work."""

    def __init__(self, queue: Queue, info: TensorInfo) -> None:
        cl, self._queue = opencl(), queue
        self._buffer = cl.Buffer(queue.device.context, cl.mem_flags.ALLOC_HOST_PTR, info.nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        self._mapped = cl.enqueue_map_buffer(queue.handle, self._buffer, access, 0, (info.nbytes,), np.uint8)[0]
        self.array: Array = self._mapped.view(info.dtype).reshape(info.shape)
        Process.owners.add(self)

    def close(self) -> None:
        """The queue must be finished afterwards."""
        self._mapped.base.release(self._queue.handle)


class Constants:
    """A model's constants on the device. Equal ones are stored once, for as long as some plan uses them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._stored = weakref.WeakValueDictionary[bytes, Memory]()

    def __getitem__(self, array: Array) -> Memory:
        data = _bytes_of(array)
        key = hashlib.sha256(data.data).digest()
        memory = self._stored.get(key) or Memory.holding(self._device, data)
        self._stored[key] = memory
        return memory


class Pack:
    """Constants that share one buffer. Equal ones are there once."""

    def __init__(self) -> None:
        self.size = 0
        self._parts: list[Array] = []
        self._offsets: dict[bytes, int] = {}

    def add(self, array: Array) -> int:
        """Adds a constant, and returns its offset in the buffer."""
        data = _bytes_of(array)
        offset = self._offsets.setdefault(hashlib.sha256(data.data).digest(), self.size)
        if offset == self.size:
            self._parts += [data, np.zeros(-len(data) % _ALIGNMENT, np.uint8)]
            self.size += len(data) + len(self._parts[-1])
        return offset

    def joined(self) -> Array:
        return np.concatenate(self._parts or [np.zeros(1, np.uint8)])


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def share_places(blocks: Mapping[Tensor, Block], layouts: Layouts, rest: int = 0) -> dict[Tensor, Tensor]:
    """Lets tensors that are never alive together share memory. Maps each to the largest of its group, which owns it.

    Whole objects are reused, not parts of one arena: images cannot overlap, and devices limit an allocation's size.
    A small tensor's memory then rests for `rest` steps, so that sharing it does not keep neighbours from overlapping.
    """
    pools: dict[tuple[Layout | None, int], list[list[Tensor]]] = {}

    def size(tensor: Tensor) -> int:
        return tensor.info.size * layouts[tensor].dtype.itemsize

    for tensor in sorted(blocks, key=lambda tensor: blocks[tensor].first):
        gap = rest if size(tensor) <= _MOST_RESTING_BYTES else 0
        pool = pools.setdefault((layouts[tensor] if layouts[tensor].image else None, gap), [])
        free = [users for users in pool if blocks[users[-1]].last + gap < blocks[tensor].first]
        if free:
            min(free, key=lambda users: abs(size(users[-1]) - size(tensor))).append(tensor)
        else:
            pool.append([tensor])
    places: dict[Tensor, Tensor] = {}
    for users in itertools.chain.from_iterable(pools.values()):
        places |= dict.fromkeys(users, max(users, key=size))
    return places
