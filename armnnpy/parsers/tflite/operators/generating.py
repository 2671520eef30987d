"""Operators that make values from shapes and parameters."""

import tflite

from armnnpy.layers import (
    BroadcastArgsDescriptor,
    FillDescriptor,
    OneHotDescriptor,
    RangeDescriptor,
    RankDescriptor,
    ShapeDescriptor,
    ZerosLikeDescriptor,
)
from armnnpy.layers.common import IndexType
from armnnpy.parsers.tflite.operator import IMAGE, Operator, operator, plain
from armnnpy.tensor import TensorInfo

_VECTOR = TensorInfo((4,), "int32")

plain("RANK", RankDescriptor())
plain("ZEROS_LIKE", ZerosLikeDescriptor())
plain("FILL", FillDescriptor(IMAGE), (), shape=0)
plain("BROADCAST_ARGS", BroadcastArgsDescriptor(), _VECTOR, _VECTOR)


@operator("SHAPE", ShapeDescriptor())
def _shape(op: Operator) -> None:
    op.emit(ShapeDescriptor(IndexType(op.outputs[0].dtype.name)))


@operator("RANGE", RangeDescriptor(0, 8))
def _range(op: Operator) -> None:
    op.emit(RangeDescriptor(0, 0, dtype=op.input(0).dtype.name), start=0, limit=1, delta=2)


@operator("ONE_HOT", OneHotDescriptor(8), _VECTOR, (), ())
def _one_hot(op: Operator) -> None:
    op.emit(OneHotDescriptor(0, op.options(tflite.OneHotOptions).Axis()), depth=1)
