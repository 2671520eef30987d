"""Normalizing operators."""

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import L2NormalizationDescriptor, LogSoftmaxDescriptor, NormalizationDescriptor, SoftmaxDescriptor
from armnnpy.parsers.tflite.operator import Operator, fused_activation, operator, plain

plain("LOG_SOFTMAX", LogSoftmaxDescriptor())


@operator("SOFTMAX", SoftmaxDescriptor())
def _softmax(op: Operator) -> None:
    op.emit(SoftmaxDescriptor(op.options(tflite.SoftmaxOptions).Beta()))


@operator("L2_NORMALIZATION", L2NormalizationDescriptor())
def _l2_normalization(op: Operator) -> None:
    if fused_activation(op.options(tflite.L2NormOptions)):
        raise ParseError("it has a fused activation, which LiteRT refuses too")
    op.emit(L2NormalizationDescriptor())


@operator("LOCAL_RESPONSE_NORMALIZATION", NormalizationDescriptor(2))
def _local_response_normalization(op: Operator) -> None:
    options = op.options(tflite.LocalResponseNormalizationOptions)
    op.emit(NormalizationDescriptor(options.Radius(), options.Alpha(), options.Beta(), options.Bias()))
