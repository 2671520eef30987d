"""Activations, arithmetic, comparisons and logic."""

import math
from typing import Any

import tflite

from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    AddNDescriptor,
    BinaryOperation,
    BucketizeDescriptor,
    ComparisonDescriptor,
    ComparisonOperation,
    ElementwiseBinaryDescriptor,
    ElementwiseUnaryDescriptor,
    LogicalBinaryDescriptor,
    LogicalBinaryOperation,
    PreluDescriptor,
    SelectDescriptor,
    UnaryOperation,
)
from armnnpy.parsers.tflite.operator import IMAGE, Operator, fused_activation, operator, plain
from armnnpy.parsers.tflite.tensors import vector
from armnnpy.tensor import TensorInfo

_MASK, _COMPLEX = TensorInfo(IMAGE, "bool"), TensorInfo(IMAGE, "complex64")

plain("RELU", ActivationDescriptor(ActivationFunction.RELU))
plain("RELU6", ActivationDescriptor(ActivationFunction.BOUNDED_RELU, 6, 0))
plain("RELU_0_TO_1", ActivationDescriptor(ActivationFunction.BOUNDED_RELU, 1, 0))
plain("RELU_N1_TO_1", ActivationDescriptor(ActivationFunction.BOUNDED_RELU, 1, -1))
plain("LOGISTIC", ActivationDescriptor(ActivationFunction.SIGMOID))
plain("TANH", ActivationDescriptor(ActivationFunction.TANH))
plain("ELU", ActivationDescriptor(ActivationFunction.ELU))
plain("HARD_SWISH", ActivationDescriptor(ActivationFunction.HARD_SWISH))
plain("PRELU", PreluDescriptor(), IMAGE, IMAGE[-1:])

for _name in "ABS SIGN SQUARE SQRT RSQRT EXP LOG SIN COS FLOOR CEIL ROUND".split():  # noqa: SIM905
    plain(_name, ElementwiseUnaryDescriptor(UnaryOperation[_name]))
plain("NEG", ElementwiseUnaryDescriptor(UnaryOperation.NEG, on_stored_values=True))
plain("LOGICAL_NOT", ElementwiseUnaryDescriptor(UnaryOperation.LOGICAL_NOT), _MASK)
plain("COMPLEX_ABS", ElementwiseUnaryDescriptor(UnaryOperation.ABS), _COMPLEX)
plain("REAL", ElementwiseUnaryDescriptor(UnaryOperation.REAL), _COMPLEX)
plain("IMAG", ElementwiseUnaryDescriptor(UnaryOperation.IMAG), _COMPLEX)

for _name in (
    "MAXIMUM",
    "MINIMUM",
    "SQUARED_DIFFERENCE",
    "FLOOR_DIV",
    "FLOOR_MOD",
    "ATAN2",
    "BITWISE_XOR",
    "RIGHT_SHIFT",
):
    plain(_name, ElementwiseBinaryDescriptor(BinaryOperation[_name]), IMAGE, IMAGE)
plain("POW", ElementwiseBinaryDescriptor(BinaryOperation.POWER), IMAGE, IMAGE)
plain("ADD_N", AddNDescriptor(), IMAGE, IMAGE, IMAGE)

for _comparison in ComparisonOperation:
    plain(_comparison.name.replace("_OR_", "_"), ComparisonDescriptor(_comparison), IMAGE, IMAGE)
for _logic in LogicalBinaryOperation:
    plain(f"LOGICAL_{_logic.name}", LogicalBinaryDescriptor(_logic), _MASK, _MASK)
plain("SELECT", SelectDescriptor(by_rows=True), _MASK, IMAGE, IMAGE)
plain("SELECT_V2", SelectDescriptor(), _MASK, IMAGE, IMAGE)


@operator("LEAKY_RELU", ActivationDescriptor(ActivationFunction.LEAKY_RELU))
def _leaky_relu(op: Operator) -> None:
    op.emit(ActivationDescriptor(ActivationFunction.LEAKY_RELU, op.options(tflite.LeakyReluOptions).Alpha()))


@operator("GELU", ActivationDescriptor(ActivationFunction.GELU))
def _gelu(op: Operator) -> None:
    approximate = op.options(tflite.GeluOptions).Approximate()
    op.emit(ActivationDescriptor(ActivationFunction.GELU_TANH if approximate else ActivationFunction.GELU))


@operator("BUCKETIZE", BucketizeDescriptor((0, 1)))
def _bucketize(op: Operator) -> None:
    op.emit(BucketizeDescriptor(tuple(vector(op.options(tflite.BucketizeOptions), "Boundaries"))))


def _arithmetic(operation: BinaryOperation, kind: Any) -> None:
    @operator(operation.name, ElementwiseBinaryDescriptor(operation), IMAGE, IMAGE)
    def read(op: Operator) -> None:
        options = op.options(kind)
        may_shift = hasattr(options, "PotScaleInt16") and op.has_options(kind) and options.PotScaleInt16()
        op.emit(ElementwiseBinaryDescriptor(operation, fused_activation(options), may_shift and _only_shifts(op)))


def _only_shifts(op: Operator) -> bool:
    """Whether all scales are int16 ones near a power of two, with the output's the largest."""
    infos = [tensor.info for tensor in (op.input(0), op.input(1), *op.outputs)]
    if not all(info.dtype == "int16" and info.quantization and info.quantization.axis is None for info in infos):
        return False
    powers = [math.log2(info.scale) for info in infos]
    whole = all(abs(power - round(power)) < 1e-3 for power in powers)
    return whole and round(max(powers[:2])) == round(powers[-1])


_arithmetic(BinaryOperation.ADD, tflite.AddOptions)
_arithmetic(BinaryOperation.SUB, tflite.SubOptions)
_arithmetic(BinaryOperation.MUL, tflite.MulOptions)
_arithmetic(BinaryOperation.DIV, tflite.DivOptions)
