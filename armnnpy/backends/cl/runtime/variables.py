"""A stream's variables on the device, where they stay from run to run."""

from collections.abc import Iterable

from armnnpy.backends.cl.runtime.arena import Arena
from armnnpy.backends.cl.runtime.device import Device
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.queue import Queue
from armnnpy.backends.state import Mirror
from armnnpy.network import Variable
from armnnpy.tensor import Array


class DeviceVariables(Mirror):
    """Buffers that all the plans of a stream share. Each plan has its own queue, so a call waits after using one."""

    def __init__(self, device: Device, arena: Arena) -> None:
        super().__init__()
        self._queue, self._arena = Queue(device), arena
        self._memories: dict[Variable, Memory] = {}

    def memory(self, variable: Variable) -> Memory:
        if variable not in self._memories:
            self._memories[variable] = self._arena.allocate(variable.info.nbytes)
        return self._memories[variable]

    def upload(self, values: Iterable[tuple[Variable, Array]]) -> None:
        self._copy(values, to_device=True)

    def download(self, values: Iterable[tuple[Variable, Array]]) -> None:
        self._copy(values, to_device=False)

    def _copy(self, values: Iterable[tuple[Variable, Array]], *, to_device: bool) -> None:
        for variable, array in values:
            (slab, offset), action = self._memories[variable].location, f"copy the variable {variable.name!r}"
            copy = self._queue.copy(slab.handle, array, to_device=to_device, wait=False, action=action, offset=offset)
            self._queue.run([copy])
        self._queue.wait()
