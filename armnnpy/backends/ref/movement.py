"""Layers that join, split, pad or reshape tensors."""

import numpy as np

from armnnpy.backends.ref.numerics import store
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers import (
    BatchToSpaceNdDescriptor,
    ConcatDescriptor,
    PadDescriptor,
    PaddingMode,
    SpaceToBatchNdDescriptor,
    StackDescriptor,
)
from armnnpy.layers.movement import SplittingDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.quantization.multipliers import concatenation_line, round_away
from armnnpy.tensor import Array, TensorInfo


class RefReshapeWorkload(RefWorkload[ReshapingDescriptor]):
    def compute(self, x: Array) -> Array:
        return x.reshape(self.output.shape)


class RefPadWorkload(RefWorkload[PadDescriptor]):
    needs_one_scale = True

    def compute(self, x: Array) -> Array:
        pads, mode = self.descriptor.pads, self.descriptor.mode
        if mode is not PaddingMode.CONSTANT and x.ndim:
            return np.pad(x, pads, "reflect" if mode is PaddingMode.REFLECT else "symmetric")
        padded = np.full(self.output.shape, self.descriptor.stored_value(self.output), x.dtype)
        padded[tuple(slice(before, before + size) for (before, _), size in zip(pads, x.shape))] = x
        return padded


class RefConcatWorkload(RefWorkload[ConcatDescriptor]):
    needs_one_scale = True

    def compute(self, *parts: Array) -> Array:
        converted = [np.atleast_1d(self._converted(x, info)) for x, info in zip(parts, self.inputs)]
        return np.concatenate(converted, self.descriptor.axis if self.input.rank else 0)

    def _converted(self, x: Array, info: TensorInfo) -> Array:
        line = concatenation_line(info, self.output)
        if line is None:
            return x
        return store(round_away(x.astype(np.float32) * line[0] + line[1]), self.output).astype(x.dtype)


class RefStackWorkload(RefWorkload[StackDescriptor]):
    def compute(self, *parts: Array) -> Array:
        return np.stack(parts, self.descriptor.axis)


class RefSplitterWorkload(RefWorkload[SplittingDescriptor]):
    def configure(self) -> None:
        self._starts = [part.start for part in self.descriptor.parts(self.input.shape[self.descriptor.axis])]

    def compute(self, x: Array) -> list[Array]:
        return np.split(x, self._starts[1:], self.descriptor.axis)


class RefSpaceToBatchNdWorkload(RefWorkload[SpaceToBatchNdDescriptor]):
    needs_one_scale = True

    def compute(self, x: Array) -> Array:
        layout, blocks, axes = self.descriptor.layout, self.descriptor.block_shape, tuple(range(x.ndim))
        pads = [(0, 0), *self.descriptor.pads, *[(0, 0)] * (x.ndim - 1 - len(blocks))]
        x = np.pad(x.transpose(layout.to_nhwc(axes)), pads, constant_values=self.output.zero_point)
        batches = [x[:, *(slice(at, None, n) for at, n in zip(phase, blocks))] for phase in np.ndindex(blocks)]
        return np.concatenate(batches).transpose(layout.from_nhwc(axes))


class RefBatchToSpaceNdWorkload(RefWorkload[BatchToSpaceNdDescriptor]):
    def compute(self, x: Array) -> Array:
        layout, blocks, axes = self.descriptor.layout, self.descriptor.block_shape, tuple(range(x.ndim))
        x = x.transpose(layout.to_nhwc(axes))
        shape, count = layout.to_nhwc(self.output.shape), len(blocks)
        spread = np.moveaxis(x.reshape(*blocks, shape[0], *x.shape[1:]), range(count), range(2, 2 * count + 1, 2))
        whole = spread.reshape(shape[0], *np.multiply(x.shape[1 : count + 1], blocks), *shape[count + 1 :])
        kept = (slice(before, before + size) for (before, _), size in zip(self.descriptor.crops, shape[1:]))
        return whole[:, *kept].transpose(layout.from_nhwc(axes))
