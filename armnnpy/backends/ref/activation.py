"""Activations and other functions of one tensor."""

import functools
import math
from collections.abc import Callable

import numpy as np

from armnnpy.backends.ref import integer_functions as integer
from armnnpy.backends.ref.numerics import centred, clamp, dequantize, store, widen
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    ElementwiseUnaryDescriptor,
    PreluDescriptor,
    UnaryOperation,
)
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import rescale_by
from armnnpy.quantization.tables import Function, in_float64, interpolate, interpolation_table, tabulate
from armnnpy.tensor import Array, TensorInfo

_exp, _tanh = in_float64(np.exp), in_float64(np.tanh)


@in_float64
def _erfc(x: Array) -> Array:
    """The complementary error function, which numpy lacks: a Gaussian times a Chebyshev fit."""
    t = 2 / (2 + np.abs(x))
    upper = t * np.exp(_erfc_fit()(np.maximum(t, 0.1)) - x * x)
    return np.where(x < 0, 2 - upper, upper)


@in_float64
def _erf(x: Array) -> Array:
    # Near zero, taking the complement from 1 would leave few digits.
    return np.where(np.abs(x) < 0.01, x * (2 / math.sqrt(math.pi)) * (1 - x * x / 3), 1 - _erfc(x))


@functools.cache
def _erfc_fit() -> Function:
    def remainder(points: Array) -> Array:
        return np.array([math.log(math.erfc(2 / t - 2) / t) + (2 / t - 2) ** 2 for t in points])

    return np.polynomial.Chebyshev.interpolate(remainder, 18, domain=(0.1, 1))


_ACTIVATIONS: dict[ActivationFunction, Callable[[Array, float, float], Array]] = {
    ActivationFunction.SIGMOID: lambda x, a, b: 1 / (1 + _exp(-x)),
    ActivationFunction.TANH: lambda x, a, b: a * _tanh(b * x),
    ActivationFunction.LINEAR: lambda x, a, b: a * x + b,
    ActivationFunction.RELU: lambda x, a, b: np.maximum(x, 0),
    ActivationFunction.BOUNDED_RELU: lambda x, a, b: np.clip(x, b, a),
    ActivationFunction.SOFT_RELU: lambda x, a, b: np.logaddexp(x, 0),
    ActivationFunction.LOG_SIGMOID: lambda x, a, b: -np.logaddexp(-x, 0),
    ActivationFunction.LEAKY_RELU: lambda x, a, b: np.where(x > 0, x, a * x),
    ActivationFunction.ELU: lambda x, a, b: np.where(x < 0, a * in_float64(np.expm1)(x), x),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * np.clip(x + 3, 0, 6) / 6,
    ActivationFunction.GELU: lambda x, a, b: 0.5 * x * _erfc(x * -math.sqrt(0.5)),
    ActivationFunction.GELU_TANH: lambda x, a, b: (
        0.5 * x * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    ),
}

_UNARY: dict[UnaryOperation, tuple[Function, str]] = {
    UnaryOperation.ABS: (np.abs, "fic"),
    UnaryOperation.NEG: (np.negative, "fi"),
    UnaryOperation.SIGN: (np.sign, "fi"),
    UnaryOperation.SQUARE: (np.square, "fi"),
    UnaryOperation.SQRT: (np.sqrt, "f"),
    UnaryOperation.RSQRT: (lambda x: 1 / np.sqrt(x), "f"),
    UnaryOperation.EXP: (_exp, "f"),
    UnaryOperation.LOG: (in_float64(np.log), "f"),
    UnaryOperation.SIN: (in_float64(np.sin), "f"),
    UnaryOperation.COS: (in_float64(np.cos), "f"),
    UnaryOperation.FLOOR: (np.floor, "f"),
    UnaryOperation.CEIL: (np.ceil, "f"),
    UnaryOperation.ROUND: (np.rint, "f"),
    UnaryOperation.LOGICAL_NOT: (np.logical_not, "b"),
    UnaryOperation.REAL: (np.real, "c"),
    UnaryOperation.IMAG: (np.imag, "c"),
    UnaryOperation.ERF: (_erf, "f"),
    UnaryOperation.EXPM1: (in_float64(np.expm1), "f"),
    UnaryOperation.LOG1P: (in_float64(np.log1p), "f"),
    UnaryOperation.TAN: (in_float64(np.tan), "f"),
    UnaryOperation.SINH: (in_float64(np.sinh), "f"),
    UnaryOperation.COSH: (in_float64(np.cosh), "f"),
    UnaryOperation.ASIN: (in_float64(np.arcsin), "f"),
    UnaryOperation.ACOS: (in_float64(np.arccos), "f"),
    UnaryOperation.ATAN: (in_float64(np.arctan), "f"),
    UnaryOperation.ASINH: (in_float64(np.arcsinh), "f"),
    UnaryOperation.ACOSH: (in_float64(np.arccosh), "f"),
    UnaryOperation.ATANH: (in_float64(np.arctanh), "f"),
}
"""Each function, and the numpy kinds of element that it takes. One that takes floats takes quantized values too."""


