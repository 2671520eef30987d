"""Operators that read at positions which another tensor gives."""

import tflite

from armnnpy.layers import EmbeddingLookupDescriptor, GatherDescriptor, GatherNdDescriptor, ReverseSequenceDescriptor
from armnnpy.layers.packed import PackedEmbeddingLookupDescriptor
from armnnpy.network import Tensor
from armnnpy.parsers.tflite.operator import IMAGE, Operator, operator, plain
from armnnpy.parsers.tflite.packed_weights import take_packed_weights
from armnnpy.tensor import TensorInfo

INDICES, IDS = TensorInfo((3, 2), "int32"), TensorInfo((3,), "int32")

plain("GATHER_ND", GatherNdDescriptor(), IMAGE, INDICES)


@operator("GATHER", GatherDescriptor(1), IMAGE, INDICES)
def _gather(op: Operator) -> None:
    options = op.options(tflite.GatherOptions)
    op.emit(GatherDescriptor(options.Axis(), options.BatchDims()))


@operator("EMBEDDING_LOOKUP", GatherDescriptor(), (8, 4), IDS)
def _embedding_lookup(op: Operator) -> None:
    if op.outputs[0].dtype == "float32" and (packed := take_packed_weights(op, 1)):
        inputs = [packed.values, packed.scales, op.input(0)]
        op.add_layer(PackedEmbeddingLookupDescriptor(packed.bits), inputs, op.outputs)
        return
    ids, table = op.input(0), op.input(1)
    if table.dtype == op.outputs[0].dtype:
        op.emit(GatherDescriptor(), [1, 0])
        return
    if table.dtype == "uint8" and table.data is not None:  # old converters marked signed weights as uint8
        table = Tensor(TensorInfo(table.shape, "int8", table.info.quantization), table.name, table.data.view("int8"))
    op.add_layer(EmbeddingLookupDescriptor(), [table, ids], op.outputs)


@operator("REVERSE_SEQUENCE", ReverseSequenceDescriptor(), (3, 8, 4), IDS)
def _reverse_sequence(op: Operator) -> None:
    options = op.options(tflite.ReverseSequenceOptions)
    op.emit(ReverseSequenceDescriptor(options.SeqDim(), options.BatchDim()))
