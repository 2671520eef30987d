"""Hexagon's side of the backend contract."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelBackend
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import Capability, LoadContext, Option, Part
from armnnpy.backends.hexagon.codegen.library import KernelLibrary
from armnnpy.backends.hexagon.codegen.toolchain import Toolchain
from armnnpy.backends.hexagon.codegen.vector import has_vector_epilogue
from armnnpy.backends.hexagon.export import HexagonExporter
from armnnpy.backends.hexagon.factory import HexagonWorkloadFactory
from armnnpy.backends.hexagon.runtime import monitor
from armnnpy.backends.hexagon.runtime.device import Device
from armnnpy.backends.hexagon.runtime.emulator import find_emulator
from armnnpy.backends.hexagon.workloads.base import HexagonWorkload
from armnnpy.backends.hexagon.workloads.table import WORKLOADS
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.errors import ExecutionError, InvalidArgumentError
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options


@dataclass(eq=False)
class _PreparedLayer(LoweredLayer):
    """A layer whose workload class has rewritten its kernels. It keeps its first family, and so that class."""

    lowered_family: type[Kernel] = Map

    @property
    def family(self) -> type[Kernel]:
        return self.lowered_family


class HexagonBackend(KernelBackend):
    id = "Hexagon"
    summary = "Hexagon v66 HVX machine code for 8-bit networks"
    caveat = "Hexagon is emulated by QEMU: its wall time says nothing about a DSP, and it has not run on hardware."
    capabilities = frozenset({Capability.CONSTANT_TENSORS_AS_INPUTS, Capability.ASYNC_EXECUTION, Capability.HAS_FP16})
    known_options: ClassVar[Mapping[str, Option]] = {
        "compile_only": Option(False, "Only for `armnnpy export`, which needs no emulator", (False, True)),
        "dump_dir": Option(None, "A folder to write each kernel's assembly and object file to"),
        "hvx": Option(True, "False compiles scalar loops instead, to compare counts with", (True, False)),
        "timeout": Option(None, "Seconds after which a silent emulator has hung. The default grows with the work"),
    }
    workloads = WORKLOADS

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        self._hvx = self.own_options["hvx"]
        timeout, dump_dir = self.own_options["timeout"], self.own_options["dump_dir"]
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InvalidArgumentError(f"Hexagon's timeout must be a positive number of seconds, not {timeout!r}.")
        if not isinstance(dump_dir, str | os.PathLike | None):
            raise InvalidArgumentError(f"Hexagon's dump_dir must be the path of a folder, not {dump_dir!r}.")
        self._device: Device | None = None

    def open(self) -> None:
        self._emulator = "" if self.own_options["compile_only"] else find_emulator()
        self._toolchain = Toolchain(DiskCache(self.options), self._hvx)
        self.library = KernelLibrary(self._toolchain, self._hvx, self.own_options["dump_dir"])

    def devices(self) -> list[dict[str, Any]]:
        return [{"name": "Emulated Hexagon v66 with 128-byte HVX", "emulated": True, "emulator": self._emulator}]

    def decline(self, kernel: Kernel) -> str | None:
        kind = WORKLOADS.of_family(type(kernel))
        assert issubclass(kind, HexagonWorkload)
        return kind.decline(kernel)

    def accepts_fused(self, kernel: Kernel) -> bool:
        """Refuses a merged kernel too if a large table or a strided view would take its whole epilogue out of HVX."""
        if not super().accepts_fused(kernel):
            return False
        long_axes = [axis for axis, size in enumerate(kernel.output.shape) if size > 1]
        return not long_axes or has_vector_epilogue(kernel, long_axes[-1])

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        return [self._prepared(self.lowered(layer)) for layer in super().rewrite(layers, needed)]

    def create_factory(self, part: Part, context: LoadContext) -> HexagonWorkloadFactory:
        if self.own_options["compile_only"]:
            raise ExecutionError("Hexagon's compile_only option is set. Leave it out to run the model.")
        return HexagonWorkloadFactory(self, part, context, self.attach(), self.library)

    def _exporter(self, name: str) -> HexagonExporter:
        return HexagonExporter(name, self, self.library)

    def attach(self) -> Device:
        """Adds a user to the model's device. The last user to detach frees its process and memory."""
        while self._device is None or not self._device.attach():
            self._device = Device(self._emulator, monitor.executable(self._toolchain))
        return self._device

    def _prepared(self, layer: LoweredLayer) -> _PreparedLayer:
        kind = self.workload_type(layer)
        assert kind is not None and issubclass(kind, HexagonWorkload)
        prepared = _PreparedLayer(**vars(layer), lowered_family=layer.family)
        prepared.kernels = [each for kernel in layer.kernels for each in kind.prepare(kernel, self._hvx)]
        return prepared
