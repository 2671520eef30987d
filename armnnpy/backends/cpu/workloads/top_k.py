"""The workload that finds the largest values of each row."""

from armnnpy.backends.cpu.codegen.calls import Address, Call, Task
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace, split_span
from armnnpy.backends.cpu.codegen.top_k import TopKRoutine
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import TopK
from armnnpy.sizes import Span, typical
from armnnpy.utils.integers import align, power_below

_ROW_CYCLES = 1000


class CpuTopKWorkload(CpuKernelWorkload):
    """Narrows each row to a few contenders before it ranks them. Threads share the rows."""

    family = TopK

    @classmethod
    def schedule(cls, kernel: TopK, scheduler: Scheduler) -> list[Task]:
        (rows, length), k, lanes = kernel.source.shape, kernel.output.shape[1], scheduler.target.lanes
        groups, space = align(min(2 * k, length), lanes), ScratchSpace()
        arrays = [Address.of(space.view((length + 2 * groups,), "int32")) for _ in range(3)]
        routine = TopKRoutine(power_below(min(length, lanes)), Access.of(kernel.output), Access.of(kernel.source))

        def call(part: Span) -> Call:
            views = (Address.of(view, part.start) for view in (kernel.output, kernel.source))
            return Call(routine, [part.count, length, k, groups, *views, *arrays])

        ways = scheduler.ways(typical(rows * (_ROW_CYCLES + length)), typical(rows))
        return [[[call(part)] for part in split_span(rows, ways)]]
