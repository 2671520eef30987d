"""Moving tensors between the host and the device."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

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
_BYTES_PER_STAGE = 6 << 20


class Copier:
    """Copies large arrays on several threads, because one is several times slower than the bus to the GPU."""

    def __init__(self) -> None:
        self._threads = min((os.cpu_count() or 1) // 2, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(_MOST_THREADS, "armnnpy-copy")

    def for_size(self, nbytes: int) -> Callable[[Array, Array], None]:
        """A function like `np.copyto`, for a contiguous target."""
        count = min(nbytes // _BYTES_PER_THREAD, self._threads)
        return functools.partial(self._copy, count) if count > 1 else np.copyto

    def in_stages(self, target: Array, source: Array, stages: list[slice]) -> Iterator[None]:
        """Copies these parts of two flat arrays in order. It yields after each, while the threads go on to the next."""
        pending = [self._start(target[stage], source[stage], self._threads) for stage in stages]
        for pieces in pending:
            _wait_for(pieces)
            yield

    def can_share(self, source: Array) -> bool:
        # The pool takes no work once the interpreter is exiting.
        return self._threads > 1 and source.flags.c_contiguous and threading.main_thread().is_alive()

    def close(self) -> None:
        self._pool.shutdown()

    def _copy(self, count: int, target: Array, source: Array) -> None:
        if not self.can_share(source):
            np.copyto(target, source)
            return
        target, source, size = target.reshape(-1), source.reshape(-1), ceil_div(source.size, count)
        others = self._start(target[size:], source[size:], count - 1)
        np.copyto(target[:size], source[:size])
        _wait_for(others)

    def _start(self, target: Array, source: Array, count: int) -> list[Future[None]]:
        size = ceil_div(source.size, count)
        starts = range(0, source.size, size)
        return [self._pool.submit(np.copyto, target[at : at + size], source[at : at + size]) for at in starts]


def _wait_for(pieces: list[Future[None]]) -> None:
    for piece in pieces:
        piece.result()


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

    def _copy(self, host: Array, *, to_device: bool, wait: bool, offset: int = 0) -> Command:
        memory, action = self._memory.handle, self._action
        return self._queue.copy(memory, host, to_device=to_device, wait=wait, action=action, offset=offset)


class PinnedTensorHandle(ClTensorHandle):
    """Goes through page-locked memory, which a separate GPU reads and writes while the host queues more work."""

    def __init__(self, tensor: Tensor, memory: Memory, queue: Queue, wait: Callable[[], None], copier: Copier) -> None:
        super().__init__(tensor, memory, queue, wait)
        self._copier, self._copy_on_host = copier, copier.for_size(tensor.info.nbytes)
        cl, info = opencl(), tensor.info
        self._buffer = cl.Buffer(queue.device.context, cl.mem_flags.ALLOC_HOST_PTR, info.nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        self._mapped = cl.enqueue_map_buffer(queue.handle, self._buffer, access, 0, (info.nbytes,), np.uint8)[0]
        self._host = self._mapped.view(info.dtype).reshape(info.shape)
        self._upload = [self._copy(self._host, to_device=True, wait=False)]
        self.downloads = [self._copy(self._host, to_device=False, wait=False)]
        # A large buffer crosses the bus in stages, each while the next is still being copied to pinned memory.
        count = 1 if isinstance(memory.handle, cl.Image) else max(info.nbytes // _BYTES_PER_STAGE, 1)
        self._flat, size = self._host.reshape(-1), ceil_div(info.size, count)
        self._stages = [slice(start, start + size) for start in range(0, info.size, size)]
        self._stage_uploads = [
            self._copy(self._flat[stage], to_device=True, wait=False, offset=stage.start * info.dtype.itemsize)
            for stage in self._stages
        ]
        Process.owners.add(self)

    def write(self, array: Array) -> None:
        if Process.is_forked:  # a child may lack the mapping; the queue tells it why
            self._queue.run(self._upload)
        elif len(self._stages) > 1 and self._copier.can_share(array):
            copied = self._copier.in_stages(self._flat, array.reshape(-1), self._stages)
            for _, upload in zip(copied, self._stage_uploads):
                self._queue.run([upload])
        else:
            self._copy_on_host(self._host, array)
            self._queue.run(self._upload)

    def read_into(self, array: Array) -> None:
        self._wait()
        self._copy_on_host(array, self._host)

    def close(self) -> None:
        self._mapped.base.release(self._queue.handle)
