"""Pictures as a model's input."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files.frames import in_mode

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Resize(StrEnum):
    """What happens to a picture whose proportions are not the input's."""

    STRETCH = "stretch"
    CROP = "crop"
    PAD = "pad"


class _Axis(NamedTuple):
    size: int
    is_open: bool

    def size_for(self, picture_side: int) -> int:
        return picture_side if self.is_open and self.size == 1 else self.size


class ImageLayout(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool

    @staticmethod
    def of(binding: Binding, picture_size: tuple[int, int]) -> "ImageLayout":
        """How an input holds a picture of this width and height. A side that the model leaves open is the picture's."""
        axes = [_Axis(size, axis in binding.dynamic_axes) for axis, size in enumerate(binding.shape)]
        while len(axes) > 3 and axes[0].size == 1:
            del axes[0]
        if len(binding.shape) == 3 and axes[0].size == 1:
            del axes[0]  # a batch of one grey picture
        if len(axes) == 2:
            axes.append(_Axis(1, False))
        if len(axes) != 3 or not (axes[2].size in _MODES or axes[0].size in _MODES) or 0 in binding.shape:
            raise _not_a_picture(binding)
        # Sides that are open have size 1 until a run, so they must not be taken for grey channels.
        channels_first = axes[2].size not in _MODES or (axes[2].is_open and axes[0].size in _MODES)
        rows, columns, channels = [*axes[1:], axes[0]] if channels_first else axes
        width, height = columns.size_for(picture_size[0]), rows.size_for(picture_size[1])
        if min(height, width) == 1 and (width, height) != picture_size:  # a waveform or a vector of features
            raise _not_a_picture(binding)
        return ImageLayout(height, width, channels.size, channels_first)


@dataclass(frozen=True)
class Photo:
    """An upright picture, and the part of it that the model saw, as (left, top, right, bottom) in its pixels."""

    picture: Image.Image
    layout: ImageLayout
    seen: tuple[float, float, float, float]


def takes_pictures(binding: Binding) -> bool:
    try:
        ImageLayout.of(binding, (2, 2))
    except InvalidArgumentError:
        return False
    return True


def image_tensor(
    picture: Image.Image, binding: Binding, resize: Resize, mean: Sequence[float], std: Sequence[float]
) -> tuple[Array, Photo]:
    layout = ImageLayout.of(binding, picture.size)
    if picture.mode == "RGBA" and layout.channels != 4:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    resized, seen = _resized(in_mode(picture, _MODES[layout.channels]), layout, resize)
    values = _scaled(np.atleast_3d(np.asarray(resized, np.float32)), binding, mean, std)
    values = values.transpose(2, 0, 1) if layout.channels_first else values
    if layout.channels == 1 and len(binding.shape) < 4 and not binding.takes_shape(values.shape):
        values = values.reshape(layout.height, layout.width)
    shape = (1,) * (len(binding.shape) - values.ndim) + values.shape
    return np.ascontiguousarray(values.reshape(shape)), Photo(in_mode(picture, "RGB"), layout, seen)


def _not_a_picture(binding: Binding) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"Input {binding.name!r} is {binding.info}, which is not one picture in NHWC or NCHW order. "
        "Give it a tensor file or a recording instead."
    )


def _resized(
    picture: Image.Image, layout: ImageLayout, resize: Resize
) -> tuple[Image.Image, tuple[float, float, float, float]]:
    size, method = (layout.width, layout.height), Image.Resampling.BILINEAR
    if resize is Resize.STRETCH:
        return picture.resize(size, method), (0, 0, *picture.size)
    ratio = (min if resize is Resize.CROP else max)(picture.width / layout.width, picture.height / layout.height)
    left, top = (picture.width - ratio * layout.width) / 2, (picture.height - ratio * layout.height) / 2
    seen = left, top, picture.width - left, picture.height - top
    if resize is Resize.CROP:
        return ImageOps.fit(picture, size, method), seen
    inner = picture.resize((max(round(picture.width / ratio), 1), max(round(picture.height / ratio), 1)), method)
    padded = Image.new(picture.mode, size)
    padded.paste(inner, ((layout.width - inner.width) // 2, (layout.height - inner.height) // 2))
    return padded, seen


def _scaled(pixels: Array, binding: Binding, mean: Sequence[float], std: Sequence[float]) -> Array:
    channels, dtype = pixels.shape[2], binding.dtype
    if not mean and not std:
        if dtype.kind in "iu" and (dtype.itemsize == 1 or binding.quantization is None):
            # An 8-bit input is calibrated to span the pixels' range, whatever real values those stand for.
            return (pixels - 128 if dtype == "int8" else pixels).astype(dtype)
        lowest, mean, std = (0, [0], [255]) if channels == 1 else (-1, [127.5], [127.5])
        message = f"The model does not say how to scale pixels, so they run from {lowest} to 1."
        warnings.warn(f"{message} Choose with --mean and --std.", ArmnnWarning, stacklevel=4)
    mean, std = mean or [0], std or [1]
    if not {len(mean), len(std)} <= {1, channels} or 0 in std or not np.isfinite([*mean, *std]).all():
        raise InvalidArgumentError(f"mean and std each need 1 or {channels} finite values, and no std may be 0.")
    return binding.quantize((pixels - np.array(mean, np.float32)) / np.array(std, np.float32))
