"""One launch of a reduction, a softmax or a normalization."""

import math
from collections.abc import Sequence

import numpy as np

from armnnpy.backends.cl.codegen.access import VALUE_TYPES, Operand
from armnnpy.backends.cl.codegen.reduce_pairs import StagePair
from armnnpy.backends.cl.codegen.reduce_shape import ThreadPlan, index_of, kept_count, main_view
from armnnpy.backends.cl.codegen.render import literal
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.compiler.ir.expr import Expr, Load, Type, accumulator, transform
from armnnpy.compiler.ir.kernels import Fold, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.split_reduction import ARG_FOLDS
from armnnpy.sizes import upper_bound
from armnnpy.utils.integers import align, ceil_div

_EXTREME = -2
"""The accumulator that stands for the first stage's value, where an ARG fold's own result is its position."""
_STAGED = -1
"""The accumulator that stands for an element of a row in local memory."""


def generate(kernel: Reduce, plan: ThreadPlan, target: Target, partials: Sequence[View] = ()) -> KernelCode:
    """The reduction's code. With `partials`, it stores each chunk's total in the first of them, and not the epilogue.

    A second one takes the position of an ARG fold's total, or the other total of a pair of stages.
    """
    source, index = Source(target), index_of(kernel, plan.is_inner)
    kept, staged = kept_count(kernel), plan.staged
    keeps_shape = kernel.keeps_shape and not partials
    pair = StagePair.of(kernel) if plan.is_paired else None
    source.define(KEPT=source.unsigned(kept), COUNT=source.unsigned(kernel.count))
    source.define(CHUNKS=plan.chunks, SPAN=source.unsigned(plan.span))
    source.define(ACROSS=plan.across, ALONG=plan.along, BATCH=plan.batch, IS_INNER=plan.is_inner)
    source.define(KEPT_LANES=plan.kept_lanes, FOLDED_LANES=plan.folded_lanes, KEEPS_SHAPE=keeps_shape)
    source.define(WHOLE_BATCHES=kernel.count % (plan.batch * plan.along * plan.folded_lanes) == 0)
    source.define(IS_STAGED=bool(staged))
    kinds = list(enumerate(VALUE_TYPES[term.type] for _, term in kernel.stages))
    source.define(RESULTS=" ".join(f"{kind} total{n}[KEPT_LANES]; int place{n}[KEPT_LANES];" for n, kind in kinds))
    source.include("reduce_types")

    def result(number: int, lane: int) -> str:
        if staged and number == _STAGED:
            return Operand.local(target.layouts[staged.tensor], "row").load("folded")
        if number == _EXTREME:
            name = "total0"
        else:
            name = f"{'place' if kernel.stages[number].fold in ARG_FOLDS else 'total'}{number}"
        return f"results->{name}[{lane % plan.kept_lanes}]"

    def from_row(node: Expr) -> Expr:
        is_staged = isinstance(node, Load) and not node.args and node.view == staged
        return accumulator(node.type, _STAGED) if is_staged else node

    if staged:
        source.define(STAGED_SOURCE=f"({source.operand(staged.tensor).name} + {source.number(staged.offset)})")
        source.define(STAGED=Operand.local(target.layouts[staged.tensor], "scratch").name)
    for number, (_, term) in enumerate(kernel.stages[:1] if pair else kernel.stages):
        extras = "const Results *results, local uchar *row"
        signature = Signature(f"term{number}", index, plan.lanes, extras, result)
        source.value_function(signature, transform(term, from_row), main_view(kernel))
        _define_stage(source, number, kernel.stages[number], plan)
        source.define(IS_SHARED=keeps_shape or number < len(kernel.stages) - 1)
        if not pair:
            source.include("fold")
    local_bytes = _define_pair(source, pair, plan) if pair else _define_calls(source, kernel, plan)

    stores = {"finish": (kernel.epilogue, kernel.output)}
    if partials:
        other = accumulator(Type.FLOAT, 1) if pair else accumulator(Type.INT)
        totals = accumulator(kernel.stages[0].term.type, _EXTREME), other
        stores = dict(zip(("finish", "finish_other"), zip(totals, partials)))
    index, lanes = (index, plan.lanes) if keeps_shape else (index_of(kernel, False), plan.kept_lanes)
    for name, (root, output) in stores.items():
        source.store_function(Signature(name, index, lanes, "const Results *results", result), root, output)
    calls = (f"{name}(ARGUMENTS, chunk, kept, results)" for name in stores)
    source.macro("FINISH(chunk, kept, results)", ", ".join(calls))
    source.include("reduce")
    groups = ceil_div(kept, plan.across * plan.kept_lanes) * plan.chunks
    return source.code("reduce", groups, plan.across * plan.along, local_bytes)


def _define_pair(source: Source, pair: StagePair, plan: ThreadPlan) -> int:
    """Runs both stages in one pass, and returns how many bytes of local memory that takes."""
    source.define(IS_MOMENTS=pair is StagePair.MOMENTS)
    source.include("fold_pair")
    source.define(STAGES="fold_pair(ARGUMENTS, &thread, &results, (local float *)scratch);")
    return 4 * plan.across * plan.along * (2 * plan.kept_lanes + 1) if plan.along > 1 else 0


def _define_calls(source: Source, kernel: Reduce, plan: ThreadPlan) -> int:
    """Lays the stages out in local memory, and returns how many bytes they take."""
    threads, used, calls = plan.across * plan.along, 0, []
    if plan.staged:
        used = plan.across * kernel.count * source.target.layouts[plan.staged.tensor].dtype.itemsize
    slots = align(threads * plan.kept_lanes, 2) if plan.along > 1 else 0
    for number, (fold, term) in enumerate(kernel.stages):
        places = used + slots * (8 if term.type is Type.LONG else 4)
        calls.append(f"RUN_STAGE({number}, {VALUE_TYPES[term.type]}, {used}, {places})")
        used = places + slots * 4 if fold in ARG_FOLDS else places
    source.define(STAGES=" ".join(calls))
    return used


def _define_stage(source: Source, number: int, stage: Stage, plan: ThreadPlan) -> None:
    fold, kind = stage.fold, stage.term.type
    name = VALUE_TYPES[kind]
    limits = (-math.inf, math.inf) if kind is Type.FLOAT else (0, 1)
    if kind in (Type.INT, Type.LONG):
        limits = np.iinfo(kind.value).min, np.iinfo(kind.value).max
    start = {Fold.SUM: 0, Fold.PROD: 1, Fold.MAX: limits[0], Fold.MIN: limits[1]}[ARG_FOLDS.get(fold, fold)]
    is_long = upper_bound(plan.span) > max(16 * plan.folded_lanes, plan.batch) * plan.along
    source.define(
        STAGE=number,
        TERM_OF=f"term{number}",
        T=name,
        WRAPPING=name if kind is Type.FLOAT else f"u{name}",
        FOLD=fold.name,
    )
    source.define(START=literal(start, kind), IS_COMPENSATED=fold is Fold.SUM and kind is Type.FLOAT and is_long)
