"""Sparse constants, which are made dense as they are read."""

import math
from typing import Any

import numpy as np
import tflite

from armnnpy.errors import ParseError
from armnnpy.tensor import Array, Shape

_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


def densify(values: Array, sparsity: Any, shape: Shape) -> Array:
    """A sparse tensor is a tree with one level for each axis, and one more for each axis that is cut into blocks."""
    rank, levels = len(shape), [sparsity.DimMetadata(i) for i in range(sparsity.DimMetadataLength())]
    order = [sparsity.TraversalOrder(i) for i in range(sparsity.TraversalOrderLength())]
    blocked = [sparsity.BlockMap(i) for i in range(sparsity.BlockMapLength())]
    _check(len(levels) == len(order) == rank + len(blocked) and sorted(order) == list(range(len(order))))
    _check(len(set(blocked)) == len(blocked) and set(blocked) <= set(range(rank)))
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block, axis in enumerate(blocked):
        size = levels[order.index(rank + block)].DenseSize()
        _check(size > 0 and shape[axis] % size == 0)
        sizes.append(size)
        strides.append(strides[axis])
        sizes[axis], strides[axis] = shape[axis] // size, strides[axis] * size
    dense = np.zeros(math.prod(shape), values.dtype)
    positions = np.zeros(min(dense.size, 1), np.int64)
    for level, axis in zip(levels, order):
        if level.Format() == tflite.DimensionType.DENSE:
            # Each node takes room in the file, so this bounds the work by the file's size.
            _check(level.DenseSize() == sizes[axis] and len(positions) * sizes[axis] <= len(level._tab.Bytes) * 4)
            positions = (positions[:, None] + np.arange(sizes[axis]) * strides[axis]).ravel()
            continue
        starts, indices = compressed_level(level)
        _check(len(starts) == len(positions) + 1 and starts[0] == 0 and starts[-1] == len(indices))
        _check(np.all(np.diff(starts) >= 0) and np.all((indices >= 0) & (indices < sizes[axis])))
        positions = np.repeat(positions, np.diff(starts)) + indices * strides[axis]
    _check(len(values) >= len(positions))
    dense[positions] = values[: len(positions)]
    return dense


def compressed_level(level: Any) -> tuple[Array, Array]:
    """Where each node's children start among the indices, and those indices."""
    starts = _indices(level.ArraySegmentsType(), level.ArraySegments())
    return starts, _indices(level.ArrayIndicesType(), level.ArrayIndices())


def _indices(kind: int, stored: Any) -> Array:
    _check(kind in _INDEX_VECTORS and stored is not None)
    table = _INDEX_VECTORS[kind]()
    table.Init(stored.Bytes, stored.Pos)
    return table.ValuesAsNumpy().astype(np.int64) if table.ValuesLength() else np.zeros(0, np.int64)


def _check(condition: object) -> None:
    if not condition:
        raise ParseError("a sparse tensor's indices do not fit its shape or its values")
