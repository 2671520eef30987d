"""Pooling."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, const, load, load_size, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Pool, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import channels_last, need_per_tensor, windows_over
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import DataLayout, Pooling2dDescriptor, Pooling3dDescriptor, PoolingAlgorithm
from armnnpy.layers.common import NO_CLAMP, Window
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed, minimum
from armnnpy.tensor import Array, Shape


@lowers(Pooling2dDescriptor)
def pooling(descriptor: Pooling2dDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    if descriptor.algorithm is PoolingAlgorithm.L2:
        return _root_mean_square(descriptor, output, x)
    need_per_tensor(x, output)
    layout, window = descriptor.layout, descriptor.window(x.info)
    fold = Fold.MAX if descriptor.algorithm is PoolingAlgorithm.MAX else Fold.SUM
    extent = layout.to_nhwc(x.shape)[1:3]
    if fold is Fold.SUM:
        _need_room(window, extent, x)

    def epilogue(shape: Shape) -> Expr:
        total = accumulator(Type.holding(x.dtype))
        pooled = total if fold is Fold.MAX else _average(total, window, extent, shape)
        return bounded(pooled, output.info, descriptor.activation)

    if window.output == (1, 1) and all(k - p >= n for k, (p, _), n in zip(window.size, window.pads, extent)):
        axes = (1, 2) if layout is DataLayout.NHWC else (2, 3)
        return iter([Reduce(View.of(output), epilogue(output.shape), x.shape, axes, (Stage(fold, load(View.of(x))),))])
    return channels_last(layout, output, x, lambda y, x: [Pool(y, epilogue(y.shape), x, window, fold)])


@lowers(Pooling3dDescriptor)
def pooling_3d(descriptor: Pooling3dDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need_per_tensor(x, output)
    order, window = descriptor.layout.to_nhwc((0, 1, 2, 3, 4)), descriptor.window(x.info)
    source, target = (View.of(tensor).transpose(order) for tensor in (x, output))
    is_max, floats = descriptor.algorithm is PoolingAlgorithm.MAX, x.dtype.kind == "f"
    lowest = -np.inf if floats else np.iinfo(x.dtype).min
    windows = yield from windows_over(source, window, lowest if is_max else 0)
    result, term = target.reshape((*target.shape[:4], 1, 1, 1, target.shape[4])), load(windows)
    total = accumulator(term.type)
    if not is_max:
        _need_room(window, source.shape[1:4], x)
        total = _average(total, window, source.shape[1:4], result.shape)
    if descriptor.algorithm is PoolingAlgorithm.L2:
        term, total = term * term, total.apply(Op.SQRT)
    stages = (Stage(Fold.MAX if is_max else Fold.SUM, term),)
    yield Reduce(result, bounded(total, output.info, descriptor.activation), windows.shape, (4, 5, 6), stages)


def _need_room(window: Window, extent: Shape, x: Tensor) -> None:
    fits = x.dtype.kind == "f" or math.prod(map(minimum, window.size, extent)) << 8 * x.dtype.itemsize < 2**31
    need(fits, "its window's sum could overflow 32 bits")


def _root_mean_square(descriptor: Pooling2dDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    squares, means = View.temporary(x.shape, "float32"), View.temporary(output.shape, "float32")
    value, average = load(View.of(x)), replace(descriptor, algorithm=PoolingAlgorithm.AVERAGE, activation=NO_CLAMP)
    yield Map(squares, value * value)
    yield from pooling(average, means.tensor, squares.tensor)
    yield Map(View.of(output), bounded(load(means).apply(Op.SQRT), output.info, descriptor.activation))


def _counts(window: Window, extent: Shape) -> Array:
    """How many real values the window meets at each output position."""
    along = []
    for size, stride, (before, _), count, limit in zip(window.size, window.stride, window.pads, window.output, extent):
        starts = np.arange(count) * stride - before
        along.append(np.minimum(starts + size, limit) - np.maximum(starts, 0))
    return functools.reduce(np.multiply.outer, along)


def _average(total: Expr, window: Window, extent: Shape, shape: Shape) -> Expr:
    """For a kernel whose shape is the batch, then the window's positions, then other axes."""
    own = *window.output, *[1] * (len(shape) - 1 - len(extent))
    if not any(map(any, window.pads)):
        count = total.like(load_size(math.prod(window.size), total.type, shape))
    elif is_fixed(*extent) and np.ptp(counts := _counts(window, extent)) == 0:
        count = const(int(counts.max()), total.type)
    else:
        count = load(View.computed(_counts, (window, extent), own, total.type.value).broadcast(shape))
    if total.type is Type.FLOAT:
        return total / count
    return (total + select(total < 0, -(count >> 1), count >> 1)) / count
