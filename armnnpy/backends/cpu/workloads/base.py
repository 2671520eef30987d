"""What every CpuAcc workload does."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelWorkload
from armnnpy.backends.cpu.codegen.control import Step
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.factory import ProgramFactory
from armnnpy.compiler.ir.control import Control
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import LoweredLayer


class CpuWorkload(KernelWorkload):
    """Runs a layer's calls as native code."""

    prefix = "Cpu"

    def __init__(self, layer: LoweredLayer, factory: ProgramFactory) -> None:
        super().__init__(layer, factory)
        self._factory = factory

    def execute(self) -> None:
        self._call()

    @functools.cached_property
    def _call(self) -> Callable[[], object]:
        """Linked on first use, since a model normally runs its workloads as one chain."""
        return self._factory.chain([self])


class CpuKernelWorkload(CpuWorkload):
    """Configures by scheduling its kernels: choosing their routines, packing weights and fixing each call."""

    family: ClassVar[type[Kernel]]
    """The kernels that `schedule` takes. A layer's other kernels are scheduled by their own family's class."""

    def __init__(self, layer: LoweredLayer, factory: ProgramFactory) -> None:
        super().__init__(layer, factory)
        if factory.program.has(layer):  # another stream has configured it
            return
        factory.program.add(layer, self._steps(layer.kernels, factory.program.scheduler_for(layer)))

    def _steps(self, kernels: Sequence[Kernel], scheduler: Scheduler) -> list[Step]:
        families, steps = self._factory.backend.workloads.by_family, list[Step]()
        for kernel in kernels:
            owner: Any = self if isinstance(kernel, self.family) else families[type(kernel)]
            blocks = kernel.blocks if isinstance(kernel, Control) else ()
            steps += owner.schedule(kernel, scheduler, *(self._steps(block, scheduler) for block in blocks))
        return steps

    @classmethod
    @abstractmethod
    def schedule(cls, kernel: Any, scheduler: Scheduler) -> Sequence[Step]:
        """The steps that compute the kernel. For a loop or a branch, each block's steps follow as arguments."""
