"""Reductions, softmax and normalization.

One launch does them where there are outputs enough to fill the device. Otherwise each stage folds chunks
into partial results, and a second launch folds those.
"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.cl.codegen import maps
from armnnpy.backends.cl.codegen.access import VALUE_TYPES, Operand
from armnnpy.backends.cl.codegen.indexing import ceil_div
from armnnpy.backends.cl.codegen.reduce_shape import (
    Split,
    Variant,
    choose_split,
    index_of,
    main_view,
    variants,
    widest_vector,
)
from armnnpy.backends.cl.codegen.render import literal
from armnnpy.backends.cl.codegen.source import Code, Signature, Source, Target
from armnnpy.compiler.ir.expr import Accumulator, Expr, Load, Type, accumulator, const, load, select, transform
from armnnpy.compiler.ir.kernels import Fold, Map, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import legalize_rescales

__all__ = ["generate", "variants"]

_ARG_FOLDS = {Fold.ARG_MAX: Fold.MAX, Fold.ARG_MIN: Fold.MIN}
_EXTREME = -2
"""The accumulator that stands for the first stage's value, where an ARG fold's own result is its position."""
_STAGED = -1
"""The accumulator that stands for an element of a row in local memory."""
_NARROWEST_COLUMNS = 32


def generate(kernel: Reduce, variant: Variant, target: Target) -> list[Code]:
    stages = tuple(Stage(fold, legalize_rescales(term, kernel.shape)) for fold, term in kernel.stages)
    epilogue = legalize_rescales(kernel.epilogue, kernel.output.shape)
    kernel = dataclasses.replace(kernel, stages=stages, epilogue=epilogue).simplified()
    split = choose_split(kernel, variant, target, may_chunk=True)
    if split.chunks == 1:
        return [_launch(kernel, split, target)]
    return list(_in_chunks(kernel, variant, target))


def _in_chunks(kernel: Reduce, variant: Variant, target: Target) -> Iterator[Code]:
    reduced = tuple(1 if axis in kernel.axes else size for axis, size in enumerate(kernel.shape))
    known: dict[int, View] = {}

    def with_known(root: Expr, shape: tuple[int, ...], own: Expr | None = None) -> Expr:
        """Earlier accumulators come from memory."""

        def rule(node: Expr) -> Expr:
            if not isinstance(node, Accumulator):
                return node
            return load(known[node.number].broadcast(shape)) if node.number in known else own or node

        return transform(root, rule)

    for number, (fold, term) in enumerate(kernel.stages):
        result = View.temporary(reduced, Stage(fold, term).type.value)
        single = Reduce(
            result, const(0, Type.INT), kernel.shape, kernel.axes, (Stage(fold, with_known(term, kernel.shape)),)
        )
        first, second = _halves(single, variant, target)
        yield first
        if number == len(kernel.stages) - 1 and not kernel.keeps_shape:
            epilogue = with_known(kernel.epilogue, reduced, second.epilogue)
            second = dataclasses.replace(second, output=kernel.output, epilogue=epilogue)
        second = second.simplified()
        yield _launch(second, choose_split(second, variant, target, may_chunk=False), target)
        known[number] = result
    if kernel.keeps_shape:
        yield maps.generate([Map(kernel.output, with_known(kernel.epilogue, kernel.shape))], target)


def _halves(kernel: Reduce, variant: Variant, target: Target) -> tuple[Code, Reduce]:
    """For one stage: the launch that folds its chunks, and the reduction of their results."""
    (fold, term), first_axis, outer = kernel.stages[0], kernel.axes[0], kernel.shape
    ways = _interleaving(kernel, target)
    if ways > 1:
        # A few channels make poor vectors, so neighbouring pixels count as more channels until the second launch.
        wider = (*outer[:-2], outer[-2] // ways, ways, outer[-1])
        stages = kernel.with_views(lambda view: view.reshape(wider) if view.shape == outer else view).stages
        first = dataclasses.replace(kernel, stages=stages, shape=wider)
    else:
        first = kernel
    split = choose_split(first, variant, target, may_chunk=True)
    shape = [1 if axis in kernel.axes else size for axis, size in enumerate(first.shape)]
    shape[first_axis] = split.chunks
    totals, places = View.temporary(shape, term.type.value), View.temporary(shape, np.int32)
    code = _launch(
        dataclasses.replace(first, output=totals), split, target, places if fold in _ARG_FOLDS else None, True
    )

    merged = [*shape[:-3], shape[-3] * ways, shape[-1]] if ways > 1 else shape
    value, place = load(totals.reshape(merged)), load(places.reshape(merged))
    stages = (Stage(_ARG_FOLDS.get(fold, fold), value),)
    if fold in _ARG_FOLDS:
        if ways > 1:
            phase = np.arange(merged[-2], dtype=np.int32)[:, None] % ways
            place = place * ways + load(View.constant(phase).broadcast(merged))
        is_best = value.equals(accumulator(value.type)) | ~value.equals(value)
        stages += (Stage(Fold.MIN, select(is_best, place, 2**31 - 1)),)
    return code, Reduce(
        kernel.output, accumulator(stages[-1].type, len(stages) - 1), tuple(merged), kernel.axes, stages
    )


def _interleaving(kernel: Reduce, target: Target) -> int:
    rank, view = len(kernel.shape), main_view(kernel)
    if rank < 2 or kernel.axes[-1] != rank - 2 or kernel.shape[-1] >= _NARROWEST_COLUMNS:
        return 1
    lanes = widest_vector(view, target)
    return math.gcd(kernel.shape[-2], 4 * lanes // math.gcd(kernel.shape[-1], 4 * lanes))


def _launch(kernel: Reduce, split: Split, target: Target, places: View | None = None, partial: bool = False) -> Code:
    """With `partial`, the output takes each chunk's total, and `places` where that total was found."""
    source, index = Source(target), index_of(kernel, split.is_inner)
    kept, staged = math.prod(kernel.shape) // kernel.count, split.staged
    keeps_shape = kernel.keeps_shape and not partial
    source.define(KEPT=f"{kept}u", COUNT=f"{kernel.count}u", CHUNKS=split.chunks, SPAN=f"{split.span}u")
    source.define(ACROSS=split.across, ALONG=split.along, BATCH=split.batch, IS_INNER=split.is_inner)
    source.define(KEPT_LANES=split.kept_lanes, FOLDED_LANES=split.folded_lanes, KEEPS_SHAPE=keeps_shape)
    source.define(WHOLE_BATCHES=kernel.count % (split.batch * split.along * split.folded_lanes) == 0)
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
            name = f"{'place' if kernel.stages[number].fold in _ARG_FOLDS else 'total'}{number}"
        return f"results->{name}[{lane % split.kept_lanes}]"

    def from_row(node: Expr) -> Expr:
        is_staged = isinstance(node, Load) and not node.args and node.view == staged
        return accumulator(node.type, _STAGED) if is_staged else node

    if staged:
        source.define(STAGED_SOURCE=f"({source.operand(staged.tensor).name} + {staged.offset})")
        source.define(STAGED=Operand.local(target.layouts[staged.tensor], "scratch").name)
    for number, (_, term) in enumerate(kernel.stages):
        extras = "const Results *results, local uchar *row"
        signature = Signature(f"term{number}", index, split.lanes, extras, result)
        source.value_function(signature, transform(term, from_row), main_view(kernel))
        _define_stage(source, number, kernel.stages[number], split)
        source.define(IS_SHARED=keeps_shape or number < len(kernel.stages) - 1)
        source.include("fold")
    local_bytes = _define_calls(source, kernel, split)

    stores = {"finish": (kernel.epilogue, kernel.output)}
    if partial:
        stores = {"finish": (accumulator(kernel.stages[0].term.type, _EXTREME), kernel.output)}
        stores |= {"finish_places": (accumulator(Type.INT), places)} if places else {}
    index, lanes = (index, split.lanes) if keeps_shape else (index_of(kernel, False), split.kept_lanes)
    for name, (root, output) in stores.items():
        source.store_function(Signature(name, index, lanes, "const Results *results", result), root, output)
    source.macro(
        "FINISH(chunk, kept, results)", ", ".join(f"{name}(ARGUMENTS, chunk, kept, results)" for name in stores)
    )
    source.include("reduce")
    groups = ceil_div(kept, split.across * split.kept_lanes) * split.chunks
    return source.code("reduce", groups, split.across * split.along, local_bytes)


