"""Commands that are prepared once and queued in each run.

pyopencl makes an event for every command, which takes longer than many kernels do. So the commands of a run
call the same OpenCL library directly, with arguments that are already converted.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple

from armnnpy.backends.cl.runtime.device import FORK_CAUSE, FORK_REMEDY, Device, Process, opencl
from armnnpy.errors import ExecutionError
from armnnpy.sizes import is_fixed
from armnnpy.tensor import Array

_LAUNCHES_PER_PAUSE = 3


class Command(NamedTuple):
    call: Callable[[], int]
    """Queues the command, and returns OpenCL's status."""
    action: str
    """What the command does, in words for an error message."""


@dataclass(frozen=True, eq=False)
class Launch:
    """A kernel with its arguments set, and its grid."""

    name: str
    kernel: Any
    groups: int
    threads: int
    memories: list[Any]
    """The kernel's arguments, held here because OpenCL does not keep them alive."""
    owner: str
    """The layer or layers that it runs."""


@functools.cache
def _function(name: str) -> Any:
    """The function that pyopencl itself is linked to: a preloaded library's comes first."""
    if sys.platform == "win32":
        return getattr(ctypes.WinDLL("OpenCL"), name)
    return getattr(ctypes.CDLL(None), name, None) or getattr(ctypes.CDLL(opencl()._cl.__file__), name)


class Queue:
    """An in-order queue."""

    def __init__(self, device: Device, pause: Callable[[], Any] | None = None) -> None:
        """`pause` gives the kernel of pause.cl, for a device that needs it."""
        self.device, self._pause = device, pause and functools.cache(pause)
        self.handle = opencl().CommandQueue(device.context, device.handle)
        self._pointer = c_void_p(self.handle.int_ptr)
        self._timed: Any = None
        self._finish = [self.finish("finish the run")]
        self.lent: list[Array] = []
        """Arrays that queued commands still read."""
        Process.owners.add(self)

    def run(self, commands: Iterable[Command]) -> None:
        if Process.is_forked:
            raise ExecutionError(f"{FORK_CAUSE}. {FORK_REMEDY}")
        for call, action in commands:
            if status := call():
                raise self.device.failure(action, opencl().status_code.to_string(status, "OpenCL error %d"))

    def wait(self) -> None:
        self.run(self._finish)
        self.lent.clear()

    def launch(self, launch: Launch, cell: Callable[[int], c_size_t] = c_size_t) -> Command:
        """Queues the kernel. `cell` gives the `size_t` that holds a number's present value, as `Resizer.cell` does."""
        global_size, local_size = cell(launch.groups * launch.threads), cell(launch.threads)
        grid = 1, None, ctypes.byref(global_size), ctypes.byref(local_size)
        enqueue, action = self._enqueue("clEnqueueNDRangeKernel", f"run the {launch.owner}", launch.kernel, *grid)
        if is_fixed(launch.groups):
            return Command(enqueue, action)
        # A border of padding is empty at some sizes, and before OpenCL 2.1 an empty grid is an error.
        return Command(lambda: enqueue() if global_size.value else 0, action)

    def set_last_argument(self, launch: Launch, value: Any) -> Command:
        """Sets the argument after the kernel's memories, to what a ctypes value holds when the command runs."""
        arguments = c_void_p(launch.kernel.int_ptr), len(launch.memories), c_size_t(ctypes.sizeof(value))
        call = functools.partial(_function("clSetKernelArg"), *arguments, ctypes.byref(value))
        return Command(call, f"run the {launch.owner}")

    def copy(self, memory: Any, host: Array, *, to_device: bool, wait: bool, action: str, offset: int = 0) -> Command:
        """Moves all of a contiguous array, which must outlive the command, to or from a buffer or an image.

        In a buffer, it may start at a byte `offset`.
        """
        way, address = "Write" if to_device else "Read", c_void_p(host.ctypes.data)
        if isinstance(memory, opencl().Image):
            region = (c_size_t * 3)(), (c_size_t * 3)(memory.width, memory.height, 1), c_size_t(), c_size_t()
            return self._enqueue(f"clEnqueue{way}Image", action, memory, int(wait), *region, address)
        extent = c_size_t(offset), c_size_t(host.nbytes)
        return self._enqueue(f"clEnqueue{way}Buffer", action, memory, int(wait), *extent, address)

    def copy_first(self, nbytes: c_size_t, buffer: Any, host: Array, *, to_device: bool, action: str) -> Command:
        """Like `copy`, without waiting, of as many bytes as `nbytes` holds when the command is queued."""
        name, address = f"clEnqueue{'Write' if to_device else 'Read'}Buffer", c_void_p(host.ctypes.data)
        return self._enqueue(name, action, buffer, 0, c_size_t(), nbytes, address)

    def flush(self, action: str) -> Command:
        return Command(functools.partial(_function("clFlush"), self._pointer), action)

    def finish(self, action: str) -> Command:
        return Command(functools.partial(_function("clFinish"), self._pointer), action)

    def measure(self, launches: Sequence[Launch]) -> list[float]:
        """Runs the kernels after all that is queued, and returns each one's microseconds on the device."""
        cl = opencl()
        if self._timed is None:
            properties = cl.command_queue_properties.PROFILING_ENABLE
            self._timed = cl.CommandQueue(self.device.context, self.device.handle, properties)
        self.handle.finish()
        try:
            if self._pause:
                for _ in launches[::_LAUNCHES_PER_PAUSE]:
                    cl.enqueue_nd_range_kernel(self._timed, self._pause(), (1,), (1,))
            events = [
                cl.enqueue_nd_range_kernel(self._timed, each.kernel, (each.groups * each.threads,), (each.threads,))
                for each in launches
            ]
        finally:
            self._timed.finish()
        return [(event.profile.end - event.profile.start) / 1e3 for event in events]

    def _enqueue(self, name: str, action: str, target: Any, *arguments: Any) -> Command:
        arguments = self._pointer, c_void_p(target.int_ptr), *arguments, 0, None, None
        return Command(functools.partial(_function(name), *arguments), action)
