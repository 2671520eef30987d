"""Resizing images. Offsets and weights depend only on the row or the column, so channels load as vectors."""

import dataclasses
import functools
import operator
from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.arithmetic import divide_by_power
from armnnpy.compiler.ir.expr import Expr, Type, load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import along, copy
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.layers import ResizeDescriptor, ResizeMethod
from armnnpy.layers.resize import FRACTION_BITS, Neighbours
from armnnpy.network import Tensor
from armnnpy.tensor import Array, Shape

_TALL = 4
"""The enlargement in height from which it pays to interpolate along the input rows first, and then between rows."""


@lowers(ResizeDescriptor)
def resize(descriptor: ResizeDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    source, target, (down, across) = View.of(x), View.of(output), descriptor.axes
    if descriptor.method is ResizeMethod.NEAREST_NEIGHBOR:
        yield _nearest(target, source, {a: descriptor.nearest(x.shape[a], output.shape[a]) for a in descriptor.axes})
        return
    fixed_point = x.dtype.kind == "i"
    taps = {axis: descriptor.neighbours(x.shape[axis], output.shape[axis], fixed_point) for axis in (across, down)}
    if x.dtype == "uint8":
        yield Map(target, _weighted_sum(source, target.shape, taps))
        return
    kind = Type.LONG if x.dtype == "int16" else Type.holding(x.dtype)
    if output.shape[down] >= _TALL * x.shape[down] > _TALL:
        rows = View.temporary((*x.shape[:across], *output.shape[across:]), Type.holding(x.dtype).value)
        yield Map(rows, _blend(source, rows.shape, {across: taps.pop(across)}, Type.holding(x.dtype), {}))
        source = rows
    value = _blend(source, target.shape, taps, kind, {})
    yield Map(target, divide_by_power(value, 2 * FRACTION_BITS).cast(Type.INT) if fixed_point else value)


def _nearest(target: View, source: View, positions: dict[int, Array]) -> Map:
    factors = [max(new // old, 1) for old, new in zip(source.shape, target.shape)]
    repeats = (np.arange(source.shape[axis]).repeat(factors[axis]) for axis in positions)
    if not all(map(np.array_equal, positions.values(), repeats)):
        return Map(target, _sample(source, target.shape, positions))
    shape = tuple(size for pair in zip(source.shape, factors) for size in pair)
    strides = tuple(step for stride in source.strides for step in (stride, 0))
    return copy(target.reshape(shape), View(source.tensor, shape, strides))


def _sample(source: View, shape: Shape, positions: dict[int, Array]) -> Expr:
    strides = tuple(0 if axis in positions else stride for axis, stride in enumerate(source.strides))
    offsets = [along(axis, at * source.strides[axis], np.int32, shape) for axis, at in positions.items() if at.any()]
    view = dataclasses.replace(source, shape=shape, strides=strides)
    return load(view, functools.reduce(operator.add, offsets) if offsets else None)


def _blend(source: View, shape: Shape, taps: dict[int, Neighbours], kind: Type, chosen: dict[int, Array]) -> Expr:
    """Interpolates along each axis of `taps` in turn. Integers gain FRACTION_BITS with each."""
    if not taps:
        return _sample(source, shape, chosen).cast(kind)
    *others, (axis, (low, high, fraction)) = taps.items()
    first = _blend(source, shape, dict(others), kind, chosen | {axis: low})
    start = first if kind is Type.FLOAT else first << FRACTION_BITS
    if np.array_equal(low, high):
        return start
    second = _blend(source, shape, dict(others), kind, chosen | {axis: high})
    if kind is not Type.FLOAT:
        return start + (second - first) * along(axis, fraction, np.int32, shape).cast(kind)
    # Two products keep an infinite value infinite, where a difference would make it NaN.
    return first * along(axis, 1 - fraction, np.float32, shape) + second * along(axis, fraction, np.float32, shape)


def _weighted_sum(source: View, shape: Shape, taps: dict[int, Neighbours]) -> Expr:
    """Interpolates in the reference's order, because uint8 results depend on each float32 rounding."""
    (across, columns), (down, rows) = (
        (axis, [(at, along(axis, weight, np.float32, shape)) for at, weight in ((low, 1 - share), (high, share))])
        for axis, (low, high, share) in taps.items()
    )
    terms = [
        _sample(source, shape, {down: row, across: column}).cast(Type.FLOAT) * row_weight * column_weight
        for column, column_weight in columns
        for row, row_weight in rows
    ]
    return (functools.reduce(operator.add, terms) + 0.5).cast(Type.INT)
