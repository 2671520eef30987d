"""Operators that make values from shapes and attributes."""

import numpy as np

from armnnpy.layers import OneHotDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.parsers.onnx.tensors import element_type

operator("Size")(lambda node: fn.reduce("prod", fn.shape_of(node.x)))


@operator("Constant")
def _constant(node: Node) -> Value:
    ((name, value),) = node.arguments.items()
    supported("string" not in name, "for strings")
    return node.builder.constant(value, np.float32 if "float" in name else np.int64 if "int" in name else None)


@operator("ConstantOfShape")
def _constant_of_shape(node: Node) -> Value:
    return fn.full(node.x, node.builder.constant(node.get("value", np.float32(0))))


@operator("Shape")
def _shape(node: Node) -> Value:
    shape, start, end = fn.shape_of(node.x), node.get("start", 0), node.get("end", fn.END)
    return shape if (start, end) == (0, fn.END) else fn.cut(shape, start, end)


@operator("Range")
def _range(node: Node) -> Value:
    dtype = node.x.dtype
    start, limit, delta = (fn.reshape(x, ()).cast("float32" if dtype == "float16" else dtype) for x in node.operands)
    # A limit on the wrong side of the start gives no values, where the layer would refuse it.
    limit = fn.where(delta > 0, fn.maximum(limit, start), fn.minimum(limit, start))
    return fn.arange(start, limit, delta).cast(dtype)


@operator("EyeLike")
def _eye(node: Node) -> Value:
    on_diagonal = (fn.positions(node.x, -2) + node["k"]).compare("equal", fn.positions(node.x, -1))
    return on_diagonal.cast(element_type(node["dtype"]) if node.get("dtype") else node.x.dtype)


@operator("OneHot")
def _one_hot(node: Node) -> Value:
    depth, values = fn.reshape(node["depth"], ()).cast("int64"), node["values"]
    indices, on, off = fn.from_start(node.x.cast("int64"), depth), fn.take(values, 1), fn.take(values, 0)
    return indices.apply(OneHotDescriptor(0, node["axis"]), on, off, depth=depth)
