"""Pooling."""

import math

import numpy as np

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.parsers.onnx.windows import Sliding, for_all_axes


def pool_globally(operation: str, x: Value) -> Value:
    return fn.reduce(operation, x, range(2, x.rank), keep_dims=True)


operator("GlobalAveragePool")(lambda node: pool_globally("mean", node.x))
operator("GlobalMaxPool")(lambda node: pool_globally("max", node.x))
operator("GlobalLpPool")(lambda node: _root(pool_globally("sum", _powers(node)), node))
operator("AveragePool")(lambda node: average_pool(node, node.x))


class _Windows:
    """A pooling node's windows over `x`. `overhang` is how far `ceil_mode` lets the last one pass the padding."""

    def __init__(self, node: Node, x: Value) -> None:
        self.sliding = sliding = Sliding.of(node, x, len(node["kernel_shape"]))
        self.size = [1] * sliding.is_flat + node["kernel_shape"]
        size = fn.integers(x, self.size)
        self.pads, self.overhang = sliding.pads(size), fn.integers(x, 0)
        if node.get("ceil_mode") and sliding.auto_pad in ("NOTSET", ""):
            before, after = np.transpose(sliding.explicit_pads)
            room = sliding.extent + (before + after) - sliding.reach(size)
            # No window starts in the padding after the input.
            last = fn.minimum(room + sliding.strides - 1, sliding.extent + before - 1) // sliding.strides
            self.overhang = fn.unsqueeze(fn.maximum(last * sliding.strides - room, 0), 1) * [0, 1]
        fits = all(max(pair) < count for pair, count in zip(sliding.explicit_pads, self.size))
        self.has_layer = fits and len(self.size) <= 3 and max(sliding.dilations) == 1

    def pool(self, algorithm: str, x: Value, pads: Value) -> Value:
        kind = layers.Pooling2dDescriptor if len(self.size) == 2 else layers.Pooling3dDescriptor
        descriptor = kind(layers.PoolingAlgorithm(algorithm), layout=layers.DataLayout.NCHW)
        return x.apply(descriptor, size=self.size, stride=self.sliding.strides, padding=pads)

    def fold(self, operation: str, x: Value, start: float, pads: Value) -> Value:
        window, strides, gaps = ((1, 1, *each) for each in (self.size, self.sliding.strides, self.sliding.dilations))
        descriptor = layers.ReduceWindowDescriptor(layers.ReduceOperation(operation), window, strides, gaps)
        return x.apply(descriptor, x.like(start), pads=for_all_axes(pads))


@operator("MaxPool")
def _max_pool(node: Node) -> Value:
    supported(not any(node.wanted[1:]), "with Indices")
    windows = _Windows(node, node.x)
    x, pads = windows.sliding.x, windows.pads + windows.overhang
    if windows.has_layer:
        return windows.sliding.restored(windows.pool("max", x, pads))
    lowest = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return windows.sliding.restored(windows.fold("max", x, lowest, pads))


def average_pool(node: Node, x: Value) -> Value:
    windows = _Windows(node, x)
    x, pads = windows.sliding.x, windows.pads
    counts_pads = node.get("count_include_pad") and (pads.data is None or pads.data.any())
    # There the standard's tests count what hangs over the end, and ONNX Runtime does not.
    is_ambiguous = node.get("count_include_pad") and node.get("ceil_mode") and max(windows.sliding.dilations) > 1
    supported(not is_ambiguous, "with count_include_pad, ceil_mode and dilations together")
    if windows.has_layer and not counts_pads:
        return windows.sliding.restored(windows.pool("average", x, pads + windows.overhang))
    if counts_pads:
        x, pads = x.apply(layers.PadDescriptor(()), pads=for_all_axes(pads)), pads * 0
    pads = pads + windows.overhang
    if windows.has_layer:
        return windows.sliding.restored(windows.pool("average", x, pads))
    ones = fn.full(fn.shape_from(x, 1, 1, fn.cut(fn.shape_of(x), 2)), x.like(1))
    return windows.sliding.restored(windows.fold("sum", x, 0, pads) / windows.fold("sum", ones, 0, pads))


@operator("LpPool")
def _lp_pool(node: Node) -> Value:
    windows = _Windows(node, _powers(node))
    sums = windows.fold("sum", windows.sliding.x, 0, windows.pads + windows.overhang)
    return _root(windows.sliding.restored(sums), node)


def _powers(node: Node) -> Value:
    return fn.unary("abs", node.x).combine("power", node["p"])


def _root(sums: Value, node: Node) -> Value:
    return sums.combine("power", 1 / node["p"])
