"""Convolutions and matrix products."""

import dataclasses
import math
from collections.abc import Generator, Iterator

import numpy as np

from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import channels_last, copy, padded
from armnnpy.compiler.lowering.dynamic_range import dynamic_range_product
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.products import Parameters, pointwise
from armnnpy.compiler.lowering.variable_weights import convolve_variable, times_variable
from armnnpy.layers import (
    BatchMatMulDescriptor,
    Convolution2dDescriptor,
    Convolution3dDescriptor,
    DepthwiseConvolution2dDescriptor,
    FullyConnectedDescriptor,
)
from armnnpy.layers.common import NO_CLAMP, Window
from armnnpy.layers.type_rules import has_pixel_ranges, is_hybrid
from armnnpy.network import Tensor
from armnnpy.quantization.matrices import QuantizedMatrix


@lowers(Convolution2dDescriptor, DepthwiseConvolution2dDescriptor)
def convolution(
    descriptor: Convolution2dDescriptor | DepthwiseConvolution2dDescriptor,
    output: Tensor,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
) -> Iterator[Kernel]:
    if not _are_constant(weights, bias):
        return convolve_variable(descriptor, output, x, weights, bias)
    parameters = Parameters(descriptor, output, x, weights, bias)
    depthwise = isinstance(descriptor, DepthwiseConvolution2dDescriptor)
    filters = parameters.weights.transpose((3, 1, 2, 0) if depthwise else descriptor.layout.to_nhwc((0, 1, 2, 3)))
    window = descriptor.window(x.info, weights.info)
    range_axes = (3,) if has_pixel_ranges(descriptor, x.info, weights.info) else (1, 2, 3)

    def kernels(result: View, source: View) -> Iterator[Kernel]:
        prepared = yield from parameters.prepare(source, range_axes, depthwise and any(map(any, window.pads)))
        yield from parameters.kernels(result, prepared, window, filters)

    return channels_last(descriptor.layout, output, x, kernels)


@lowers(Convolution3dDescriptor)
def convolution_3d(
    descriptor: Convolution3dDescriptor, output: Tensor, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Iterator[Kernel]:
    """The frames that one output frame reads become the channels of one image."""
    need(not is_hybrid(x.info, weights.info), "it has no hybrid kernel")
    parameters, window = Parameters(descriptor, output, x, weights, bias), descriptor.window(x.info, weights.info)
    source, target = (View.of(t).transpose(descriptor.layout.to_nhwc((0, 1, 2, 3, 4))) for t in (x, output))
    (batch, depth, height, width, channels), frames, stride = source.shape, window.output[0], window.stride[0]
    images = View.temporary((batch, frames, height, width, window.size[0] * channels), x.dtype)
    for tap in range(window.size[0]):
        start = tap * window.dilation[0] - window.pads[0][0]
        before = len(range(start, 0, stride)[:frames])
        count = len(range(start, depth, stride)[before:frames])
        present = source.slice(1, start + before * stride, count, stride)
        pads = (0, 0), (before, frames - before - count)
        yield from padded(images.slice(4, tap * channels, channels), present, pads, x.info.zero_point)
    filters = parameters.weights.transpose((4, 1, 2, 0, 3)).reshape(target.shape[4], *window.size[1:], -1)
    result = target if target.is_dense else View.temporary(target.shape, output.dtype)
    flat_result, flat_images = (view.reshape((batch * frames, *view.shape[2:])) for view in (result, images))
    plane = Window(*(field[1:] for field in dataclasses.astuple(window)))
    yield from parameters.kernels(flat_result, flat_images, plane, filters)
    if result is not target:
        yield copy(target, result)


@lowers(FullyConnectedDescriptor)
def fully_connected(
    descriptor: FullyConnectedDescriptor, output: Tensor, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Iterator[Kernel]:
    source = View.of(x, (x.info.size // weights.shape[1], weights.shape[1]))
    if _are_constant(weights, bias):
        return _times_constant(descriptor, output, x, source, weights, bias)
    result = View.of(output, (source.shape[0], weights.shape[0]))
    return times_variable(descriptor, result, source, View.of(weights).transpose((1, 0)), bias)


@lowers(BatchMatMulDescriptor)
def batch_matmul(descriptor: BatchMatMulDescriptor, output: Tensor, left: Tensor, right: Tensor) -> Iterator[Kernel]:
    rows, columns = _matrices(left, descriptor.transpose_left), _matrices(right, descriptor.transpose_right)
    if right.is_constant and columns.size == math.prod(columns.shape[-2:]) and right.dtype != "int16":
        source = yield from _dense(rows)
        yield from _times_constant(descriptor, output, left, source, right, None)
        return
    batch = output.shape[:-2]
    rows, columns = (view.broadcast((*batch, *view.shape[-2:])) for view in (rows, columns))
    yield from times_variable(descriptor, View.of(output), rows, columns, None)


def _times_constant(
    descriptor: FullyConnectedDescriptor | BatchMatMulDescriptor,
    output: Tensor,
    x: Tensor,
    source: View,
    constant: Tensor,
    bias: Tensor | None,
) -> Iterator[Kernel]:
    """Dense rows of `x` times a matrix: as a dynamic-range product, or else as a 1x1 convolution."""
    parameters = Parameters(descriptor, output, x, constant, bias)
    weights = parameters.weights.reshape(constant.shape[-2:])
    weights = weights if getattr(descriptor, "transpose_right", True) else weights.T
    count, depth = weights.shape
    if x.dtype == "float32" and is_hybrid(x.info, constant.info):
        matrix = QuantizedMatrix(weights, 8, np.resize(np.array(constant.info.scale, np.float32), (count, 1)))
        activation = getattr(descriptor, "activation", NO_CLAMP)
        yield from dynamic_range_product(output, source, matrix, bias, descriptor.asymmetric_inputs, activation)
        return
    rows = source.size // depth
    prepared = yield from parameters.prepare(source.reshape((1, 1, rows, depth)), (3,), False)
    result = View.of(output, (1, 1, rows, count))
    yield from parameters.kernels(result, prepared, pointwise((1, rows)), weights[:, None, None])


def _are_constant(weights: Tensor, bias: Tensor | None) -> bool:
    return weights.is_constant and (bias is None or bias.is_constant)


def _matrices(tensor: Tensor, transposed: bool) -> View:
    rank = tensor.info.rank
    return View.of(tensor).transpose((*range(rank - 2), rank - 1, rank - 2) if transposed else range(rank))


def _dense(view: View) -> Generator[Kernel, None, View]:
    if view.is_dense:
        return view
    dense = View.temporary(view.shape, view.dtype)
    yield copy(dense, view)
    return dense
