"""Weights with a scale for each block along their last axis. Those that cannot stay packed are read as float32.

The schema package is older than these tables, so their fields are read by position.
"""

from typing import Any, NamedTuple

import numpy as np
from flatbuffers.number_types import Int32Flags

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.network import Tensor
from armnnpy.tensor import Array, TensorInfo

_BLOCKWISE = 2
_SCALES, _ZEROS, _SIZE, _SHAPE = 4, 6, 8, 10


class Blocks(NamedTuple):
    """`scales` and `zeros` are the indices of tensors, or -1."""

    scales: int
    zeros: int
    size: int


def blocks_of(table: Any, name: str) -> Blocks | None:
    quantization = table.Quantization()
    details = None if quantization is None else quantization.Details()
    if details is None or quantization.DetailsType() < _BLOCKWISE:
        return None
    if quantization.DetailsType() > _BLOCKWISE or details.Offset(_SHAPE):
        raise UnsupportedError(
            f"The tensor {name!r} has scales along several axes. "
            "Quantize the model by tensor, by channel, or in blocks of the last axis."
        )
    scales, zeros, size = (details.GetSlot(field, 0, Int32Flags) for field in (_SCALES, _ZEROS, _SIZE))
    return Blocks(scales, zeros or -1, size)  # exporters that write no zero points leave the default, 0


def dequantize_blocks(tensor: Tensor, size: int, scales: Array | None, zeros: Array | None) -> Tensor:
    if tensor.data is None or scales is None or tensor.dtype.kind not in "iu" or scales.dtype.kind != "f":
        raise ParseError(f"tensor {tensor.name!r} is quantized in blocks, so it needs constant integers and scales")
    fits = size > 0 and tensor.info.rank and tensor.shape[-1] % size == 0 and scales.size * size == tensor.info.size
    if not fits or (zeros is not None and zeros.size != scales.size):
        raise ParseError(f"tensor {tensor.name!r} does not split into {scales.size} blocks of {size}")
    values = tensor.data.reshape(-1, size).astype(np.float32)
    if zeros is not None:
        values -= zeros.reshape(-1, 1).astype(np.float32)
    with np.errstate(all="ignore"):
        values *= scales.reshape(-1, 1).astype(np.float32)
    return Tensor(TensorInfo(tensor.shape), tensor.name, values.reshape(tensor.shape), tensor.index)
