"""The emulated DSP that the plans and streams of one model share."""

import os
import threading
import weakref

import numpy as np

from armnnpy.backends.hexagon.runtime.emulator import Emulator
from armnnpy.backends.hexagon.runtime.memory import SLACK, Region, SharedMemory
from armnnpy.errors import ExecutionError
from armnnpy.network import Tensor
from armnnpy.tensor import Array

_devices: "weakref.WeakSet[Device]" = weakref.WeakSet()


class Device:
    """An emulator and its memory, which last from the first `attach` to the last `detach`. Threads take turns."""

    def __init__(self, emulator: str, monitor: bytes) -> None:
        try:
            self._memory = SharedMemory()
        except OSError as error:
            raise ExecutionError(
                f"Hexagon's shared memory cannot be made: {error.strerror}. Check this process's limits (ulimit -a)."
            ) from None
        self._emulator = Emulator(emulator, monitor, self._memory.file)
        self._code = weakref.WeakValueDictionary[bytes, Region]()
        self._constants = weakref.WeakValueDictionary[Tensor, Region]()
        self._users = 0
        self._inherited = False  # whether this process is a forked child
        self._stale = False  # whether the emulator may hold translations of code that has been replaced
        # Reentrant, because the garbage collector may detach a stream in the thread that holds them.
        self._running, self._counting = threading.RLock(), threading.RLock()
        _devices.add(self)

    def attach(self) -> bool:
        """Adds a user, unless the device has closed."""
        if self._inherited:
            return False
        with self._counting:
            if self._memory.file.closed:
                return False
            self._users += 1
            return True

    def detach(self) -> None:
        if self._inherited:
            return
        with self._counting:
            self._users -= 1
            if not self._users:
                self._emulator.stop()
                self._memory.file.close()

    def allocate(self, size: int) -> Region:
        with self._running:
            self._memory.trim()
            return self._memory.data.allocate(size + SLACK)

    def upload(self, array: Array) -> Region:
        region = self.allocate(array.nbytes)
        self.write(region.address, array)
        return region

    def constant(self, tensor: Tensor) -> Region:
        assert tensor.data is not None
        if (region := self._constants.get(tensor)) is None:
            region = self._constants[tensor] = self.upload(tensor.data)
        return region

    def code(self, text: bytes) -> Region:
        if (region := self._code.get(text)) is None:
            with self._running:
                # QEMU would go on running its translation of whatever an address held before.
                self._stale |= bool(self._memory.code.reclaim())
                region = self._memory.code.allocate(len(text))
                self.write(region.address, np.frombuffer(text, np.uint8))
            self._code[text] = region
        return region

    def write(self, address: int, array: Array) -> None:
        self._check_owner()
        self._memory.write(address, array)

    def read(self, address: int, array: Array) -> Array:
        self._check_owner()
        return self._memory.read(address, array)

    def run(self, calls: int, timeout: float) -> None:
        """One round trip to the emulator, for the list of calls at this address."""
        self._check_owner()
        with self._running:
            if self._stale:
                self._emulator.stop()
                self._stale = False
            self._emulator.request(calls, timeout)

    def disown(self) -> None:
        """Leaves the memory and the emulator to the parent, in a forked child."""
        self._inherited = True
        self._emulator.disown()
        self._memory.file.close()

    def _check_owner(self) -> None:
        if self._inherited:
            raise ExecutionError(
                "This model's Hexagon emulator belongs to the process that was forked. "
                "Load the model again here, or use model.stream()."
            )


def _after_fork() -> None:
    for device in _devices:
        device.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
