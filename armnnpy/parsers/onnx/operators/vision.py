"""Operators of detectors and of networks that warp images."""

import functools
import itertools
from collections.abc import Iterator

from armnnpy.layers import GatherDescriptor
from armnnpy.layers.detection import ClassSuppressionDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.tensor import UNKNOWN


@operator("NonMaxSuppression")
def _suppress(node: Node) -> Value:
    boxes = node["boxes"]
    if node["center_point_box"]:
        centres, halves = fn.cut(boxes, 0, 2, -1), fn.cut(boxes, 2, 4, -1) / 2
        boxes = fn.concat([centres - halves, centres + halves], -1)
    fields = {"most": node.get("max_output_boxes_per_class")}
    fields |= {name: node.get(name) for name in ("iou_threshold", "score_threshold")}
    chosen = boxes.apply(ClassSuppressionDescriptor(), node["scores"], result="int64", **fields)
    chosen.dims = (UNKNOWN, 3)
    return chosen


@operator("GridSample")
def _grid_sample(node: Node) -> Value:
    supported("cubic" not in node["mode"], "with cubic interpolation")
    x, grid = node.x, node["grid"].cast("float32")
    axes = range(2, x.rank)
    # The grid lists its coordinates from the last axis back.
    taps = [list(_taps(node, fn.take(grid, x.rank - 1 - axis, -1), fn.size_of(x, axis))) for axis in axes]
    planes = fn.reshape(x, fn.shape_from(x, fn.cut(fn.shape_of(x), 0, 2), -1))
    terms = []
    for corner in itertools.product(*taps):
        place, weight = corner[0]
        for axis, (position, share) in zip(axes[1:], corner[1:]):
            place, weight = place * fn.size_of(x, axis).cast("int32") + position, weight * share
        samples = planes.apply(GatherDescriptor(axis=2, batch_dims=1), place)
        samples.dims = samples.dims if samples.is_sized else (UNKNOWN,) * x.rank
        weight = fn.unsqueeze(weight, 1)
        terms.append(fn.where(weight > 0, samples.cast("float32") * weight, 0))
    return functools.reduce(Value.__add__, terms).cast(x.dtype)


def _taps(node: Node, coordinate: Value, size: Value) -> Iterator[tuple[Value, Value]]:
    """The positions along one axis that each sample reads, with their weights. One outside the input weighs 0."""
    last, margin = (size - 1).cast("float32"), 0 if node["align_corners"] else 0.5
    span, padding = last + 2 * margin, node.choice("padding_mode", "zeros", "border", "reflection")
    centre = (coordinate + 1) * span / 2 - margin
    if padding == "reflection":
        period = fn.maximum(span, 1) * 2
        shifted = centre + margin
        centre = fn.unary("abs", shifted - fn.unary("round", shifted / period) * period) - margin
    if padding != "zeros":
        centre = fn.minimum(fn.maximum(centre, 0), last)
    low = fn.unary("round" if node.choice("mode", "linear", "bilinear", "nearest") == "nearest" else "floor", centre)
    pairs = [(low, low.like(1))] if node["mode"] == "nearest" else [(low, low + 1 - centre), (low + 1, centre - low)]
    for position, weight in pairs:
        is_inside = fn.logical("and", position > -1, position < last + 1)
        yield fn.where(is_inside, position, 0).cast("int32"), fn.where(is_inside, weight, 0)
