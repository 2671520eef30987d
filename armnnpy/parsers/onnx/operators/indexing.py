"""Operators that read or write at positions which a tensor gives."""

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.tensor import UNKNOWN

_REDUCTIONS = {"none": "replace", "add": "sum", "mul": "prod", "max": "max", "min": "min"}


@operator("Gather")
def _gather(node: Node) -> Value:
    x, axis = node.x, node["axis"]
    return fn.take(x, fn.from_start(node["indices"], fn.size_of(x, axis)), axis)


@operator("GatherElements")
def _gather_elements(node: Node) -> Value:
    return gather_elements(node.x, node["indices"], node["axis"])


def gather_elements(x: Value, indices: Value, axis: int) -> Value:
    """`numpy.take_along_axis`."""
    result = x.apply(layers.GatherNdDescriptor(), _coordinates(x, indices, axis))
    result.dims = result.dims if result.is_sized else (UNKNOWN,) * x.rank
    return result


@operator("GatherND")
def _gather_nd(node: Node) -> Value:
    x, indices, batch = node.x, node["indices"], node.get("batch_dims", 0)
    depth = indices.dims[-1] if indices.dims else UNKNOWN
    indices = fn.from_start(indices, fn.cut(fn.shape_of(x), batch, fn.size_of(indices, -1) + batch))
    if batch:
        column = fn.shape_from(x, fn.cut(fn.shape_of(indices), 0, -1), 1)
        places = [fn.expand(fn.positions(indices, axis), column) for axis in range(batch)]
        indices = fn.concat([*places, indices.cast("int64")], -1)
    result = x.apply(layers.GatherNdDescriptor(), indices)
    if not result.is_sized and depth != UNKNOWN and x.dims is not None:
        result.dims = (UNKNOWN,) * (indices.rank - 1 + x.rank - batch - depth)
    return result


@operator("ScatterElements", "Scatter")
def _scatter_elements(node: Node) -> Value:
    return _scatter(node, _coordinates(node.x, node["indices"], node["axis"]), node.x.rank)


@operator("ScatterND")
def _scatter_nd(node: Node) -> Value:
    x, indices = node.x, node["indices"]
    depth = x.rank + indices.rank - 1 - node["updates"].rank
    return _scatter(node, fn.from_start(indices, fn.cut(fn.shape_of(x), 0, depth)), depth)


def _scatter(node: Node, coordinates: Value, depth: int) -> Value:
    """Each vector along the last axis of `coordinates` is a position along the first `depth` axes of the data."""
    supported(node.get("reduction") != "mean", "with the reduction mean")
    operation = layers.ScatterOperation(_REDUCTIONS[node.choice("reduction", *_REDUCTIONS)])
    updates, first_axes, vector_axis = node["updates"], tuple(range(depth)), coordinates.rank - 1
    window = tuple(range(vector_axis, updates.rank))
    descriptor = layers.ScatterSlicesDescriptor(operation, window, first_axes, first_axes, vector_axis, is_checked=True)
    return node.x.apply(descriptor, coordinates, updates)


def _coordinates(x: Value, indices: Value, axis: int) -> Value:
    """Whole positions in `x`, along a new last axis: the indices along `axis`, and their own places elsewhere."""
    indices, shape = fn.from_start(indices.cast("int64"), fn.size_of(x, axis)), fn.shape_of(indices)
    axis = range(x.rank)[axis]
    return fn.stack([indices if a == axis else fn.expand(fn.positions(indices, a), shape) for a in range(x.rank)], -1)


@operator("NonZero")
def _non_zero(node: Node) -> Value:
    places = node.x.apply(layers.WhereDescriptor())
    if node.x.dims is not None:
        places.dims = (UNKNOWN, node.x.rank)
    return fn.transpose(places, (1, 0))


@operator("Compress")
def _compress(node: Node) -> Value:
    kept, axis = fn.reshape(node["condition"].apply(layers.WhereDescriptor()), (-1,)), node.get("axis")
    return fn.take(fn.reshape(node.x, (-1,)), kept) if axis is None else fn.take(node.x, kept, axis)


@operator("Trilu")
def _triangle(node: Node) -> Value:
    x = node.x
    diagonal = fn.positions(x, -1) - fn.positions(x, -2)
    return fn.where(diagonal.compare("greater_or_equal" if node["upper"] else "less_or_equal", node.get("k", 0)), x, 0)


@operator("ReverseSequence")
def _reverse_sequence(node: Node) -> Value:
    descriptor = layers.ReverseSequenceDescriptor(node["time_axis"], node["batch_axis"])
    return node.x.apply(descriptor, node["sequence_lens"])


@operator("TensorScatter")
def _tensor_scatter(node: Node) -> Value:
    past, update, axis = node.x, node["update"], node["axis"]
    steps = fn.positions(past, axis)
    if (starts := node.get("write_indices")) is not None:
        steps = steps - fn.reshape(starts, (-1, *[1] * (past.rank - 1)))
    if node.choice("mode", "linear", "circular") == "circular":
        steps = steps % fn.size_of(past, axis)
    nearest = fn.minimum(fn.maximum(steps, 0), fn.size_of(update, axis) - 1)
    spread = gather_elements(update, fn.expand(nearest, fn.shape_of(past)), axis)
    return fn.where(nearest.compare("equal", steps), spread, past)
