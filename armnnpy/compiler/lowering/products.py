"""Sums of products with constant weights, in every kind of arithmetic."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded, per_channel, rescale_by, rescale_exactly, stored
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy, need_per_tensor, padded
from armnnpy.compiler.lowering.hybrid import DynamicallyQuantized, quantize_by_range
from armnnpy.compiler.lowering.lower import need
from armnnpy.descriptor import Descriptor
from armnnpy.layers.common import NO_CLAMP, Window
from armnnpy.layers.type_rules import (
    Rounding,
    is_hybrid,
    multiplies_stored_values,
    quantizes_asymmetrically,
    rounding_of,
    sums_are_wide,
)
from armnnpy.network import Tensor
from armnnpy.quantization.fixed_point import INT32_MAX, short_multiplier
from armnnpy.quantization.multipliers import accumulator_scales
from armnnpy.tensor import Array, Shape, TensorInfo

Finish = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Filters:
    """[out, height, width, depth] weights. Every kernel made from one shares its arrays, so they are packed once.

    `scales` are those of hybrid weights.
    """

    weights: Array
    bias: Array | None = None
    scales: Array | None = None
    source_zero: int = 0
    weight_zero: int = 0

    def kernels(
        self, output: View, source: View | DynamicallyQuantized, window: Window, finish: Finish
    ) -> Iterator[Kernel]:
        """Stores `finish(sum)`. The sum includes the bias; a hybrid one is a real number."""
        if not isinstance(source, DynamicallyQuantized):
            yield from self._slide(output, source, window, finish(accumulator(Type.holding(source.dtype))))
            return
        steps, pads = source.steps, ((0, 0), *window.pads, (0, 0))
        if source.zero is not None and any(map(any, pads)):
            # A kernel pads with a constant, but this zero point is known only during the run.
            steps = View.temporary([size + sum(pair) for size, pair in zip(steps.shape, pads)], steps.dtype)
            yield from padded(steps, source.steps, pads, source.zero)
            window = replace(window, pads=((0, 0), (0, 0)))
        yield from self._slide(output, steps, window, finish(self._real(source, output.shape)))

    def wide_kernels(self, output: View, source: View, window: Window, finish: Finish) -> Iterator[Kernel]:
        """Like `kernels`, but with a LONG sum, for an int16 source."""
        total, reach = accumulator(Type.INT).cast(Type.LONG), self.reach
        if reach * (2**15 + abs(self.source_zero)) > INT32_MAX:
            need(reach << 8 <= INT32_MAX and self.source_zero == 0, "its sums could overflow 32 bits")
            # Sums over the source's high and low bytes each fit.
            high, low = View.temporary(source.shape, "int8"), View.temporary(source.shape, "uint8")
            upper = View.temporary(output.shape, "int32")
            yield Map(high, load(source) >> 8)
            yield Map(low, load(source) & 255)
            yield from self._unbiased._slide(upper, high, window, accumulator(Type.INT))
            total, source = total + (load(upper).cast(Type.LONG) << 8), low
        if self.bias is not None:
            total = total + per_channel(self.bias, np.int64, output.shape)
        yield from self._unbiased._slide(output, source, window, finish(total))

    @cached_property
    def reach(self) -> int:
        """The largest sum of absolute weights in any one filter, which bounds the accumulator."""
        return int(np.abs(self.weights.astype(np.int16) - self.weight_zero).sum((1, 2, 3)).max())

    @cached_property
    def _unbiased(self) -> "Filters":
        return Filters(self.weights, None, None, self.source_zero, self.weight_zero)

    @cached_property
    def _start(self) -> Array:
        kind = np.float32 if self.weights.dtype.kind == "f" else np.int32
        absent = self.bias is None or self.scales is not None
        return np.zeros(len(self.weights), kind) if absent else np.asarray(self.bias, kind)

    @cached_property
    def _totals(self) -> View:
        return View.constant(self.weights.sum((1, 2, 3), np.int32))

    def _real(self, source: DynamicallyQuantized, shape: Shape) -> Expr:
        assert self.scales is not None
        total = accumulator(Type.INT)
        if source.zero is not None:
            total = total - load(source.zero.broadcast(shape)) * load(self._totals.broadcast(shape))
        scale = load(source.scale.broadcast(shape)) * per_channel(self.scales, np.float32, shape)
        real = total.cast(Type.FLOAT) * scale
        return real if self.bias is None else real + per_channel(self.bias, np.float32, shape)

    def _slide(self, output: View, source: View, window: Window, epilogue: Expr) -> Iterator[Kernel]:
        """A convolution, as a depthwise one where that fits."""
        count, depth, channels = len(self.weights), self.weights.shape[3], source.shape[3]
        zeros = self.source_zero, self.weight_zero
        if depth > 1 or channels == 1:
            yield Convolution(output, epilogue, source, window, self.weights, self._start, *zeros)
            return
        if count > channels:
            repeated = View.temporary((*source.shape, count // channels), source.dtype)
            yield copy(repeated, source.reshape((*source.shape, 1)).broadcast(repeated.shape))
            source = repeated.reshape((*source.shape[:3], count))
        yield Depthwise(output, epilogue, source, window, np.moveaxis(self.weights[..., 0], 0, 2), self._start, *zeros)


class Parameters:
    """A layer's constant weights and bias, and the steps from their sums to its output."""

    def __init__(self, descriptor: Descriptor, output: Tensor, x: Tensor, weights: Tensor, bias: Tensor | None) -> None:
        need(weights.is_constant and (bias is None or bias.is_constant), "its weights and bias must be constants")
        need(weights.dtype != "int16", "it has no kernel for int16 weights")
        need_per_tensor(x, output)
        assert weights.data is not None
        self.weights = weights.data.astype(np.float32, copy=False) if weights.dtype.kind == "f" else weights.data
        self._descriptor, self._infos = descriptor, (output.info, x.info, weights.info)
        self._bias = None if bias is None else bias.data
        self._bias_info = None if bias is None else bias.info
        self._hybrid = is_hybrid(x.info, weights.info)
        self._source_zero, self.weight_zero = zero_points(output.info, x.info, weights.info)

    def prepare(self, source: View, axes: Shape, centred: bool) -> Generator[Kernel, None, View | DynamicallyQuantized]:
        """The source as the kernels read it. A hybrid layer first quantizes it by its range along the axes."""
        if not self._hybrid:
            return source
        asymmetric = quantizes_asymmetrically(self._descriptor, *self._infos[1:])
        return (yield from quantize_by_range(source, axes, asymmetric, centred))

    def kernels(
        self, output: View, source: View | DynamicallyQuantized, window: Window, weights: Array
    ) -> Iterator[Kernel]:
        """The kernels for these [out, height, width, depth] weights. `out` may repeat the layer's channels."""
        result, x, weight_info = self._infos

        def repeated(values: Array) -> Array:
            return np.resize(values, len(weights)) if values.size > 1 else values.ravel()

        bias = None if self._bias is None else np.resize(self._bias, len(weights))
        activation = getattr(self._descriptor, "activation", NO_CLAMP)
        if x.dtype.kind == "f":
            filters = Filters(weights, bias, repeated(np.asarray(weight_info.scale)) if self._hybrid else None)
            return filters.kernels(output, source, window, lambda total: bounded(total, result, activation))
        scales = repeated(accumulator_scales(x, weight_info, result))
        rounding = rounding_of(self._descriptor, x, self._bias_info)

        def finish(total: Expr) -> Expr:
            if result.dtype == "int32":
                return total
            return stored(output_steps(total, scales, rounding, output.shape), result, activation)

        filters = Filters(weights, bias, None, self._source_zero, self.weight_zero)
        assert isinstance(source, View)
        slide = filters.wide_kernels if sums_are_wide(x, self._bias_info) else filters.kernels
        return slide(output, source, window, finish)


