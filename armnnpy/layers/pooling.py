"""Pooling layers."""

from collections.abc import Sequence
from enum import StrEnum

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import NO_CLAMP, Clamp, DataLayout, Padding, Pads, Window, require_rank
from armnnpy.tensor import Shape, TensorInfo


class PoolingAlgorithm(StrEnum):
    MAX = "max"
    AVERAGE = "average"
    L2 = "l2"


@frozen
class Pooling2dDescriptor(Descriptor):
    """2D pooling. Pairs are (height, width), and `size=None` pools each whole plane. Padding is never a value."""

    algorithm: PoolingAlgorithm
    size: tuple[int, int] | None = None
    stride: tuple[int, int] = (1, 1)
    padding: Padding | Pads = Padding.VALID
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def window(self, x: TensorInfo) -> Window:
        return pooling_window(x, self.layout, self.size, self.stride, self.padding)

    def geometry(self, inputs: Sequence[TensorInfo]) -> dict[str, str]:
        return self.window(inputs[0]).details()

    def infer(self, x: TensorInfo) -> TensorInfo:
        window = self.window(x)
        return x.with_shape(self.layout.from_nhwc((x.shape[0], *window.output, self.layout.to_nhwc(x.shape)[3])))


def pooling_window(
    x: TensorInfo, layout: DataLayout, size: Shape | None, stride: Shape, padding: Padding | Pads
) -> Window:
    require_rank(x, len(stride) + 2)
    extent = layout.to_nhwc(x.shape)[1:-1]
    window = Window.over(extent, size or extent, stride, (1,) * len(stride), padding)
    fits = all(pad < size for pads, size in zip(window.pads, window.size) for pad in pads)
    require(fits, "the padding must be smaller than the window")
    return window.trimmed(extent) if all(extent) else window
