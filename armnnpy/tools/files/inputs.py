"""From a file of any kind to a model's input."""

import codecs
import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armnnpy.errors import ArmnnWarning, InvalidArgumentError, unknown_name
from armnnpy.metadata import TensorMetadata
from armnnpy.runtime.bindings import Binding
from armnnpy.strings import as_strings
from armnnpy.tensor import Array
from armnnpy.tools.files import fitting, tensors
from armnnpy.tools.files.images import Photo, Resize, image_tensor, open_image
from armnnpy.tools.files.sounds import is_sound, sound_tensor
from armnnpy.utils.files import PathLike, read_bytes

_RAW_SUFFIXES = {".bin", ".raw"}
_TEXT_SUFFIXES = {".txt", ".csv", ".tsv", ".json"}
_PICTURE_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_OTHER_SUFFIXES = {".flac", ".mp3", ".npy", ".npz", ".ogg", ".pgm", ".ppm", ".wav"}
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

    def __post_init__(self) -> None:
        if self.resize not in list(Resize):
            raise unknown_name("way to resize", self.resize, Resize)
        if self.sample_rate is not None and not 0 < self.sample_rate <= 1_000_000:
            raise InvalidArgumentError(f"sample_rate must be from 1 to 1,000,000 Hz, not {self.sample_rate}.")


def read_file(
    path: PathLike, binding: Binding, hints: TensorMetadata, options: InputOptions, names: Sequence[str] = ()
) -> tuple[Array, Photo | None]:
    """The input's value, and the picture if the file is one. In a .npz file, the array has one of the `names`."""
    data, suffix = read_bytes(path), Path(path).suffix.lower()
    if tensors.is_npy(data) or tensors.is_npz(data):
        array = _pick(tensors.parse_numpy(data, path), path, [binding.name, *names])
    elif binding.info.is_string:
        array = as_strings(data.removeprefix(codecs.BOM_UTF8).splitlines(), str(path))
    elif suffix in _RAW_SUFFIXES:
        return _parse_raw(data, path, binding, options), None
    elif suffix in _TEXT_SUFFIXES:
        array = tensors.parse_text(data, path, binding)
    elif is_sound(data):
        return sound_tensor(data, path, binding, options.sample_rate or hints.sample_rate), None
    elif picture := open_image(data, path):
        given = options.mean is not None or options.std is not None
        mean, std = map(_values, (options.mean, options.std) if given else (hints.mean, hints.std))
        return image_tensor(picture, binding, Resize(options.resize), mean, std)
    elif suffix in _PICTURE_SUFFIXES | _OTHER_SUFFIXES:
        raise InvalidArgumentError(f"{path} is damaged, or no {suffix} file that armnnpy reads. Save it again.")
    else:
        try:
            array = tensors.parse_text(data, path, binding)
        except InvalidArgumentError:
            if set(data) <= set(_BYTES_OF_NUMBERS):  # text with a mistake in it
                raise
            return _parse_raw(data, path, binding, options), None
    return _fit(array, path, binding, options), None


def _parse_raw(data: bytes, path: PathLike, binding: Binding, options: InputOptions) -> Array:
    stored = binding
    if options.quantize and binding.quantization is not None:
        stored = dataclasses.replace(binding, dtype=np.dtype("float32"), quantization=None)
    return _fit(tensors.parse_raw(data, path, stored), path, binding, options)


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


def _values(given: float | Sequence[float] | None) -> list[float]:
    try:
        return [] if given is None else np.asarray(given, float).ravel().tolist()
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"mean and std must be numbers, not {given!r}.") from None
