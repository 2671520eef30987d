"""Operators that multiply by weights."""

import dataclasses
import struct
from typing import Any

import numpy as np
import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    BatchMatMulDescriptor,
    Convolution2dDescriptor,
    Convolution3dDescriptor,
    DepthwiseConvolution2dDescriptor,
    DynamicQuantizationDescriptor,
    FullyConnectedDescriptor,
    Padding,
    ReshapeDescriptor,
    TransposeConvolution2dDescriptor,
    TransposeConvolution3dDescriptor,
)
from armnnpy.layers.packed import PackedFullyConnectedDescriptor
from armnnpy.network import Tensor
from armnnpy.parsers.tflite.operator import IMAGE, Operator, fused_activation, operator, padding_of
from armnnpy.parsers.tflite.packed_weights import take_packed_weights
from armnnpy.parsers.tflite.quant_spec import apply_quant_spec, spec_bytes
from armnnpy.parsers.tflite.tensors import vector
from armnnpy.tensor import Quantization, TensorInfo


def _sliding(options: Any) -> dict[str, Any]:
    return {
        "stride": (options.StrideH(), options.StrideW()),
        "dilation": (options.DilationHFactor(), options.DilationWFactor()),
        "padding": padding_of(options),
        "activation": fused_activation(options),
    }


def sign_hybrid_weights(op: Operator) -> None:
    """Old files declare the int8 weights of a hybrid layer as uint8."""
    for position, tensor in enumerate(op.inputs):
        if tensor and tensor.data is not None and tensor.dtype == "uint8" and op.input(0).dtype.kind == "f":
            info = TensorInfo(tensor.shape, "int8", Quantization(tensor.info.scale, 0, 0))
            op.inputs[position] = Tensor(info, tensor.name, tensor.data.view(np.int8), tensor.index)


def _keep_narrow_sums(op: Operator, options: Any, x: int, bias: int) -> None:
    """An int32 bias is how a layer says that its int16 sums have 32 bits, so one without a bias gets zeros."""
    narrow = op.input(x).dtype == "int16" and options.QuantizedBiasType() == tflite.TensorType.INT32
    if narrow and not any(op.inputs[bias:]):
        op.inputs[bias:] = [op.subgraph.network.add_constant(np.zeros(op.input(1).shape[:1], np.int32))]


@operator("CONV_2D", Convolution2dDescriptor(), IMAGE, (8, 3, 3, 4))
def _convolution(op: Operator) -> None:
    options = op.options(tflite.Conv2DOptions)
    sign_hybrid_weights(op)
    _keep_narrow_sums(op, options, x=0, bias=2)
    op.emit(Convolution2dDescriptor(**_sliding(options)))


@operator("DEPTHWISE_CONV_2D", DepthwiseConvolution2dDescriptor(), IMAGE, (1, 3, 3, 4))
def _depthwise(op: Operator) -> None:
    op.emit(DepthwiseConvolution2dDescriptor(**_sliding(op.options(tflite.DepthwiseConv2DOptions))))


@operator("TRANSPOSE_CONV", TransposeConvolution2dDescriptor((2, 2)), IMAGE, (8, 3, 3, 4))
def _transposed(op: Operator) -> None:
    options = op.options(tflite.TransposeConvOptions)
    _keep_narrow_sums(op, options, x=2, bias=3)
    stride, activation = (options.StrideH(), options.StrideW()), fused_activation(options)
    op.emit(TransposeConvolution2dDescriptor(stride, padding_of(options), None, activation), [2, 1, 3], output_shape=0)


@operator("Convolution2DTransposeBias", TransposeConvolution2dDescriptor((2, 2)), IMAGE, (8, 2, 2, 4))
def _mediapipe_transposed(op: Operator) -> None:
    # The options are LiteRT's C structure, in which padding 1 is SAME and 2 is VALID.
    padding, width, height = struct.unpack_from("<3i", op.custom_bytes())
    if padding not in (1, 2):
        raise ParseError(f"padding {padding} is neither SAME nor VALID")
    op.emit(TransposeConvolution2dDescriptor((height, width), Padding.SAME if padding == 1 else Padding.VALID))


@operator("FULLY_CONNECTED", FullyConnectedDescriptor(), (2, 8), (4, 8))
def _fully_connected(op: Operator) -> None:
    options = op.options(tflite.FullyConnectedOptions)
    descriptor = _take_packed(op, options) or _take_plain(op, options)
    if options.FusedActivationFunction() == tflite.ActivationFunctionType.TANH and op.input(0).dtype.kind == "f":
        sums = [Tensor(output.info, f"{output.name}:sums") for output in op.outputs]
        op.add_layer(descriptor, op.inputs, sums)
        op.add_layer(ActivationDescriptor(ActivationFunction.TANH), sums, op.outputs)
    else:
        op.emit(dataclasses.replace(descriptor, activation=fused_activation(options)))


