"""Layers that join, split and pad tensors."""

import itertools
import math
from enum import StrEnum, auto

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import DataLayout, Pads, normalize_axis, require_same_type
from armnnpy.sizes import Span
from armnnpy.tensor import Shape, TensorInfo


class PaddingMode(StrEnum):
    CONSTANT = auto()
    REFLECT = auto()
    SYMMETRIC = auto()


@frozen
class PadDescriptor(Descriptor):
    """Adds (before, after) elements along each axis. `value` is a stored value; None stands for real zero.

    The modes are those of `numpy.pad`.
    """

    pads: Pads
    value: float | None = None
    mode: PaddingMode = PaddingMode.CONSTANT

    def stored_value(self, output: TensorInfo) -> float:
        return output.zero_point if self.value is None else self.value

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_pads(self.pads, x.rank)
        require_storable(self.stored_value(x), x)
        if self.mode is not PaddingMode.CONSTANT:
            room = [max(size - (self.mode is PaddingMode.REFLECT), 0) for size in x.shape]
            require(all(max(pair) <= most for pair, most in zip(self.pads, room)), "the padding outgrows the input")
        return x.with_shape(size + sum(pair) for size, pair in zip(x.shape, self.pads))


@frozen
class ConcatDescriptor(Descriptor):
    """Joins tensors along an axis. 8-bit ones whose quantization is not the output's are converted to it."""

    axis: int

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        require_same_type(first, *others)
        axis = normalize_axis(self.axis, first.rank) if first.rank else 0
        shapes = [x.shape or (1,) for x in (first, *others)]  # scalars join into a vector, as in LiteRT
        rests = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}
        require(len(rests) == 1, f"the shapes may differ only along axis {axis}")
        return first.with_shape(_resized(shapes[0], axis, sum(shape[axis] for shape in shapes)))


@frozen
class StackDescriptor(Descriptor):
    """Joins tensors of one shape along a new axis."""

    axis: int = 0

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        require_same_type(first, *others)
        require(all(x.shape == first.shape for x in others), "the inputs must have one shape")
        axis = normalize_axis(self.axis, first.rank + 1)
        return first.with_shape((*first.shape[:axis], 1 + len(others), *first.shape[axis:]))


@frozen
class SplittingDescriptor(Descriptor):
    axis: int

    @property
    def layer_type(self) -> str:
        return "Splitter"

    def parts(self, size: int) -> list[Span]:
        """Each output's indices along an axis of this size."""
        raise NotImplementedError


@frozen
class SplitterDescriptor(SplittingDescriptor):
    """Cuts an axis into `count` equal parts, or into parts of these `sizes`, where one -1 takes what is left."""

    count: int = 0
    sizes: tuple[int, ...] = ()

    def parts(self, size: int) -> list[Span]:
        if self.sizes:
            require(self.sizes.count(-1) <= 1, "only one size may be -1")
            sizes = [size - sum(self.sizes) - 1 if part == -1 else part for part in self.sizes]
            require(
                all(part >= 0 for part in sizes) and sum(sizes) == size,
                f"the sizes {self.sizes} do not add up to {size}",
            )
        else:
            require(self.count > 0 and size % self.count == 0, f"{size} does not split into {self.count} equal parts")
            sizes = [size // self.count] * self.count
        return [Span(end - part, part) for part, end in zip(sizes, itertools.accumulate(sizes))]

    def infer(self, x: TensorInfo) -> list[TensorInfo]:
        axis = normalize_axis(self.axis, x.rank)
        return [x.with_shape(_resized(x.shape, axis, part.count)) for part in self.parts(x.shape[axis])]


@frozen
class UnstackDescriptor(SplittingDescriptor):
    """One output for each of the `count` indices of an axis, without that axis."""

    count: int

    def parts(self, size: int) -> list[Span]:
        return [Span(index, 1) for index in range(size)]

    def infer(self, x: TensorInfo) -> list[TensorInfo]:
        axis = normalize_axis(self.axis, x.rank)
        require(x.shape[axis] == self.count > 0, f"axis {axis} has size {x.shape[axis]}, not {self.count}")
        return [x.with_shape(x.shape[:axis] + x.shape[axis + 1 :])] * self.count


@frozen
class SpaceToBatchNdDescriptor(Descriptor):
    """Pads the spatial axes with real zeros, then makes a batch of each position within a block."""

    block_shape: tuple[int, ...]
    pads: Pads
    layout: DataLayout = DataLayout.NHWC

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, space, rest = _split_spatial(x, self.block_shape, self.pads, self.layout)
        padded = [size + sum(pair) for size, pair in zip(space, self.pads)]
        require(not any(n % block for n, block in zip(padded, self.block_shape)), "the blocks do not tile the input")
        space = tuple(size // block for size, block in zip(padded, self.block_shape))
        return x.with_shape(self.layout.from_nhwc((batch * math.prod(self.block_shape), *space, *rest)))


@frozen
class BatchToSpaceNdDescriptor(Descriptor):
    """The inverse of SpaceToBatchNd."""

    block_shape: tuple[int, ...]
    crops: Pads
    layout: DataLayout = DataLayout.NHWC

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, space, rest = _split_spatial(x, self.block_shape, self.crops, self.layout)
        count = math.prod(self.block_shape)
        require(batch % count == 0, f"a batch of {batch} does not fill blocks of {count}")
        space = tuple(size * block - sum(pair) for size, block, pair in zip(space, self.block_shape, self.crops))
        require(all(size >= 0 for size in space), "the crops outgrow the input")
        return x.with_shape(self.layout.from_nhwc((batch // count, *space, *rest)))


def require_storable(value: object, info: TensorInfo) -> None:
    require(isinstance(value, int | float | complex), f"the value must be a number, not {value!r}")
    require(info.dtype.kind == "c" or not isinstance(value, complex), f"{value} is not a {info.dtype} value")
    if info.dtype.kind in "iu" and isinstance(value, int | float):
        span = 256**info.dtype.itemsize
        lowest = 0 if info.dtype.kind == "u" else -span // 2
        require(lowest <= value < lowest + span, f"{value} is outside the range of {info.dtype}")


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _check_pads(pads: Pads, count: int) -> None:
    require(len(pads) == count, f"it needs {count} pairs of paddings, not {len(pads)}")
    require(all(pad >= 0 for pair in pads for pad in pair), "the padding must not be negative")


def _split_spatial(x: TensorInfo, blocks: Shape, pads: Pads, layout: DataLayout) -> tuple[int, Shape, Shape]:
    require(blocks and min(blocks) >= 1, "it needs block sizes of at least 1")
    require(x.rank > len(blocks), f"rank {x.rank} has no room for a batch and {len(blocks)} spatial axes")
    _check_pads(pads, len(blocks))
    shape = layout.to_nhwc(x.shape)
    return shape[0], shape[1 : 1 + len(blocks)], shape[1 + len(blocks) :]
