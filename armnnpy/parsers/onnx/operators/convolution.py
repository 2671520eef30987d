"""Convolutions. They keep ONNX's order of axes, and the optimizer carries the layout."""

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.parsers.onnx.windows import Sliding, for_all_axes

_NCHW = layers.DataLayout.NCHW

operator("Conv")(lambda node: convolve(node, node.x, node["W"], node.get("B")))


def convolve(node: Node, x: Value, weights: Value, bias: Value | None, result: str | None = None) -> Value:
    sliding = _sliding(node, x, weights)
    weights = sliding.lifted(weights)
    fields = {"stride": sliding.strides, "dilation": sliding.dilations, "result": result}
    padding = sliding.padding(fn.cut(fn.shape_of(weights), 2))
    return sliding.restored(_convolution(sliding.x, weights, bias, node["group"], padding=padding, **fields))


def _sliding(node: Node, x: Value, weights: Value) -> Sliding:
    axes = len(node.get("kernel_shape", ())) or (weights.known_rank or x.rank) - 2
    supported(axes <= 3, "over more than three spatial axes")
    return Sliding.of(node, x, axes)


def _convolution(x: Value, weights: Value, bias: Value | None, groups: int, **fields: object) -> Value:
    biases = [] if bias is None else [bias]
    if weights.known_rank == 5:
        supported(groups == 1, "with groups over three spatial axes")
        filters = fn.transpose(weights, (2, 3, 4, 1, 0))
        return x.apply(layers.Convolution3dDescriptor(layout=_NCHW), filters, *biases, **fields)
    if groups > 1 and weights.is_sized and weights.tensor.shape[1] == 1:
        filters = fn.transpose(weights, (1, 2, 3, 0))
        return x.apply(layers.DepthwiseConvolution2dDescriptor(layout=_NCHW), filters, *biases, **fields)
    return x.apply(layers.Convolution2dDescriptor(layout=_NCHW), weights, *biases, **fields)


@operator("ConvTranspose")
def _transposed_convolution(node: Node) -> Value:
    sliding, groups, bias = _sliding(node, node.x, node["W"]), node["group"], node.get("B")
    x, weights, axes = sliding.x, sliding.lifted(node["W"]), len(sliding.strides)
    reach = sliding.reach(fn.cut(fn.shape_of(weights), 2))
    extra = [0] * sliding.is_flat + node.get("output_padding", [0] * (axes - sliding.is_flat))
    whole = (sliding.extent - 1) * sliding.strides + reach + extra
    if wanted := node.get("output_shape"):
        surplus = whole - ([1] * sliding.is_flat + wanted[sliding.is_flat - axes :])
        crops = sliding.halves(fn.maximum(surplus, 0)) + fn.unsqueeze(fn.minimum(surplus, 0), 1) * [0, 1]
    elif sliding.auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        surplus = reach + extra - sliding.strides
        crops = sliding.halves(fn.maximum(surplus, 0)) + fn.unsqueeze(fn.minimum(surplus, 0), 1) * [0, 1]
    else:
        crops = fn.integers(x, sliding.explicit_pads)
    crops = crops - [(0, each) for each in extra]

    if axes == 2 and groups == 1 and sliding.dilations == [1, 1]:
        descriptor = layers.TransposeConvolution2dDescriptor(layout=_NCHW)
        filters = fn.transpose(weights, (1, 0, 2, 3))
        fields = {"stride": sliding.strides, "padding": fn.maximum(crops, 0)}
        if crops.data is None or crops.data.min() < 0:
            extent = whole - extra - fn.take(crops, 0, 1) - fn.take(crops, 1, 1)
            fields["output_shape"] = fn.shape_from(x, fn.size_of(x, 0), fn.size_of(filters, 0), extent)
        return sliding.restored(x.apply(descriptor, filters, *[bias] * (bias is not None), **fields))

    # It is also an ordinary convolution, with mirrored filters, of the input with zeros between its elements.
    pads = for_all_axes(fn.unsqueeze(reach - 1, 1) - crops)
    spaced = x.apply(layers.DilateDescriptor((1, 1, *sliding.strides)), x.like(0), pads=pads)
    filters = fn.reverse(_swapped_within_groups(weights, groups), *range(2, 2 + axes))
    return sliding.restored(_convolution(spaced, filters, bias, groups, dilation=sliding.dilations))


def _swapped_within_groups(weights: Value, groups: int) -> Value:
    """[in, out / groups, ...] weights as [out, in / groups, ...]."""
    shape, depth = fn.shape_of(weights), fn.size_of(weights, 0) // groups
    grouped = fn.reshape(weights, fn.shape_from(weights, groups, depth, fn.cut(shape, 1)))
    return fn.reshape(fn.swap_axes(grouped, 1, 2), fn.shape_from(weights, -1, depth, fn.cut(shape, 2)))
