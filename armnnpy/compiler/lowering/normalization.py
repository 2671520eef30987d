"""Softmax and the norms: reductions that give an output for each term."""

from collections.abc import Callable, Iterator

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded, divide_by_power, high_product, inverse_sqrt
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, load_size, lookup, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import padded, spread
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import (
    L2NormalizationDescriptor,
    LayerNormalizationDescriptor,
    LogSoftmaxDescriptor,
    NormalizationDescriptor,
    SoftmaxDescriptor,
)
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.reduction import reduced_count
from armnnpy.network import Tensor
from armnnpy.quantization.fixed_point import INT32_MAX, softmax_table
from armnnpy.quantization.tables import wide_softmax_reciprocals, wide_softmax_table
from armnnpy.tensor import Shape


@lowers(SoftmaxDescriptor)
def softmax(descriptor: SoftmaxDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    value, beta = load(View.of(x)), descriptor.beta
    peak = accumulator(value.type)
    if value.type is Type.FLOAT:
        term = ((value - peak) * beta).apply(Op.EXP)
        epilogue = term * (1 / accumulator(Type.FLOAT, 1))
    elif x.dtype.itemsize == 2:
        term = lookup(wide_softmax_table(beta, x.info.scale).astype(np.int16), peak - value, x.shape).cast(Type.LONG)
        epilogue = _wide_share(term, accumulator(Type.LONG, 1), x.shape)
    else:
        power = lookup(softmax_table(beta, x.info.scale).astype(np.int32), peak - value, x.shape).cast(Type.LONG)
        term, limits = (power + (1 << 11)) >> 12, np.iinfo(output.dtype)
        epilogue = _share(power, accumulator(Type.LONG, 1), limits.bits) + int(limits.min)
    yield _along(output, (descriptor.axis,), epilogue, _peak(value, beta), Stage(Fold.SUM, term))


@lowers(LogSoftmaxDescriptor)
def log_softmax(descriptor: LogSoftmaxDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need(x.dtype.kind == "f", "it takes only floats")
    value = load(View.of(x))
    shifted = (value - accumulator(Type.FLOAT)) * descriptor.beta
    epilogue = shifted - accumulator(Type.FLOAT, 1).apply(Op.LOG)
    total = Stage(Fold.SUM, shifted.apply(Op.EXP))
    yield _along(output, (descriptor.axis,), epilogue, _peak(value, descriptor.beta), total)


@lowers(L2NormalizationDescriptor)
def l2_normalization(descriptor: L2NormalizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    value = load(View.of(x)) - x.info.zero_point
    squares = accumulator(value.type)
    if value.type is Type.FLOAT:
        epilogue = value * (1 / squares.apply(Op.MAX, descriptor.epsilon).apply(Op.SQRT))
    else:
        need(x.shape[descriptor.axis] < 2**13, "its quantized rows have fewer than 8,192 values")
        scaled = _over_root(value.cast(Type.LONG), squares.cast(Type.LONG), x.dtype == "uint8").cast(Type.INT)
        epilogue = scaled.clamp(-128, 127) + (128 if x.dtype == "uint8" else 0)
    yield _along(output, (descriptor.axis,), epilogue, Stage(Fold.SUM, value * value))


@lowers(LayerNormalizationDescriptor)
def layer_normalization(
    descriptor: LayerNormalizationDescriptor,
    output: Tensor,
    x: Tensor,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
) -> Iterator[Kernel]:
    def finish(standard: Expr) -> Expr:
        scaled = standard * (1 if gamma is None else spread(gamma, output))
        return bounded(scaled + (0 if beta is None else spread(beta, output)), output.info, descriptor.activation)

    axes = normalize_axes(descriptor.axis, x.info.rank)
    yield standardize(View.of(output), load(View.of(x)), axes, descriptor.epsilon, finish, descriptor.center)


def standardize(
    output: View, x: Expr, axes: Shape, epsilon: float, finish: Callable[[Expr], Expr], center: bool = True
) -> Reduce:
    """`finish((x - mean) / sqrt(variance + epsilon))` along the axes. Without `center` the mean counts as 0."""
    count, stages = load_size(reduced_count(output.shape, axes), Type.FLOAT, output.shape), []
    if center:
        stages.append(Stage(Fold.SUM, x))
        x -= accumulator(Type.FLOAT) / count
    variance = accumulator(Type.FLOAT, len(stages)) / count
    epilogue = finish(x * (1 / (variance + epsilon).apply(Op.SQRT)))
    return Reduce(output, epilogue, output.shape, axes, (*stages, Stage(Fold.SUM, x * x)))


@lowers(NormalizationDescriptor)
def local_response(descriptor: NormalizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    reach = descriptor.reach(x.info)
    whole = View.temporary([size + sum(pair) for size, pair in zip(x.shape, reach)], x.dtype)
    yield from padded(whole, View.of(x), reach, 0)
    windows = View(whole.tensor, (*(sum(pair) + 1 for pair in reach), *x.shape), whole.strides * 2)
    kept, neighbour = (1, 1, 1, 1, *x.shape), load(windows)
    gain = (accumulator(Type.FLOAT) * descriptor.alpha + descriptor.k).apply(Op.POW, -descriptor.beta)
    stages = (Stage(Fold.SUM, neighbour * neighbour),)
    yield Reduce(View.of(output, kept), load(View.of(x, kept)) * gain, windows.shape, (0, 1, 2, 3), stages)


def _along(output: Tensor, axes: Shape, epilogue: Expr, *stages: Stage) -> Reduce:
    return Reduce(View.of(output), epilogue, output.shape, normalize_axes(axes, output.info.rank), stages)


def _peak(value: Expr, beta: float) -> Stage:
    return Stage(Fold.MAX if beta >= 0 else Fold.MIN, value)


def _share(power: Expr, total: Expr, output_bits: int) -> Expr:
    """`2^output_bits * power / total` in the steps of `fixed_point.reciprocal`."""
    bits = total.apply(Op.BIT_LENGTH)
    half_denominator = ((total << (62 - bits)) >> 30) >> 1
    estimate = high_product(half_denominator, round(-32 / 17 * 2**29)) + round(48 / 17 * 2**29)
    for _ in range(3):
        estimate = estimate + (high_product(estimate, (1 << 29) - high_product(half_denominator, estimate)) << 2)
    product, shift = high_product((estimate << 1).apply(Op.MIN, INT32_MAX), power), bits + (11 - output_bits)
    return ((product + (total.like(1) << (shift - 1))) >> shift).apply(Op.MIN, 2**output_bits - 1).cast(Type.INT)


def _wide_share(power: Expr, total: Expr, shape: Shape) -> Expr:
    """`2^15 * power / total` in the steps of `tables.interpolate`."""
    bits, table = total.apply(Op.BIT_LENGTH), wide_softmax_reciprocals().astype(np.int32)
    leading = (((total << 18) >> bits) + 1) >> 1
    fraction = (leading - 2**16).apply(Op.MIN, 2**16 - 1).cast(Type.INT)
    base, slope = (lookup(values, fraction >> 7, shape) for values in (table, np.diff(table)))
    factor = (base + ((slope * (fraction & 127) + 64) >> 7)).cast(Type.LONG)
    return ((power * factor + (total.like(1) << (bits - 2))) >> (bits - 1)).clamp(0, 32767).cast(Type.INT)


def _over_root(x: Expr, squares: Expr, shift_first: bool) -> Expr:
    """`128 * x / sqrt(squares)` in fixed point."""
    multiplier, exponent = inverse_sqrt(squares)
    exponent += 7
    left = x.like(7) if shift_first else exponent.apply(Op.MAX, 0)
    product = high_product(x << left, multiplier)
    return select(squares > 1, divide_by_power(product << 1, left - exponent + 1), x << 7)
