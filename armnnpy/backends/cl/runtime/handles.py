"""Moving tensors between the host and the device."""

import functools
import math
import mmap
from collections.abc import Callable
from ctypes import c_size_t

import numpy as np

from armnnpy.backends.cl.runtime.copier import Copier
from armnnpy.backends.cl.runtime.device import Process, opencl
from armnnpy.backends.cl.runtime.memory import Memory, PinnedMemory, spare_bytes
from armnnpy.backends.cl.runtime.queue import Command, Queue
from armnnpy.backends.contract import TensorHandle
from armnnpy.network import Tensor
from armnnpy.tensor import Array, Shape, TensorInfo
from armnnpy.utils.integers import ceil_div

MOST_PINNED_BYTES = 64 << 20

_LEAST_PREFAULTED_BYTES = 1 << 20
_PIECE_BYTES = 1 << 20
"""A large input is sent a piece at a time, so that the bus moves one while the host copies the next."""


class ClTensorHandle(TensorHandle):
    """Copies straight from and to the caller's arrays: the way for shared memory, and for huge tensors."""

    def __init__(self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None]) -> None:
        self._shape, self._dtype = tensor.shape, tensor.dtype
        self._memory, self._queue, self._wait = memory, queue, wait
        self._action = f"copy the tensor {tensor.name!r}"
        self.downloads: list[Command] = []
        """What must be queued after the tensor is computed, for `read` to find it."""

    def write(self, array: Array) -> None:
        array = np.ascontiguousarray(array)
        self._queue.lent.append(array)
        self._queue.run([self._copy(array, to_device=True, wait=False)])

    def read(self) -> Array:
        array = np.empty(self._shape, self._dtype)
        if array.nbytes >= _LEAST_PREFAULTED_BYTES:  # its pages are mapped now, while the device is still at work
            array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] = 0
        self.read_into(array)
        return array

    def read_into(self, array: Array) -> None:
        self._queue.run([self._copy(array, to_device=False, wait=True)])
        self._wait()

    def close(self) -> None:
        """The queue must be finished afterwards."""

    def _copy(self, array: Array, *, to_device: bool, wait: bool, offset: int = 0) -> Command:
        memory, action = self._memory.handle, self._action
        return self._queue.copy(memory, array, to_device=to_device, wait=wait, action=action, offset=offset)


class PinnedTensorHandle(ClTensorHandle):
    """Goes through pinned memory: the way for a separate GPU."""

    def __init__(self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None], copier: Copier) -> None:
        super().__init__(tensor, memory, queue, wait)
        self._copier, self._pinned = copier, PinnedMemory(queue, tensor.info)
        self._host = self._pinned.array
        copier.expect(self._host.nbytes)
        self._upload = [self._copy(self._host, to_device=True, wait=False)]
        self.downloads = [self._copy(self._host, to_device=False, wait=False)]
        count = 1 if isinstance(memory.handle, opencl().Image) else max(self._host.nbytes // _PIECE_BYTES, 1)
        flat, size = self._host.reshape(-1), ceil_div(self._host.size, count)
        self._pieces: list[tuple[slice, Array, list[Command]]] = []
        for start in range(0, flat.size, size) if count > 1 else ():
            piece = slice(start, start + size)
            upload = self._copy(flat[piece], to_device=True, wait=False, offset=start * flat.itemsize)
            self._pieces.append((piece, flat[piece], [upload]))

    def write(self, array: Array) -> None:
        if Process.is_forked:  # a child may lack the mapping; the queue tells it why
            self._queue.run(self._upload)
        elif self._pieces and array.flags.c_contiguous:
            flat = array.reshape(-1)
            for piece, pinned, upload in self._pieces:
                self._copier.copy(pinned, flat[piece])
                self._queue.run(upload)
        else:
            self._copier.copy(self._host, array)
            self._queue.run(self._upload)

    def read_into(self, array: Array) -> None:
        self._wait()
        self._copier.copy(array, self._host)

    def close(self) -> None:
        self._pinned.close()


class SizedTensorHandle(ClTensorHandle):
    """A tensor of run-time size. Up to `most_pinned` bytes, it goes through pinned memory that only grows."""

    def __init__(
        self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None], copier: Copier, most_pinned: int
    ) -> None:
        super().__init__(tensor, memory, queue, wait)
        self._copier, self._most_pinned = copier, most_pinned
        self._pinned: PinnedMemory | None = None
        self._host: Array | None = None
        """The pinned memory in the tensor's present shape, unless that is too large."""
        self._nbytes = c_size_t()
        self._copies: list[Command] = []
        """The upload and the download of the pinned memory's first `_nbytes`."""
        self._address = 0
        """The buffer that `_copies` were prepared for. Growing replaces it."""
        self.downloads = [Command(self._download, self._action)]

    def resize(self, shape: Shape) -> None:
        """Takes the tensor's new shape, after its buffer has grown."""
        self._shape, self._host = shape, None
        nbytes = math.prod(shape) * self._dtype.itemsize
        if nbytes > self._most_pinned:
            return
        if self._pinned is None or nbytes > self._pinned.array.size:
            with self._queue.device.blame(self._action):
                self._unpin()
                room = min(nbytes + spare_bytes(nbytes), self._most_pinned)
                self._pinned = PinnedMemory(self._queue, TensorInfo((room,), "uint8"))
            self._copier.expect(room)  # with the allocation, so that no other run pays for starting threads
        if self._address != self._memory.handle.int_ptr:
            copy = functools.partial(self._queue.copy_first, self._nbytes, self._memory.handle, self._pinned.array)
            self._copies = [copy(to_device=way, action=self._action) for way in (True, False)]
            self._address = self._memory.handle.int_ptr
        self._nbytes.value, self._host = nbytes, np.ndarray(shape, self._dtype, self._pinned.array)

    def write(self, array: Array) -> None:
        if self._host is None or Process.is_forked:  # a child may lack the mapping; the queue tells it why
            super().write(array)
        else:
            self._copier.copy(self._host, array)
            self._queue.run(self._copies[:1])

    def read_into(self, array: Array) -> None:
        if self._host is None:
            super().read_into(array)
        else:
            self._wait()
            self._copier.copy(array, self._host)

    def close(self) -> None:
        self.downloads = []  # they refer to this handle
        self._unpin()

    def _download(self) -> int:
        return 0 if self._host is None else self._copies[1].call()

    def _unpin(self) -> None:
        pinned, self._pinned, self._host, self._address = self._pinned, None, None, 0
        if pinned:
            pinned.close()
