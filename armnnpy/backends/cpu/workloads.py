"""CpuAcc's workloads. Every layer type has one, named `Cpu<Type>Workload`, and they differ only in their kernels."""

from collections.abc import Callable

from armnnpy.backends.accelerated import KernelWorkload
from armnnpy.backends.cpu.factory import CpuWorkloadFactory
from armnnpy.compiler.ir.layer import LoweredLayer


class CpuWorkload(KernelWorkload):
    prefix = "Cpu"

    call: Callable[[], object]
    """Its own tasks within the run that the factory has linked."""

    def __init__(self, layer: LoweredLayer, factory: CpuWorkloadFactory) -> None:
        super().__init__(layer, factory)
        factory.program.add(layer)

    def execute(self) -> None:
        self.call()
