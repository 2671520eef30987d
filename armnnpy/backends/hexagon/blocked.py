"""The layouts in which Hexagon programs keep NCHW tensors: 2 kB blocks of 32 channels, 8 rows and 8 bytes.

A blocked tensor is [n, c / 32, h / 8, w / k, c % 32, h % 8, w % k], where k is 8 for bytes and 4 for float16.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.layers import MeanDescriptor, ReshapeDescriptor, SliceDescriptor, TransposeDescriptor
from armnnpy.network import Network, Tensor
from armnnpy.tensor import Array, Quantization, Shape
from armnnpy.utils.integers import ceil_div

_TO_BLOCKS = (0, 1, 3, 5, 2, 4, 6)
_FROM_BLOCKS = (0, 1, 4, 2, 5, 3, 6)


def pack_blocks(array: Array) -> Array:
    """An NCHW array in blocks. Zeros fill up those at its edges."""
    array = np.asarray(array)
    blocked = _blocked_shape(array.shape, array.dtype)
    padded = np.pad(array, [(0, whole - size) for whole, size in zip(_filled_shape(blocked), array.shape)])
    return np.ascontiguousarray(padded.reshape([blocked[axis] for axis in _FROM_BLOCKS]).transpose(_TO_BLOCKS))


def unpack_blocks(blocks: Array, shape: Sequence[int]) -> Array:
    """The array of this NCHW shape that `pack_blocks` was given."""
    blocks = np.asarray(blocks)
    _check_holds(blocks, shape)
    return blocks.transpose(_FROM_BLOCKS).reshape(_filled_shape(blocks.shape))[tuple(map(slice, shape))].copy()


def add_blocked_average(
    network: Network, blocks: Tensor, shape: Sequence[int], quantization: Quantization | None = None
) -> Tensor:
    """Adds the global average pooling of a blocked tensor with this NCHW shape, and returns its [n, c, 1, 1] result.

    `quantization` is the result's. By default it is the input's.
    """
    _check_holds(blocks, shape)
    filled, origin = _filled_shape(blocks.shape), (0, 0, 0, 0)
    if filled[2:] != tuple(shape[2:]):  # the filling must not count, so the planes are unpacked first
        planes = network.add(ReshapeDescriptor(filled), network.add(TransposeDescriptor(_FROM_BLOCKS), blocks))
        planes = network.add(SliceDescriptor(origin, tuple(shape)), planes)
        return network.add(MeanDescriptor((2, 3), keep_dims=True), planes, quantization=quantization)
    means = network.add(MeanDescriptor((2, 3, 5, 6)), blocks, quantization=quantization)
    means = network.add(ReshapeDescriptor((*filled[:2], 1, 1)), means)
    return means if filled[1] == shape[1] else network.add(SliceDescriptor(origin, (*shape[:2], 1, 1)), means)


def _blocked_shape(shape: Sequence[int], dtype: np.dtype[Any]) -> Shape:
    if len(shape) != 4 or dtype.name not in ("uint8", "int8", "float16"):
        raise InvalidArgumentError(f"Blocks hold NCHW tensors of uint8, int8 or float16, not {dtype}{list(shape)}.")
    block = (32, 8, 8 // dtype.itemsize)
    return (shape[0], *(ceil_div(size, step) for size, step in zip(shape[1:], block)), *block)


def _filled_shape(blocked: Shape) -> Shape:
    return (blocked[0], *(count * step for count, step in zip(blocked[1:4], blocked[4:])))


def _check_holds(blocks: Array | Tensor, shape: Sequence[int]) -> None:
    if blocks.shape != (expected := _blocked_shape(shape, blocks.dtype)):
        raise InvalidArgumentError(
            f"A {blocks.dtype}{list(shape)} tensor in blocks has the shape {expected}, not {blocks.shape}."
        )
