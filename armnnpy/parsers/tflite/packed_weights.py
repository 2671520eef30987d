"""Weights that an operator takes as the file stores them: int4 and int2, and integers with a scale for each block."""

from typing import NamedTuple

import numpy as np
from tflite import TensorType

from armnnpy.network import Tensor
from armnnpy.parsers.tflite.blockwise import blocks_of
from armnnpy.parsers.tflite.operator import Operator
from armnnpy.parsers.tflite.tensors import INT2, quantization_of, stored_bytes, text, vector
from armnnpy.tensor import Array, TensorInfo

_BITS = {TensorType.INT8: 8, TensorType.INT4: 4, INT2: 2}


class PackedWeights(NamedTuple):
    """The constants that the layers of `layers.packed` take."""

    values: Tensor
    scales: Tensor
    bits: int
    is_blockwise: bool


def take_packed_weights(op: Operator, position: int) -> PackedWeights | None:
    """The operator's input, if it is such a matrix with no zero points. It then becomes None in `op.inputs`.

    Call this before `op.inputs` is first read, since that widens every constant, or refuses a malformed one.
    """
    subgraph, indices = op.subgraph, vector(op.table, "Inputs")
    if position >= len(indices) or indices[position] < 0:
        return None
    table = subgraph.tensor_table(indices[position])
    name, shape, bits = text(table.Name()), vector(table, "Shape"), _BITS.get(table.Type(), 0)
    blocks = blocks_of(table, name)
    if not bits or (bits == 8 and blocks is None) or len(shape) != 2 or min(shape) < 1 or table.Sparsity():
        return None
    (rows, depth), raw = shape, stored_bytes(subgraph.model, table)
    size = depth if blocks is None else blocks.size
    if raw is None or size < 1 or depth % size or size * bits % 8 or 8 * raw.size < rows * depth * bits:
        return None
    if blocks is None:
        scales = _row_scales(op, position, rows)
    else:
        scales = subgraph.stored(blocks.scales) if blocks.zeros < 0 <= blocks.scales else None
    if scales is None or scales.dtype.name not in ("float16", "float32") or scales.size * size != rows * depth:
        return None
    values = _constant(raw[: rows * depth * bits // 8].reshape(rows, -1), name, indices[position])
    subgraph.model.limits.check_tensor(values.info, f"tensor {name!r}")
    subgraph.model.count_items(len(name))
    op.inputs = [None if at == position or index == -1 else subgraph.tensor(index) for at, index in enumerate(indices)]
    return PackedWeights(values, _constant(scales.reshape(rows, -1), f"{name}:scales"), bits, blocks is not None)


def _row_scales(op: Operator, position: int, rows: int) -> Array | None:
    table = op.subgraph.tensor_table(op.table.Inputs(position))
    quantization = quantization_of(op.subgraph.model, table.Quantization(), vector(table, "Shape"))
    if quantization is None or quantization.axis or np.any(quantization.zero_point):
        return None
    op.subgraph.model.count_items(rows)
    scales = np.array(quantization.scale, np.float32)
    return scales if scales.ndim else np.full(rows, scales)


def _constant(data: Array, name: str, index: int | None = None) -> Tensor:
    return Tensor(TensorInfo(data.shape, data.dtype), name, data, index)
