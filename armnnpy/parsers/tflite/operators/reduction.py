"""Reducing operators."""

import dataclasses

import tflite

from armnnpy.layers import (
    ArgMinMaxDescriptor,
    ArgMinMaxFunction,
    CumulativeSumDescriptor,
    MeanDescriptor,
    ReduceDescriptor,
    ReduceOperation,
)
from armnnpy.layers.common import IndexType
from armnnpy.parsers.tflite.operator import IMAGE, Operator, operator
from armnnpy.tensor import Shape, TensorInfo


def _reducer(name: str, example: MeanDescriptor | ReduceDescriptor, operand: Shape | TensorInfo = IMAGE) -> None:
    @operator(name, example, operand)
    def read(op: Operator) -> None:
        descriptor = dataclasses.replace(example, axis=None, keep_dims=op.options(tflite.ReducerOptions).KeepDims())
        if op.subgraph.is_scalar(op.input(0)):  # LiteRT ignores the axes then
            op.emit(descriptor, [0])
        else:
            op.emit(descriptor, axis=1)


def _position(function: ArgMinMaxFunction) -> None:
    @operator(f"ARG_{function.name}", ArgMinMaxDescriptor(function))
    def read(op: Operator) -> None:
        op.emit(ArgMinMaxDescriptor(function, output_type=IndexType(op.outputs[0].dtype.name)), axis=1)


_reducer("MEAN", MeanDescriptor((1, 2)))
_reducer("SUM", ReduceDescriptor(ReduceOperation.SUM, (1, 2)))
for _kind in ("PROD", "MAX", "MIN"):
    _reducer(f"REDUCE_{_kind}", ReduceDescriptor(ReduceOperation[_kind], (1, 2)))
for _kind in ("ANY", "ALL"):
    _reducer(f"REDUCE_{_kind}", ReduceDescriptor(ReduceOperation[_kind], (1, 2)), TensorInfo(IMAGE, "bool"))
for _function in ArgMinMaxFunction:
    _position(_function)


@operator("CUMSUM", CumulativeSumDescriptor(1))
def _cumsum(op: Operator) -> None:
    options = op.options(tflite.CumsumOptions)
    op.emit(CumulativeSumDescriptor(0, options.Exclusive(), options.Reverse()), axis=1)
