"""Operators that reshape, reorder, join, split and pad."""

import numpy as np

from armnnpy import layers
from armnnpy.layers.any_rank import AxisSliceDescriptor, CopyingReshapeDescriptor, FlattenDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator
from armnnpy.tensor import TensorInfo

_NCHW = layers.DataLayout.NCHW

operator("Flatten")(lambda node: node.x.apply(FlattenDescriptor(node["axis"])))
operator("Squeeze")(lambda node: fn.squeeze(node.x, node.get("axes")))
operator("Unsqueeze")(lambda node: fn.unsqueeze(node.x, node["axes"]))
operator("Expand")(lambda node: fn.expand(node.x, node["shape"]))
operator("Tile")(lambda node: node.x.apply(layers.TileDescriptor(()), multiples=node["repeats"]))
operator("Transpose")(lambda node: fn.transpose(node.x, node.get("perm") or range(node.x.rank)[::-1]))
operator("Concat")(lambda node: fn.concat(node.operands, node["axis"]))


@operator("Reshape")
def _reshape(node: Node) -> Value:
    descriptor = layers.ReshapeDescriptor(()) if node.get("allowzero") else CopyingReshapeDescriptor(())
    return node.x.apply(descriptor, shape=node["shape"])


@operator("Slice")
def _slice(node: Node) -> Value:
    return node.x.apply(AxisSliceDescriptor(), **{name: node.get(name) for name in ("starts", "ends", "axes", "steps")})


@operator("Split")
def _split(node: Node) -> list[Value]:
    x, axis, count, sizes = node.x, node["axis"], len(node.wanted), node.get("split")
    if sizes is None and node.get("num_outputs"):  # the last part may be shorter
        size = fn.size_of(x, axis)
        part = (size + (count - 1)) // count
        sizes = fn.stack([part] * (count - 1) + [size - part * (count - 1)])
    descriptor = layers.SplitterDescriptor(axis, count)
    return node.builder.add_many(descriptor, [x], [TensorInfo((), x.dtype)] * count, sizes=sizes)


@operator("DepthToSpace")
def _depth_to_space(node: Node) -> Value:
    x, block = node.x, node["blocksize"]
    if node.choice("mode", "DCR", "CRD") == "CRD":
        x = x.apply(layers.ChannelShuffleDescriptor(1, axis=1), groups=fn.size_of(x, 1) // block**2)
    return x.apply(layers.DepthToSpaceDescriptor(block, _NCHW))


@operator("SpaceToDepth")
def _space_to_depth(node: Node) -> Value:
    block = node["blocksize"]
    x = node.x.apply(layers.SpaceToDepthDescriptor(block, _NCHW))
    return x.apply(layers.ChannelShuffleDescriptor(block**2, 1)) if node.choice("mode", "DCR", "CRD") == "CRD" else x


@operator("Pad")
def _pad(node: Node) -> Value:
    x, mode = node.x, node.choice("mode", "constant", "reflect", "edge", "wrap")
    pads = fn.transpose(fn.reshape(fn.integers(x, node["pads"]), (2, -1)), (1, 0))
    if (axes := node.get("axes")) is not None:
        rows = fn.unsqueeze(fn.from_start(axes, axes.like(x.rank)), 1)
        pads = rows.apply(layers.ScatterNdDescriptor((x.rank, 2)), pads)
    crops, pads = fn.minimum(pads, 0), fn.maximum(pads, 0)
    if mode == "constant":
        value = node.get("constant_value", node.get("value"))
        return _cropped(x.apply(layers.PadDescriptor(()), pads=pads, value=value), crops)
    x = _cropped(x, crops)
    if mode == "reflect":
        return x.apply(layers.PadDescriptor((), mode=layers.PaddingMode.REFLECT), pads=pads)
    for axis in range(x.rank):
        x = _padded_from_itself(x, axis, fn.take(pads, axis), mode)
    return x


def _cropped(x: Value, negative_pads: Value) -> Value:
    if negative_pads.data is not None and not negative_pads.data.any():
        return x
    starts, ends = 0 - fn.take(negative_pads, 0, 1), fn.shape_of(x) + fn.take(negative_pads, 1, 1)
    return x.apply(AxisSliceDescriptor(), starts=starts, ends=ends)


def _padded_from_itself(x: Value, axis: int, pads: Value, mode: str) -> Value:
    if pads.data is not None and not np.any(pads.data):
        return x
    size = fn.size_of(x, axis)
    places = fn.arange(0 - fn.take(pads, 0), size + fn.take(pads, 1))
    return fn.take(x, places % size if mode == "wrap" else fn.minimum(fn.maximum(places, 0), size - 1), axis)
