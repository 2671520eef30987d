"""Recordings as a model's input."""

import io
import warnings

import numpy as np

from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array


def is_sound(data: bytes) -> bool:
    return data[8:12] == b"WAVE" or data[:4] in (b"fLaC", b"OggS")


def sound_tensor(data: bytes, name: object, binding: Binding, sample_rate: int | None) -> Array:
    """The mono waveform from -1 to 1. A plain integer input takes it at the type's full scale."""
    axis = _time_axis(binding)
    samples, rate = _decoded(data, name)
    if not sample_rate:
        message = f"The model does not say its sample rate, so recordings keep their own, {rate:,} Hz."
        warnings.warn(f"{message} Choose with --sample-rate.", ArmnnWarning, stacklevel=3)
    elif sample_rate != rate:
        samples = _resampled(samples, max(round(len(samples) * sample_rate / rate), 1))
    wanted = len(samples) if axis in binding.dynamic_axes else binding.shape[axis]
    if len(samples) != wanted:
        change = "padded with silence" if len(samples) < wanted else "cut short"
        message = f"{name} has {len(samples):,} samples and the model takes {wanted:,}, so it is {change}."
        warnings.warn(message, ArmnnWarning, stacklevel=3)
    samples = np.pad(samples[:wanted], (0, max(wanted - len(samples), 0)))
    if binding.dtype.kind == "i" and binding.quantization is None:
        samples = samples * 2.0 ** (min(8 * binding.dtype.itemsize, 16) - 1)
    return binding.quantize(samples).reshape([wanted if index == axis else 1 for index in range(len(binding.shape))])


def _time_axis(binding: Binding) -> int:
    long = [axis for axis, size in enumerate(binding.shape) if size > 1] or binding.dynamic_axes[-1:]
    if len(long) != 1:
        raise InvalidArgumentError(
            f"Input {binding.name!r} is {binding.info}, which is not a mono waveform. "
            "Compute the features that the model was trained on, and give them as a tensor file."
        )
    return long[0]


def _decoded(data: bytes, name: object) -> tuple[Array, int]:
    try:
        import soundfile

        channels, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    except OSError as error:
        raise InvalidArgumentError(f"Reading {name} needs libsndfile: {error}. Install libsndfile1.") from None
    except RuntimeError as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise InvalidArgumentError(f"The recording {name} cannot be read: {cause}. Save it again.") from None
    if not len(channels):
        raise InvalidArgumentError(f"The recording {name} has no samples. Record it again.")
    return channels.mean(axis=1), rate


def _resampled(samples: Array, count: int) -> Array:
    """Through the spectrum, so that tones above the new rate's limit vanish instead of folding down."""
    return np.asarray(np.fft.irfft(np.fft.rfft(samples), count) * (count / len(samples)))
