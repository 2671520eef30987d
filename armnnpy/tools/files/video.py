"""Reads and writes video a frame at a time, through PyAV."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Self

from PIL import Image

from armnnpy.errors import InvalidArgumentError, UnsupportedError
from armnnpy.tools.files.frames import Frame, Place
from armnnpy.utils.files import PathLike, replacing

# FFmpeg also knows playlists, which would have it open other files and addresses.
_READ_FORMATS = "asf,avi,flv,matroska,mov,mpeg,mpegts,mpegvideo,ogg,yuv4mpegpipe"
_WRITTEN_FORMATS = {
    ".mp4": ("mp4", "h264"),
    ".mov": ("mov", "h264"),
    ".mkv": ("matroska", "h264"),
    ".webm": ("webm", "vp9"),
}
"""The container and the codec, by suffix."""
_TICK = Fraction(1, 1000)
_PAGE_TICKS = 1000
"""How long a frame that has no time is shown."""


def video_frames(file: BinaryIO, name: object) -> Iterator[Frame]:
    av = _pyav()
    try:
        with av.open(file, "r", container_options={"format_whitelist": _READ_FORMATS}) as container:
            if not container.streams.video:
                raise InvalidArgumentError(f"{name} has no picture. To run its sound, save that as WAV or FLAC.")
            stream, seconds = container.streams.video[0], (container.duration or 0) / av.time_base
            start, count = None, 0
            for count, frame in enumerate(container.decode(stream), 1):
                start = frame.time if start is None else start
                time = None if frame.time is None else round(frame.time - start, 6)
                progress = min(time / seconds, 1) if time and seconds else 0
                picture = frame.to_image()
                if frame.rotation:  # phones store a video sideways, with a tag
                    picture = picture.rotate(frame.rotation, expand=True)
                yield Frame(picture, Place(count - 1, time, progress))
    except (av.FFmpegError, OSError) as error:
        raise InvalidArgumentError(f"The video {name} cannot be read: {error.strerror}. Save it again.") from None
    if not count:
        raise InvalidArgumentError(f"The video {name} has no frames. Record it again.")


class VideoWriter:
    """Saves pictures as a video without sound. It is a context manager, and the file appears when the block ends."""

    def __init__(self, path: PathLike) -> None:
        self._av, self._path = _pyav(), Path(path)
        if self._path.suffix.lower() not in _WRITTEN_FORMATS:
            raise InvalidArgumentError(f"Cannot write {path}. End its name in one of {', '.join(_WRITTEN_FORMATS)}.")
        self._closing = contextlib.ExitStack()
        self._container: Any = None
        self._stream: Any = None
        self._last_tick = -_PAGE_TICKS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._closing.__exit__(*failure)

    def add(self, picture: Image.Image, time: float | None = None) -> None:
        """Adds a frame at this many seconds, or a second after the last. The first frame sets the size."""
        tick = self._last_tick + _PAGE_TICKS if time is None else round(time / _TICK)
        frame = self._av.VideoFrame.from_image(picture)
        frame.time_base = _TICK
        frame.pts = self._last_tick = max(tick, self._last_tick + 1)
        if self._stream is None:
            self._start(picture)
        self._encode(frame)

    def _start(self, picture: Image.Image) -> None:
        container, codec = _WRITTEN_FORMATS[self._path.suffix.lower()]
        file = self._closing.enter_context(replacing(self._path))
        self._container = self._closing.enter_context(self._av.open(file, "w", format=container))
        self._stream = stream = self._container.add_stream(codec)
        stream.width, stream.height = (side + side % 2 for side in picture.size)  # players need even sides
        stream.pix_fmt = "yuv420p"
        stream.time_base = stream.codec_context.time_base = _TICK
        self._closing.callback(self._encode, None)  # None drains the encoder

    def _encode(self, frame: Any) -> None:
        try:
            self._container.mux(self._stream.encode(frame))
        except self._av.FFmpegError as error:
            raise InvalidArgumentError(f"Cannot write {self._path}: {error.strerror}. Try another format.") from None


def _pyav() -> Any:
    try:
        import av
    except ImportError:
        raise UnsupportedError("Video needs PyAV. Install armnnpy's `video` extra, or run `pip install av`.") from None
    return av
