"""Operators that change how values are represented."""

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    BitcastDescriptor,
    CastDescriptor,
    DequantizeDescriptor,
    FakeQuantizationDescriptor,
    QuantizeDescriptor,
    Rfft2dDescriptor,
)
from armnnpy.parsers.tflite.operator import Operator, operator, plain
from armnnpy.tensor import Quantization

plain("DEQUANTIZE", DequantizeDescriptor())
plain("RFFT2D", Rfft2dDescriptor((8, 8)), length=1)


@operator("QUANTIZE", QuantizeDescriptor("int8", Quantization(0.5)))
def _quantize(op: Operator) -> None:
    output = op.outputs[0].info
    if output.quantization is None:
        raise ParseError("the output has no quantization")
    op.emit(QuantizeDescriptor(output.dtype.name, output.quantization))


@operator("CAST", CastDescriptor("int32"))
def _cast(op: Operator) -> None:
    op.emit(CastDescriptor(op.outputs[0].dtype.name))


@operator("BITCAST", BitcastDescriptor("uint8"))
def _bitcast(op: Operator) -> None:
    op.emit(BitcastDescriptor(op.outputs[0].dtype.name))


@operator("FAKE_QUANT", FakeQuantizationDescriptor())
def _fake_quant(op: Operator) -> None:
    options = op.options(tflite.FakeQuantOptions)
    if options.NarrowRange():
        raise ParseError("narrow_range is only for weights, and LiteRT does not run it either")
    op.emit(FakeQuantizationDescriptor(options.Min(), options.Max(), options.NumBits()))