class RefActivationWorkload(RefWorkload[ActivationDescriptor]):
    types = FLOATS + QUANTIZED

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        x = layer.operands[0].info
        if x.dtype.kind != "f" and not x.is_quantized and getattr(layer.descriptor, "clamp", None) is None:
            return f"the {x.dtype} input has no quantization"
        return check_per_tensor(layer)

    def compute(self, x: Array) -> Array:
        function, (a, b) = self.descriptor.function, self.descriptor.coefficients
        source, target = self.input, self.output
        if x.dtype.kind == "f":
            return self._real(widen(x))
        if (bounds := self.descriptor.clamp) is not None:
            steps = rescale_by(centred(x, source), source.scale / target.scale)
            return store(steps, target, bounds) if source.is_quantized else clamp(x, target, bounds)
        if function is ActivationFunction.LEAKY_RELU:
            return store(_leak(centred(x, source), 1, a, source, target), target)
        if function is ActivationFunction.HARD_SWISH and x.itemsize == 1 and source.scale < 128 * target.scale:
            return store(integer.hard_swish(centred(x, source), source.scale, target.scale), target)
        if x.itemsize == 2 and source.zero_point == target.zero_point == 0 and abs(target.scale * 2**15 - 1) < 1e-3:
            if function is ActivationFunction.SIGMOID:
                return integer.sigmoid(x, source.scale)
            if function is ActivationFunction.TANH and a == b == 1:
                return integer.tanh(x, source.scale)
        return _through_table(self._real, x, source, target)

    def _real(self, x: Array) -> Array:
        return _ACTIVATIONS[self.descriptor.function](x, *self.descriptor.coefficients)


class RefElementwiseUnaryWorkload(RefWorkload[ElementwiseUnaryDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, ElementwiseUnaryDescriptor)
        operation, x = layer.descriptor.operation, layer.operands[0].info
        if ("f" if _takes_reals(layer.descriptor, x) else x.dtype.kind) not in _UNARY[operation][1]:
            return f"{operation} does not take {x.dtype}"
        return check_per_tensor(layer)

    def compute(self, x: Array) -> Array:
        operation, source, target = self.descriptor.operation, self.input, self.output
        function = _UNARY[operation][0]
        if not _takes_reals(self.descriptor, source):
            return function(widen(x))
        limits = np.iinfo(x.dtype)
        if operation is UnaryOperation.ABS:
            return store(rescale_by(np.abs(centred(x, source)), source.scale / target.scale), target)
        if operation is UnaryOperation.RSQRT and x.itemsize == 1:
            steps = centred(x, source)
            return np.where(steps > 0, store(integer.rsqrt(steps, source.scale, target.scale), target), limits.max)
        if operation is UnaryOperation.SQRT:
            root = np.sqrt(np.maximum(dequantize(x, source), 0))
            return store(np.trunc(root / np.float32(target.scale)), target)
        if operation in (UnaryOperation.LOG, UnaryOperation.RSQRT):
            edge = (limits.min if operation is UnaryOperation.LOG else limits.max) - target.zero_point
            beyond = np.float32(edge) * np.float32(target.scale)
            return _through_table(lambda real: np.where(real > 0, function(real), beyond), x, source, target)
        return _through_table(function, x, source, target)


class RefPreluWorkload(RefWorkload[PreluDescriptor]):
    types = FLOATS + QUANTIZED
    needs_one_scale = True

    def compute(self, x: Array, alpha: Array) -> Array:
        if x.dtype.kind == "f":
            return np.where(x >= 0, x, widen(x) * alpha)
        slope = self.inputs[1]
        steps = _leak(centred(x, self.input), centred(alpha, slope), slope.scale, self.input, self.output)
        return store(steps, self.output)


def _takes_reals(descriptor: ElementwiseUnaryDescriptor, x: TensorInfo) -> bool:
    return x.is_quantized and x.dtype.name in QUANTIZED and not descriptor.on_stored_values


def _leak(steps: Array, alpha: Array | int, alpha_scale: float, source: TensorInfo, target: TensorInfo) -> Array:
    slope = source.scale * alpha_scale / target.scale
    below = rescale_by(steps * alpha, abs(slope)) * (-1 if slope < 0 else 1)  # LiteRT rounds before it negates
    return np.where(steps >= 0, rescale_by(steps, source.scale / target.scale), below)


def _through_table(function: Function, x: Array, source: TensorInfo, target: TensorInfo) -> Array:
    if x.itemsize == 1:
        return tabulate(function, source, target)[x.astype(np.int64) - np.iinfo(x.dtype).min]
    scales = np.float32(source.scale), np.float32(target.scale)
    return interpolate(interpolation_table(function, scales[0], source.zero_point, scales[1], target.zero_point), x)
