"""The workload of a product of two computed matrices."""

import dataclasses
import itertools
import math

from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.matmul import Panels, row_blocks
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, split_range
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.backends.cpu.workloads.reduce import CpuReduceWorkload
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Fold, Map, MatMul, Reduce, Stage
from armnnpy.compiler.passes.requantize import legalize_rescales

_FEWEST_COLUMNS = 4
_FEWEST_PRODUCTS = 2048
"""Smaller matrices do not repay the calls that each one takes."""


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
        if rows == 1 or columns < _FEWEST_COLUMNS or rows * columns * depth < _FEWEST_PRODUCTS:
            return CpuReduceWorkload.schedule(_as_reduction(kernel), scheduler)
        panels, indices = Panels(kernel, scheduler.target), list(itertools.product(*map(range, batches)))
        count = math.ceil(columns / panels.width)
        ways = scheduler.ways(kernel.output.size * depth / (2 * scheduler.target.lanes), scheduler.threads)
        pieces = 1 if len(indices) >= 8 * ways else ways // math.gcd(ways, len(indices))
        if count >= 4 * pieces or count % pieces == 0:
            rectangles = [(range(rows), part) for part in split_range(count, pieces)]
        else:
            parts = row_blocks(range(rows), math.ceil(rows / pieces), panels.height)
            rectangles = [(part, range(count)) for part in parts]
        units = [panels.calls(batch, *rectangle) for batch in indices for rectangle in rectangles]
        return [[[call for unit in part for call in units[unit]] for part in split_range(len(units), ways)]]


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
