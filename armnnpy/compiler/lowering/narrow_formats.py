"""Rounding to narrow number formats. Expressions cannot reach a float's bits, so float roundings do that work."""

import math
from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.layers.narrow_formats import INTEGER_RANGES, BlockQuantizationDescriptor, NarrowDescriptor, NarrowFormat
from armnnpy.network import Tensor


@lowers(NarrowDescriptor)
def narrow(descriptor: NarrowDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    value = load(View.of(x))
    if descriptor.format in INTEGER_RANGES:
        yield Map(View.of(output), value.clamp(*INTEGER_RANGES[descriptor.format]))
    else:
        yield Map(View.of(output), _nearest_bfloat16(value))


@lowers(BlockQuantizationDescriptor)
def block_quantization(descriptor: BlockQuantizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    shape = x.info.size // descriptor.size, descriptor.size
    value, steps = load(View.of(x, shape)), View.temporary((shape[0], 1), "float32")
    least_step = (accumulator(Type.FLOAT) / descriptor.reach).apply(Op.MAX, float(np.finfo(np.float32).tiny))
    yield Reduce(steps, _next_power_of_two(least_step), shape, (1,), (Stage(Fold.MAX, abs(value)),))
    step = load(steps.broadcast(shape))
    count = (value / step).apply(Op.ROUND_EVEN).clamp(*INTEGER_RANGES[NarrowFormat.INT4])
    yield Map(View.of(output, shape), count * step)


def _nearest_bfloat16(x: Expr) -> Expr:
    """Veltkamp's splitting, whose upper part has the leading 8 bits, with ties to even."""
    small, restore = _with_headroom(x)
    product = small * (2**16 + 1)
    return select(abs(x) < math.inf, (product - (product - small)) * restore, x)


def _next_power_of_two(x: Expr) -> Expr:
    """Rump's method, for a positive `x`: adding it to `x * 2^24` rounds it up to that, or to 0 if it is one already."""
    small, restore = _with_headroom(x)
    shifted = small * 2**24
    power = (shifted + small) - shifted
    return select(power.equals(0), x, power * restore)


def _with_headroom(x: Expr) -> tuple[Expr, Expr]:
    """`x`, scaled down if multiplying it by 2^24 might overflow, and the power of two that undoes that."""
    is_large = abs(x) > 2.0**64
    return select(is_large, x * 2.0**-32, x), select(is_large, x.like(2.0**32), 1)
