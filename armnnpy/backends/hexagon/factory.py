"""Hexagon's memory in one stream: tensors, code, and the calls that workloads bind."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.accelerated import buffer_blocks
from armnnpy.backends.contract import Backend, LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.backends.hexagon.codegen.library import KernelLibrary
from armnnpy.backends.hexagon.runtime.device import Device
from armnnpy.backends.hexagon.runtime.memory import SLACK, Region
from armnnpy.backends.memory_plan import plan_memory
from armnnpy.network import Tensor
from armnnpy.tensor import Array, TensorInfo

_SHORTEST_DEFAULT_TIMEOUT = 20.0
_LONGEST_TIMEOUT = 1e6


class MonitorCall(NamedTuple):
    """A kernel bound to its arguments, in the form that the monitor program reads."""

    address: int
    slowest_seconds: float
    """How long a slow host might take to emulate the call."""


class HexagonTensorHandle(TensorHandle):
    def __init__(self, device: Device, address: int, info: TensorInfo) -> None:
        self._device, self._address, self._info = device, address, info

    def write(self, array: Array) -> None:
        self._device.write(self._address, array)

    def read(self) -> Array:
        return self._device.read(self._address, np.empty(self._info.shape, self._info.dtype))


class HexagonWorkloadFactory(WorkloadFactory):
    """Owns one stream's regions of the device's memory. `device` comes attached, and is detached on closing."""

    def __init__(
        self, backend: Backend, part: Part, context: LoadContext, device: Device, library: KernelLibrary
    ) -> None:
        super().__init__(backend, part, context)
        self.device, self.library = device, library
        self._detach = weakref.finalize(self, device.detach)
        self._detach.atexit = False
        self._timeout: float | None = backend.own_options["timeout"]
        self._regions: list[Region] = []
        offsets, size = plan_memory(buffer_blocks(part, SLACK), WIDTH)
        arena = self._hold(device.allocate(size))
        self._addresses = {tensor: arena + offset for tensor, offset in offsets.items()}

    def handle(self, tensor: Tensor) -> TensorHandle:
        return HexagonTensorHandle(self.device, self.address(tensor), tensor.info)

    def address(self, tensor: Tensor) -> int:
        """Where the tensor lies on the device. A constant is uploaded on first use."""
        return self._hold(self.device.constant(tensor)) if tensor.is_constant else self._addresses[tensor]

    def place_code(self, code: bytes) -> int:
        """Puts machine code on the device, and returns its address."""
        return self._hold(self.device.code(code))

    def place_words(self, words: Sequence[int]) -> int:
        """Puts 32-bit words on the device, and returns their address."""
        return self._hold(self.device.upload(np.array(words, "<u4")))

    def round_trip(self, calls: Sequence[MonitorCall]) -> Callable[[], None]:
        """A function that runs these calls in one request to the emulator."""
        device, call_list = self.device, self.place_words([*(call.address for call in calls), 0])
        default = _SHORTEST_DEFAULT_TIMEOUT + sum(call.slowest_seconds for call in calls)
        timeout = min(self._timeout or default, _LONGEST_TIMEOUT)
        return lambda: device.run(call_list, timeout)

    def chain(self, workloads: Sequence[Any]) -> Callable[[], object]:
        return self.round_trip([call for workload in workloads for call in workload.calls])

    def close(self) -> None:
        self._regions.clear()
        self._detach()

    def _hold(self, region: Region) -> int:
        self._regions.append(region)
        return region.address
