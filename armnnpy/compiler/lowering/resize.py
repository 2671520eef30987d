"""Resizing images. Offsets and weights depend only on the row or the column, so channels load as vectors."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from armnnpy.compiler.ir.arithmetic import divide_by_power
from armnnpy.compiler.ir.expr import Expr, Type, load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import computed_along, copy
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import ResizeDescriptor, ResizeMethod
from armnnpy.layers.interpolation import Alignment, InterpolateDescriptor, Interpolation
from armnnpy.layers.resize import FRACTION_BITS
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed, typical
from armnnpy.tensor import Array, Shape

_MOST_TAPS = 8
_TALL = 4
"""The enlargement in height from which it pays to interpolate along the input rows first, and then between rows."""


class _Table(NamedTuple):
    """A value for each output index along an axis, as a function of that axis's old and new size."""

    axis: int
    old: int
    new: int
    compute: Callable[[int, int], Array]

    @property
    def values(self) -> Array | None:
        """None if they depend on a run-time size."""
        return self.compute(self.old, self.new) if is_fixed(self.old, self.new) else None

    def load(self, dtype: DTypeLike, shape: Shape, factor: int = 1, offset: int = 0) -> Expr:
        """`offset + factor * values`, in a kernel over this shape."""

        def scaled(old: int, new: int, factor: int) -> Array:
            return offset + factor * self.compute(old, new)

        return computed_along(self.axis, scaled, (self.old, self.new, factor), dtype, shape)


class _Taps(NamedTuple):
    """The fields of `Neighbours`, as tables."""

    low: _Table
    high: _Table
    fraction: _Table


@lowers(ResizeDescriptor)
def resize(descriptor: ResizeDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    source, target, (down, across) = View.of(x), View.of(output), descriptor.axes
    if descriptor.method is ResizeMethod.NEAREST_NEIGHBOR:
        positions = {a: _Table(a, x.shape[a], output.shape[a], descriptor.nearest) for a in descriptor.axes}
        yield _nearest(target, source, positions)
        return
    fixed_point = x.dtype.kind == "i"
    neighbours = functools.lru_cache(2)(functools.partial(descriptor.neighbours, fixed_point=fixed_point))

    def table(axis: int, field: int) -> _Table:
        return _Table(axis, x.shape[axis], output.shape[axis], lambda old, new: neighbours(old, new)[field])

    taps = {axis: _Taps(table(axis, 0), table(axis, 1), table(axis, 2)) for axis in (across, down)}
    if x.dtype == "uint8":
        yield Map(target, _weighted_sum(source, target.shape, taps))
        return
    kind = Type.LONG if x.dtype == "int16" else Type.holding(x.dtype)
    if typical(output.shape[down]) >= _TALL * typical(x.shape[down]) > _TALL:
        rows = View.temporary((*x.shape[:across], *output.shape[across:]), Type.holding(x.dtype).value)
        yield Map(rows, _blend(source, rows.shape, {across: taps.pop(across)}, Type.holding(x.dtype), {}))
        source = rows
    value = _blend(source, target.shape, taps, kind, {})
    yield Map(target, divide_by_power(value, 2 * FRACTION_BITS).cast(Type.INT) if fixed_point else value)


@lowers(InterpolateDescriptor)
def interpolate(descriptor: InterpolateDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need(descriptor.alignment is not Alignment.TF_CROP_AND_RESIZE, "it does not crop")
    source, scalings = View.of(x), descriptor.scalings(x.shape)

    def table(axis: int, field: int, tap: int) -> _Table:
        """One column of the positions or the weights."""
        scaling = scalings[axis]

        def column(old: int, new: int) -> Array:
            return descriptor.taps(scaling._replace(old=old, new=new))[field][:, tap]

        return _Table(axis, scaling.old, scaling.new, column)

    if descriptor.method is Interpolation.NEAREST or not scalings:
        yield _nearest(View.of(output), source, {axis: table(axis, 0, 0) for axis in scalings})
        return
    for axis in sorted(scalings, reverse=True):
        count, shape = descriptor.tap_count(scalings[axis]), (*source.shape[:axis], *output.shape[axis:])
        need(count <= _MOST_TAPS, f"its filter has over {_MOST_TAPS} taps")
        samples = (_sample(source, shape, {axis: table(axis, 0, tap)}) for tap in range(count))
        terms = [sample * table(axis, 1, tap).load(np.float32, shape) for tap, sample in enumerate(samples)]
        source = View.of(output) if axis == min(scalings) else View.temporary(shape, "float32")
        yield Map(source, functools.reduce(operator.add, terms))


def _nearest(target: View, source: View, positions: dict[int, _Table]) -> Map:
    if not all(map(_repeats_evenly, positions.values())):
        return Map(target, _sample(source, target.shape, positions))
    factors = [new // old for old, new in zip(source.shape, target.shape)]
    shape = tuple(size for pair in zip(source.shape, factors) for size in pair)
    strides = tuple(step for stride in source.strides for step in (stride, 0))
    return copy(target.reshape(shape), View(source.tensor, shape, strides))


def _repeats_evenly(positions: _Table) -> bool:
    values = positions.values
    return values is not None and np.array_equal(
        values, np.arange(positions.old).repeat(positions.new // positions.old)
    )


def _sample(source: View, shape: Shape, positions: dict[int, _Table]) -> Expr:
    strides = tuple(0 if axis in positions else stride for axis, stride in enumerate(source.strides))
    moving = [table for table in positions.values() if table.values is None or table.values.any()]
    offsets = [table.load(np.int32, shape, source.strides[table.axis]) for table in moving]
    view = dataclasses.replace(source, shape=shape, strides=strides)
    return load(view, functools.reduce(operator.add, offsets) if offsets else None)


def _blend(source: View, shape: Shape, taps: dict[int, _Taps], kind: Type, chosen: dict[int, _Table]) -> Expr:
    """Interpolates along each axis of `taps` in turn. Integers gain FRACTION_BITS with each."""
    if not taps:
        return _sample(source, shape, chosen).cast(kind)
    *others, (axis, (low, high, fraction)) = taps.items()
    first = _blend(source, shape, dict(others), kind, chosen | {axis: low})
    start = first if kind is Type.FLOAT else first << FRACTION_BITS
    if low.values is not None and np.array_equal(low.values, np.asarray(high.values)):
        return start
    second = _blend(source, shape, dict(others), kind, chosen | {axis: high})
    if kind is not Type.FLOAT:
        return start + (second - first) * fraction.load(np.int32, shape).cast(kind)
    # Two products keep an infinite value infinite, where a difference would make it NaN.
    return first * fraction.load(np.float32, shape, -1, 1) + second * fraction.load(np.float32, shape)


def _weighted_sum(source: View, shape: Shape, taps: dict[int, _Taps]) -> Expr:
    """Interpolates in the reference's order, because uint8 results depend on each float32 rounding."""
    (across, columns), (down, rows) = (
        (axis, [(low, share.load(np.float32, shape, -1, 1)), (high, share.load(np.float32, shape))])
        for axis, (low, high, share) in taps.items()
    )
    terms = [
        _sample(source, shape, {down: row, across: column}).cast(Type.FLOAT) * row_weight * column_weight
        for column, column_weight in columns
        for row, row_weight in rows
    ]
    return (functools.reduce(operator.add, terms) + 0.5).cast(Type.INT)
