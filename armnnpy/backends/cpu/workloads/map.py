"""The workload of elementwise layers, copies and gathers."""

from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.formula import Access, formula_of
from armnnpy.backends.cpu.codegen.loops import ThreadSplit, instructions
from armnnpy.backends.cpu.codegen.map import WIDEST, MapRoutine, is_transposed, rounded_size
from armnnpy.backends.cpu.codegen.requantize import legalize
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.targets import Target
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.passes.tables import TABLE_BYTES, as_table

_FEWEST_TABULATED = 4 * TABLE_BYTES
_BYTES_PER_CYCLE = 32
_GATHER_COST = 24
"""The instructions of a look-up that loads each lane on its own."""


class CpuMapWorkload(CpuKernelWorkload):
    """Merges axes, tabulates costly functions of a byte, and shares the outermost even axis among threads."""

    family = Map

    @classmethod
    def schedule(cls, kernel: Map, scheduler: Scheduler) -> list[Task]:
        target = scheduler.target
        kernel = _arranged(_tabulated(kernel, target))
        shape, output = kernel.output.shape, kernel.output
        formula, views = formula_of([kernel.epilogue], shape)
        moved = sum(view.dtype.itemsize for view in (output, *views) if view.varies_along(-1))
        cycles = output.size * max(instructions(formula) / (2 * target.lanes), moved / _BYTES_PER_CYCLE)
        split = ThreadSplit.choose(
            shape, (*[1] * (len(shape) - 1), rounded_size(shape[-1])), scheduler.ways(cycles, output.size)
        )
        least = min(map(len, split.parts))
        # With a long axis hidden, layers that differ only in its size share one routine.
        sizes = split.hide(shape, always=least >= WIDEST)
        routine = MapRoutine(sizes, rounded_size(least), Access.of(output), formula)
        return [split.task(routine, [output, *views])]


def _arranged(kernel: Map) -> Map:
    """The same work over the fewest axes. The one that a transposed operand follows comes just before the last."""
    # Per-channel arrays follow the axes as they are now.
    epilogue = legalize(kernel.epilogue, kernel.output.shape)
    kernel = Map(kernel.output, epilogue).simplified()
    *outer, last = range(len(kernel.output.shape))
    order = sorted(outer, key=lambda axis: any(is_transposed(view.strides, axis) for view in kernel.sources))
    return kernel if order == outer else kernel.with_views(lambda view: view.transpose([*order, last]))


def _tabulated(kernel: Map, target: Target) -> Map:
    """The kernel as a look-up, if it is a function from one byte to another that costs more than that."""
    table = as_table(kernel) if kernel.output.size >= _FEWEST_TABULATED and not kernel.copied else None
    if table is None:
        return kernel
    formula, _ = formula_of([kernel.epilogue], kernel.output.shape)
    cost = target.table_lookup.cost if target.table_lookup else _GATHER_COST
    lookups = sum(node.is_lookup for node in formula.loads)
    return table if instructions(formula) + lookups * cost > cost + 1 else kernel
