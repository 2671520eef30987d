"""The audio front end, and the Hadamard rotation. They compute in float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from armnnpy.backends.ref.workload import FLOATS, RefWorkload
from armnnpy.layers.spectral import AudioSpectrogramDescriptor, HadamardRotationDescriptor, MfccDescriptor
from armnnpy.tensor import Array

_QUIETEST_BAND = 1e-12  # keeps the logarithm of silence finite


class RefAudioSpectrogramWorkload(RefWorkload[AudioSpectrogramDescriptor]):
    types = FLOATS

    def compute(self, x: Array) -> Array:
        if not self.output.size:
            return np.empty(self.output.shape)
        window = self.descriptor.window
        frames = sliding_window_view(x.T, window, axis=1)[:, :: self.descriptor.stride]
        periodic_hann = np.hanning(window + 1)[:-1]
        magnitudes = np.abs(np.fft.rfft(frames * periodic_hann, self.descriptor.fft_length))
        return np.square(magnitudes) if self.descriptor.is_squared else magnitudes


class RefMfccWorkload(RefWorkload[MfccDescriptor]):
    types = FLOATS

    def configure(self) -> None:
        bands = self.descriptor.bands
        angles = np.outer(np.arange(bands) + 0.5, np.arange(self.descriptor.coefficients)) * np.pi / bands
        self._cosines = np.sqrt(2 / bands) * np.cos(angles)
        self._filters: dict[int, tuple[slice, Array]] = {}

    def compute(self, power: Array, sample_rate: Array) -> Array:
        rate = sample_rate.item()
        if rate not in self._filters:
            self._filters = {rate: self._mel_filters(rate)}
        used, triangles = self._filters[rate]
        bands = np.sqrt(power[..., used], dtype=np.float64) @ triangles
        return np.log(np.maximum(bands, _QUIETEST_BAND)) @ self._cosines

    def _mel_filters(self, rate: int) -> tuple[slice, Array]:
        """The frequencies that count, and their weights in each band: triangles that are evenly spaced in mels."""
        if rate <= 0:
            raise self.failure(f"the sample rate must be positive, not {rate}")
        low, high, frequencies = self.descriptor.low_hertz, self.descriptor.high_hertz, self.input.shape[2]
        step = 0.5 * rate / (frequencies - 1)
        used = slice(int(1.5 + low / step), int(high / step) + 1)
        edges, spacing = np.linspace(_mels(low), _mels(high), self.descriptor.bands + 2, retstep=True)
        distances = np.abs(_mels(np.arange(frequencies)[used] * step)[:, None] - edges[1:-1])
        return used, np.maximum(1 - distances / spacing, 0)


class RefHadamardRotationWorkload(RefWorkload[HadamardRotationDescriptor]):
    types = FLOATS

    def compute(self, x: Array) -> Array:
        size, x = self.descriptor.size, x.astype(np.float64)
        for level in range(size.bit_length() - 1):
            first, second = x.reshape(-1, 2, 1 << level).swapaxes(0, 1)
            x = np.stack([first + second, first - second], 1)
        return x / np.sqrt(size)


def _mels(hertz: ArrayLike) -> Array:
    return 1127 * np.log1p(np.divide(hertz, 700))
