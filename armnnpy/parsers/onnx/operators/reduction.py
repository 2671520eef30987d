"""Operators that reduce, rank or accumulate along axes."""

import functools
from collections.abc import Callable

import numpy as np

from armnnpy import layers
from armnnpy.layers.common import IndexType
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.tensor import TensorInfo

_OF_BOOLS = {"max": "any", "min": "all"}


def _reduce(operation: str, node: Node, before: Callable[[Value], Value] = lambda x: x) -> Value:
    x, axes = before(node.x), node.get("axes")
    count = axes.length if isinstance(axes, Value) else len(axes or ())
    supported(count is not None, "with a number of axes that is known only in a run")
    if not count:
        axes = () if node.get("noop_with_empty_axes") else None
    if operation in ("sum", "prod") and x.dtype.kind == "u":  # the layer lacks wide unsigned types, and wraps alike
        return fn.reduce(operation, x.cast("int64"), axes, bool(node["keepdims"])).cast(x.dtype)
    return fn.reduce(_OF_BOOLS[operation] if x.dtype == bool else operation, x, axes, bool(node["keepdims"]))


for _name in ("Sum", "Mean", "Max", "Min", "Prod", "LogSumExp"):
    operator(f"Reduce{_name}")(functools.partial(_reduce, _name.lower()))
operator("ReduceL1")(lambda node: _reduce("sum", node, functools.partial(fn.unary, "abs")))
operator("ReduceL2")(lambda node: _reduce("euclidean_norm", node))
operator("ReduceSumSquare")(lambda node: _reduce("sum", node, lambda x: x * x))
operator("ReduceLogSum")(lambda node: fn.unary("log", _reduce("sum", node)))


def _index_of(function: str, x: Value, axis: int, keep_dims: bool) -> Value:
    return x.apply(layers.ArgMinMaxDescriptor(layers.ArgMinMaxFunction(function), axis, keep_dims, IndexType.INT64))


def _arg_extreme(function: str, node: Node) -> Value:
    x, axis, keep_dims = node.x, node["axis"], bool(node["keepdims"])
    if node.get("select_last_index"):
        return fn.size_of(x, axis) - 1 - _index_of(function, fn.reverse(x, axis), axis, keep_dims)
    return _index_of(function, x, axis, keep_dims)


operator("ArgMax")(functools.partial(_arg_extreme, "max"))
operator("ArgMin")(functools.partial(_arg_extreme, "min"))


def along_axis(node: Node, function: Callable[[Value, int], Value]) -> Value:
    """Applies a function such as the softmax. Before opset 13 it spans every axis from the node's on."""
    x, axis = node.x, node["axis"]
    if node.opset >= 13 or axis == -1 or axis + 1 == x.known_rank:
        return function(x, axis)
    rows = fn.reshape(x, fn.shape_from(x, fn.cut(fn.shape_of(x), 0, axis), -1))
    return fn.reshape(function(rows, -1), fn.shape_of(x))


operator("Softmax")(lambda node: along_axis(node, lambda x, axis: x.apply(layers.SoftmaxDescriptor(axis=axis))))
operator("LogSoftmax")(lambda node: along_axis(node, lambda x, axis: x.apply(layers.LogSoftmaxDescriptor(axis=axis))))


@operator("Hardmax")
def _hardmax(node: Node) -> Value:
    def one_hot(x: Value, axis: int) -> Value:
        return _index_of("max", x, axis, keep_dims=True).compare("equal", fn.positions(x, axis)).cast(x.dtype)

    return along_axis(node, one_hot)


@operator("CumSum")
def _cumulative_sum(node: Node) -> Value:
    descriptor = layers.CumulativeSumDescriptor(0, bool(node["exclusive"]), bool(node["reverse"]))
    return node.x.apply(descriptor, axis=node["axis"])


@operator("TopK")
def _top_k(node: Node) -> list[Value]:
    def last(x: Value) -> Value:
        return x if node["axis"] == -1 else fn.swap_axes(x, node["axis"], -1)

    def ordered(x: Value) -> Value:
        if node.get("largest", 1):
            return x
        return fn.unary("neg", x) if x.dtype.kind == "f" else x.combine("bitwise_xor", ~np.zeros((), x.dtype))

    results = [TensorInfo((), node.x.dtype), TensorInfo((), "int64")]
    descriptor, count = layers.TopKDescriptor(0, "int64"), node.get("K", node.get("k"))
    values, indices = node.builder.add_many(descriptor, [ordered(last(node.x))], results, k=count)
    return [last(ordered(values)), last(indices)]
