"""Operators on matching elements."""

import functools
import math

import numpy as np

from armnnpy.layers import BitcastDescriptor, PreluDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.parsers.onnx.tensors import element_type

_UNARY = "Ceil Cos Exp Floor Log Neg Round Sin Sqrt Erf Expm1 Log1p Tan Sinh Cosh Asin Acos Atan Asinh Acosh Atanh"
_ACTIVATIONS = {"Sigmoid": "sigmoid", "Tanh": "tanh", "Softplus": "soft_relu", "HardSwish": "hard_swish"}
_ACTIVATIONS |= {"LeakyRelu": "leaky_relu", "Elu": "elu"}
_FOLDS = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Sum": "add", "Max": "maximum", "Min": "minimum"}
_FOLDS |= {"BitwiseAnd": "bitwise_and", "BitwiseXor": "bitwise_xor"}
_COMPARISONS = {"Equal": "equal", "Less": "less", "Greater": "greater", "Xor": "not_equal"}
_COMPARISONS |= {"LessOrEqual": "less_or_equal", "GreaterOrEqual": "greater_or_equal"}


def _unary(operation: str, node: Node) -> Value:
    return fn.unary(operation, node.x)


def _activation(function: str, node: Node) -> Value:
    return fn.activation(function, node.x, node.get("alpha"))


def _fold(operation: str, node: Node) -> Value:
    return functools.reduce(lambda a, b: a.combine(operation, b), node.operands)


def _comparison(operation: str, node: Node) -> Value:
    return node.x.compare(operation, node.input(1))


for _read, _table in (
    (_unary, {name: name.lower() for name in _UNARY.split()} | {"Not": "logical_not"}),
    (_activation, _ACTIVATIONS),
    (_fold, _FOLDS),
    (_comparison, _COMPARISONS),
):
    for _name, _operation in _table.items():
        operator(_name)(functools.partial(_read, _operation))

operator("Identity", "OptionalGetElement")(lambda node: node.x)
operator("OptionalHasElement")(lambda node: node.builder.constant(node.optional(0) is not None))
operator("Abs")(lambda node: node.x if node.x.dtype.kind == "u" else fn.unary("abs", node.x))
operator("Sign")(lambda node: fn.minimum(node.x, 1) if node.x.dtype.kind == "u" else fn.unary("sign", node.x))
operator("Reciprocal")(lambda node: node.x.like(1) / node.x)
operator("Relu")(lambda node: fn.activation("relu", node.x) if _has_activations(node.x) else fn.maximum(node.x, 0))
operator("PRelu")(lambda node: node.x.apply(PreluDescriptor(), node["slope"]))
operator("Mean")(lambda node: _fold("add", node) / len(node.inputs))
operator("And")(lambda node: fn.logical("and", *node.operands))
operator("Or")(lambda node: fn.logical("or", *node.operands))
operator("Where")(lambda node: fn.where(*node.operands))
operator("IsNaN")(lambda node: node.x.compare("not_equal", node.x))
operator("Mod")(lambda node: node.x.combine("truncate_mod" if node["fmod"] else "floor_mod", node["B"]))
operator("Cast")(lambda node: node.x.cast(element_type(node["to"])))
operator("CastLike")(lambda node: node.x.cast(node.input(1).dtype))


def _has_activations(x: Value) -> bool:
    return x.dtype.name in ("float16", "float32")


@operator("BitCast")
def _bit_cast(node: Node) -> Value:
    dtype = element_type(node["to"])
    supported(dtype.itemsize == node.x.dtype.itemsize, "between types of different widths")
    return node.x.cast(bool) if dtype.kind == "b" else node.x.apply(BitcastDescriptor(dtype.name))


@operator("Gelu")
def _gelu(node: Node) -> Value:
    return fn.activation("gelu" if node.choice("approximate", "none", "tanh") == "none" else "gelu_tanh", node.x)


@operator("HardSigmoid")
def _hard_sigmoid(node: Node) -> Value:
    return fn.activation("bounded_relu", fn.activation("linear", node.x, node["alpha"], node["beta"]), 1, 0)


@operator("Clip")
def _clip(node: Node) -> Value:
    x = node.x
    low, high = (None if bound is None else x.like(bound) for bound in (node.get("min"), node.get("max")))
    lowest, highest = _number(low, -math.inf), _number(high, math.inf)
    if _has_activations(x) and lowest <= highest:
        return fn.activation("bounded_relu", x, highest, lowest)
    x = x if low is None else fn.maximum(x, low)
    return x if high is None else fn.minimum(x, high)


def _number(bound: Value | None, default: float) -> float:
    """NaN for a bound that is known only in a run."""
    if bound is None:
        return default
    return math.nan if bound.data is None else float(bound.data.item())


@operator("Pow")
def _power(node: Node) -> Value:
    base, exponent = node.operands
    dtype = np.dtype("float64") if base.dtype.kind != "f" and exponent.dtype.kind == "f" else base.dtype
    return base.cast(dtype).combine("power", exponent.cast(dtype)).cast(base.dtype)


@operator("IsInf")
def _is_infinite(node: Node) -> Value:
    # Nothing equals NaN, so it stands for a side that is not wanted.
    above, below = (math.inf if node[f"detect_{side}"] else math.nan for side in ("positive", "negative"))
    return fn.logical("or", node.x.compare("equal", above), node.x.compare("equal", -below))


@operator("BitwiseNot")
def _bitwise_not(node: Node) -> Value:
    return node.x.combine("bitwise_xor", ~np.zeros((), node.x.dtype))


@operator("BitwiseOr")
def _bitwise_or(node: Node) -> Value:
    return _fold("bitwise_xor", node).combine("bitwise_xor", _fold("bitwise_and", node))


@operator("BitShift")
def _shift(node: Node) -> Value:
    x, count = node.operands
    if node.choice("direction", "LEFT", "RIGHT") == "LEFT":
        return x.combine("left_shift", count)
    width = 8 * x.dtype.itemsize
    if x.dtype.kind == "u":
        return fn.where(count < width, x.combine("right_shift", count), 0)
    return x.combine("right_shift", fn.where(count < 0, count.like(width), count))


@operator("Dropout")
def _dropout(node: Node) -> list[Value]:
    training = node.get("training_mode")
    supported(training is None or (training.data is not None and not training.data.any()), "in training mode")
    return [node.x, fn.full(fn.shape_of(node.x), node.builder.constant(1, bool if node.opset >= 10 else node.x.dtype))]
