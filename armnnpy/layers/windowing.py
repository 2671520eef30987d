"""Layers that spread elements out or slide a window over every axis, and the Fourier transform."""

from collections.abc import Sequence

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import Pads, require_same_type
from armnnpy.layers.reduction import ReduceOperation
from armnnpy.tensor import Shape, TensorInfo


@frozen
class DilateDescriptor(Descriptor):
    """Spaces the elements `dilations` apart, then adds `pads`, with `value` in the gaps. Negative pads crop."""

    dilations: tuple[int, ...]
    pads: Pads = ()

    def places(self, shape: Shape) -> list[tuple[int, range, range]]:
        """For each axis: the output's size, the input indices that are kept, and where they go."""
        require(len(self.dilations) == len(shape) == len(self.pads or shape), "it needs parameters for each axis")
        require(min(self.dilations, default=1) >= 1, "the dilations must be at least 1")
        places = []
        for size, step, (before, after) in zip(shape, self.dilations, self.pads or [(0, 0)] * len(shape)):
            extent = max(max((size - 1) * step + 1, 0) + before + after, 0)
            kept = range(size)[max(-(before // step), 0) : max(-((before - extent) // step), 0)]
            places.append((extent, kept, range(before + kept.start * step, before + kept.stop * step, step)))
        return places

    def infer(self, x: TensorInfo, value: TensorInfo) -> TensorInfo:
        require_same_type(x, value)
        require(value.size == 1, f"it fills with one value, not {value.size}")
        return x.with_shape(extent for extent, _, _ in self.places(x.shape))


@frozen
class ReduceWindowDescriptor(Descriptor):
    """Folds `initial` and the elements of each window. `input_dilations` and `pads` first act as in Dilate."""

    operation: ReduceOperation
    window: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    input_dilations: tuple[int, ...] = ()
    pads: Pads = ()

    @property
    def spreading(self) -> DilateDescriptor:
        return DilateDescriptor(self.input_dilations or (1,) * len(self.window), self.pads)

    def intermediates(self, inputs: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        return [self.spreading.infer(*inputs)]

    def infer(self, x: TensorInfo, initial: TensorInfo) -> TensorInfo:
        require(self.operation in ("sum", "prod", "max", "min", "any", "all"), f"it has no {self.operation}")
        fields = self.window, self.strides, self.dilations
        require(all(len(f) == x.rank and min(f, default=1) >= 1 for f in fields), "each axis needs positive parameters")
        axes = zip(self.spreading.infer(x, initial).shape, *fields)
        return x.with_shape(max((size - (count - 1) * gap - 1) // stride + 1, 0) for size, count, stride, gap in axes)


@frozen
class Rfft2dDescriptor(Descriptor):
    """`numpy.fft.rfft2` of the last two axes, cropped or padded with zeros to `length`."""

    length: tuple[int, int]

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(x.rank >= 2 and min(self.length) >= 1, "it needs two axes, and lengths of at least 1")
        return TensorInfo((*x.shape[:-2], self.length[0], self.length[1] // 2 + 1), "complex64")
