"""Normalizations with statistics for each channel."""

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import NO_CLAMP, Clamp, DataLayout
from armnnpy.tensor import Shape, TensorInfo


@frozen
class BatchNormalizationDescriptor(Descriptor):
    """`gamma * (x - mean) / sqrt(variance + epsilon) + beta`. Each of the four has one value for each channel."""

    weight_inputs = (1, 2, 3, 4)

    epsilon: float = 1e-4
    activation: Clamp = NO_CLAMP
    layout: DataLayout = DataLayout.NHWC

    def channel_shape(self, x: TensorInfo) -> Shape:
        """The shape in which one value for each channel broadcasts against the input."""
        return self.layout.from_nhwc((1,) * (x.rank - 1) + self.layout.to_nhwc(x.shape)[-1:])

    def infer(
        self, x: TensorInfo, mean: TensorInfo, variance: TensorInfo, beta: TensorInfo, gamma: TensorInfo
    ) -> TensorInfo:
        require(x.rank >= 2, "the input must have a batch and channels")
        channels = self.layout.to_nhwc(x.shape)[-1]
        fits = all(info.size == channels for info in (mean, variance, beta, gamma))
        require(fits, f"the mean, variance, beta and gamma must each have {channels} values")
        return x


@frozen
class InstanceNormalizationDescriptor(Descriptor):
    """Gives each channel of each image the mean `beta` and the deviation `gamma`."""

    gamma: float = 1.0
    beta: float = 0.0
    epsilon: float = 1e-12
    layout: DataLayout = DataLayout.NHWC

    def axes(self, x: TensorInfo) -> Shape:
        return self.layout.to_nhwc(tuple(range(x.rank)))[1:-1]

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(x.rank >= 3, "the input must have a batch, channels and at least one more axis")
        return x
