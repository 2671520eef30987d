"""Float inputs that meet 8-bit weights are quantized in each run, by their own range."""

from collections.abc import Generator
from typing import NamedTuple

from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Shape

_ALMOST_HALF = 0.5 - 2.0**-25
"""The float32 below a half. Adding it to a magnitude and truncating rounds exactly, with ties away from zero."""


class DynamicallyQuantized(NamedTuple):
    """A tensor quantized during a run: `real = scale * (steps - zero)`. Scale and zero broadcast over the steps."""

    steps: View
    scale: View
    zero: View | None


def quantize_by_range(
    source: View, axes: Shape, asymmetric: bool, centred: bool = False
) -> Generator[Kernel, None, DynamicallyQuantized]:
    """Yields the kernels that quantize the source by its range along the axes.

    `centred` steps have their zero point taken off, so that 0 pads them, and may be int16.
    """
    x, shape = load(source), source.shape
    each = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    scale, total = View.temporary(each, "float32"), accumulator(Type.FLOAT)
    bound = View.temporary(each, "float32")
    steps = View.temporary(shape, "int16" if asymmetric and centred else "int8")
    if not asymmetric:
        yield Reduce(bound, symmetric_bound(total), shape, axes, (Stage(Fold.MAX, abs(x)),))
        yield Map(scale, load(bound) / 127)
        yield Map(steps, steps_of(x, 127 / load(bound.broadcast(shape)), None))
        return DynamicallyQuantized(steps, scale, None)
    zero = View.temporary(each, "int32")
    yield Reduce(bound, total.apply(Op.MIN, 0), shape, axes, (Stage(Fold.MIN, x),))
    yield Reduce(scale, asymmetric_scale(load(bound), total.apply(Op.MAX, 0)), shape, axes, (Stage(Fold.MAX, x),))
    yield Map(zero, zero_point(load(bound), load(scale)))
    offset = load(zero.broadcast(shape))
    stored = steps_of(x, 1 / load(scale.broadcast(shape)), offset.cast(Type.FLOAT))
    yield Map(steps, stored - offset if centred else stored)
    return DynamicallyQuantized(steps, scale, None if centred else zero)


def symmetric_bound(reach: Expr) -> Expr:
    """The value that becomes 127, given the largest magnitude."""
    return select(reach.equals(0), reach.like(127), reach)


def zero_point(low: Expr, scale: Expr) -> Expr:
    return _round_to_byte(-128 - low / scale, -128)


def steps_of(x: Expr, inverse_scale: Expr, zero: Expr | None) -> Expr:
    """`x` as an INT of 8 bits. The zero point is a FLOAT, or None for symmetric steps."""
    if zero is None:
        return _round_to_byte(x * inverse_scale, -127)
    return _round_to_byte(zero + x * inverse_scale, -128)


def _round_to_byte(x: Expr, lowest: int) -> Expr:
    """`x` rounded and clamped to 8 bits. A NaN's scale is NaN too, so any integer will do for it."""
    bounded = select(x > lowest, x, lowest).apply(Op.MIN, 127)
    return (bounded + select(bounded < 0, bounded.like(-_ALMOST_HALF), _ALMOST_HALF)).cast(Type.INT)


def asymmetric_scale(low: Expr, high: Expr) -> Expr:
    """`(high - low) / 255`, rounded once as from float64: the quotient is corrected by what both roundings lost."""
    larger, smaller = high.apply(Op.MAX, -low), high.apply(Op.MIN, -low)
    span = high - low
    quotient = span / 255
    lost = (span - quotient * 256) + quotient + (smaller - (span - larger))
    return select(span.equals(0), span.like(1), quotient + lost / 255)
