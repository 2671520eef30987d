"""What CpuAcc's workloads are configured with: a program, and one stream's memory for it."""

from collections.abc import Callable, Sequence

from armnnpy.backends.accelerated import KernelBackend, KernelWorkload
from armnnpy.backends.contract import LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.backends.cpu.runtime.stored_program import StoredProgram, new_memory
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.network import Tensor


class ProgramFactory(WorkloadFactory):
    """What a workload is configured with, whether or not it is going to run."""

    def __init__(self, backend: KernelBackend, part: Part, context: LoadContext, program: Program) -> None:
        super().__init__(backend, part, context)
        self.backend, self.program = backend, program

    def _store(self, tensors: Sequence[Tensor], runs: Sequence[Sequence[KernelWorkload]]) -> StoredProgram:
        program = self.program
        segments = [program.segment([workload.layer for workload in run]) for run in runs]
        return StoredProgram(program.layout, segments, [program.ports[each] for each in tensors], program.dispatcher)


class CpuWorkloadFactory(ProgramFactory):
    def __init__(
        self, backend: KernelBackend, part: Part, context: LoadContext, program: Program, pool: ThreadPool
    ) -> None:
        super().__init__(backend, part, context, program)
        self.memory = new_memory(program.layout, pool, context.state, backend.options.limits)

    def handle(self, tensor: Tensor) -> TensorHandle:
        return self.memory.handle(self.program.ports[tensor])

    def release_calls(self) -> Sequence[Callable[[], object]]:
        return self.memory.release_calls()

    def resize(self, axes: Sequence[int]) -> None:
        self.memory.resize(axes)

    def chain(self, workloads: Sequence[KernelWorkload]) -> Callable[[], object]:
        return self.memory.call(*self.program.executable([workload.layer for workload in workloads]))
