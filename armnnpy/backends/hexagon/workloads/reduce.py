"""Reductions on Hexagon, softmax included."""

import math
from collections.abc import Iterator
from typing import ClassVar

from armnnpy.backends.hexagon.codegen.folds import FOLDS
from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.backends.hexagon.codegen.library import Emitter
from armnnpy.backends.hexagon.codegen.reduction import emit_across_outputs, emit_along_terms
from armnnpy.backends.hexagon.codegen.rows import SHORTEST_VECTOR_ROW, emit_by_rows
from armnnpy.backends.hexagon.codegen.vector import can_vectorize
from armnnpy.backends.hexagon.passes.lanes import arrange_reduce
from armnnpy.backends.hexagon.passes.legalize import legalize, split_tables
from armnnpy.backends.hexagon.workloads.base import SLOWEST_TERMS_PER_SECOND
from armnnpy.backends.hexagon.workloads.map import HexagonMapWorkload
from armnnpy.compiler.ir.expr import Op, Type, nodes
from armnnpy.compiler.ir.kernels import Kernel, Map, Reduce


class HexagonReduceWorkload(HexagonMapWorkload):
    """Runs reductions, in the variant that fills the most lanes.

    Across outputs: a vector holds one term of each of 128 outputs, as in an NHWC mean.
    Along terms: a vector holds 128 terms of one output, as in an NCHW mean.
    By rows: one output row at a time, which suits any reduction, such as a softmax.
    """

    families: ClassVar[tuple[type[Kernel], ...]] = (Map, Reduce)

    @classmethod
    def decline(cls, kernel: Kernel) -> str | None:
        if reason := super().decline(kernel):
            return reason
        if isinstance(kernel, Reduce):
            for stage in kernel.stages:
                if stage.fold not in FOLDS:
                    return f"it has no {stage.fold} reduction"
        return None

    @classmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        if not isinstance(kernel, Reduce):
            yield from super().prepare(kernel, hvx)
            return
        kernel = arrange_reduce(legalize(kernel))
        has_vector_rows = kernel.shape[-1] >= SHORTEST_VECTOR_ROW and kernel.output.strides[-1] == 1
        yield kernel.with_expressions(split_tables) if hvx and has_vector_rows else kernel

    @classmethod
    def pick_variant(cls, kernel: Kernel, hvx: bool) -> Emitter:
        if not isinstance(kernel, Reduce):
            return super().pick_variant(kernel, hvx)
        if not hvx or _needs_whole_rows(kernel):
            return emit_by_rows
        across = _lanes_filled(kernel, axis=kernel.axes[0] - 1)
        along = _lanes_filled(kernel, axis=kernel.axes[-1])
        if along > across:
            return emit_along_terms
        return emit_across_outputs if across else emit_by_rows

    @classmethod
    def slowest_seconds(cls, kernel: Kernel) -> float:
        if isinstance(kernel, Reduce):
            return math.prod(kernel.shape) / SLOWEST_TERMS_PER_SECOND
        return super().slowest_seconds(kernel)


def _needs_whole_rows(kernel: Reduce) -> bool:
    """Whether a stage uses an earlier one's result, each term has an output, or the terms are not 32-bit."""
    terms = [stage.term for stage in kernel.stages]
    is_chained = any(node.op is Op.ACCUMULATOR for node in nodes(terms))
    return is_chained or kernel.keeps_shape or any(term.type is not Type.INT for term in terms)


def _lanes_filled(kernel: Reduce, axis: int) -> int:
    """How many lanes a vector along this axis would use: none if the terms cannot be loaded along it."""
    if not can_vectorize([stage.term for stage in kernel.stages], axis):
        return 0
    return min(kernel.shape[axis], WIDTH)
