"""From a file of any kind to a model's input."""

import codecs
import dataclasses
import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from armnnpy.errors import ArmnnWarning, InvalidArgumentError, unknown_name
from armnnpy.metadata import TensorMetadata
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files import fitting, tensors
from armnnpy.tools.files.frames import Frame, Place, open_image, picture_frames, warn_of_other_frames
from armnnpy.tools.files.images import Photo, Resize, image_tensor, takes_pictures
from armnnpy.tools.files.kinds import Kind, kind_of
from armnnpy.tools.files.sounds import Windowing, is_sound, sound_windows, why_not_a_waveform
from armnnpy.tools.files.text_tensors import parse_text
from armnnpy.tools.files.video import video_frames
from armnnpy.utils.files import PathLike, open_seekable
from armnnpy.utils.strings import as_strings

_HEAD_BYTES = 16
_BYTES_OF_NUMBERS = b"0123456789+-.eE,;[] \t\r\n" + codecs.BOM_UTF8


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How files become inputs. What is left out comes from the model's metadata."""

    quantize: bool = False
    """Whether tensor files hold real values, rather than those that a quantized input stores."""
    resize: Resize | str = Resize.STRETCH
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    """Pixels, from 0 to 255, enter as `(pixel - mean) / std`. Each is one value, or one for each channel."""
    sample_rate: int | None = None
    """The rate that the model expects. Recordings at another are resampled."""
    all_frames: bool = False
    """Whether to run every frame of a GIF or TIFF and every window of a recording, rather than the first."""
    hop: float | None = None
    """Runs every window of a recording, with this many seconds from the start of one to the next."""

    def __post_init__(self) -> None:
        if self.resize not in list(Resize):
            raise unknown_name("way to resize", self.resize, Resize)
        if self.sample_rate is not None and not 0 < self.sample_rate <= 1_000_000:
            raise InvalidArgumentError(f"sample_rate must be from 1 to 1,000,000 Hz, not {self.sample_rate}.")
        if self.hop is not None and not 0 < self.hop <= 86_400:
            raise InvalidArgumentError(f"hop must be a number of seconds, above 0 and up to a day, not {self.hop}.")


class Input(NamedTuple):
    """One of a model's inputs, with what its metadata says and the names by which a .npz file may hold it."""

    binding: Binding
    metadata: TensorMetadata
    names: list[str]

    def media(self, options: InputOptions) -> set[Kind]:
        """The kinds of file, tensors aside, that may feed it."""
        if takes_pictures(self.binding):
            return {Kind.PICTURE, Kind.VIDEO}
        rate_is_known = bool(options.sample_rate or self.metadata.sample_rate)
        return set() if why_not_a_waveform(self.binding, rate_is_known) else {Kind.RECORDING}


class Value(NamedTuple):
    """An input's array for one run, with the picture that it came from, and its place if it is one of a stream."""

    array: Array
    photo: Photo | None = None
    place: Place | None = None


def read_values(path: PathLike, target: Input, options: InputOptions, first_only: bool = False) -> Iterator[Value]:
    """The value for each run that a file gives. Video and recordings are read as the result is iterated."""
    if first_only:
        options = dataclasses.replace(options, all_frames=False, hop=None)
    kind = kind_of(Path(path))
    with open_seekable(path) as file:
        head = file.read(_HEAD_BYTES)
        file.seek(0)
        is_numpy = tensors.is_npy(head) or tensors.is_npz(head)
        if is_numpy or kind in (Kind.RAW, Kind.TEXT) or target.binding.info.is_string:
            yield Value(_read_tensor(file.read(), path, target, options))
        elif kind is Kind.VIDEO:
            frames = _video(file, path, first_only)
            yield from (picture_value(frame, target, options) for frame in frames)
        elif image := open_image(file, path):
            frames = picture_frames(image, path, options.all_frames)
            yield from (picture_value(frame, target, options) for frame in frames)
        elif kind is Kind.RECORDING or is_sound(head):
            file.seek(0)
            windowing = Windowing(options.sample_rate or target.metadata.sample_rate, options.hop, options.all_frames)
            windows = sound_windows(file, path, target.binding, windowing)
            yield from (Value(array, place=place) for array, place in windows)
        elif kind is Kind.UNKNOWN:
            file.seek(0)
            yield Value(_read_tensor(file.read(), path, target, options))
        else:
            suffix = Path(path).suffix.lower()
            raise InvalidArgumentError(f"{path} is damaged, or no {suffix} file that armnnpy reads. Save it again.")


def picture_value(frame: Frame, target: Input, options: InputOptions) -> Value:
    scaling = target.metadata if options.mean is None and options.std is None else options
    mean, std = _numbers(scaling.mean), _numbers(scaling.std)
    array, photo = image_tensor(frame.picture, target.binding, Resize(options.resize), mean, std)
    return Value(array, photo, frame.place)


def _video(file: BinaryIO, path: PathLike, first_only: bool) -> Iterator[Frame]:
    frames = video_frames(file, path)
    if not first_only:
        return frames
    first, *others = itertools.islice(frames, 2)
    if others:
        warn_of_other_frames(path, "several frames")
    return iter([first])


def _read_tensor(data: bytes, path: PathLike, target: Input, options: InputOptions) -> Array:
    binding, kind = target.binding, kind_of(Path(path))
    if tensors.is_npy(data) or tensors.is_npz(data):
        array = _pick(tensors.parse_numpy(data, path), path, target.names)
    elif binding.info.is_string:
        array = as_strings(data.removeprefix(codecs.BOM_UTF8).splitlines(), str(path))
    elif kind is Kind.RAW:
        array = _parse_raw(data, path, binding, options)
    else:
        try:
            array = parse_text(data, path, binding)
        except InvalidArgumentError:
            if kind is Kind.TEXT or set(data) <= set(_BYTES_OF_NUMBERS):  # text with a mistake in it
                raise
            array = _parse_raw(data, path, binding, options)
    return _fit(array, path, binding, options)


def _parse_raw(data: bytes, path: PathLike, binding: Binding, options: InputOptions) -> Array:
    if options.quantize and binding.quantization is not None:
        binding = dataclasses.replace(binding, dtype=np.dtype("float32"), quantization=None)
    return tensors.parse_raw(data, path, binding)


def _fit(array: Array, path: PathLike, binding: Binding, options: InputOptions) -> Array:
    array = fitting.fit_shape(array, path, binding)
    if binding.info.is_string:
        return as_strings(array, f"{path}, for input {binding.name!r},")
    if array.dtype.kind in "SU":
        raise InvalidArgumentError(f"{path} holds strings, but {fitting.describe(binding)}. Save arrays of numbers.")
    if array.dtype == "uint8" and binding.dtype.kind == "f" and array.max(initial=0) > 1:
        message = f"{path} holds uint8 values, which enter unscaled. If they are pixels, give the picture instead."
        warnings.warn(message, ArmnnWarning, stacklevel=3)
    if options.quantize and binding.quantization is not None and array.dtype.kind != "c":
        return binding.quantize(array)
    return fitting.fit_type(array, path, binding)


def _pick(arrays: dict[str, Array], path: PathLike, names: Sequence[str]) -> Array:
    for name in [*names, *arrays] if len(arrays) == 1 else names:
        if name in arrays:
            return arrays[name]
    raise InvalidArgumentError(f"{path} has the arrays {list(arrays)}, but none for {names[0]!r}. Name one so.")


def _numbers(given: float | Sequence[float] | None) -> list[float]:
    try:
        return [] if given is None else np.asarray(given, float).ravel().tolist()
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"mean and std must be numbers, not {given!r}.") from None
