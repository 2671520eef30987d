"""Decodes picture files, frame by frame, and pictures in memory."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from armnnpy.errors import ArmnnWarning, InvalidArgumentError

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_MOST_PIXELS = 500_000_000
"""Decoding this many takes 2 GB."""
_pillow_settings = threading.Lock()


class Place(NamedTuple):
    """Where a frame or a window is in its file."""

    frame: int
    time: float | None
    """Seconds from the start. Pages have none."""
    progress: float
    """How much of the file has been read, from 0 to 1."""


class Frame(NamedTuple):
    """An upright picture in mode L, RGB or RGBA. It has a `place` if it is one of several."""

    picture: Image.Image
    place: Place | None = None


def open_image(file: BinaryIO, name: object) -> Image.Image | None:
    """A picture file that is not decoded yet. None if it is in no picture format."""
    Image.init()
    with _decoding(name), contextlib.suppress(Image.UnidentifiedImageError):
        return Image.open(file, formats=[kind for kind in _FORMATS if kind in Image.OPEN])
    return None


def picture_frames(image: Image.Image, name: object, all_frames: bool) -> Iterator[Frame]:
    """The frames of an animation or the pages of a TIFF, or only the first with a warning."""
    with _decoding(name):
        # The other pictures in a camera's JPEG are previews and depth maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count == 1 or not all_frames:
        if count > 1:
            warn_of_other_frames(name, f"{count:,} frames")
        yield Frame(_decoded(image, name, in_place=True))
        return
    milliseconds = 0.0
    for index in range(count):
        with _decoding(name):
            image.seek(index)
        picture = _decoded(image, name, in_place=False)
        length = image.info.get("duration")
        yield Frame(picture, Place(index, None if length is None else milliseconds / 1000, (index + 1) / count))
        milliseconds += length or 0


def warn_of_other_frames(name: object, frames: str) -> None:
    message = f"{name} has {frames}, and only the first is read. `armnnpy run --all-frames` runs each."
    warnings.warn(message, ArmnnWarning, stacklevel=2)


def picture_in_memory(source: Any) -> Image.Image:
    """A PIL image, a PyAV frame, or uint8 pixels with the channels last, as a `Frame`'s picture."""
    if hasattr(source, "to_image"):
        source = source.to_image()
    if isinstance(source, Image.Image):
        return _decoded(source, "in memory", in_place=False)
    pixels = np.from_dlpack(source) if hasattr(source, "__dlpack__") and not hasattr(source, "__array__") else source
    pixels = np.asarray(pixels)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    has_channels = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or has_channels) or not pixels.size:
        raise InvalidArgumentError(
            f"A picture in memory is a PIL image, or uint8 pixels as (height, width) or (height, width, channels), not "
            f"{type(source).__name__} of {pixels.dtype} and the shape {pixels.shape}. Give tensors to model.run."
        )
    return Image.fromarray(pixels)


@contextlib.contextmanager
def _decoding(name: object) -> Iterator[None]:
    """Lifts Pillow's limit on pixels, which a phone's photograph can pass, and rewords its errors."""
    with _pillow_settings, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of odd EXIF tags, then reads the picture
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, _MOST_PIXELS // 2  # it refuses twice its setting
        try:
            yield
        except Image.DecompressionBombError:
            raise InvalidArgumentError(
                f"The picture {name} has over {_MOST_PIXELS // 10**6} megapixels, too many to decode. Save it smaller."
            ) from None
        except (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError) as error:
            raise InvalidArgumentError(f"The picture {name} cannot be read: {error}. Save it again.") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _decoded(image: Image.Image, name: object, in_place: bool) -> Image.Image:
    """The current frame, upright and in 8 bits. `in_place` spares a copy of a picture that nothing else needs."""
    with _decoding(name):
        picture = image if in_place else image.copy()
        ImageOps.exif_transpose(picture, in_place=True)
        return _eight_bit(picture)


def _eight_bit(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it
        return Image.fromarray(np.round(np.asarray(picture).clip(0, 65535) / 257).astype(np.uint8))
    if picture.mode == "F":
        raise ValueError("its pixels are floats, whose range is unknown")
    if picture.has_transparency_data:
        return in_mode(picture, "RGBA")
    return in_mode(picture, "L" if picture.mode in ("1", "L") else "RGB")


def in_mode(picture: Image.Image, mode: str) -> Image.Image:
    """`picture.convert`, without its copy when the mode is right already."""
    return picture if picture.mode == mode else picture.convert(mode)
