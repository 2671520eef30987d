"""Buffers and images: a pool for each stream's tensors, and constants that streams share."""

import hashlib
import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.layout import Layout, Layouts
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.queue import Queue
from armnnpy.backends.memory_plan import Block
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed, maximum, modest
from armnnpy.tensor import Array, TensorInfo

_ALIGNMENT = 128
_MOST_RESTING_BYTES = 1 << 20
_LEAST_SPARE, _MOST_SPARE = 1 << 19, 8 << 20
_CHANNEL_TYPES = {"float32": "FLOAT", "float16": "HALF_FLOAT", "uint8": "UNSIGNED_INT8", "bool": "UNSIGNED_INT8"}


class Memory:
    """A buffer or an image."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        Process.owners.add(self)

    @property
    def location(self) -> tuple["Memory", int]:
        """The slab that holds it, and its offset there. A whole buffer is its own slab."""
        return self, 0

    def bind(self, kernel: Any, number: int) -> None:
        """Makes this the kernel's argument with that number."""
        kernel.set_arg(number, self.handle)

    @staticmethod
    def empty(device: Device, layout: Layout, nbytes: int) -> "Memory":
        """Allocates a buffer of this size, or an image."""
        cl = opencl()
        if layout.image is None:
            return Memory(cl.Buffer(device.context, cl.mem_flags.READ_WRITE, nbytes))
        kind = getattr(cl.channel_type, _CHANNEL_TYPES.get(layout.dtype.name) or f"SIGNED_{layout.dtype.name.upper()}")
        texels = cl.ImageFormat(cl.channel_order.RGBA, kind)
        return Memory(cl.create_image(device.context, cl.mem_flags.READ_WRITE, texels, layout.image))

    @staticmethod
    def holding(device: Device, data: Array, writable: bool = False) -> "Memory":
        flags = opencl().mem_flags
        access = flags.READ_WRITE if writable else flags.READ_ONLY
        return Memory(opencl().Buffer(device.context, access | flags.COPY_HOST_PTR, hostbuf=data))


class GrowingMemory(Memory):
    """A buffer of run-time size. It has no handle until it first grows, and its contents do not survive growing."""

    def __init__(self) -> None:
        super().__init__(None)
        self._users: list[tuple[Any, int]] = []

    def bind(self, kernel: Any, number: int) -> None:
        self._users.append((kernel, number))
        if self.handle is not None:
            super().bind(kernel, number)

    def grow(self, device: Device, nbytes: int) -> None:
        self.handle = None  # the old one goes first, so that both never exist together
        self.handle = opencl().Buffer(device.context, opencl().mem_flags.READ_WRITE, nbytes)
        for kernel, number in self._users:
            super().bind(kernel, number)


def spare_bytes(need: int) -> int:
    """The bytes to add to a block that must grow: 15 times its need, from 512 kB to 8 MB, or half if that is more.

    Allocating takes as long as many small runs, so small blocks get the most for their size.
    """
    return max(min(15 * need, _MOST_SPARE), need // 2, _LEAST_SPARE)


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
        return self._memory(hashlib.sha256(data.data).digest(), lambda: data)

    def packed(self, pack: "Pack") -> Memory:
        return self._memory(pack.key, pack.joined)

    def _memory(self, key: bytes, data: Callable[[], Array]) -> Memory:
        memory = self._stored[key] = self._stored.get(key) or Memory.holding(self._device, data())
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

    @property
    def key(self) -> bytes:
        """Equal only for equal contents. The prefix keeps it apart from a single array's digest."""
        return b"".join([b"pack", *self._offsets])

    def joined(self) -> Array:
        return np.concatenate(self._parts or [np.zeros(1, np.uint8)])


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


@dataclass(frozen=True, eq=False)
class Place:
    """One buffer or image, in which tensors take turns. Its size in bytes may be a run-time one."""

    layout: Layout
    nbytes: int

    @staticmethod
    def of(tensors: Sequence[Tensor], layouts: Layouts) -> "Place":
        return Place(layouts[tensors[0]], maximum(*(_stored_bytes(tensor, layouts) for tensor in tensors)))


def _stored_bytes(tensor: Tensor, layouts: Layouts) -> int:
    return tensor.info.size * layouts[tensor].dtype.itemsize


def share_places(blocks: Mapping[Tensor, Block], layouts: Layouts, rest: int = 0) -> dict[Tensor, Place]:
    """Lets tensors that are never alive together share memory. Those of run-time size share only with each other.

    Whole objects are reused, not parts of one arena: images cannot overlap, and devices limit an allocation's size.
    A small tensor's memory then rests for `rest` steps, so that sharing it does not keep neighbours from overlapping.
    """
    pools: dict[tuple[Layout | None, int, bool], list[list[Tensor]]] = {}

    def size(tensor: Tensor) -> int:
        return modest(_stored_bytes(tensor, layouts))

    for tensor in sorted(blocks, key=lambda tensor: blocks[tensor].first):
        gap = rest if size(tensor) <= _MOST_RESTING_BYTES else 0
        pool = pools.setdefault((layouts[tensor] if layouts[tensor].image else None, gap, is_fixed(*tensor.shape)), [])
        free = [users for users in pool if blocks[users[-1]].last + gap < blocks[tensor].first]
        if free:
            min(free, key=lambda users: abs(size(users[-1]) - size(tensor))).append(tensor)
        else:
            pool.append([tensor])
    places: dict[Tensor, Place] = {}
    for users in itertools.chain.from_iterable(pools.values()):
        places |= dict.fromkeys(users, Place.of(users, layouts))
    return places
