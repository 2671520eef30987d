"""Rewrites the shared kernel families as the three that are generated here: `Map`, `Reduce` and `Product`."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.hexagon.codegen.frame import is_aligned
from armnnpy.backends.hexagon.codegen.product import Product, pack_weights
from armnnpy.backends.hexagon.codegen.rows import SHORTEST_VECTOR_ROW
from armnnpy.backends.hexagon.passes.half import as_integers
from armnnpy.backends.hexagon.passes.lanes import arrange_map, arrange_reduce, constant_runs
from armnnpy.backends.hexagon.passes.legalize import legalize, split_tables, without_floats
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Op, Type, const, load, map_views, transform, views_in
from armnnpy.compiler.ir.kernels import (
    Convolution,
    Fold,
    Kernel,
    Map,
    Pool,
    Reduce,
    Sliding,
    Stage,
    Weighted,
)
from armnnpy.compiler.ir.view import View, merged_axes
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import align


def prepare(kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
    if isinstance(kernel, Convolution) and kernel.groups > 1:
        for group in kernel.split_groups():
            yield from prepare(group, hvx)
        return
    kernel = as_integers(without_floats(kernel).with_expressions(lambda root: legalize(root, kernel.output.shape)))
    if isinstance(kernel, Reduce):
        kernel = arrange_reduce(kernel)
        yield kernel.with_expressions(split_tables) if hvx and _has_vector_rows(kernel) else kernel
    elif isinstance(kernel, Map):
        yield arrange_map(kernel)
    else:
        assert isinstance(kernel, Sliding)
        source = kernel.source
        if any(map(any, kernel.window.pads)):
            source = View.temporary(padded_shape(kernel), source.dtype)
            yield from _pad(kernel, source)
        if hvx and isinstance(kernel, Convolution):
            yield from _product(kernel, source)
        else:
            yield arrange_reduce(_window_reduction(kernel, source))


def padded_shape(kernel: Sliding) -> Shape:
    batch, height, width, channels = kernel.source.shape
    return batch, height + sum(kernel.window.pads[0]), width + sum(kernel.window.pads[1]), channels


def _has_vector_rows(kernel: Reduce) -> bool:
    return kernel.shape[-1] >= SHORTEST_VECTOR_ROW and kernel.output.strides[-1] == 1


def _pad(kernel: Sliding, padded: View) -> Iterator[Kernel]:
    """Surrounds the source with the value that contributes nothing."""
    source, ((top, _), (left, _)) = kernel.source, kernel.window.pads
    nothing = kernel.source_zero if isinstance(kernel, Weighted) else 0
    if isinstance(kernel, Pool) and kernel.fold is Fold.MAX:
        nothing = np.iinfo(source.dtype).min
    yield arrange_map(Map(padded, const(nothing, Type.INT)))
    yield arrange_map(Map(padded.slice(1, top, source.shape[1]).slice(2, left, source.shape[2]), load(source)))


def _windows(view: View, axis: int, kernel: Sliding) -> View:
    """Splits the rows (axis 1) or columns (axis 2) into outputs, in place, and taps, as a new last axis."""
    window, step = kernel.window, view.strides[axis]
    outputs = view.slice(axis, 0, window.output[axis - 1], window.stride[axis - 1])
    shape, strides = (*outputs.shape, window.size[axis - 1]), (*outputs.strides, step * window.dilation[axis - 1])
    return dataclasses.replace(outputs, shape=shape, strides=strides)


def _bias(kernel: Weighted, sums: Array) -> Array:
    """With the source's zero point folded in, given each channel's sum of weights."""
    terms = kernel.weights.size // len(sums)
    return (kernel.bias - kernel.source_zero * (sums - terms * kernel.weight_zero)).astype(np.int32)


def _window_reduction(kernel: Sliding, source: View) -> Reduce:
    """Over the axes [batch, row, column, channel, tap row, tap column, input channel of a convolution]."""
    patches, epilogue = _windows(_windows(source, 1, kernel), 2, kernel), kernel.epilogue
    patches = patches.reshape((*patches.shape, 1))
    if isinstance(kernel, Convolution):
        patches = patches.transpose((0, 1, 2, 6, 4, 5, 3))
    shape = (*kernel.output.shape, *patches.shape[4:])
    term = load(patches.broadcast(shape))
    if isinstance(kernel, Weighted):
        weights = kernel.weights if isinstance(kernel, Convolution) else np.moveaxis(kernel.weights, 2, 0)[..., None]
        term = term * load(constant_runs(weights.astype(np.int16) - kernel.weight_zero, 0).broadcast(shape))
        bias = per_channel(_bias(kernel, weights.sum((1, 2, 3), np.int64)), np.int32, kernel.output.shape)
        epilogue = transform(epilogue, lambda node: node + bias if node.op is Op.ACCUMULATOR else node)
    kept = (*kernel.output.shape, 1, 1, 1)
    stage = Stage(kernel.fold if isinstance(kernel, Pool) else Fold.SUM, term)
    epilogue = map_views(epilogue, lambda view: view.reshape(kept))
    return Reduce(kernel.output.reshape(kept), epilogue, shape, (4, 5, 6), (stage,))


def _product(kernel: Convolution, source: View) -> Iterator[Kernel]:
    # [batch, source row, output column, tap column, channel], with the last two as one run if they are adjacent.
    runs = _windows(source, 2, kernel).transpose((0, 1, 2, 4, 3))
    runs = runs.try_reshape((*runs.shape[:3], 1, math.prod(runs.shape[3:]))) or runs
    if (runs.varies_along(4) and runs.strides[4] != 1) or not is_aligned(runs, 4, 4):
        aligned = View.temporary((*runs.shape[:4], align(runs.shape[4], 4)), source.dtype).slice(4, 0, runs.shape[4])
        yield arrange_map(Map(aligned, load(runs)))
        runs = aligned
    patches = _windows(runs, 1, kernel).transpose((0, 1, 2, 5, 3, 4))
    merged = merged_axes(patches.shape[:3], [kernel.output, patches, *views_in([kernel.epilogue])])
    rows = [math.prod(patches.shape[axis] for axis in run) for run in merged] or [1]

    def by_rows(view: View) -> View:
        return view.reshape((*rows, *view.shape[3:]))

    weights, zero = pack_weights(kernel.weights.reshape(-1, *patches.shape[3:]), kernel.weight_zero)
    bias = View.constant(_bias(kernel, kernel.weights.sum((1, 2, 3), np.int64)))
    epilogue: Expr = map_views(kernel.epilogue, by_rows)
    yield Product(by_rows(kernel.output), epilogue, by_rows(patches), weights, bias, zero)
