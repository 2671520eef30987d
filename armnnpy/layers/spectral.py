"""Layers that change basis: the audio front end, and the Hadamard rotation."""

from collections.abc import Sequence

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import require_indices, require_rank
from armnnpy.tensor import TensorInfo


@frozen
class AudioSpectrogramDescriptor(Descriptor):
    """The magnitudes, or with `is_squared` the power, of Hann windows over [samples, channels].

    The output is [channels, frames, frequencies].
    """

    window: int
    stride: int
    is_squared: bool = False

    @property
    def fft_length(self) -> int:
        return 1 << (self.window - 1).bit_length()

    def infer(self, x: TensorInfo) -> TensorInfo:
        require_rank(x, 2)
        require(self.window >= 2 and self.stride >= 1, "the window must be at least 2, and the stride at least 1")
        samples, channels = x.shape
        frames = max((samples - self.window) // self.stride + 1, 0)
        return x.with_shape((channels, frames, self.fft_length // 2 + 1))

    def intermediates(self, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
        return [TensorInfo(self.infer(*inputs).shape, "complex128")]


@frozen
class MfccDescriptor(Descriptor):
    """Mel-frequency cepstral coefficients of a power spectrogram, from `bands` filters between two frequencies."""

    coefficients: int = 13
    bands: int = 40
    low_hertz: int = 20
    high_hertz: int = 4000

    def infer(self, power: TensorInfo, sample_rate: TensorInfo) -> TensorInfo:
        require_rank(power, 3, "the spectrogram")
        require_indices(sample_rate)
        require(sample_rate.size == 1, "it takes one sample rate")
        require(power.shape[2] >= 2, "the spectrogram needs at least two frequencies")
        require(1 <= self.coefficients <= self.bands, "it gives from one coefficient to as many as it has bands")
        require(0 <= self.low_hertz < self.high_hertz, "the frequency limits must rise, from 0 or more")
        return power.with_shape((*power.shape[:2], self.coefficients))

    def intermediates(self, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
        channels, frames, frequencies = inputs[0].shape
        return [
            TensorInfo((rows, self.bands), "float64") for rows in (channels * frames, frequencies, self.coefficients)
        ]


@frozen
class HadamardRotationDescriptor(Descriptor):
    """The orthonormal Walsh-Hadamard transform of each block of `size` elements along the last axis."""

    size: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(self.size >= 1 and self.size.bit_count() == 1, f"the size must be a power of two, not {self.size}")
        require(x.rank and x.shape[-1] % self.size == 0, f"the last axis must be a multiple of {self.size}")
        return x
