"""Moving tensors between the host and the device."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from armnnpy.backends.cl.runtime.device import Process, opencl
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.queue import Command, Queue
from armnnpy.backends.contract import TensorHandle
from armnnpy.network import Tensor
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

MOST_PINNED_BYTES = 64 << 20

_BYTES_PER_THREAD = 1 << 20
_MOST_THREADS = 8


class Copier:
    """Copies large arrays on several threads, because one is several times slower than the bus to the GPU."""

    def __init__(self) -> None:
        self._threads = min((os.cpu_count() or 1) // 2, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(_MOST_THREADS, "armnnpy-copy")

    def for_size(self, nbytes: int) -> Callable[[Array, Array], None]:
        """A function like `np.copyto`, for a contiguous target."""
        count = min(nbytes // _BYTES_PER_THREAD, self._threads)
        return functools.partial(self._copy, count) if count > 1 else np.copyto

    def close(self) -> None:
        self._pool.shutdown()

    def _copy(self, count: int, target: Array, source: Array) -> None:
        # The pool takes no work once the interpreter is exiting.
        if not source.flags.c_contiguous or not threading.main_thread().is_alive():
            np.copyto(target, source)
            return
        target, source, size = target.reshape(-1), source.reshape(-1), ceil_div(source.size, count)
        others = [
            self._pool.submit(np.copyto, target[start : start + size], source[start : start + size])
            for start in range(size, source.size, size)
        ]
        np.copyto(target[:size], source[:size])
        for other in others:
            other.result()


class ClTensorHandle(TensorHandle):
    """Copies straight from and to the caller's arrays: the way for shared memory, and for huge tensors."""

    def __init__(self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None]) -> None:
        self._info, self._memory, self._queue, self._wait = tensor.info, memory, queue, wait
        self._action = f"copy the tensor {tensor.name!r}"
        self.downloads: list[Command] = []
        """What must be queued after the tensor is computed, for `read` to find it."""

    def write(self, array: Array) -> None:
        array = np.ascontiguousarray(array)
        self._queue.lent.append(array)
        self._queue.run([self._copy(array, to_device=True, wait=False)])

    def read(self) -> Array:
        array = np.empty(self._info.shape, self._info.dtype)
        self.read_into(array)
        return array

    def read_into(self, array: Array) -> None:
        self._queue.run([self._copy(array, to_device=False, wait=True)])
        self._wait()

    def close(self) -> None:
        """The queue must be finished afterwards."""

    def _copy(self, host: Array, *, to_device: bool, wait: bool) -> Command:
        return self._queue.copy(self._memory.handle, host, to_device=to_device, wait=wait, action=self._action)


class PinnedTensorHandle(ClTensorHandle):
    """Goes through page-locked memory, which a separate GPU reads and writes while the host queues more work."""

    def __init__(self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None], copier: Copier) -> None:
        super().__init__(tensor, memory, queue, wait)
        self._copy_on_host = copier.for_size(tensor.info.nbytes)
        cl, info = opencl(), tensor.info
        self._buffer = cl.Buffer(queue.device.context, cl.mem_flags.ALLOC_HOST_PTR, info.nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        self._mapped = cl.enqueue_map_buffer(queue.handle, self._buffer, access, 0, (info.nbytes,), np.uint8)[0]
        self._host = self._mapped.view(info.dtype).reshape(info.shape)
        self._upload = [self._copy(self._host, to_device=True, wait=False)]
        self.downloads = [self._copy(self._host, to_device=False, wait=False)]
        Process.owners.add(self)

    def write(self, array: Array) -> None:
        if not Process.is_forked:  # a child may lack the mapping; the queue tells it why
            self._copy_on_host(self._host, array)
        self._queue.run(self._upload)

    def read_into(self, array: Array) -> None:
        self._wait()
        self._copy_on_host(array, self._host)

    def close(self) -> None:
        self._mapped.base.release(self._queue.handle)
