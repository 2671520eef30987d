"""Transposed convolution. The outputs at one offset within the stride, a phase, are an ordinary convolution."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import channels_last, copy
from armnnpy.compiler.lowering.hybrid import DynamicallyQuantized
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.products import Parameters
from armnnpy.layers import TransposeConvolution2dDescriptor
from armnnpy.layers.common import Window
from armnnpy.network import Tensor
from armnnpy.tensor import Array

_FEW_CHANNELS = 8
"""Up to this many output channels cannot fill a vector, so all phases become the channels of one convolution."""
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
    phases = [range(min(stride, size)) for stride, size in zip(window.stride, extent)]
    need(len(phases[0]) * len(phases[1]) <= _MOST_PHASES, "its strides are too large")
    # Index -1 of each axis then holds real zeros.
    padded = np.pad(filters, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=parameters.weight_zero)

    def convolve(result: View, source: View | DynamicallyQuantized, y: _Axis, x: _Axis) -> Iterator[Kernel]:
        picked = padded[:, y.taps[:, None, :, None], x.taps[None, :, None, :]]
        stacked = np.moveaxis(picked, 0, 2).reshape(-1, *picked.shape[3:])
        sliding = Window(stacked.shape[1:3], (1, 1), (1, 1), (y.pads, x.pads), (y.outputs, x.outputs))
        return parameters.kernels(result, _crop(source, y, x), sliding, stacked)

    def phase_of(result: View, row: int, column: int) -> View:
        for axis, (start, stride) in enumerate(zip((row, column), window.stride), 1):
            result = result.slice(axis, start, len(range(start, result.shape[axis], stride)), stride)
        return result

    def kernels(result: View, given: View) -> Iterator[Kernel]:
        source = yield from parameters.prepare(given, (1, 2, 3), True)
        count = len(filters)
        if count > _FEW_CHANNELS:
            for phase in itertools.product(*phases):
                axes = (_axis(window, axis, range(at, at + 1), extent[axis]) for axis, at in enumerate(phase))
                yield from convolve(phase_of(result, *phase), source, *axes)
            return
        y, x = (_axis(window, axis, phases[axis], extent[axis]) for axis in (0, 1))
        pixels, block = (result.shape[0], y.outputs, x.outputs), (len(y.taps), len(x.taps), count)
        stacked = View.temporary((*pixels, math.prod(block)), result.dtype)
        yield from convolve(stacked, source, y, x)
        if extent == (y.outputs * len(y.taps), x.outputs * len(x.taps)):
            blocks = stacked.reshape((*pixels, *block)).transpose((0, 1, 3, 2, 4, 5))
            yield copy(result.reshape(blocks.shape), blocks)
            return
        for index, phase in enumerate(itertools.product(*phases)):
            target = phase_of(result, *phase)
            part = stacked.slice(1, 0, target.shape[1]).slice(2, 0, target.shape[2])
            yield copy(target, part.slice(3, index * count, count))

    return channels_last(layout, output, x, kernels)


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
    count = len(range(phases[0], extent, stride))
    start, stop = max(first, 0), min(count + last, available)
    need(start < stop, "its output reaches beyond its input")
    pads = start - first, count + last - stop
    return _Axis(np.where((taps >= 0) & (taps < size), taps, -1), start, stop - start, pads, count)
