"""Sums of products whose weights are known only during a run, and so cannot be packed."""

import dataclasses
import itertools
from collections.abc import Generator, Iterator
from typing import NamedTuple

from armnnpy.compiler.ir.arithmetic import bounded, stored
from armnnpy.compiler.ir.expr import Type, accumulator, load
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, MatMul, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy, need_per_tensor, windows_over
from armnnpy.compiler.lowering.lower import need
from armnnpy.compiler.lowering.products import output_steps, zero_points
from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    Convolution2dDescriptor,
    DataLayout,
    DepthwiseConvolution2dDescriptor,
)
from armnnpy.layers.common import NO_CLAMP
from armnnpy.layers.type_rules import is_hybrid, rounding_of, sums_are_wide
from armnnpy.network import Tensor
from armnnpy.quantization.fixed_point import INT32_MAX
from armnnpy.quantization.multipliers import accumulator_scales


def convolve_variable(
    descriptor: Convolution2dDescriptor | DepthwiseConvolution2dDescriptor,
    output: Tensor,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
) -> Iterator[Kernel]:
    depthwise = isinstance(descriptor, DepthwiseConvolution2dDescriptor)
    plain = descriptor.layout is DataLayout.NHWC and weights.shape[3] == x.shape[3]
    need(plain, "with groups, a depth multiplier or channels first, its weights and bias must be constants")
    windows = yield from windows_over(View.of(x), descriptor.window(x.info, weights.info), x.info.zero_point)
    if depthwise:
        need(x.dtype.kind == weights.dtype.kind == "f", "its quantized weights and bias must be constants")
        result, total = View.of(output, (*output.shape[:3], 1, 1, output.shape[3])), accumulator(Type.FLOAT)
        if bias is not None:
            total += load(View.of(bias, (bias.info.size,)).broadcast(result.shape))
        stages = (Stage(Fold.SUM, load(windows) * load(View.of(weights).broadcast(windows.shape))),)
        yield Reduce(result, bounded(total, output.info, descriptor.activation), windows.shape, (3, 4), stages)
        return
    count, depth = weights.shape[0], weights.info.size // weights.shape[0]
    patches = Tensor(x.info.with_shape((windows.size // depth, depth)))
    yield copy(View.of(patches, windows.shape), windows)
    result, filters = View.of(output, (patches.shape[0], count)), View.of(weights, (count, depth))
    yield from times_variable(descriptor, result, View.of(patches), filters.transpose((1, 0)), bias)


def times_variable(
    descriptor: Descriptor, output: View, left: View, right: View, bias: Tensor | None
) -> Iterator[Kernel]:
    result, x, weights = (view.tensor.info for view in (output, left, right))
    need(not is_hybrid(x, weights), "its int8 weights must be one constant matrix")
    need_per_tensor(left.tensor, output.tensor)
    total, activation = accumulator(Type.holding(x.dtype)), getattr(descriptor, "activation", NO_CLAMP)
    zeros = zero_points(result, x, weights)
    if x.dtype == "int16":
        need(sums_are_wide(x, None if bias is None else bias.info), "its int16 sums need an int64 bias")
        need(left.shape[-1] * 255**2 <= INT32_MAX, "its int16 sums are too long")
        # Products of single bytes have sums that fit in 32 bits. The last one's kernel adds them all up.
        total, sides = (
            total.cast(Type.LONG),
            [(yield from _bytes(left, zeros[0])), (yield from _bytes(right, zeros[1]))],
        )
        *upper, (left_low, right_low) = itertools.product(*sides)
        for a, b in upper:
            partial = View.temporary(output.shape, "int32")
            yield MatMul(partial, accumulator(Type.INT), a.view, b.view, a.zero, b.zero)
            total += load(partial).cast(Type.LONG) << (a.shift + b.shift)
        left, right, zeros = left_low.view, right_low.view, (left_low.zero, right_low.zero)
    if bias is not None:
        total += load(View.of(bias, (bias.info.size,)).broadcast(output.shape))
    if x.dtype.kind == "f":
        total = bounded(total, result, activation)
    elif result.dtype != "int32":
        scales, rounding = accumulator_scales(x, weights, result), rounding_of(descriptor, x, None)
        total = stored(output_steps(total, scales, rounding, output.shape), result, activation)
    yield MatMul(output, total, left, right, *zeros)


class _Byte(NamedTuple):
    """One byte of a wider factor, with the value `(view - zero) << shift`."""

    view: View
    zero: int
    shift: int


def _bytes(view: View, zero: int) -> Generator[Kernel, None, list[_Byte]]:
    """Splits a factor into signed bytes whose values add up to it. The lowest comes last."""
    if view.dtype.itemsize == 1:
        return [_Byte(view, zero, 0)]
    need(zero == 0, "its int16 tensors must have the zero point 0")
    value = load(View.of(view.tensor))
    high, low = (View.temporary(view.tensor.shape, "int8") for _ in range(2))
    yield Map(high, value >> 8)
    yield Map(low, (value & 255) - 128)
    high, low = (dataclasses.replace(view, tensor=part.tensor) for part in (high, low))
    return [_Byte(high, 0, 8), _Byte(low, -128, 0)]
