"""Layers that read at positions which another tensor gives. A position out of range is an error."""

import math

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import normalize_axis, require_indices
from armnnpy.layers.walk import Walk
from armnnpy.tensor import Array, Shape, TensorInfo


@frozen
class GatherDescriptor(Descriptor):
    """`numpy.take` along `axis`. The first `batch_dims` axes of both inputs run together."""

    takes_strings = True

    axis: int = 0
    batch_dims: int = 0

    def extents(self, x: Shape, indices: Shape) -> tuple[int, int, int, int]:
        """The input's shape, grouped into four sizes: (batch, outer, gathered, inner)."""
        axis, shared = self._axes(x, indices)
        return math.prod(x[:shared]), math.prod(x[shared:axis]), x[axis], math.prod(x[axis + 1 :])

    def walk(self, x: Shape, indices: Array) -> Walk | None:
        """The same layer as a slice, if these indices are valid and evenly spaced."""
        extents, flat = self.extents(x, indices.shape), indices.ravel().astype(np.int64)
        steps = np.diff(flat) if flat.size > 1 else np.ones(flat.size, np.int64)
        if extents[0] != 1 or not flat.size or flat.min() < 0 or flat.max() >= extents[2] or not steps[0]:
            return None
        picked = range(flat[0], flat[-1] + steps[0], steps[0])
        return Walk.over(extents, {2: picked}) if np.all(steps == steps[0]) else None

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        require_indices(indices)
        axis, shared = self._axes(x.shape, indices.shape)
        return x.with_shape(x.shape[:axis] + indices.shape[shared:] + x.shape[axis + 1 :])

    def _axes(self, x: Shape, indices: Shape) -> tuple[int, int]:
        axis = normalize_axis(self.axis, len(x))
        shared = self.batch_dims + len(indices) if self.batch_dims < 0 else self.batch_dims
        require(0 <= shared <= min(axis, len(indices)), f"batch_dims {self.batch_dims} is out of range")
        require(x[:shared] == indices[:shared], "the batch axes of the inputs differ")
        return axis, shared


@frozen
class GatherNdDescriptor(Descriptor):
    """Gathers slices of `x`. The last axis of `indices` holds positions along the first axes of `x`."""

    takes_strings = True

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        require_indices(indices)
        require(indices.rank >= 1 and indices.shape[-1] <= x.rank, f"it takes at most {x.rank} indices at a time")
        return x.with_shape(indices.shape[:-1] + x.shape[indices.shape[-1] :])


@frozen
class EmbeddingLookupDescriptor(Descriptor):
    """Gathers rows of a quantized table, which may have a scale for each row, and gives their real values."""

    weight_inputs = (0,)
    has_free_output_type = True

    def infer(self, table: TensorInfo, ids: TensorInfo) -> TensorInfo:
        require_indices(ids)
        require(table.rank and table.quantization and not table.quantization.axis, "it needs a scale for each row")
        return TensorInfo(ids.shape + table.shape[1:], "float32")


@frozen
class GatherSlicesDescriptor(Descriptor):
    """StableHLO's gather: each start, moved into range, picks a slice. The fields have that standard's meanings."""

    offset_dims: tuple[int, ...]
    collapsed_slice_dims: tuple[int, ...]
    start_index_map: tuple[int, ...]
    index_vector_dim: int
    slice_sizes: tuple[int, ...]

    def infer(self, x: TensorInfo, starts: TensorInfo) -> TensorInfo:
        batch = batch_of_starts(starts, self.index_vector_dim, self.start_index_map, x.rank)
        require(len(self.slice_sizes) == x.rank, f"it needs {x.rank} slice sizes")
        require(all(0 <= n <= most for n, most in zip(self.slice_sizes, x.shape)), "a slice outgrows the input")
        require_ascending(self.collapsed_slice_dims, x.rank)
        require(all(self.slice_sizes[axis] == 1 for axis in self.collapsed_slice_dims), "a collapsed size is not 1")
        window = [size for axis, size in enumerate(self.slice_sizes) if axis not in self.collapsed_slice_dims]
        require(len(window) == len(self.offset_dims), f"it needs {len(window)} offset dimensions")
        require_ascending(self.offset_dims, len(batch) + len(window))
        for axis, size in zip(self.offset_dims, window):
            batch.insert(axis, size)
        return x.with_shape(batch)


@frozen
class ReverseSequenceDescriptor(Descriptor):
    """For each index along `batch_axis`, reverses the first `lengths[index]` elements along `sequence_axis`."""

    sequence_axis: int = 1
    batch_axis: int = 0

    def infer(self, x: TensorInfo, lengths: TensorInfo) -> TensorInfo:
        require_indices(lengths)
        batch_axis = normalize_axis(self.batch_axis, x.rank)
        require(normalize_axis(self.sequence_axis, x.rank) != batch_axis, "the two axes must differ")
        require(lengths.shape == (x.shape[batch_axis],), f"it needs {x.shape[batch_axis]} lengths")
        return x.with_shape(x.shape)


def batch_of_starts(starts: TensorInfo, vector_axis: int, axes: Shape, rank: int) -> list[int]:
    """The shape of a StableHLO index tensor without the axis that holds one position along `axes`."""
    require_indices(starts)
    require(0 <= vector_axis <= starts.rank, f"the index vector's axis {vector_axis} is out of range")
    require((*starts.shape, 1)[vector_axis] == len(axes), f"each index vector needs {len(axes)} values")
    require_ascending(tuple(sorted(axes)), rank)
    return [size for axis, size in enumerate(starts.shape) if axis != vector_axis]


def require_ascending(axes: Shape, rank: int) -> None:
    ascending = all(a < b for a, b in zip((-1, *axes), (*axes, rank)))
    require(ascending, f"{axes} are not distinct, ordered axes below {rank}")