def _define_calls(source: Source, kernel: Reduce, split: Split) -> int:
    """Lays the stages out in local memory, and returns how many bytes they take."""
    threads, used, calls = split.across * split.along, 0, []
    if split.staged:
        used = split.across * kernel.count * source.target.layouts[split.staged.tensor].dtype.itemsize
    slots = ceil_div(threads * split.kept_lanes, 2) * 2 if split.along > 1 else 0
    for number, (fold, term) in enumerate(kernel.stages):
        places = used + slots * (8 if term.type is Type.LONG else 4)
        calls.append(f"RUN_STAGE({number}, {VALUE_TYPES[term.type]}, {used}, {places})")
        used = places + slots * 4 * (fold in _ARG_FOLDS)
    source.define(STAGES=" ".join(calls))
    return used


def _define_stage(source: Source, number: int, stage: Stage, split: Split) -> None:
    fold, kind = stage.fold, stage.term.type
    name = VALUE_TYPES[kind]
    limits = (-math.inf, math.inf) if kind is Type.FLOAT else (0, 1)
    if kind in (Type.INT, Type.LONG):
        limits = np.iinfo(kind.value).min, np.iinfo(kind.value).max
    start = {Fold.SUM: 0, Fold.PROD: 1, Fold.MAX: limits[0], Fold.MIN: limits[1]}[_ARG_FOLDS.get(fold, fold)]
    is_long = split.span > 16 * split.along * split.folded_lanes and split.span > split.batch * split.along
    source.define(
        STAGE=number,
        TERM_OF=f"term{number}",
        T=name,
        WRAPPING=name if kind is Type.FLOAT else f"u{name}",
        FOLD=fold.name,
    )
    source.define(START=literal(start, kind), IS_COMPENSATED=fold is Fold.SUM and kind is Type.FLOAT and is_long)
