"""The workload of elementwise layers, copies and gathers."""

from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.formula import Access, formula_of
from armnnpy.backends.cpu.codegen.loops import ThreadSplit, instructions
from armnnpy.backends.cpu.codegen.map import WIDEST, MapRoutine, is_transposed, rounded_size, tiled_sizes
from armnnpy.backends.cpu.codegen.repeat import by_size
from armnnpy.backends.cpu.codegen.requantize import legalize
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.targets import Target
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.passes.tables import TABLE_BYTES, as_table
from armnnpy.sizes import is_fixed, minimum, typical

_FEWEST_TABULATED = 4 * TABLE_BYTES
_BYTES_PER_CYCLE = 32
_GATHER_COST = 24
"""The instructions of a look-up that loads each lane on its own."""


class CpuMapWorkload(CpuKernelWorkload):
    """Merges axes, tabulates costly functions of a byte, and shares the outermost even axis among threads."""

    family = Map

    @classmethod
    def schedule(cls, kernel: Map, scheduler: Scheduler) -> list[Task]:
        kernel = _arranged(_tabulated(kernel, scheduler.target))
        return [map_task(kernel, scheduler, scheduler.threads)]


def map_task(kernel: Map, scheduler: Scheduler, threads: int) -> Task:
    """The map over its axes as they are, for at most this many threads."""
    shape, output, lanes = kernel.output.shape, kernel.output, scheduler.target.lanes
    formula, views = formula_of([kernel.epilogue], shape)
    moved = sum(view.dtype.itemsize for view in (output, *views) if view.varies_along(-1))
    cycles = typical(output.size) * max(instructions(formula) / (2 * lanes), moved / _BYTES_PER_CYCLE)
    ways = scheduler.ways(cycles, min(threads, typical(output.size)))
    tiled = tiled_sizes(kernel, lanes)
    open_sizes = [size for size in tiled if not is_fixed(size)]

    def task(reached: int) -> Task:
        """For a run in which the open sizes among the tiled ones are at least `reached`."""
        units = [1] * (len(shape) - len(tiled)) + [1 if is_fixed(size) else reached for size in tiled]
        if is_fixed(shape[-1]):
            units[-1] = rounded_size(shape[-1])
        split = ThreadSplit.choose(shape, tuple(units), ways, cycles)
        shortest = min(part.count if is_fixed(part.count) else reached for part in split.parts)
        least = shortest
        if open_sizes:
            least = min(shortest, reached) if split.axis >= len(shape) - len(tiled) else reached
        # With a long axis hidden, layers that differ only in its size share one routine.
        sizes = split.hide(shape, always=shortest >= WIDEST)
        return split.task(MapRoutine(sizes, rounded_size(least), Access.of(output), formula), [output, *views])

    if not open_sizes:
        return task(1)
    return by_size(minimum(*open_sizes), (WIDEST, lanes, 1) if len(tiled) == 1 else (lanes, 1), task)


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
    table = as_table(kernel) if typical(kernel.output.size) >= _FEWEST_TABULATED and not kernel.copied else None
    if table is None:
        return kernel
    formula, _ = formula_of([kernel.epilogue], kernel.output.shape)
    cost = target.table_lookup.cost if target.table_lookup else _GATHER_COST
    lookups = sum(node.is_lookup for node in formula.loads)
    return table if instructions(formula) + lookups * cost > cost + 1 else kernel
