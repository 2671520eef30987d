"""The workloads of reductions, softmax and the norms."""

import dataclasses
import math
from collections.abc import Sequence

from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.formula import Access, formula_of
from armnnpy.backends.cpu.codegen.functions import FUNCTIONS
from armnnpy.backends.cpu.codegen.loops import ThreadSplit, instructions
from armnnpy.backends.cpu.codegen.reduce import (
    MOST_GROUPED,
    AcrossRoutine,
    AlongRoutine,
    ReduceRoutine,
    normalized,
    term_views,
)
from armnnpy.backends.cpu.codegen.repeat import by_size
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.ir.view import View, dense_strides
from armnnpy.sizes import is_fixed, typical
from armnnpy.utils.integers import align, power_below

_WIDEST_TILE = 2048
_SHORT_ROW = 512
_MOST_SAVED = 4096


class CpuReduceWorkload(CpuKernelWorkload):
    """Runs its lanes across neighbouring results or along the terms of one, whichever follows memory better."""

    family = Reduce

    @classmethod
    def schedule(cls, kernel: Reduce, scheduler: Scheduler) -> list[Task]:
        kernel, lanes = normalized(kernel), scheduler.target.lanes
        vector_axis = cls.vector_axis(kernel, lanes)
        order = _loop_order(kernel, vector_axis)
        sizes, kept = tuple(kernel.shape[axis] for axis in order), len(order) - len(kernel.axes)
        moved = kernel.with_views(lambda view: view.transpose(order))
        formula, views = formula_of(moved.expressions, sizes)

        results, length, is_along = sizes[kept - 1], sizes[-1], vector_axis in kernel.axes
        count, passes = typical(kernel.count), len(kernel.stages) + kernel.keeps_shape
        cycles = typical(math.prod(sizes)) * sum(instructions(formula, root) for root in range(passes)) / lanes
        steps = dict(zip(kernel.axes, dense_strides(tuple(kernel.shape[axis] for axis in kernel.axes))))

        def task(width: int, tile: int, unit: int) -> Task:
            ways, units = scheduler.ways(cycles, scheduler.threads), (*[1] * (kept - 1), unit)
            # Across the results, more chunks than threads would read memory in narrow strips, which is slower.
            split = ThreadSplit.choose(sizes[:kept], units, ways, cycles if is_along else 0)
            routine = (AlongRoutine if is_along else AcrossRoutine)(
                sizes=split.hide(sizes),
                kept=kept,
                width=width,
                tile=tile,
                folds=tuple(stage.fold for stage in kernel.stages),
                position_steps=tuple(steps[axis] for axis in order[kept:]),
                keeps_shape=kernel.keeps_shape,
                output=Access.of(moved.output),
                formula=formula,
            )
            return split.task(cls.refine(routine), [moved.output, *views])

        def across(least_results: int) -> Task:
            width = tile = min(lanes, least_results)
            if count > MOST_GROUPED and width == lanes:
                tile = min(align(results, width), _WIDEST_TILE) if is_fixed(results) else _WIDEST_TILE
            return task(width, tile, width)

        def along(least_length: int) -> Task:
            width = min(lanes, power_below(least_length))
            if count >= _SHORT_ROW:
                return task(width, 1, 1)

            def tiled(least_results: int) -> Task:
                tile = min(width, power_below(least_results))
                return task(width, tile, tile)

            return by_size(results, (width, 1), tiled)

        return [by_size(length, (lanes, 1), along) if is_along else by_size(results, (lanes, 1), across)]

    @classmethod
    def vector_axis(cls, kernel: Reduce, lanes: int) -> int:
        """The axis that lanes run along. Of two that cost the same, it is the later."""
        return min(reversed(range(len(kernel.shape))), key=lambda axis: _cost(kernel, axis, lanes))

    @classmethod
    def refine(cls, routine: ReduceRoutine) -> ReduceRoutine:
        """A variant of the routine that suits one kind of layer better."""
        return routine


class CpuMeanWorkload(CpuReduceWorkload):
    """A sum, whose epilogue divides it by the count or applies LiteRT's fixed-point rescale."""

    @classmethod
    def vector_axis(cls, kernel: Reduce, lanes: int) -> int:
        """A global average keeps a vector of adjacent channels, so its lanes never need to be folded together."""
        last = len(kernel.shape) - 1
        keeps_channels = last not in kernel.axes and typical(kernel.shape[last]) >= lanes
        if keeps_channels and all(view.strides[last] == 1 for view in term_views(kernel)):
            return last
        return super().vector_axis(kernel, lanes)


class CpuSoftmaxWorkload(CpuReduceWorkload):
    """A maximum and a sum of exponentials along each row, and then a quotient for each element."""

    @classmethod
    def refine(cls, routine: ReduceRoutine) -> ReduceRoutine:
        """Where the rows of a tile fit on the stack, each exponential is kept there for the last pass."""
        if not isinstance(routine, AlongRoutine) or not routine.keeps_shape or not is_fixed(routine.sizes[-1]):
            return routine
        formula = routine.formula
        *_, term, epilogue = formula.roots
        fits = len(routine.sizes) == routine.kept + 1 and routine.tile * routine.sizes[-1] <= _MOST_SAVED
        is_costly = any(node.op in FUNCTIONS for node in formula.needed(term))
        return dataclasses.replace(routine, saves_terms=fits and is_costly and term in formula.needed(epilogue))


def _loop_order(kernel: Reduce, vector_axis: int) -> list[int]:
    """Kept axes and then reduced ones. Within each, strides fall, and the vector's axis is innermost."""
    main = max(term_views(kernel), key=_footprint, default=kernel.output)

    def depth(axis: int) -> tuple[bool, bool, bool, int]:
        return axis in kernel.axes, axis == vector_axis, kernel.shape[axis] != 1, -abs(typical(main.strides[axis]))

    return sorted(range(len(kernel.shape)), key=depth)


def _footprint(view: View) -> int:
    return math.prod(typical(size) for size, stride in zip(view.shape, view.strides) if stride)


def _cost(kernel: Reduce, axis: int, lanes: int) -> float:
    """About how many instructions each term takes with lanes along this axis."""
    size, reduced = typical(kernel.shape[axis]), axis in kernel.axes
    width = min(lanes, power_below(size) if reduced else size)
    views: Sequence[View] = [*term_views(kernel), kernel.output] if kernel.keeps_shape else term_views(kernel)
    strides = [abs(typical(view.strides[axis])) for view in views]
    each = 1 + sum(1 if stride <= 1 else min(2 * stride, width) if stride <= 4 else 2 * width for stride in strides)
    return each * math.ceil(size / width) / size + (8 / typical(kernel.count) if reduced else 0)
