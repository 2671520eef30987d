"""Layers that multiply by weights: convolutions and fully connected."""

from collections.abc import Sequence

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import NO_CLAMP, Clamp, DataLayout, Padding, Pads, Window, require_rank
from armnnpy.tensor import Shape, TensorInfo


@frozen
class SlidingDescriptor(Descriptor):
    """What the 2D convolutions share. Pairs are (height, width); explicit padding is ((top, bottom), (left, right)).

    With `ties_to_even`, integer sums are rescaled as in ONNX, and not as in TFLite.
    """

    weight_inputs = (1, 2)
    has_free_output_type = True

    stride: tuple[int, int] = (1, 1)
    padding: Padding | Pads = Padding.VALID
    dilation: tuple[int, int] = (1, 1)
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def filter_shape(self, weights: TensorInfo) -> tuple[int, ...]:
        """The weights' shape with the spatial axes in the middle."""
        return weights.shape

    def window(self, x: TensorInfo, weights: TensorInfo) -> Window:
        require_rank(x, 4)
        require_rank(weights, 4, "the weights")
        extent, size = self.layout.to_nhwc(x.shape)[1:3], self.filter_shape(weights)[1:3]
        return Window.over(extent, size, self.stride, self.dilation, self.padding)

    def intermediates(self, inputs: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        return [self.window(*inputs[:2]).padded(inputs[0], self.layout)]

    def geometry(self, inputs: Sequence[TensorInfo]) -> dict[str, str]:
        return self.window(*inputs[:2]).details()


@frozen
class Convolution2dDescriptor(SlidingDescriptor):
    """A 2D convolution. Weights are [out, height, width, in / groups], or [out, in / groups, height, width] in NCHW.

    With int8 weights each image of a float input is quantized in the run. It has a zero point if the layer has
    `asymmetric_inputs`, groups, or a scale for each filter. With `pixel_ranges`, a pointwise layer quantizes each
    pixel by its own range.
    """

    asymmetric_inputs: bool = False
    pixel_ranges: bool = False
    ties_to_even: bool = False

    def filter_shape(self, weights: TensorInfo) -> tuple[int, ...]:
        return self.layout.to_nhwc(weights.shape)

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        window = self.window(x, weights)
        channels, (count, _, _, depth) = self.layout.to_nhwc(x.shape)[3], self.filter_shape(weights)
        fits = depth and channels and channels % depth == 0
        require(fits, f"weights of depth {depth} do not fit {channels} channels")
        require(count % (channels // depth) == 0, f"{count} filters do not split into {channels // depth} groups")
        check_parameters(weights, 0, bias)
        return x.with_shape(self.layout.from_nhwc((x.shape[0], *window.output, count)))


@frozen
class DepthwiseConvolution2dDescriptor(SlidingDescriptor):
    """Weights are [1, height, width, in * multiplier] in either layout. Output `c * multiplier + j` reads input `c`."""

    ties_to_even: bool = False

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        window = self.window(x, weights)
        channels, count = self.layout.to_nhwc(x.shape)[3], weights.shape[3]
        require(weights.shape[0] == 1, "the weights' first dimension must be 1")
        require(channels and count % channels == 0, f"{count} filters are no multiple of {channels} channels")
        check_parameters(weights, 3, bias)
        return x.with_shape(self.layout.from_nhwc((x.shape[0], *window.output, count)))


@frozen
class TransposeConvolution2dDescriptor(Descriptor):
    """Spreads each input pixel over a window of the output. Weights are laid out as a convolution's.

    The padding is cut from the output. Without an `output_shape`, SAME gives the input's extent times the stride.
    """

    weight_inputs = (1, 2)

    stride: tuple[int, int] = (1, 1)
    padding: Padding | Pads = Padding.VALID
    output_shape: tuple[int, ...] | None = None
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def window(self, x: TensorInfo, weights: TensorInfo) -> Window:
        """The window of the ordinary convolution that maps this layer's output back to its input."""
        size, extent = self.layout.to_nhwc(weights.shape)[1:3], self.layout.to_nhwc(x.shape)[1:3]
        return transposed_window(extent, self._extent(x, weights), size, self.stride, (1, 1), self.padding)

    def geometry(self, inputs: Sequence[TensorInfo]) -> dict[str, str]:
        return self.window(*inputs[:2]).details()

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        require_rank(x, 4)
        require_rank(weights, 4, "the weights")
        channels, depth = self.layout.to_nhwc(x.shape)[3], self.layout.to_nhwc(weights.shape)[3]
        require(depth == channels, f"weights of depth {depth} do not fit {channels} channels")
        check_parameters(weights, 0, bias)
        shape = self.layout.from_nhwc((x.shape[0], *self._extent(x, weights), weights.shape[0]))
        require(self.output_shape in (None, shape), f"its output is fixed as {self.output_shape}, but would be {shape}")
        self.window(x, weights)
        return x.with_shape(shape)

    def _extent(self, x: TensorInfo, weights: TensorInfo) -> tuple[int, ...]:
        if self.output_shape is not None:
            require(len(self.output_shape) == 4, "the output shape must have 4 sizes")
            return self.layout.to_nhwc(self.output_shape)[1:3]
        extent, size = self.layout.to_nhwc(x.shape)[1:3], self.layout.to_nhwc(weights.shape)[1:3]
        if self.padding is Padding.SAME:
            return tuple(n * stride for n, stride in zip(extent, self.stride))
        pads = ((0, 0), (0, 0)) if isinstance(self.padding, Padding) else self.padding
        require(len(pads) == 2, "the padding needs a pair for each of 2 spatial axes")
        return tuple((n - 1) * stride + k - sum(pad) for n, stride, k, pad in zip(extent, self.stride, size, pads))


@frozen
class FullyConnectedDescriptor(Descriptor):
    """A dense layer with [out, in] weights. The input is read as rows; `keep_dims` keeps its leading axes.

    With int8 weights each row of a float input is quantized in the run, with a zero point if `asymmetric_inputs`.
    With `rounds_twice`, integer sums are rescaled as a convolution's are, as TFLite does for shuffled weights.
    With `ties_to_even`, they are rescaled as in ONNX.
    """

    weight_inputs = (1, 2)
    has_free_output_type = True

    keep_dims: bool = False
    activation: Clamp = NO_CLAMP
    asymmetric_inputs: bool = False
    rounds_twice: bool = False
    ties_to_even: bool = False

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        require_rank(weights, 2, "the weights")
        count, depth = weights.shape
        require(depth and x.size % depth == 0, f"{x.size} input values do not split into rows of {depth}")
        require(not self.keep_dims or x.shape[-1:] == (depth,), f"the input's last dimension must be {depth}")
        check_parameters(weights, 0, bias)
        return x.with_shape((*x.shape[:-1], count) if self.keep_dims else (x.size // depth, count))


def transposed_window(
    extent: Shape, output: Shape, size: Shape, stride: Shape, dilation: Shape, padding: Padding | Pads
) -> Window:
    """Where each input position lands in the output. What falls outside it is dropped, as in LiteRT."""
    require(all(size >= 0 for size in output), f"the output's extent {output} is negative")
    reaching = output if padding is Padding.SAME else tuple(k * d for k, d in zip(size, dilation))
    return Window(size, stride, dilation, Window.over(reaching, size, stride, dilation, padding).pads, extent)


def check_parameters(weights: TensorInfo, channel_axis: int, bias: TensorInfo | None) -> None:
    count = weights.shape[channel_axis]
    require(bias is None or bias.size == count, f"the bias must have {count} values, one for each output channel")
    axis = weights.quantization.axis if weights.quantization else None
    require(axis in (None, channel_axis), f"the weights' scales must run along axis {channel_axis}, not {axis}")
