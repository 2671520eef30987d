"""Layers that slice, reorder or repeat elements."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from armnnpy.backends.ref.numerics import as_slice
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers import (
    BroadcastToDescriptor,
    ChannelShuffleDescriptor,
    DepthToSpaceDescriptor,
    SpaceToDepthDescriptor,
    TileDescriptor,
    TransposeDescriptor,
)
from armnnpy.layers.any_rank import ExpandDescriptor
from armnnpy.layers.rearranging import SlicingDescriptor, StridedCopyDescriptor
from armnnpy.tensor import Array

_AXES = (0, 1, 2, 3)


class RefTransposeWorkload(RefWorkload[TransposeDescriptor]):
    def compute(self, x: Array) -> Array:
        return x.transpose(self.descriptor.order(x.ndim))


class RefSliceWorkload(RefWorkload[SlicingDescriptor]):
    def configure(self) -> None:
        self._index = tuple(as_slice(range(p.start, p.stop, p.step)) for p in self.descriptor.picks(self.input.shape))

    def compute(self, x: Array) -> Array:
        return x[self._index]


class RefExpandWorkload(RefWorkload[ExpandDescriptor]):
    def compute(self, x: Array) -> Array:
        return np.broadcast_to(x, self.output.shape)


class RefBroadcastToWorkload(RefWorkload[BroadcastToDescriptor]):
    def compute(self, x: Array) -> Array:
        return np.broadcast_to(x, self.output.shape)


class RefTileWorkload(RefWorkload[TileDescriptor]):
    def compute(self, x: Array) -> Array:
        return np.tile(x, self.descriptor.multiples)


class RefChannelShuffleWorkload(RefWorkload[ChannelShuffleDescriptor]):
    def compute(self, x: Array) -> Array:
        axis = self.descriptor.axis % x.ndim
        return np.stack(np.split(x, self.descriptor.groups, axis), axis + 1)


class RefSpaceToDepthWorkload(RefWorkload[SpaceToDepthDescriptor]):
    def compute(self, x: Array) -> Array:
        layout, block = self.descriptor.layout, self.descriptor.block_size
        batch, height, width, _ = shape = layout.to_nhwc(self.output.shape)
        blocks = x.transpose(layout.to_nhwc(_AXES)).reshape(batch, height, block, width, block, shape[3] // block**2)
        return blocks.swapaxes(2, 3).reshape(shape).transpose(layout.from_nhwc(_AXES))


class RefDepthToSpaceWorkload(RefWorkload[DepthToSpaceDescriptor]):
    def compute(self, x: Array) -> Array:
        layout, block = self.descriptor.layout, self.descriptor.block_size
        x, shape = x.transpose(layout.to_nhwc(_AXES)), layout.to_nhwc(self.output.shape)
        blocks = x.reshape(*x.shape[:3], block, block, shape[3])
        return blocks.swapaxes(2, 3).reshape(shape).transpose(layout.from_nhwc(_AXES))


class RefStridedCopyWorkload(RefWorkload[StridedCopyDescriptor]):
    def compute(self, x: Array) -> Array:
        shape, strides, offset = self.descriptor.walk(x.shape)
        return as_strided(x.ravel()[offset:], shape, [stride * x.itemsize for stride in strides], writeable=False)
