"""Arithmetic, comparisons and logic on matching elements."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from armnnpy.backends.ref.integer_functions import quotient
from armnnpy.backends.ref.numerics import centred, clamp, store, widen
from armnnpy.backends.ref.workload import FLOATS, INTEGERS, QUANTIZED, RefWorkload
from armnnpy.layers import (
    AddNDescriptor,
    BinaryOperation,
    BucketizeDescriptor,
    ComparisonDescriptor,
    ComparisonOperation,
    ElementwiseBinaryDescriptor,
    LogicalBinaryDescriptor,
    LogicalBinaryOperation,
    SelectDescriptor,
)
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import divide_by_power, rescale_by
from armnnpy.quantization.multipliers import shift_between
from armnnpy.tensor import Array

Binary: TypeAlias = Callable[[Array, Array], Array]


def _divisor(b: Array) -> Array:
    if b.dtype.kind != "f" and not b.all():
        raise ZeroDivisionError("an integer is divided by zero")
    return b


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, _divisor(b))) // b


def _floor_divide(a: Array, b: Array) -> Array:
    return np.floor(a.astype(np.float64) / b) if a.dtype.kind == "f" else a // _divisor(b)


def _shift_count(b: Array) -> Array:
    return np.clip(b, 0, 8 * b.itemsize - 1)


_BINARY: dict[BinaryOperation, tuple[Binary, str]] = {
    BinaryOperation.ADD: (np.add, "fiucb"),
    BinaryOperation.SUB: (np.subtract, "fiuc"),
    BinaryOperation.MUL: (np.multiply, "fiucb"),
    BinaryOperation.DIV: (_divide, "fiu"),
    BinaryOperation.MAXIMUM: (np.maximum, "fiub"),
    BinaryOperation.MINIMUM: (np.minimum, "fiub"),
    BinaryOperation.POWER: (np.power, "fiu"),
    BinaryOperation.SQUARED_DIFFERENCE: (lambda a, b: np.square(a - b), "fiu"),
    BinaryOperation.FLOOR_DIV: (_floor_divide, "fiu"),
    BinaryOperation.FLOOR_MOD: (lambda a, b: np.mod(a, _divisor(b)), "fiu"),
    BinaryOperation.TRUNCATE_MOD: (lambda a, b: np.fmod(a, _divisor(b)), "fiu"),
    BinaryOperation.ATAN2: (np.arctan2, "f"),
    BinaryOperation.LOG_ADD_EXP: (np.logaddexp, "f"),
    BinaryOperation.BITWISE_AND: (np.bitwise_and, "iub"),
    BinaryOperation.BITWISE_XOR: (np.bitwise_xor, "iub"),
    BinaryOperation.LEFT_SHIFT: (np.left_shift, "iu"),
    BinaryOperation.RIGHT_SHIFT: (lambda a, b: a >> _shift_count(b), "iu"),
}
"""Each function, and the numpy kinds of element that it takes."""

_COMPARISONS: dict[ComparisonOperation, Binary] = {
    ComparisonOperation.EQUAL: np.equal,
    ComparisonOperation.NOT_EQUAL: np.not_equal,
    ComparisonOperation.LESS: np.less,
    ComparisonOperation.LESS_OR_EQUAL: np.less_equal,
    ComparisonOperation.GREATER: np.greater,
    ComparisonOperation.GREATER_OR_EQUAL: np.greater_equal,
}


class RefElementwiseBinaryWorkload(RefWorkload[ElementwiseBinaryDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, ElementwiseBinaryDescriptor)
        operation, dtype = layer.descriptor.operation, layer.operands[0].dtype
        if dtype.kind not in _BINARY[operation][1]:
            return f"{operation} does not take {dtype}"
        return check_per_tensor(layer)

    def compute(self, a: Array, b: Array) -> Array:
        operation, activation = self.descriptor.operation, self.descriptor.activation
        function = _BINARY[operation][0]
        if self.input.is_quantized and a.dtype.name in QUANTIZED and operation.rescales:
            steps = self._steps(function, centred(a, self.inputs[0]), centred(b, self.inputs[1]))
            return store(steps, self.output, activation)
        result = function(widen(a), widen(b))
        return clamp(result, self.output, activation) if activation and a.dtype.kind in "fiu" else result

    def _steps(self, function: Binary, a: Array, b: Array) -> Array:
        operation, (first, second), scale = self.descriptor.operation, self.inputs, self.output.scale
        if operation is BinaryOperation.MUL:
            return rescale_by(a * b, first.scale * second.scale / scale)
        if operation is BinaryOperation.DIV:
            return quotient(a, b, first.scale / (second.scale * scale))
        if self.descriptor.shift_only:
            return function(*(divide_by_power(x, shift_between(i, self.output)) for x, i in ((a, first), (b, second))))
        # Both sides move to a common, finer scale first.
        power = 2 if operation is BinaryOperation.SQUARED_DIFFERENCE else 1
        common = 2 * max(first.scale, second.scale)
        headroom = operation.headroom(self.input)
        a, b = rescale_by(a << headroom, first.scale / common), rescale_by(b << headroom, second.scale / common)
        return rescale_by(function(a, b), common**power / (2 ** (headroom * power) * scale))


class RefComparisonWorkload(RefWorkload[ComparisonDescriptor]):
    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return "it does not compare complex numbers" if layer.operands[0].dtype.kind == "c" else check_per_tensor(layer)

    def compute(self, a: Array, b: Array) -> Array:
        if self.descriptor.rescales(self.input):
            a, b = (rescale_by(centred(x, info) << 8, info.scale) for x, info in zip((a, b), self.inputs))
        return _COMPARISONS[self.descriptor.operation](a, b)


class RefLogicalBinaryWorkload(RefWorkload[LogicalBinaryDescriptor]):
    types = ("bool",)

    def compute(self, a: Array, b: Array) -> Array:
        return a & b if self.descriptor.operation is LogicalBinaryOperation.AND else a | b


class RefAddNWorkload(RefWorkload[AddNDescriptor]):
    types = FLOATS + INTEGERS

    def compute(self, *terms: Array) -> Array:
        return functools.reduce(np.add, map(widen, terms))


class RefSelectWorkload(RefWorkload[SelectDescriptor]):
    def compute(self, condition: Array, chosen: Array, otherwise: Array) -> Array:
        return np.where(condition.reshape(self.descriptor.condition_shape(*self.inputs[:2])), chosen, otherwise)


class RefBucketizeWorkload(RefWorkload[BucketizeDescriptor]):
    types = (*FLOATS, "float64", *INTEGERS)

    def compute(self, x: Array) -> Array:
        return np.searchsorted(np.array(self.descriptor.boundaries, np.float32), x, side="right")
