"""Layers that write some values into a larger tensor."""

from enum import StrEnum, auto

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import require_indices, require_rank, require_same_type, require_valid_shape
from armnnpy.layers.gathering import batch_of_starts, require_ascending
from armnnpy.tensor import UNKNOWN, TensorInfo


class ScatterOperation(StrEnum):
    """How a value meets what is already in its place."""

    REPLACE = auto()
    SUM = auto()
    PROD = auto()
    MAX = auto()
    MIN = auto()


class Combiner(StrEnum):
    """What a weighted sum is divided by: nothing, the sum of the weights, or their Euclidean norm."""

    SUM = auto()
    MEAN = auto()
    SQRTN = auto()


@frozen
class ScatterNdDescriptor(Descriptor):
    """Adds the updates into zeros of this shape. The last axis of `indices` holds positions along its first axes."""

    shape: tuple[int, ...]

    def infer(self, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        require_indices(indices)
        require_valid_shape(self.shape)
        require(indices.rank and 0 < indices.shape[-1] <= len(self.shape), f"the indices do not fit {self.shape}")
        expected = indices.shape[:-1] + self.shape[indices.shape[-1] :]
        require(updates.shape == expected, f"the updates must have the shape {expected}")
        return updates.with_shape(self.shape)


@frozen
class ScatterSlicesDescriptor(Descriptor):
    """StableHLO's scatter, with that standard's fields. It leaves out updates that fall outside the input.

    If it `is_checked`, they are an error.
    """

    operation: ScatterOperation
    update_window_dims: tuple[int, ...]
    inserted_window_dims: tuple[int, ...]
    scatter_dims_to_operand_dims: tuple[int, ...]
    index_vector_dim: int
    is_checked: bool = False

    def infer(self, x: TensorInfo, starts: TensorInfo, updates: TensorInfo) -> TensorInfo:
        require_same_type(x, updates)
        batch = batch_of_starts(starts, self.index_vector_dim, self.scatter_dims_to_operand_dims, x.rank)
        require_ascending(self.update_window_dims, updates.rank)
        require_ascending(self.inserted_window_dims, x.rank)
        require(len(self.update_window_dims + self.inserted_window_dims) == x.rank, f"a window needs {x.rank} axes")
        others = [size for axis, size in enumerate(updates.shape) if axis not in self.update_window_dims]
        require(others == batch, "the updates do not match the indices")
        return x


@frozen
class SparseToDenseDescriptor(Descriptor):
    """A tensor of this shape that holds `default`, except for `values` at `indices`."""

    shape: tuple[int, ...]

    def infer(self, indices: TensorInfo, values: TensorInfo, default: TensorInfo) -> TensorInfo:
        require_indices(indices)
        require_same_type(values, default)
        require_valid_shape(self.shape)
        count, depth = (*indices.shape, 1, 1)[:2]
        require(indices.rank <= 2 and depth == len(self.shape) > 0, f"the indices do not fit {self.shape}")
        require(values.shape in ((), (count,)) and default.size == 1, f"it needs 1 or {count} values, and one default")
        return values.with_shape(self.shape)


@frozen
class SegmentDescriptor(Descriptor):
    """Combines the slices of `x` that share an id into `count` segments, and leaves out those with a negative id.

    Without a `count` there are as many as the largest id needs.
    """

    operation: ScatterOperation
    count: int | None = None

    def infer(self, x: TensorInfo, ids: TensorInfo) -> TensorInfo:
        require_indices(ids)
        require(x.shape[: ids.rank] == ids.shape, "the ids must have the shape of the first axes of the data")
        require(self.count is None or (isinstance(self.count, int) and self.count >= 0), "the count is not a size")
        return x.with_shape((UNKNOWN if self.count is None else self.count, *x.shape[ids.rank :]))


@frozen
class EmbeddingLookupSparseDescriptor(Descriptor):
    """A sparse tensor of `shape` has `ids` at `indices`. Their weighted rows of `table` combine along its last axis."""

    shape: tuple[int, ...]
    combiner: Combiner = Combiner.SUM

    def infer(self, ids: TensorInfo, indices: TensorInfo, weights: TensorInfo, table: TensorInfo) -> TensorInfo:
        require_indices(ids)
        require_indices(indices)
        require_rank(ids, 1, "the ids")
        require_valid_shape(self.shape)
        require(indices.shape == (ids.size, len(self.shape)), "each id needs one position")
        require(weights.shape == ids.shape, "each id needs one weight")
        require(table.rank >= 2 and table.dtype.kind == weights.dtype.kind == "f", "it takes a table of float rows")
        return table.with_shape(self.shape[:-1] + table.shape[1:])


@frozen
class DynamicUpdateSliceDescriptor(Descriptor):
    """`x` with `update` written at `start`, which is first moved so that the update fits."""

    def infer(self, x: TensorInfo, update: TensorInfo, start: TensorInfo) -> TensorInfo:
        require_same_type(x, update)
        require_indices(start)
        require_rank(update, x.rank, "the update")
        require(start.shape == (x.rank,), f"the start needs {x.rank} values")
        require(all(size <= most for size, most in zip(update.shape, x.shape)), "the update outgrows the input")
        return x


@frozen
class MatrixDiagDescriptor(Descriptor):
    """Makes each vector along the last axis the diagonal of a matrix of stored zeros."""

    def infer(self, diagonal: TensorInfo) -> TensorInfo:
        require(diagonal.rank >= 1, "the input must not be a scalar")
        return diagonal.with_shape(diagonal.shape + diagonal.shape[-1:])


@frozen
class MatrixSetDiagDescriptor(Descriptor):
    def infer(self, x: TensorInfo, diagonal: TensorInfo) -> TensorInfo:
        require_same_type(x, diagonal)
        require(x.rank >= 2, "the input must hold matrices")
        expected = (*x.shape[:-2], min(x.shape[-2:]))
        require(diagonal.shape == expected, f"the diagonals must have the shape {expected}")
        return x
