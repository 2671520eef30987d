"""Tensors whose scales are all zero.

Exporters write that for two things: plain integers, and a dead layer whose real values are all 0. Such a tensor is
read as plain integers, until an operator shows that it stands for real values.
"""

from armnnpy.network import Tensor
from armnnpy.parsers.tflite.operator import Operator
from armnnpy.parsers.tflite.tensors import vector
from armnnpy.tensor import Quantization, TensorInfo

_ON_REAL_VALUES = {
    *("QUANTIZE", "DEQUANTIZE", "EMBEDDING_LOOKUP"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"),
    *("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"),
    *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"),
}
_NEGLIGIBLE_SCALE = 2.0**-100
"""It stands for zero where a layer may divide by the scale. A multiplier this small rounds to zero."""


def scale_dead_tensors(name: str, op: Operator) -> None:
    """Gives a quantization to those of the operator's tensors that have zero scales and stand for real values."""
    indices = vector(op.table, "Inputs") + vector(op.table, "Outputs") if name in _ON_REAL_VALUES else []
    if indices and not any(_has_zero_scales(op, index) for index in indices if index >= 0):
        return  # without reading the inputs, which would widen packed weights
    tensors = [t for t in (*op.inputs, *op.outputs) if t and t.dtype.name in ("uint8", "int8", "int16")]
    quantized_types = {tensor.dtype for tensor in tensors if tensor.info.is_quantized}
    for tensor in tensors:
        if tensor.info.is_quantized or not (name in _ON_REAL_VALUES or tensor.dtype in quantized_types):
            continue
        if (zero_point := _stored_zero_point(op, tensor)) is not None:
            is_factor = name in _ON_REAL_VALUES and tensor.is_constant
            quantization = Quantization(0 if is_factor else _NEGLIGIBLE_SCALE, zero_point)
            tensor.info = TensorInfo(tensor.shape, tensor.dtype, quantization)


def _has_zero_scales(op: Operator, index: int) -> bool:
    stored = op.subgraph.tensor_table(index).Quantization()
    return stored is not None and stored.ScaleLength() > 0 and not stored.ScaleAsNumpy().any()


def _stored_zero_point(op: Operator, tensor: Tensor) -> int | None:
    """None if the file gives the tensor no scales at all."""
    stored = op.subgraph.table.Tensors(tensor.index).Quantization()
    if stored is None or not stored.ScaleLength():
        return None
    return next(iter(vector(stored, "ZeroPoint")), 0)
