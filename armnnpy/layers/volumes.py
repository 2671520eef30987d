"""Convolution and pooling over depth, height and width."""

from collections.abc import Sequence

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import NO_CLAMP, Clamp, DataLayout, Padding, Pads, Window, require_rank
from armnnpy.layers.convolution import check_parameters, transposed_window
from armnnpy.layers.pooling import PoolingAlgorithm, pooling_window
from armnnpy.tensor import TensorInfo


@frozen
class Convolution3dDescriptor(Descriptor):
    """A 3D convolution. Triples are (depth, height, width), and weights are [depth, height, width, in, out]."""

    weight_inputs = (1, 2)

    stride: tuple[int, int, int] = (1, 1, 1)
    padding: Padding | Pads = Padding.VALID
    dilation: tuple[int, int, int] = (1, 1, 1)
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def window(self, x: TensorInfo, weights: TensorInfo) -> Window:
        extent = self.layout.to_nhwc(x.shape)[1:4]
        return Window.over(extent, weights.shape[:3], self.stride, self.dilation, self.padding)

    def intermediates(self, inputs: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        return [self.window(*inputs[:2]).padded(inputs[0], self.layout)]

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        require_rank(x, 5)
        require_rank(weights, 5, "the weights")
        channels, (depth, count) = self.layout.to_nhwc(x.shape)[4], weights.shape[3:]
        require(depth == channels, f"weights of depth {depth} do not fit {channels} channels")
        check_parameters(weights, 4, bias)
        return x.with_shape(self.layout.from_nhwc((x.shape[0], *self.window(x, weights).output, count)))


@frozen
class TransposeConvolution3dDescriptor(Descriptor):
    """A transposed 3D convolution. Channels are last, and weights are [depth, height, width, out, in]."""

    weight_inputs = (1, 2)

    output_shape: tuple[int, ...]
    stride: tuple[int, int, int] = (1, 1, 1)
    padding: Padding | Pads = Padding.VALID
    dilation: tuple[int, int, int] = (1, 1, 1)
    activation: Clamp = NO_CLAMP

    def window(self, x: TensorInfo, weights: TensorInfo) -> Window:
        size = weights.shape[:3]
        return transposed_window(x.shape[1:4], self.output_shape[1:4], size, self.stride, self.dilation, self.padding)

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        require_rank(x, 5)
        require_rank(weights, 5, "the weights")
        require(len(self.output_shape) == 5, "the output shape must have 5 sizes")
        require(weights.shape[4] == x.shape[4], f"weights of depth {weights.shape[4]} do not fit {x.shape[4]} channels")
        check_parameters(weights, 3, bias)
        shape = (x.shape[0], *self.output_shape[1:4], weights.shape[3])
        require(self.output_shape == shape, f"its output is fixed as {self.output_shape}, but would be {shape}")
        self.window(x, weights)
        return x.with_shape(shape)


@frozen
class Pooling3dDescriptor(Descriptor):
    """3D pooling. Triples are (depth, height, width), and `size=None` pools it all. Padding is never a value."""

    algorithm: PoolingAlgorithm
    size: tuple[int, int, int] | None = None
    stride: tuple[int, int, int] = (1, 1, 1)
    padding: Padding | Pads = Padding.VALID
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def window(self, x: TensorInfo) -> Window:
        return pooling_window(x, self.layout, self.size, self.stride, self.padding)

    def infer(self, x: TensorInfo) -> TensorInfo:
        window = self.window(x)
        return x.with_shape(self.layout.from_nhwc((x.shape[0], *window.output, self.layout.to_nhwc(x.shape)[4])))
