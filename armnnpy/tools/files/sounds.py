"""Recordings as a model's input: read, resampled and cut into windows a block at a time."""

import contextlib
import itertools
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files.frames import Place

_BLOCK = 1 << 16
_LOUDEST = 4
"""No quantized waveform is calibrated to reach beyond this. Samples run from -1 to 1."""
_SPECTRUM_SIZES = {(1 << bits) + 1 for bits in range(6, 13)}


class Windowing(NamedTuple):
    """How to cut a recording. With no `hop` and without `all_windows`, only the first window is read."""

    sample_rate: int | None
    hop: float | None
    all_windows: bool


def is_sound(head: bytes) -> bool:
    return head[8:12] == b"WAVE" or head[:4] in (b"fLaC", b"OggS")


def why_not_a_waveform(binding: Binding, rate_is_known: bool) -> str | None:
    """Why an input plainly takes something else, such as features or token ids. None if it may be a waveform."""
    axis, dtype = _time_axis(binding), binding.dtype
    if axis is None:
        return "it does not have exactly one long axis"
    if binding.quantization is not None:
        limits = np.iinfo(dtype)
        ends = [binding.dequantize(np.full(binding.shape, end, dtype)) for end in (limits.min, limits.max)]
        low, high = ends[0].min(), ends[1].max()
        if not -_LOUDEST <= low < 0 < high <= _LOUDEST:
            return f"it is quantized for values from {low:.3g} to {high:.3g}, and samples run from -1 to 1"
    elif dtype.kind not in "fi" or (dtype.kind == "i" and dtype.itemsize > 2 and not rate_is_known):
        return "its type is one for ids or flags"
    if binding.shape[axis] in _SPECTRUM_SIZES and not rate_is_known:
        return f"{binding.shape[axis]} is the size of a spectrum"
    return None


def sound_windows(
    file: BinaryIO, name: object, binding: Binding, windowing: Windowing
) -> Iterator[tuple[Array, Place | None]]:
    """The input's value for each window, with its place if all were asked for."""
    if reason := why_not_a_waveform(binding, windowing.sample_rate is not None):
        raise InvalidArgumentError(
            f"Input {binding.name!r} is {binding.info}, which is not a mono waveform: {reason}. "
            "Compute the features that the model was trained on, and give them as a tensor file."
        )
    axis = _time_axis(binding)
    assert axis is not None
    with _opened(file, name) as sound:
        rate = windowing.sample_rate or sound.samplerate
        if not windowing.sample_rate:
            _warn(
                f"The model does not say its sample rate, so recordings keep their own, {rate:,} Hz. "
                "Choose with --sample-rate."
            )
        total = max(round(sound.frames * rate / sound.samplerate), 1)
        hop = None if windowing.hop is None else round(windowing.hop * rate)
        if hop == 0:
            raise InvalidArgumentError(f"A hop of {windowing.hop} s is under one sample at {rate:,} Hz. Lengthen it.")
        size = binding.shape[axis]
        if axis in binding.dynamic_axes and (hop is None or size == 1):
            size = hop or total
        is_stream = hop is not None or windowing.all_windows
        _check_length(name, total, size, is_stream)
        hop = hop or size
        windows = _windows(_mono_blocks(sound, rate), size, hop)
        for index, samples in enumerate(windows if is_stream else itertools.islice(windows, 1)):
            place = Place(index, index * hop / rate, min((index * hop + size) / total, 1))
            yield _as_input(samples, binding, axis), place if is_stream else None


def _time_axis(binding: Binding) -> int | None:
    """The one long axis, or else the last open one. Where there are several axes, the first is a batch."""
    long = [axis for axis, size in enumerate(binding.shape) if size > 1]
    free = [axis for axis in binding.dynamic_axes if axis or len(binding.shape) == 1]
    candidates = long or free[-1:]
    return candidates[0] if len(candidates) == 1 and 0 not in binding.shape else None


def _check_length(name: object, total: int, size: int, is_stream: bool) -> None:
    mismatch = f"{name} has {total:,} samples and the model takes {size:,}"
    if total < size:
        _warn(f"{mismatch}, so it is padded with silence.")
    elif total > size and not is_stream:
        _warn(f"{mismatch}, so it is cut short. `armnnpy run --hop SECONDS` or `--all-frames` runs all of it.")


def _warn(message: str) -> None:
    warnings.warn(message, ArmnnWarning, stacklevel=3)


@contextlib.contextmanager
def _opened(file: BinaryIO, name: object) -> Iterator[Any]:
    try:
        import soundfile
    except OSError as error:
        raise InvalidArgumentError(f"Reading {name} needs libsndfile: {error}. Install libsndfile1.") from None
    try:
        with soundfile.SoundFile(file) as sound:
            if not sound.frames:
                raise InvalidArgumentError(f"The recording {name} has no samples. Record it again.")
            yield sound
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise InvalidArgumentError(f"The recording {name} cannot be read: {cause}. Save it again.") from None


def _mono_blocks(sound: Any, rate: int) -> Iterator[Array]:
    """The mean of the channels, at this sample rate."""
    import soxr

    resampler = None if rate == sound.samplerate else soxr.ResampleStream(sound.samplerate, rate, 1)
    while len(channels := sound.read(_BLOCK, "float32", always_2d=True)):
        samples = channels.mean(axis=1)
        yield samples if resampler is None else resampler.resample_chunk(samples)
    if resampler is not None:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _windows(blocks: Iterable[Array], size: int, hop: int) -> Iterator[Array]:
    """Windows that start `hop` apart. If samples are left that none has covered, a last one is padded with silence."""
    pending = [np.zeros(0, np.float32)]
    available = 0  # from the next window's start, so that a hop past the data makes it negative
    is_first = True
    for block in blocks:
        pending.append(block[max(-available, 0) :])
        available += len(block)
        if available >= size:
            samples = np.concatenate(pending)
            while available >= size:
                yield samples[:size]
                samples, available, is_first = samples[hop:], available - hop, False
            pending = [samples]
    overlap = max(size - hop, 0)
    if is_first or available > overlap:
        yield np.pad(np.concatenate(pending), (0, size - available))


def _as_input(samples: Array, binding: Binding, axis: int) -> Array:
    """Samples from -1 to 1 as the input stores them. A plain integer takes them at 16-bit scale, or int8's own."""
    if binding.dtype.kind == "i" and binding.quantization is None:
        samples = samples * (128.0 if binding.dtype.itemsize == 1 else 32768.0)
    shape = [len(samples) if index == axis else 1 for index in range(len(binding.shape))]
    return binding.quantize(samples.reshape(shape))
