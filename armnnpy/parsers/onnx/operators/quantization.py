"""Quantized operators. Each QLinear one is read as its float operator between dequantizing and quantizing."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from armnnpy.layers import SoftmaxDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx import integer_layers
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.integer_layers import as_signed, as_unsigned
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.parsers.onnx.operators.convolution import convolve
from armnnpy.parsers.onnx.operators.matrices import gemm, matmul
from armnnpy.parsers.onnx.operators.pooling import average_pool, pool_globally
from armnnpy.parsers.onnx.tensors import element_type
from armnnpy.tensor import Quantization

_CONTRIBUTED = "com.microsoft"
"""The domain of the operators that ONNX Runtime's quantizer writes beside the standard ones."""


def _fixed(scale: Value, zero: Value, axis: int) -> Quantization | None:
    """The quantization, if it is one that a tensor can have."""
    if scale.data is None or zero.data is None or scale.dtype != "float32" or scale.rank > 1:
        return None
    return Quantization(scale.data, zero.data, axis) if np.all((scale.data > 0) & (scale.data < np.inf)) else None


def _spread(parameter: Value, x: Value, axis: int, block: int) -> Value:
    """A scale or a zero point in a shape that broadcasts against `x`."""
    if block:
        return fn.take(parameter, fn.arange(0, fn.size_of(x, axis)) // block, axis)
    if parameter.length == 1:
        return fn.reshape(parameter, ())
    return fn.reshape(parameter, (-1, *[1] * (x.rank - 1 - range(x.rank)[axis]))) if parameter.rank == 1 else parameter


def _dequantize(x: Value, scale: Value, zero: Value | None, axis: int = 1, block: int = 0) -> Value:
    x, zero = as_signed(x), as_signed(x.like(0) if zero is None else zero)
    quantization = None if block else _fixed(scale, zero, axis if axis >= 0 else axis + x.rank)
    if quantization and x.dtype.kind == "i" and (x.data is not None or (quantization.axis is None and _is_narrow(x))):
        return integer_layers.dequantized(x, quantization)
    steps = x.cast("int32") - _spread(zero.cast("int32"), x, axis, block)
    return (steps.cast("float32") * _spread(scale.cast("float32"), x, axis, block)).cast(scale.dtype)


def _quantize(x: Value, scale: Value, zero: Value, axis: int = 1, block: int = 0) -> Value:
    is_unsigned, zero = zero.dtype == "uint8", as_signed(zero)
    quantization = None if block or scale.length != 1 else _fixed(scale, zero, axis)
    if quantization and x.dtype == "float32" and zero.dtype.kind == "i" and _is_narrow(zero):
        stored = integer_layers.quantized(x, zero.dtype.name, quantization)
    else:
        steps = fn.unary("round", x.cast(scale.dtype) / _spread(scale, x, axis, block)).cast("float32")
        stored = (steps + _spread(zero.cast("float32"), x, axis, block)).cast(zero.dtype)  # the cast saturates
    return as_unsigned(stored) if is_unsigned else stored


def _is_narrow(x: Value) -> bool:
    return x.dtype.itemsize <= 2


def _output_type(node: Node, default: Any) -> Any:
    return element_type(node["output_dtype"]) if node.get("output_dtype") else default


@operator("DequantizeLinear")
@operator("DequantizeLinear", domain=_CONTRIBUTED)
def _dequantize_linear(node: Node) -> Value:
    real = _dequantize(node.x, node.input(1), node.optional(2), node.get("axis", 1), node.get("block_size", 0))
    return real.cast(_output_type(node, real.dtype))


@operator("QuantizeLinear")
@operator("QuantizeLinear", domain=_CONTRIBUTED)
def _quantize_linear(node: Node) -> Value:
    scale = node.input(1).cast(element_type(node["precision"])) if node.get("precision") else node.input(1)
    zero = node.optional(2) or fn.full(fn.shape_of(scale), node.builder.constant(0, _output_type(node, "uint8")))
    return _quantize(node.x, scale, zero, node.get("axis", 1), node.get("block_size", 0))


@operator("DynamicQuantizeLinear")
def _dynamic_quantize_linear(node: Node) -> list[Value]:
    x = node.x
    low, high = fn.minimum(fn.reduce("min", x), 0), fn.maximum(fn.reduce("max", x), 0)
    scale = fn.where(low < high, (high - low) / 255, 1)
    zero = fn.unary("round", (0 - low) / scale).cast("uint8")
    return [_quantize(x, scale, zero), scale, zero]


def _real(node: Node, position: int, axis: int = 1) -> Value:
    """The real values of an input that its scale and zero point follow."""
    return _dequantize(node.input(position), node.input(position + 1), node.optional(position + 2), axis)


def _requantized(node: Node, real: Value, position: int) -> Value:
    """The result, by the scale at this position and the zero point after it."""
    return _quantize(real, node.input(position), node.optional(position + 1) or node.x.like(0))


def _real_bias(node: Node, position: int) -> Value | None:
    bias = node.optional(position)
    return None if bias is None else _dequantize(bias, node.input(1) * node.input(4), None, 0)


@operator("QLinearConv")
def _linear_convolution(node: Node) -> Value:
    return _requantized(node, convolve(node, _real(node, 0), _real(node, 3, 0), _real_bias(node, 8)), 6)


@operator("QLinearMatMul")
def _linear_matmul(node: Node) -> Value:
    a, b = (
        _dequantize(node.input(at), node.input(at + 1).cast("float32"), node.input(at + 2), axis)
        for at, axis in ((0, -2), (3, -1))
    )
    return _quantize(matmul(a, b), node.input(6).cast("float32"), node.input(7))


@operator("QGemm", domain=_CONTRIBUTED)
def _linear_gemm(node: Node) -> Value:
    supported(node.get("alpha", 1) == 1, "with an alpha")
    real = gemm(node, _real(node, 0), _real(node, 3, 0 if node.get("transB") else 1), _real_bias(node, 6))
    return real if node.optional(7) is None else _requantized(node, real, 7)


@operator("QLinearConcat", domain=_CONTRIBUTED)
def _linear_concat(node: Node) -> Value:
    parts = [_real(node, position) for position in range(2, len(node.inputs), 3)]
    return _quantize(fn.concat(parts, node["axis"]), node.input(0), node.input(1))


def _linear_binary(operation: str, node: Node) -> Value:
    return _requantized(node, _real(node, 0).combine(operation, _real(node, 3)), 6)


def _linear_unary(function: Callable[[Node, Value], Value], node: Node) -> Value:
    supported(not node.get("channels_last"), "with channels_last")
    return _requantized(node, function(node, _real(node, 0)), 3)


def _softmax(node: Node, x: Value) -> Value:
    axis = node.get("axis", -1)
    supported(node["opset"] >= 13 or axis in (-1, x.rank - 1), "over several axes")
    return x.apply(SoftmaxDescriptor(axis=axis))


_UNARY: dict[str, Callable[[Node, Value], Value]] = {
    "AveragePool": average_pool,
    "GlobalAveragePool": lambda node, x: pool_globally("mean", x),
    "LeakyRelu": lambda node, x: fn.activation("leaky_relu", x, node.get("alpha")),
    "Sigmoid": lambda node, x: fn.activation("sigmoid", x),
    "Softmax": _softmax,
}
for _name, _function in _UNARY.items():
    operator(f"QLinear{_name}", domain=_CONTRIBUTED)(functools.partial(_linear_unary, _function))
for _name in ("Add", "Mul"):
    operator(f"QLinear{_name}", domain=_CONTRIBUTED)(functools.partial(_linear_binary, _name.lower()))


def _signed_operand(node: Node, position: int) -> tuple[Value, Value | None]:
    """An 8-bit input as int8, and its zero point as int32. That is None where it is known to be 0."""
    x = node.input(position)
    zero = as_signed(node.optional(position + 2) or x.like(0))
    return as_signed(x), None if zero.data is not None and not zero.data.any() else zero.cast("int32")


def _sums(x: Value, axis: int) -> Value:
    if x.data is not None:  # so that no wide copy of the weights is made
        return x.builder.constant(x.data.sum(axis, np.int32, keepdims=x.rank > 2))
    return fn.reduce("sum", x.cast("int32"), axis, keep_dims=x.rank > 2 or axis == -1)


@operator("MatMulInteger")
def _integer_matmul(node: Node) -> Value:
    """The layer multiplies stored values, so the zero points' terms are taken off afterwards."""
    (a, a_zero), (b, b_zero) = _signed_operand(node, 0), _signed_operand(node, 1)
    supported(a.known_rank != 1 and b.known_rank != 1, "for vectors")
    total = matmul(a, b, "int32")
    if a_zero is not None:
        a_zero = fn.unsqueeze(a_zero, 1) if a_zero.rank == 1 else a_zero
        total = total - a_zero * _sums(b, -2)
    if b_zero is not None:
        rows = fn.reduce("sum", a.cast("int32"), -1, keep_dims=True)
        total = total - b_zero * (rows if a_zero is None else rows - a_zero * fn.size_of(b, -2).cast("int32"))
    return total


@operator("ConvInteger")
def _integer_convolution(node: Node) -> Value:
    """As for MatMulInteger. Convolutions with ones give the zero points' terms, also at the padded borders."""
    (x, x_zero), (weights, weight_zero) = _signed_operand(node, 0), _signed_operand(node, 1)

    def centred(filters: Value) -> Value:
        total = convolve(node, x, filters, None, "int32")
        ones = fn.full(fn.shape_from(x, 1, fn.cut(fn.shape_of(x), 1)), x.like(1))
        return total if x_zero is None else total - convolve(node, ones, filters, None, "int32") * x_zero

    total = centred(weights)
    if weight_zero is None:
        return total
    return total - centred(fn.full(fn.shape_of(weights), weights.like(1))) * _spread(weight_zero, total, 1, 0)
