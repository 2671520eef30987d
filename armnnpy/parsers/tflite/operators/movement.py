"""Operators that join, split, pad or reshape tensors."""

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    BatchToSpaceNdDescriptor,
    ConcatDescriptor,
    ExpandDimsDescriptor,
    PadDescriptor,
    PaddingMode,
    ReshapeDescriptor,
    SpaceToBatchNdDescriptor,
    SplitterDescriptor,
    SqueezeDescriptor,
    StackDescriptor,
    UnstackDescriptor,
)
from armnnpy.parsers.tflite.operator import IMAGE, Operator, fused_activation, operator, plain
from armnnpy.parsers.tflite.tensors import vector

_BORDER = ((0, 0), (1, 1), (1, 1), (0, 0))

plain("EXPAND_DIMS", ExpandDimsDescriptor(0), axis=1)
plain("SPACE_TO_BATCH_ND", SpaceToBatchNdDescriptor((2, 2), _BORDER[1:3]), block_shape=1, pads=2)
plain("BATCH_TO_SPACE_ND", BatchToSpaceNdDescriptor((2, 2), _BORDER[1:3]), (4, 4, 4, 4), block_shape=1, crops=2)


@operator("PAD", PadDescriptor(_BORDER))
@operator("PADV2", PadDescriptor(_BORDER, 1))
def _pad(op: Operator) -> None:
    value = {"value": 2} if op.optional(2) else {}
    op.emit(PadDescriptor(()), [0], pads=1, **value)


@operator("MIRROR_PAD", PadDescriptor(_BORDER, mode=PaddingMode.REFLECT))
def _mirror_pad(op: Operator) -> None:
    mode = PaddingMode.SYMMETRIC if op.options(tflite.MirrorPadOptions).Mode() else PaddingMode.REFLECT
    op.emit(PadDescriptor((), mode=mode), pads=1)


@operator("CONCATENATION", ConcatDescriptor(-1), IMAGE, IMAGE)
def _concatenation(op: Operator) -> None:
    options = op.options(tflite.ConcatenationOptions)
    if fused_activation(options):
        raise ParseError("it has a fused activation, which LiteRT refuses too")
    op.emit(ConcatDescriptor(options.Axis()))


@operator("PACK", StackDescriptor(), IMAGE, IMAGE)
def _pack(op: Operator) -> None:
    op.emit(StackDescriptor(op.options(tflite.PackOptions).Axis()))


@operator("UNPACK", UnstackDescriptor(-1, IMAGE[-1]))
def _unpack(op: Operator) -> None:
    op.emit(UnstackDescriptor(op.options(tflite.UnpackOptions).Axis(), len(op.outputs)))


@operator("SPLIT", SplitterDescriptor(-1, 2))
def _split(op: Operator) -> None:
    op.emit(SplitterDescriptor(0, len(op.outputs)), axis=0)


@operator("SPLIT_V", SplitterDescriptor(-1, sizes=(1, -1)))
def _split_v(op: Operator) -> None:
    op.emit(SplitterDescriptor(0), sizes=1, axis=2)


@operator("RESHAPE", ReshapeDescriptor((-1,)))
def _reshape(op: Operator) -> None:
    operand, stated = op.optional(1), vector(op.options(tflite.ReshapeOptions), "NewShape")
    is_vector = operand is not None and operand.info.rank == 1 and operand.dtype == "int32"
    # A computed operand need not declare its rank, so with no stated shape it is the only candidate.
    if is_vector or (operand is not None and not operand.is_constant and not stated):
        op.emit(ReshapeDescriptor(()), [0], shape=1)
    else:
        op.emit(ReshapeDescriptor(() if stated == [0] else tuple(stated)), [0])  # old files write a scalar as [0]


@operator("SQUEEZE", SqueezeDescriptor())
def _squeeze(op: Operator) -> None:
    op.emit(SqueezeDescriptor(tuple(vector(op.options(tflite.SqueezeOptions), "SqueezeDims")) or None))
