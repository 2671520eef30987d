"""Transposed convolution. The outputs at one offset within the stride, a phase, are an ordinary convolution."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded, per_channel
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import channels_last, copy
from armnnpy.compiler.lowering.hybrid import DynamicallyQuantized
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.products import Parameters
from armnnpy.layers import TransposeConvolution2dDescriptor
from armnnpy.layers.common import Window
from armnnpy.network import Tensor
from armnnpy.sizes import maximum
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import ceil_div

_FEW_CHANNELS = 8
"""Up to this many output channels cannot fill a vector, so several phases become the channels of one convolution."""
_MOST_PHASES = 256


class _Axis(NamedTuple):
    """How some phases of one spatial axis are computed."""

    taps: Array
    """For each phase and position in the window, the index in the filter, or -1."""
    first: int
    length: int
    pads: tuple[int, int]
    outputs: int


@lowers(TransposeConvolution2dDescriptor)
def transposed_convolution(
    descriptor: TransposeConvolution2dDescriptor, output: Tensor, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Iterator[Kernel]:
    parameters = Parameters(descriptor, output, x, weights, bias)
    window, layout = descriptor.window(x.info, weights.info), descriptor.layout
    filters = parameters.weights.transpose(layout.to_nhwc((0, 1, 2, 3)))
    extent = layout.to_nhwc(output.shape)[1:3]
    need(math.prod(map(min, window.stride, extent)) <= _MOST_PHASES, "its strides are too large")
    count = len(filters)
    # In floats a zero weight is not harmless: it turns an infinity that the output does not depend on into NaN.
    is_float = filters.dtype.kind == "f"
    groups = [_phase_groups(window, axis, extent[axis], count <= _FEW_CHANNELS, is_float) for axis in (0, 1)]
    # Index -1 of each axis then holds real zeros.
    padded = np.pad(filters, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=parameters.weight_zero)

    def convolve(result: View, source: View | DynamicallyQuantized, y: _Axis, x: _Axis) -> Iterator[Kernel]:
        if is_float and min(y.taps.max(), x.taps.max()) < 0:  # the stride is longer than the filter
            values = np.resize(0 if bias is None else np.asarray(bias.data), result.shape[3])
            total = per_channel(values, np.float32, result.shape)
            return iter([Map(result, bounded(total, output.info, descriptor.activation))])
        picked = padded[:, y.taps[:, None, :, None], x.taps[None, :, None, :]]
        stacked = np.moveaxis(picked, 0, 2).reshape(-1, *picked.shape[3:])
        sliding = Window(stacked.shape[1:3], (1, 1), (1, 1), (y.pads, x.pads), (y.outputs, x.outputs))
        return parameters.kernels(result, _crop(source, y, x), sliding, stacked)

    def kernels(result: View, given: View) -> Iterator[Kernel]:
        source = yield from parameters.prepare(given, (1, 2, 3), True)
        for rows, columns in itertools.product(*groups):
            y, x = _axis(window, 0, rows, extent[0]), _axis(window, 1, columns, extent[1])
            if len(rows) == len(columns) == 1:
                yield from convolve(_phase_of(result, window.stride, (rows[0], columns[0])), source, y, x)
                continue
            channels = len(rows) * len(columns) * count
            stacked = View.temporary((result.shape[0], y.outputs, x.outputs, channels), result.dtype)
            yield from convolve(stacked, source, y, x)
            yield from _interleave(result, stacked, window.stride, rows, columns)

    return channels_last(layout, output, x, kernels)


def _phase_groups(window: Window, axis: int, extent: int, stacks: bool, is_float: bool) -> list[range]:
    """The phases of one axis, in groups that are computed together. A phase below 0 has no output for `j = 0`."""
    size, stride, pad = window.size[axis], window.stride[axis], window.pads[axis][0]
    phases = range(min(stride, extent))
    if not stacks or (is_float and extent < stride):
        return [range(phase, phase + 1) for phase in phases]
    if not is_float:
        return [phases]
    # Counted from the one that meets tap 0, phases meet the same inputs until the filter is one tap shorter for them.
    start = -(pad % stride)
    middle = start + size % stride
    groups = [group for group in (range(start, middle), range(middle, start + stride)) if group]
    # A group with only phases below 0 may as well start a stride later.
    return [range(group.start + stride, group.stop + stride) if group.stop <= 0 else group for group in groups]


def _phase_of(result: View, strides: Shape, phase: Shape) -> View:
    for axis, (start, stride) in enumerate(zip(phase, strides), 1):
        result = result.slice(
            axis, start % stride, maximum(ceil_div(result.shape[axis] - start % stride, stride), 0), stride
        )
    return result


def _interleave(result: View, stacked: View, strides: Shape, rows: range, columns: range) -> Iterator[Kernel]:
    """Copies phases from the channels of `stacked` to their pixels."""
    (images, height, width, _), count = stacked.shape, result.shape[3]
    is_whole = (rows, columns) == (range(strides[0]), range(strides[1]))
    if is_whole and result.shape[1:3] == (height * len(rows), width * len(columns)):
        blocks = stacked.reshape((images, height, width, *strides, count)).transpose((0, 1, 3, 2, 4, 5))
        yield copy(result.reshape(blocks.shape), blocks)
        return
    for index, (row, column) in enumerate(itertools.product(rows, columns)):
        target = _phase_of(result, strides, (row, column))
        part = stacked.slice(1, int(row < 0), target.shape[1]).slice(2, int(column < 0), target.shape[2])
        yield copy(target, part.slice(3, index * count, count))


def _crop(source: View | DynamicallyQuantized, y: _Axis, x: _Axis) -> View | DynamicallyQuantized:
    view = source.steps if isinstance(source, DynamicallyQuantized) else source
    view = view.slice(1, y.first, y.length).slice(2, x.first, x.length)
    return source._replace(steps=view) if isinstance(source, DynamicallyQuantized) else view


def _axis(window: Window, axis: int, phases: range, extent: int) -> _Axis:
    """Plans one axis. Output `j * stride + phase` meets input `j + d` through tap `phase + pad - d * stride`."""
    size, stride, pad, available = window.size[axis], window.stride[axis], window.pads[axis][0], window.output[axis]
    last = (phases[-1] + pad) // stride
    first = min(-((size - 1 - phases[0] - pad) // stride), last)
    taps = np.array(phases)[:, None] + pad - np.arange(first, last + 1) * stride
    count = maximum(ceil_div(extent - phases[0], stride), 0)
    start, stop = max(first, 0), min(count + last, available)
    need(start < stop, "its output reaches beyond its input")
    pads = start - first, count + last - stop
    return _Axis(np.where((taps >= 0) & (taps < size), taps, -1), start, stop - start, pads, count)
