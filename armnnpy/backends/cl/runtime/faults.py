"""How kernels report an index that is out of range."""

import numpy as np

from armnnpy.backends.cl.runtime.memory import Memory, PinnedMemory
from armnnpy.backends.cl.runtime.queue import Command, Queue
from armnnpy.errors import ExecutionError
from armnnpy.network import Layer
from armnnpy.tensor import Array, TensorInfo


class Faults:
    """A flag on the device for each layer that checks indices."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._flags: dict[Layer, tuple[Memory, Array]] = {}
        """Each layer's flag, and two words on the host: the flag's last value, and a zero."""
        self._pinned: list[PinnedMemory] = []

    def flag(self, layer: Layer) -> Memory:
        if layer not in self._flags:
            # From other memory, a driver would make each copy wait for the kernels.
            self._pinned.append(PinnedMemory(self._queue, TensorInfo((2,), "int32")))
            host = self._pinned[-1].array
            host[:] = 0
            self._flags[layer] = Memory.holding(self._queue.device, np.zeros(1, np.int32), writable=True), host
        return self._flags[layer][0]

    def downloads(self, layer: Layer) -> list[Command]:
        """What to queue after the layer's kernels: it fetches the flag, and clears it for the next run."""
        if layer not in self._flags:
            return []
        memory, host = self._flags[layer]
        clear = self._copy(layer, memory, host[1:], to_device=True)
        self._queue.run([clear])  # tuning may have run the kernels on stale memory
        return [self._copy(layer, memory, host[:1], to_device=False), clear]

    def wait(self) -> None:
        """Waits for all that is queued, and raises what it found."""
        self._queue.wait()
        for layer, (_, host) in self._flags.items():
            if host[0]:
                self._forget()
                raise ExecutionError(f"The {layer} got an index that is out of range. Check the model's inputs.")

    def close(self) -> None:
        """The queue must be finished afterwards."""
        pinned, self._flags, self._pinned = self._pinned, {}, []
        for each in pinned:
            each.close()

    def _forget(self) -> None:
        """The next run may wait before it has fetched every flag anew."""
        for _, host in self._flags.values():
            host[0] = 0

    def _copy(self, layer: Layer, memory: Memory, host: Array, *, to_device: bool) -> Command:
        action = f"check the indices of the {layer}"
        return self._queue.copy(memory.handle, host, to_device=to_device, wait=False, action=action)
