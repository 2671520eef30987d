"""The workload of a product of two computed matrices."""

import dataclasses

from armnnpy.backends.cpu.codegen.calls import Chunk, Task
from armnnpy.backends.cpu.codegen.matmul import Panels
from armnnpy.backends.cpu.codegen.repeat import by_size, only_if, repeat
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, chunk_count, split_span
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.backends.cpu.workloads.reduce import CpuReduceWorkload
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Fold, Map, MatMul, Reduce, Stage
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.sizes import Span, typical
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div

_FEWEST_COLUMNS = 4
_FEWEST_PRODUCTS = 2048
"""Smaller matrices do not repay the calls that each one takes."""
_TALL = 8
"""The rows from which a run-time size gets a tile of full height."""
_EVEN_ENOUGH = 0.85


class CpuBatchMatMulWorkload(CpuKernelWorkload):
    """Multiplies in register tiles over packed panels, or as a reduction where the matrices are thin."""

    family = MatMul

    @classmethod
    def schedule(cls, kernel: MatMul, scheduler: Scheduler) -> list[Task]:
        *batches, rows, columns = kernel.output.shape
        depth = kernel.left.shape[-1]
        kernel = dataclasses.replace(
            kernel,
            left=kernel.left.broadcast((*batches, rows, depth)),
            right=kernel.right.broadcast((*batches, depth, columns)),
        )
        if rows == 1 or typical(columns) < _FEWEST_COLUMNS or typical(rows * columns * depth) < _FEWEST_PRODUCTS:
            return CpuReduceWorkload.schedule(_as_reduction(kernel), scheduler)
        lanes = scheduler.target.lanes

        def for_columns(least_columns: int) -> Task:
            if least_columns < _FEWEST_COLUMNS:
                return CpuReduceWorkload.schedule(_as_reduction(kernel), scheduler)[0]

            def for_rows(least_rows: int) -> Task:
                return _task(Panels(kernel, scheduler.target, least_rows, least_columns), scheduler)

            return by_size(rows, (_TALL, 1), for_rows)

        return [by_size(columns, (2 * lanes, _FEWEST_COLUMNS, 1), for_columns)]


def _task(panels: Panels, scheduler: Scheduler) -> Task:
    """Threads share the matrices where there are enough, and otherwise the columns or the rows of each."""
    kernel = panels.kernel
    *batches, rows, columns = kernel.output.shape
    cycles = typical(kernel.output.size * kernel.left.shape[-1]) / (2 * scheduler.target.lanes)
    ways, count = scheduler.ways(cycles, scheduler.threads), ceil_div(columns, panels.width)
    whole = [Span(0, size) for size in (*batches, rows, count)]

    def share(axis: int) -> float:
        """How evenly the threads could divide this axis, up to 1."""
        units = max(typical(whole[axis].count) // (panels.height if axis == len(batches) else 1), 1)
        return min(units / ceil_div(units, ways) / ways, _EVEN_ENOUGH)

    # Cutting the rows comes last, since each part then packs the same panels.
    axis = max([*range(len(batches)), len(batches) + 1, len(batches)], key=share)
    if axis == len(batches):
        parts = split_span(rows, ways, panels.height)
    else:
        parts = split_span(whole[axis].count, chunk_count(ways, cycles, typical(whole[axis].count)))

    def calls(spans: list[Span], batch: Shape = ()) -> Chunk:
        if len(batch) == len(batches):
            return panels.calls(batch, *spans[-2:])
        span = spans[len(batch)]
        return repeat(span.count, lambda index: calls(spans, (*batch, span.start + index)))

    return [only_if(part.count, calls([*whole[:axis], part, *whole[axis + 1 :]])) for part in parts]


def _as_reduction(kernel: MatMul) -> Reduce:
    *outer, depth = kernel.left.shape
    columns = kernel.output.shape[-1]
    shape = (*outer, depth, columns)
    left = kernel.left.reshape((*outer, depth, 1)).broadcast(shape)
    right = kernel.right.reshape((*outer[:-1], 1, depth, columns)).broadcast(shape)
    term = (load(left) - kernel.left_zero) * (load(right) - kernel.right_zero)
    epilogue = legalize_rescales(kernel.epilogue, kernel.output.shape)
    result = Map(kernel.output, epilogue).with_views(lambda view: view.reshape((*outer, 1, columns)))
    return Reduce(result.output, result.epilogue, shape, (len(outer),), (Stage(Fold.SUM, term),))