def zero_points(output: TensorInfo, x: TensorInfo, weights: TensorInfo) -> tuple[int, int]:
    if multiplies_stored_values(output):
        return 0, 0
    need(np.ptp(weights.zero_point) == 0, "its weights must share one zero point")
    return x.zero_point, int(np.ravel(weights.zero_point)[0])


def output_steps(total: Expr, scales: Array, rounding: Rounding, shape: Shape) -> Expr:
    """An INT or LONG sum as an INT count of output steps."""
    if rounding is Rounding.DOUBLE:
        return rescale_by(total, scales)
    if rounding is Rounding.EVEN:
        steps = total.cast(Type.FLOAT) * per_channel(scales, np.float32, shape)
        return steps.clamp(-(2**24), 2**24).apply(Op.ROUND_EVEN).cast(Type.INT)
    if rounding is Rounding.SHORT:
        multiplier, bits = short_multiplier(scales)
        factor, half, shift = (per_channel(v, np.int64, shape) for v in (multiplier, 1 << (bits - 1), bits))
        return ((total.cast(Type.LONG) * factor + half) >> shift).clamp(-(2**24), 2**24).cast(Type.INT)
    if total.type is Type.LONG:
        # A sum beyond 32 bits then saturates the output, with or without the clamp.
        need(np.all((scales >= 2**-15) | (scales == 0)), "its scales are too small for 32-bit sums")
        total = total.clamp(-INT32_MAX, INT32_MAX).cast(Type.INT)
    return rescale_exactly(total, scales)


def pointwise(extent: Shape) -> Window:
    return Window((1, 1), (1, 1), (1, 1), ((0, 0), (0, 0)), extent)
