"""Layers whose output is a strided walk over their input."""

import math

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import (
    DataLayout,
    broadcast_shapes,
    normalize_axes,
    normalize_axis,
    require_rank,
    require_valid_shape,
)
from armnnpy.layers.walk import Walk
from armnnpy.sizes import Span
from armnnpy.tensor import Quantization, Shape, TensorInfo


@frozen
class RearrangingDescriptor(Descriptor):
    """A layer that is a strided copy. Backends treat all subclasses alike, and the optimizer merges chains of them."""

    takes_strings = True

    def walk(self, shape: Shape) -> Walk:
        """The offset and strides with which the layer reads an input of this shape."""
        raise NotImplementedError


@frozen
class TransposeDescriptor(RearrangingDescriptor):
    """Output axis `i` is input axis `permutation[i]`, as in numpy."""

    permutation: tuple[int, ...]

    def order(self, rank: int) -> Shape:
        order = tuple(normalize_axis(axis, rank) for axis in self.permutation)
        require(sorted(order) == list(range(rank)), f"{self.permutation} is not a permutation of {rank} axes")
        return order

    def walk(self, shape: Shape) -> Walk:
        return Walk.over(shape, order=self.order(len(shape)))

    def infer(self, x: TensorInfo) -> TensorInfo:
        order, quantization = self.order(x.rank), x.quantization
        if quantization is not None and quantization.axis is not None:
            quantization = Quantization(quantization.scale, quantization.zero_point, order.index(quantization.axis))
        return TensorInfo((x.shape[axis] for axis in order), x.dtype, quantization)


@frozen
class PermuteDescriptor(TransposeDescriptor):
    """Input axis `i` becomes output axis `permutation[i]`: the inverse of numpy's convention."""

    def order(self, rank: int) -> Shape:
        return tuple(map(super().order(rank).index, range(rank)))


@frozen
class SlicingDescriptor(RearrangingDescriptor):
    def picks(self, shape: Shape) -> list[Span]:
        """The indices that the slice keeps along each axis."""
        raise NotImplementedError

    def walk(self, shape: Shape) -> Walk:
        return Walk.over(shape, dict(enumerate(self.picks(shape))))

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(pick.count for pick in self.picks(x.shape))


@frozen
class SliceDescriptor(SlicingDescriptor):
    """`size` elements from `begin` along each axis. A size of -1 takes the rest."""

    begin: tuple[int, ...]
    size: tuple[int, ...]

    def picks(self, shape: Shape) -> list[Span]:
        require(len(self.begin) == len(self.size) == len(shape), f"begin and size need {len(shape)} values each")
        picks = [Span(at, limit - at if n == -1 else n) for at, n, limit in zip(self.begin, self.size, shape)]
        fits = all(0 <= pick.start <= pick.stop <= limit for pick, limit in zip(picks, shape))
        require(fits, f"a slice of size {self.size} from {self.begin} is out of range")
        return picks


@frozen
class StridedSliceDescriptor(SlicingDescriptor):
    """numpy's basic indexing. Bit `i` of a mask is about entry `i`. With `offset`, `end` counts from `begin`."""

    begin: tuple[int, ...]
    end: tuple[int, ...]
    stride: tuple[int, ...]
    begin_mask: int = 0
    end_mask: int = 0
    shrink_axis_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    offset: bool = False

    def picks(self, shape: Shape) -> list[Span]:
        return self._resolve(shape)[0]

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(self._resolve(x.shape)[1])

    def _resolve(self, shape: Shape) -> tuple[list[Span], list[int]]:
        count = len(self.begin)
        require(len(self.end) == len(self.stride) == count, "begin, end and stride must have one length")
        ellipses = [i for i in range(count) if self.ellipsis_mask >> i & 1]
        require(len(ellipses) <= 1, "it has more than one ellipsis")
        spare = len(shape) - sum(not (self.ellipsis_mask | self.new_axis_mask) >> i & 1 for i in range(count))
        require(spare >= 0, f"it has too many indices for rank {len(shape)}")
        picks: list[Span] = []
        sizes: list[int] = []
        for entry in range(count + (not ellipses)):
            if entry in ellipses or entry == count:
                sizes += shape[len(picks) : len(picks) + spare]
                picks += [Span(0, size) for size in shape[len(picks) : len(picks) + spare]]
            elif self.new_axis_mask >> entry & 1:
                sizes.append(1)
            else:
                picks.append(self._pick(entry, shape[len(picks)]))
                sizes += [] if self.shrink_axis_mask >> entry & 1 else [picks[-1].count]
        return picks, sizes

    def _pick(self, entry: int, size: int) -> Span:
        begin, stride = self.begin[entry], self.stride[entry]
        require(stride != 0, "a stride is 0")
        start = None if self.begin_mask >> entry & 1 else begin
        if self.shrink_axis_mask >> entry & 1:
            index = 0 if start is None else start
            require(-size <= index < size, f"index {index} is out of range for size {size}")
            return Span(index + size if index < 0 else index, 1)
        origin = Span.slicing(size, start, None, stride).start if self.offset else 0
        stop = None if self.end_mask >> entry & 1 else origin + self.end[entry]
        return Span.slicing(size, start, stop, stride)


