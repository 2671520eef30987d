"""Rewrites kernels with a sliding window as the three that are emitted here: `Map`, `Reduce` and `VrmpyProduct`."""

import dataclasses
import math
from collections.abc import Generator, Iterator

import numpy as np

from armnnpy.backends.hexagon.codegen.frame import is_aligned
from armnnpy.backends.hexagon.codegen.product import VrmpyProduct, pack_weights
from armnnpy.backends.hexagon.passes.lanes import arrange_map, arrange_reduce, constant_runs
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Op, Type, const, load, map_views, transform, views_in
from armnnpy.compiler.ir.kernels import Convolution, Fold, Kernel, Map, Pool, Reduce, Sliding, Stage, Weighted
from armnnpy.compiler.ir.view import View, merged_axes
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import align


def padded_shape(kernel: Sliding) -> Shape:
    batch, height, width, channels = kernel.source.shape
    return batch, height + sum(kernel.window.pads[0]), width + sum(kernel.window.pads[1]), channels


def pad_source(kernel: Sliding, filler: int) -> Generator[Kernel, None, View]:
    """Yields the kernels that surround the source with `filler`, if it has padding, and returns the padded view."""
    source, pads = kernel.source, kernel.window.pads
    if not any(map(any, pads)):
        return source
    (top, _), (left, _) = pads
    padded = View.temporary(padded_shape(kernel), source.dtype)
    inside = padded.slice(1, top, source.shape[1]).slice(2, left, source.shape[2])
    yield arrange_map(Map(padded, const(filler, Type.INT)))
    yield arrange_map(Map(inside, load(source)))
    return padded


def pool_as_reduction(kernel: Pool, padded: View) -> Reduce:
    patches = _patches(kernel, padded)
    return _window_reduction(kernel, kernel.epilogue, patches.shape, Stage(kernel.fold, load(patches)))


def weighted_as_reduction(kernel: Weighted, padded: View) -> Reduce:
    """A convolution, depthwise or not, as a sum of bytes times 16-bit weights."""
    patches = _patches(kernel, padded)
    if isinstance(kernel, Convolution):
        patches, weights = patches.transpose((0, 1, 2, 6, 4, 5, 3)), kernel.weights
    else:
        weights = np.moveaxis(kernel.weights, 2, 0)[..., None]
    shape = (*kernel.output.shape, *patches.shape[4:])
    centred = constant_runs(weights.astype(np.int16) - kernel.weight_zero, 0)
    term = load(patches.broadcast(shape)) * load(centred.broadcast(shape))
    bias = per_channel(_bias(kernel, weights.sum((1, 2, 3), np.int64)), np.int32, kernel.output.shape)
    epilogue = transform(kernel.epilogue, lambda node: node + bias if node.op is Op.ACCUMULATOR else node)
    return _window_reduction(kernel, epilogue, shape, Stage(Fold.SUM, term))


def convolution_as_product(kernel: Convolution, padded: View) -> Iterator[Kernel]:
    """The product, after a copy of the source if its runs of channels do not start on words."""
    # [batch, source row, output column, tap column, channel], with the last two as one run if they are adjacent.
    runs = _windows(padded, 2, kernel).transpose((0, 1, 2, 4, 3))
    runs = runs.try_reshape((*runs.shape[:3], 1, math.prod(runs.shape[3:]))) or runs
    if (runs.varies_along(4) and runs.strides[4] != 1) or not is_aligned(runs, 4, 4):
        *outer, length = runs.shape
        aligned = View.temporary((*outer, align(length, 4)), padded.dtype).slice(4, 0, length)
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
    yield VrmpyProduct(by_rows(kernel.output), epilogue, by_rows(patches), weights, bias, zero)


def _windows(view: View, axis: int, kernel: Sliding) -> View:
    """Splits the rows (axis 1) or columns (axis 2) into outputs, in place, and taps, as a new last axis."""
    window, step = kernel.window, view.strides[axis]
    outputs = view.slice(axis, 0, window.output[axis - 1], window.stride[axis - 1])
    shape = (*outputs.shape, window.size[axis - 1])
    strides = (*outputs.strides, step * window.dilation[axis - 1])
    return dataclasses.replace(outputs, shape=shape, strides=strides)


def _bias(kernel: Weighted, sums: Array) -> Array:
    """The bias with the source's zero point folded in. `sums` holds each channel's sum of weights."""
    terms = kernel.weights.size // len(sums)
    return (kernel.bias - kernel.source_zero * (sums - terms * kernel.weight_zero)).astype(np.int32)


def _patches(kernel: Sliding, padded: View) -> View:
    """The source as [batch, output row, output column, channel, tap row, tap column, 1]."""
    patches = _windows(_windows(padded, 1, kernel), 2, kernel)
    return patches.reshape((*patches.shape, 1))


def _window_reduction(kernel: Sliding, epilogue: Expr, shape: Shape, stage: Stage) -> Reduce:
    """Folds the last three axes of `shape`: tap row, tap column, and the input channel of a convolution."""
    kept = (*kernel.output.shape, 1, 1, 1)
    epilogue = map_views(epilogue, lambda view: view.reshape(kept))
    return arrange_reduce(Reduce(kernel.output.reshape(kept), epilogue, shape, (4, 5, 6), (stage,)))
