"""Pieces that several layer families share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from armnnpy.descriptor import require
from armnnpy.errors import InvalidArgumentError
from armnnpy.sizes import is_fixed, maximum
from armnnpy.tensor import Shape, TensorInfo
from armnnpy.utils.integers import ceil_div


class DataLayout(StrEnum):
    NHWC = "nhwc"
    NCHW = "nchw"

    def to_nhwc(self, shape: Shape) -> Shape:
        return shape if self is DataLayout.NHWC else (shape[0], *shape[2:], shape[1])

    def from_nhwc(self, shape: Shape) -> Shape:
        return shape if self is DataLayout.NHWC else (shape[0], shape[-1], *shape[1:-1])


class IndexType(StrEnum):
    INT32 = "int32"
    INT64 = "int64"


class Padding(StrEnum):
    SAME = "same"
    VALID = "valid"


Pads: TypeAlias = tuple[tuple[int, int], ...]
"""The padding before and after each axis."""


@dataclass(frozen=True)
class Clamp:
    """A fused activation: real bounds on a layer's result. `Clamp(0)` is ReLU and `Clamp(0, 6)` is ReLU6."""

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise InvalidArgumentError(f"A clamp needs low <= high, not {self.low} and {self.high}.")

    def __bool__(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    def __str__(self) -> str:
        return f"{self.low:g},{self.high:g}"


NO_CLAMP = Clamp()


@dataclass(frozen=True)
class Window:
    """A sliding window with its padding resolved. Each field has one entry for each spatial axis."""

    size: Shape
    stride: Shape
    dilation: Shape
    pads: Pads
    output: Shape

    @staticmethod
    def over(extent: Shape, size: Shape, stride: Shape, dilation: Shape, padding: Padding | Pads) -> "Window":
        is_positive = all(number >= 1 for number in (*size, *stride, *dilation))
        require(is_positive, "window sizes, strides and dilations must be at least 1")
        reach = [(k - 1) * d + 1 for k, d in zip(size, dilation)]
        if isinstance(padding, Padding):
            needed = [maximum(r - 1 - (n - 1) % s, 0) for r, n, s in zip(reach, extent, stride)]
            pads = tuple((total // 2, total - total // 2) if padding is Padding.SAME else (0, 0) for total in needed)
        else:
            pads = padding
            require(len(pads) == len(extent), f"the padding needs a pair for each of {len(extent)} spatial axes")
            require(all(pad >= 0 for pair in pads for pad in pair), "the padding must not be negative")
        if padding is Padding.SAME:
            output = tuple(map(ceil_div, extent, stride))
        else:
            output = tuple((n + sum(p) - r) // s + 1 for n, p, r, s in zip(extent, pads, reach, stride))
        require(all(count >= 0 for count in output), f"a window that spans {tuple(reach)} does not fit in {extent}")
        # A step that is never taken may be absurd, and must not reach address arithmetic.
        stride = tuple(min(s, maximum(n + sum(p), 2)) for s, n, p in zip(stride, extent, pads))
        dilation = tuple(d if k > 1 else 1 for k, d in zip(size, dilation))
        return Window(size, stride, dilation, pads, output)

    def details(self) -> dict[str, str]:
        """A 2D window under Arm NN's keys."""
        (top, bottom), (left, right) = self.pads
        pairs = {"Stride(X,Y)": self.stride, "Dilation(X,Y)": self.dilation, "Size(X,Y)": self.size}
        details = {key: f"({across},{down})" for key, (down, across) in pairs.items()}
        return {"Padding(T,L,B,R)": f"({top},{left},{bottom},{right})", **details}

    def padded(self, x: TensorInfo, layout: DataLayout) -> TensorInfo:
        images, *extent, channels = layout.to_nhwc(x.shape)
        return x.with_shape((images, *(n + sum(pair) for n, pair in zip(extent, self.pads)), channels))

    def trimmed(self, extent: Shape) -> "Window":
        """This undilated window, less the taps that fall in the padding at every output position."""
        if not is_fixed(*extent):
            return self
        sizes, pads = [], []
        for n, size, stride, (before, after), count in zip(extent, self.size, self.stride, self.pads, self.output):
            lead = max(before - (count - 1) * stride, 0) if count else 0
            tail = max(size - before - n, 0) if count else 0
            sizes.append(size - lead - tail)
            pads.append((before - lead, after - tail))
        return Window(tuple(sizes), self.stride, self.dilation, tuple(pads), self.output)


def normalize_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(axes: Iterable[int] | None, rank: int) -> Shape:
    """The axes, sorted, distinct and not negative. None means all."""
    return tuple(range(rank)) if axes is None else tuple(sorted({normalize_axis(axis, rank) for axis in axes}))


def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    sizes = [set(column) - {1} for column in zip(*padded)]
    require(all(len(column) <= 1 for column in sizes), f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
    return tuple(column.pop() if column else 1 for column in sizes)


def require_rank(info: TensorInfo, rank: int, role: str = "the input") -> None:
    require(info.rank == rank, f"{role} must have rank {rank}, not {info.rank}")


def require_valid_shape(shape: Shape) -> None:
    require(all(size >= 0 for size in shape), f"{shape} is not a valid shape")


def require_indices(info: TensorInfo) -> None:
    require(info.dtype.kind in "iu", f"indices must be integers, not {info.dtype}")


def require_same_type(*infos: TensorInfo) -> None:
    types = list(dict.fromkeys(str(info.dtype) for info in infos))
    require(len(types) == 1, f"its inputs must have one type, not {' and '.join(types)}")