@frozen
class ReverseV2Descriptor(SlicingDescriptor):
    """Reverses the order of the elements along these axes."""

    axis: tuple[int, ...]

    def picks(self, shape: Shape) -> list[Span]:
        axes = normalize_axes(self.axis, len(shape))
        return [Span.slicing(size, None, None, -1 if axis in axes else 1) for axis, size in enumerate(shape)]


@frozen
class BroadcastToDescriptor(RearrangingDescriptor):
    shape: tuple[int, ...]

    def walk(self, shape: Shape) -> Walk:
        padded = Walk.over((1,) * (len(self.shape) - len(shape)) + shape)
        strides = [stride if size > 1 else 0 for size, stride in zip(padded.shape, padded.strides)]
        return Walk(self.shape, tuple(strides))

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_valid_shape(self.shape)
        require(broadcast_shapes(x.shape, self.shape) == self.shape, f"it does not broadcast to {self.shape}")
        return x.with_shape(self.shape)


@frozen
class TileDescriptor(RearrangingDescriptor):
    multiples: tuple[int, ...]

    def walk(self, shape: Shape) -> Walk:
        sizes = tuple(size for pair in zip(self.multiples, shape) for size in pair)
        return Walk(sizes, tuple(step for stride in Walk.over(shape).strides for step in (0, stride)))

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(len(self.multiples) == x.rank, f"it needs {x.rank} multiples, not {len(self.multiples)}")
        require(all(count >= 0 for count in self.multiples), "the multiples must not be negative")
        return x.with_shape(map(math.prod, zip(x.shape, self.multiples)))


@frozen
class ChannelShuffleDescriptor(RearrangingDescriptor):
    """Takes `axis` as `groups` runs of equal length, and interleaves them."""

    groups: int
    axis: int = -1

    def walk(self, shape: Shape) -> Walk:
        axis = self.axis % len(shape)
        split = math.prod(shape[:axis]), self.groups, shape[axis] // self.groups, math.prod(shape[axis + 1 :])
        return Walk.over(split, order=(0, 2, 1, 3))

    def infer(self, x: TensorInfo) -> TensorInfo:
        size = x.shape[normalize_axis(self.axis, x.rank)]
        require(self.groups > 0 and size % self.groups == 0, f"{size} channels do not make {self.groups} groups")
        return x.with_shape(x.shape)


@frozen
class SpaceToDepthDescriptor(RearrangingDescriptor):
    """Each square block of pixels becomes one pixel, with the channels of all of them."""

    block_size: int
    layout: DataLayout = DataLayout.NHWC

    def walk(self, shape: Shape) -> Walk:
        (batch, height, width, channels), block = self.layout.to_nhwc(shape), self.block_size
        space = height // block, block, width // block, block
        if self.layout is DataLayout.NHWC:
            return Walk.over((batch, *space, channels), order=(0, 1, 3, 2, 4, 5))
        return Walk.over((batch, channels, *space), order=(0, 3, 5, 1, 2, 4))

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_rank(x, 4)
        (batch, height, width, channels), block = self.layout.to_nhwc(x.shape), self.block_size
        require(block > 0 and height % block == width % block == 0, f"blocks of {block} do not tile the image")
        return x.with_shape(self.layout.from_nhwc((batch, height // block, width // block, channels * block**2)))


@frozen
class DepthToSpaceDescriptor(RearrangingDescriptor):
    """The inverse of SpaceToDepth."""

    block_size: int
    layout: DataLayout = DataLayout.NHWC

    def walk(self, shape: Shape) -> Walk:
        (batch, height, width, channels), block = self.layout.to_nhwc(shape), self.block_size
        depth = block, block, channels // block**2
        if self.layout is DataLayout.NHWC:
            return Walk.over((batch, height, width, *depth), order=(0, 1, 3, 2, 4, 5))
        return Walk.over((batch, *depth, height, width), order=(0, 3, 4, 1, 5, 2))

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_rank(x, 4)
        (batch, height, width, channels), block = self.layout.to_nhwc(x.shape), self.block_size
        require(block > 0 and channels % block**2 == 0, f"{channels} channels do not fill blocks of {block}")
        return x.with_shape(self.layout.from_nhwc((batch, height * block, width * block, channels // block**2)))


@frozen
class StridedCopyDescriptor(RearrangingDescriptor):
    """What the optimizer makes of a chain of rearrangements. It keeps the type name of the last one."""

    origin: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    shape: tuple[int, ...]

    @property
    def layer_type(self) -> str:
        return self.origin

    def walk(self, shape: Shape) -> Walk:
        return Walk(self.sizes, self.strides, self.offset)

    def infer(self, x: TensorInfo) -> TensorInfo:
        return x.with_shape(self.shape)
