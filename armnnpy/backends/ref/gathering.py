"""Layers that read at positions which another tensor gives."""

import numpy as np

from armnnpy.backends.ref.numerics import require_within
from armnnpy.backends.ref.workload import QUANTIZED, RefWorkload
from armnnpy.layers import (
    EmbeddingLookupDescriptor,
    GatherDescriptor,
    GatherNdDescriptor,
    GatherSlicesDescriptor,
    ReverseSequenceDescriptor,
)
from armnnpy.network import Layer
from armnnpy.tensor import Array, Shape


class RefGatherWorkload(RefWorkload[GatherDescriptor]):
    def compute(self, x: Array, indices: Array) -> Array:
        batch, _, size, _ = extents = self.descriptor.extents(x.shape, indices.shape)
        x, indices = x.reshape(extents), require_within(indices, size)
        if batch <= 1:
            return x.take(indices.ravel(), 2)
        return np.take_along_axis(x, indices.reshape(batch, 1, indices.size // batch, 1), 2)


class RefGatherNdWorkload(RefWorkload[GatherNdDescriptor]):
    def compute(self, x: Array, indices: Array) -> Array:
        positions = [require_within(indices[..., axis], x.shape[axis]) for axis in range(indices.shape[-1])]
        return np.broadcast_to(np.asarray(x[tuple(positions)], x.dtype), self.output.shape)


class RefEmbeddingLookupWorkload(RefWorkload[EmbeddingLookupDescriptor]):
    types = QUANTIZED

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return None if layer.outputs[0].dtype.kind == "f" else "it gives floats"

    def configure(self) -> None:
        assert self.input.quantization is not None
        shape = self.input.shape[:1] + (1,) * (self.input.rank - 1)
        self._scales, self._zeros = (np.broadcast_to(a, shape) for a in self.input.quantization.arrays(len(shape)))

    def compute(self, table: Array, ids: Array) -> Array:
        ids = require_within(ids, len(table))
        return (table[ids] - self._zeros[ids]) * self._scales[ids]


class RefGatherSlicesWorkload(RefWorkload[GatherSlicesDescriptor]):
    def compute(self, x: Array, starts: Array) -> Array:
        descriptor, sizes = self.descriptor, self.descriptor.slice_sizes
        corners = slice_corners(starts, descriptor.index_vector_dim, descriptor.start_index_map, x.ndim)
        corners = np.clip(corners, 0, np.subtract(x.shape, sizes, dtype=np.int64))
        window = [size for axis, size in enumerate(sizes) if axis not in descriptor.collapsed_slice_dims]
        slices = x[slice_positions(corners, sizes)].reshape(*corners.shape[:-1], *window)
        return np.moveaxis(slices, range(-len(window), 0), descriptor.offset_dims)


class RefReverseSequenceWorkload(RefWorkload[ReverseSequenceDescriptor]):
    def compute(self, x: Array, lengths: Array) -> Array:
        axes = self.descriptor.batch_axis, self.descriptor.sequence_axis
        x = np.moveaxis(x, axes, (0, 1))
        steps, lengths = np.arange(x.shape[1]), require_within(lengths, x.shape[1] + 1)[:, None]
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        return np.moveaxis(x[np.arange(len(x))[:, None], sources], (0, 1), axes)


def slice_corners(starts: Array, vector_axis: int, axes: Shape, rank: int) -> Array:
    """StableHLO's start indices as [batch..., rank]: each slice's first position along every axis."""
    vectors = starts[..., None] if vector_axis == starts.ndim else np.moveaxis(starts, vector_axis, -1)
    corners = np.zeros((*vectors.shape[:-1], rank), np.int64)
    corners[..., list(axes)] = vectors
    return corners


def slice_positions(corners: Array, sizes: Shape) -> tuple[Array, ...]:
    """For each axis, the positions of all slices' elements. They broadcast to [batch..., sizes...]."""
    grid, shape = np.indices(sizes, sparse=True), corners.shape[:-1] + (1,) * len(sizes)
    return tuple(corners[..., axis].reshape(shape) + at for axis, at in enumerate(grid))
