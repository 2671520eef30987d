"""Hexagon's side of the backend contract."""

import dataclasses
import os
import weakref
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelBackend, WorkloadTable
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import Capability, LoadContext, Option, Part
from armnnpy.backends.hexagon import support
from armnnpy.backends.hexagon.codegen.generator import generate
from armnnpy.backends.hexagon.codegen.toolchain import Toolchain
from armnnpy.backends.hexagon.passes.prepare import prepare
from armnnpy.backends.hexagon.runtime import monitor
from armnnpy.backends.hexagon.runtime.device import Device
from armnnpy.backends.hexagon.runtime.emulator import find_emulator
from armnnpy.backends.hexagon.workloads import HexagonWorkload, HexagonWorkloadFactory
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.errors import InvalidArgumentError
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options

_LEAST_PATIENCE = 20.0
_MOST_PATIENCE = 1e6


class HexagonBackend(KernelBackend):
    id = "Hexagon"
    summary = "Hexagon v66 HVX machine code for 8-bit networks"
    caveat = "Hexagon is emulated by QEMU: its wall time says nothing about a DSP, and it has not run on hardware."
    capabilities = frozenset({Capability.CONSTANT_TENSORS_AS_INPUTS, Capability.HAS_FP16})
    known_options: ClassVar[Mapping[str, Option]] = {
        "dump_dir": Option(None, "A folder to write each kernel's assembly and object file to"),
        "hvx": Option(True, "False compiles scalar loops instead, to compare counts with", (True, False)),
        "timeout": Option(None, "Seconds after which a silent emulator has hung. The default grows with the work"),
    }
    workloads = WorkloadTable({}, defaultdict(lambda: HexagonWorkload))

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        self._hvx, self._timeout, self._dump_dir = (self.own_options[name] for name in ("hvx", "timeout", "dump_dir"))
        if self._timeout is not None and not (isinstance(self._timeout, int | float) and self._timeout > 0):
            raise InvalidArgumentError(
                f"Hexagon's timeout must be a positive number of seconds, not {self._timeout!r}."
            )
        if not isinstance(self._dump_dir, str | os.PathLike | None):
            raise InvalidArgumentError(f"Hexagon's dump_dir must be the path of a folder, not {self._dump_dir!r}.")
        self._code = weakref.WeakKeyDictionary[Kernel, bytes]()
        self._device: Device | None = None

    def open(self) -> None:
        self._emulator = find_emulator()
        self._toolchain = Toolchain(DiskCache(self.options), self._hvx)

    def devices(self) -> list[dict[str, Any]]:
        return [{"name": "Emulated Hexagon v66 with 128-byte HVX", "emulated": True, "emulator": self._emulator}]

    def decline(self, kernel: Kernel) -> str | None:
        return support.decline(kernel)

    def accepts_fused(self, kernel: Kernel) -> bool:
        return super().accepts_fused(kernel) and support.is_worth_fusing(kernel)

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        return [
            dataclasses.replace(layer, kernels=[each for k in layer.kernels for each in prepare(k, self._hvx)])
            for layer in map(self.lowered, super().rewrite(layers, needed))
        ]

    def create_factory(self, part: Part, context: LoadContext) -> HexagonWorkloadFactory:
        return HexagonWorkloadFactory(self, part, context)

    def attach(self) -> Device:
        """The model's device, with one more user. The last one to detach frees its process and memory."""
        while self._device is None or not self._device.attach():
            self._device = Device(self._emulator, monitor.executable(self._toolchain))
        return self._device

    def code(self, kernel: Kernel) -> bytes:
        if kernel not in self._code:
            self._code[kernel] = self._toolchain.code(generate(kernel, self._hvx))
        return self._code[kernel]

    def timeout(self, slowest: float) -> float:
        """How long to wait for work that might take this many seconds."""
        return min(self._timeout or _LEAST_PATIENCE + slowest, _MOST_PATIENCE)

    def dump(self, workload: str, kernels: Sequence[Kernel]) -> None:
        if self._dump_dir is None:
            return
        folder = Path(self._dump_dir)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for number, kernel in enumerate(kernels):
                function = generate(kernel, self._hvx)
                (folder / f"{workload}_{number}.s").write_text(self._toolchain.assembly(function))
                (folder / f"{workload}_{number}.o").write_bytes(self._toolchain.object_file(function))
        except OSError as error:
            raise InvalidArgumentError(
                f"Hexagon cannot write to its dump_dir {folder}: {error.strerror}. Choose a folder that it can."
            ) from None