def _take_packed(op: Operator, options: Any) -> PackedFullyConnectedDescriptor | None:
    """The layer of a float input and weights that can stay packed, if those are the operator's inputs."""
    is_plain = options.WeightsFormat() == tflite.FullyConnectedOptionsWeightsFormat.DEFAULT and not spec_bytes(options)
    tensors = [op.subgraph.tensor(index) for index in vector(op.table, "Inputs")[:1]] + op.outputs
    if not is_plain or any(tensor.dtype != "float32" for tensor in tensors):
        return None
    if (packed := take_packed_weights(op, 1)) is None:
        return None
    op.inputs[1:2] = packed.values, packed.scales
    asymmetric = packed.is_blockwise or options.AsymmetricQuantizeInputs()
    return PackedFullyConnectedDescriptor(packed.bits, options.KeepNumDims(), asymmetric_inputs=asymmetric)


def _take_plain(op: Operator, options: Any) -> FullyConnectedDescriptor:
    """The layer, once the operator's inputs are in the form that it takes."""
    apply_quant_spec(op, options)
    shuffled = options.WeightsFormat() != tflite.FullyConnectedOptionsWeightsFormat.DEFAULT
    if shuffled:
        _unshuffle_weights(op)
    sign_hybrid_weights(op)
    if op.input(1) in op.subgraph.blockwise:
        # Its weights were read as floats. LiteRT still quantizes the input, so the results must show that.
        x = op.input(0)
        op.inputs[0] = rounded = Tensor(x.info, f"{x.name}:rounded")
        op.add_layer(DynamicQuantizationDescriptor(op.input(1).shape[-1]), [x], [rounded])
    return FullyConnectedDescriptor(
        keep_dims=options.KeepNumDims(), asymmetric_inputs=options.AsymmetricQuantizeInputs(), rounds_twice=shuffled
    )


def _unshuffle_weights(op: Operator) -> None:
    """Shuffled uint8 weights are stored in blocks of 4 by 16, less 128. The second output is only scratch space."""
    weights = op.input(1)
    if weights.data is None or weights.dtype != "uint8" or weights.info.rank != 2:
        raise ParseError("shuffled weights must be a constant uint8 matrix")
    rows, depth = weights.shape
    if rows % 4 or depth % 16:
        raise ParseError(f"shuffled weights of shape {weights.shape} do not split into blocks of 4 by 16")
    blocks = weights.data.reshape(rows // 4, depth // 16, 4, 16) ^ 128
    op.inputs[1] = Tensor(weights.info, weights.name, blocks.swapaxes(1, 2).reshape(rows, depth))
    del op.outputs[1:]


@operator("BATCH_MATMUL", BatchMatMulDescriptor(), (2, 4, 8), (2, 8, 4))
def _batch_matmul(op: Operator) -> None:
    options = op.options(tflite.BatchMatMulOptions)
    op.emit(BatchMatMulDescriptor(options.AdjX(), options.AdjY(), options.AsymmetricQuantizeInputs()))


def _sliding_3d(options: Any) -> dict[str, Any]:
    flat = _sliding(options)
    return flat | {
        "stride": (options.StrideD(), *flat["stride"]),
        "dilation": (options.DilationDFactor(), *flat["dilation"]),
    }


@operator("CONV_3D", Convolution3dDescriptor(), (1, 4, 4, 4, 2), (2, 2, 2, 2, 4))
def _convolution_3d(op: Operator) -> None:
    op.emit(Convolution3dDescriptor(**_sliding_3d(op.options(tflite.Conv3DOptions))))


@operator("CONV_3D_TRANSPOSE", TransposeConvolution3dDescriptor((1, 5, 5, 5, 4)), (1, 4, 4, 4, 2), (2, 2, 2, 4, 2))
def _transposed_3d(op: Operator) -> None:
    descriptor = TransposeConvolution3dDescriptor((), **_sliding_3d(op.options(tflite.Conv3DOptions)))
    op.emit(descriptor, [2, 1, 3], output_shape=0)


@operator("DENSIFY", ReshapeDescriptor((-1,)))
def _densify(op: Operator) -> None:
    if not op.input(0).is_constant:
        raise ParseError("the input is not a constant")
    op.emit(ReshapeDescriptor(op.input(0).shape))  # a sparse tensor is made dense as it is read
