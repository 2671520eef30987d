"""The workload of cumulative sums."""

from armnnpy.backends.cpu.codegen.calls import Address, Call, Task
from armnnpy.backends.cpu.codegen.formula import Access, formula_of
from armnnpy.backends.cpu.codegen.loops import ThreadSplit
from armnnpy.backends.cpu.codegen.repeat import by_size
from armnnpy.backends.cpu.codegen.scan import ScanRoutine
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Scan
from armnnpy.sizes import Span, typical
from armnnpy.utils.integers import power_below

_VECTORS = 4
"""So many sums go on at once, which hides the latency of each addition."""


class CpuScanWorkload(CpuKernelWorkload):
    """Adds along the axis in order, as the reference does. Lanes and threads take sums that are independent."""

    family = Scan

    @classmethod
    def schedule(cls, kernel: Scan, scheduler: Scheduler) -> list[Task]:
        outer, length, inner = shape = kernel.output.shape
        if kernel.reverse:
            kernel = kernel.with_views(lambda view: view.slice(1, length - 1, length, -1))
        formula, views = formula_of([load(kernel.source), kernel.epilogue], shape)
        lanes = scheduler.target.lanes

        def task(least: int) -> Task:
            width = least if least < lanes else power_below(min(least, _VECTORS * lanes))
            routine = ScanRoutine(width, kernel.exclusive, Access.of(kernel.output), formula)
            cycles = typical(kernel.output.size) / width
            ways = scheduler.ways(cycles, typical(outer * inner))
            split = ThreadSplit.choose((outer, inner), (1, width), ways, cycles)

            def call(part: Span) -> Call:
                sizes = (part.count, length, inner) if split.axis == 0 else (outer, length, part.count)
                corner = (part.start,) if split.axis == 0 else (0, 0, part.start)
                return Call(routine, [*sizes, *(Address.of(view, *corner) for view in (kernel.output, *views))])

            return [[call(part)] for part in split.parts]

        return [by_size(inner, (lanes, 1), task)]
