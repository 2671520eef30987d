"""Hexagon's tensors and workloads in one stream."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from armnnpy.backends.accelerated import KernelWorkload, buffer_blocks
from armnnpy.backends.contract import LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.hexagon.codegen.frame import arguments
from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.backends.hexagon.codegen.product import Product
from armnnpy.backends.hexagon.runtime.device import Device
from armnnpy.backends.hexagon.runtime.memory import SLACK, Region
from armnnpy.backends.hexagon.runtime.monitor import COUNTERS
from armnnpy.backends.memory_plan import plan_memory
from armnnpy.compiler.ir.kernels import Kernel, Reduce
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.network import Tensor
from armnnpy.profiling import Measurement
from armnnpy.tensor import Array, TensorInfo

if TYPE_CHECKING:
    from armnnpy.backends.hexagon.backend import HexagonBackend

_SLOWEST_TERMS_PER_SECOND = 1e6
_SLOWEST_PRODUCTS_PER_SECOND = 5e7


class Call(NamedTuple):
    """A kernel with its arguments, as the monitor reads it, and how long a slow machine might emulate it."""

    address: int
    seconds: float


class HexagonTensorHandle(TensorHandle):
    def __init__(self, device: Device, address: int, info: TensorInfo) -> None:
        self._device, self._address, self._info = device, address, info

    def write(self, array: Array) -> None:
        self._device.write(self._address, array)

    def read(self) -> Array:
        return self._device.read(self._address, np.empty(self._info.shape, self._info.dtype))


class HexagonWorkload(KernelWorkload):
    """Runs a layer's kernels. Each type of layer gets a subclass with its name."""

    prefix = "Hexagon"

    def __init__(self, layer: LoweredLayer, factory: "HexagonWorkloadFactory") -> None:
        super().__init__(layer, factory)
        self._device = factory.device
        self.calls = [factory.bind(kernel) for kernel in layer.kernels]
        self._run = factory.chain([self])
        factory.backend.dump(f"{layer.guid}_{self.event_name(layer)}", layer.kernels)

    def execute(self) -> None:
        self._run()

    def execute_measured(self) -> Sequence[Measurement]:
        self.execute()
        totals = np.zeros(len(COUNTERS), np.int64)
        for call in self.calls:
            totals += self._device.read(call.address + 4, np.empty(len(COUNTERS), "<u4"))
        return [Measurement(f"Emulated {name}", total, "count") for name, total in zip(COUNTERS, totals.tolist())]


class HexagonWorkloadFactory(WorkloadFactory):
    def __init__(self, backend: "HexagonBackend", part: Part, context: LoadContext) -> None:
        super().__init__(backend, part, context)
        self.backend = backend
        offsets, size = plan_memory(buffer_blocks(part, SLACK), WIDTH)
        self.device = backend.attach()
        self._detach = weakref.finalize(self, self.device.detach)
        self._detach.atexit = False
        self._regions: list[Region] = []
        arena = self._hold(self.device.allocate(size))
        self._addresses = {tensor: arena + offset for tensor, offset in offsets.items()}

    def handle(self, tensor: Tensor) -> TensorHandle:
        return HexagonTensorHandle(self.device, self._address(tensor), tensor.info)

    def bind(self, kernel: Kernel) -> Call:
        code = self._hold(self.device.code(self.backend.code(kernel)))
        addresses = [self._address(view.tensor) + view.offset * view.dtype.itemsize for view in arguments(kernel)]
        return Call(self._words([code, *[0] * len(COUNTERS), *addresses]), _slowest_seconds(kernel))

    def chain(self, workloads: Sequence[HexagonWorkload]) -> Callable[[], object]:
        calls = [call for workload in workloads for call in workload.calls]
        listed, device = self._words([*(call.address for call in calls), 0]), self.device
        seconds = self.backend.timeout(sum(call.seconds for call in calls))
        return lambda: device.run(listed, seconds)

    def close(self) -> None:
        self._regions.clear()
        self._detach()

    def _address(self, tensor: Tensor) -> int:
        return self._hold(self.device.constant(tensor)) if tensor.is_constant else self._addresses[tensor]

    def _words(self, words: list[int]) -> int:
        return self._hold(self.device.upload(np.array(words, "<u4")))

    def _hold(self, region: Region) -> int:
        self._regions.append(region)
        return region.address


def _slowest_seconds(kernel: Kernel) -> float:
    terms = math.prod(kernel.shape) if isinstance(kernel, Reduce) else kernel.output.size
    products = terms * math.prod(kernel.patches.shape[-3:]) if isinstance(kernel, Product) else 0
    return terms / _SLOWEST_TERMS_PER_SECOND + products / _SLOWEST_PRODUCTS_PER_SECOND
