"""Layers that write some values into a larger tensor."""

import math

import numpy as np

from armnnpy.backends.ref.gathering import slice_corners, slice_positions
from armnnpy.backends.ref.numerics import require_within, widen
from armnnpy.backends.ref.workload import FLOATS, INTEGERS, RefWorkload
from armnnpy.layers import (
    Combiner,
    DynamicUpdateSliceDescriptor,
    EmbeddingLookupSparseDescriptor,
    MatrixDiagDescriptor,
    MatrixSetDiagDescriptor,
    ScatterNdDescriptor,
    ScatterOperation,
    ScatterSlicesDescriptor,
    SegmentDescriptor,
    SparseToDenseDescriptor,
)
from armnnpy.quantization.multipliers import limits_of
from armnnpy.tensor import Array, Shape

_FOLDS: dict[ScatterOperation, np.ufunc] = {
    ScatterOperation.SUM: np.add,
    ScatterOperation.PROD: np.multiply,
    ScatterOperation.MAX: np.maximum,
    ScatterOperation.MIN: np.minimum,
}


class RefScatterNdWorkload(RefWorkload[ScatterNdDescriptor]):
    def compute(self, indices: Array, updates: Array) -> Array:
        result = np.zeros(self.output.shape, updates.dtype)
        np.add.at(result, _positions(indices, result.shape), updates)
        return result


class RefScatterSlicesWorkload(RefWorkload[ScatterSlicesDescriptor]):
    def compute(self, x: Array, starts: Array, updates: Array) -> Array:
        descriptor, window = self.descriptor, self.descriptor.update_window_dims
        corners = slice_corners(starts, descriptor.index_vector_dim, descriptor.scatter_dims_to_operand_dims, x.ndim)
        inserted = [corners.ndim - 1 + axis for axis in descriptor.inserted_window_dims]
        updates = np.expand_dims(np.moveaxis(updates, window, range(-len(window), 0)), inserted)
        positions = np.broadcast_arrays(updates, *slice_positions(corners, updates.shape[corners.ndim - 1 :]))[1:]
        inside = np.ones(updates.shape, bool)
        for at, size in zip(positions, x.shape):
            inside &= (at >= 0) & (at < size)
        if descriptor.is_checked and not inside.all():
            raise IndexError("an index is out of range")
        return _scatter(descriptor.operation, x.copy(), tuple(at[inside] for at in positions), updates[inside])


class RefSparseToDenseWorkload(RefWorkload[SparseToDenseDescriptor]):
    def compute(self, indices: Array, values: Array, default: Array) -> Array:
        result = np.full(self.output.shape, default.reshape(()))
        result[_positions(indices.reshape(-1, result.ndim), result.shape)] = values
        return result


class RefSegmentWorkload(RefWorkload[SegmentDescriptor]):
    types = FLOATS + INTEGERS

    def compute(self, x: Array, ids: Array) -> Array:
        operation, count, kept = self.descriptor.operation, self.descriptor.count, ids >= 0
        count = int(ids.max(initial=-1)) + 1 if count is None else count
        output = self.output.with_shape((count, *x.shape[ids.ndim :]))
        self.limits.check_tensor(output, self.layer)
        lowest, highest = limits_of(x.dtype)
        starts = {ScatterOperation.PROD: 1, ScatterOperation.MAX: lowest, ScatterOperation.MIN: highest}
        result = np.full(output.shape, starts.get(operation, 0), widen(x).dtype)
        return _scatter(operation, result, (require_within(ids[kept], len(result)),), x[kept])


class RefEmbeddingLookupSparseWorkload(RefWorkload[EmbeddingLookupSparseDescriptor]):
    def compute(self, ids: Array, indices: Array, weights: Array, table: Array) -> Array:
        bags, combiner = self.descriptor.shape[:-1], self.descriptor.combiner
        bag = np.ravel_multi_index(_positions(indices[:, :-1], bags), bags) if bags else np.zeros(len(ids), np.int64)
        weights = weights.astype(np.float64)
        if combiner is not Combiner.SUM:
            totals = np.bincount(bag, weights) if combiner is Combiner.MEAN else np.sqrt(np.bincount(bag, weights**2))
            weights = weights / totals[bag]
        result = np.zeros((math.prod(bags), *table.shape[1:]))
        np.add.at(result, bag, (table[require_within(ids, len(table))].T * weights).T)
        return result


class RefDynamicUpdateSliceWorkload(RefWorkload[DynamicUpdateSliceDescriptor]):
    def compute(self, x: Array, update: Array, start: Array) -> Array:
        corner = [min(max(at, 0), limit - size) for at, limit, size in zip(start.tolist(), x.shape, update.shape)]
        result = x.copy()
        result[tuple(slice(at, at + size) for at, size in zip(corner, update.shape))] = update
        return result


class RefMatrixDiagWorkload(RefWorkload[MatrixDiagDescriptor]):
    def compute(self, diagonal: Array) -> Array:
        return _with_diagonal(np.zeros(self.output.shape, diagonal.dtype), diagonal)


class RefMatrixSetDiagWorkload(RefWorkload[MatrixSetDiagDescriptor]):
    def compute(self, x: Array, diagonal: Array) -> Array:
        return _with_diagonal(x.copy(), diagonal)


def _positions(indices: Array, shape: Shape) -> tuple[Array, ...]:
    return tuple(require_within(indices[..., axis], shape[axis]) for axis in range(indices.shape[-1]))


def _scatter(operation: ScatterOperation, result: Array, positions: tuple[Array, ...], updates: Array) -> Array:
    if operation is ScatterOperation.REPLACE:
        result[positions] = updates
    else:
        _FOLDS[operation].at(result, positions, updates)
    return result


def _with_diagonal(matrices: Array, diagonal: Array) -> Array:
    steps = np.arange(diagonal.shape[-1])
    matrices[..., steps, steps] = diagonal
    return matrices
