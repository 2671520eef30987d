"""Reading and writing whole files, with errors that name the cause."""

import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from armnnpy.errors import InvalidArgumentError

PathLike: TypeAlias = str | os.PathLike[str]


def read_bytes(path: PathLike) -> bytes:
    try:
        data = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    if not data:
        raise InvalidArgumentError(f"{path} is empty. Save or download it again.")
    return data


def open_seekable(path: PathLike) -> BinaryIO:
    """A file to read in any order. A pipe, which cannot seek, is read into memory."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return io.BytesIO(read_bytes(path))  # which also explains an absent or empty file
    try:
        return open(path, "rb")
    except OSError as error:
        raise _unreadable(path, error) from None


def decode(data: bytes, name: object) -> str:
    """The text in a file's bytes: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(json.detect_encoding(data))):
            return text
    raise InvalidArgumentError(f"{name} is not Unicode text. Save it as UTF-8.")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is complete, so that a failure leaves the old one as it was."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".armnnpy-{os.urandom(8).hex()}.tmp")
        try:
            with open(draft, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidArgumentError(f"Cannot write {path}: {_cause(error)}. Choose another path.") from None


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def _unreadable(path: PathLike, error: Exception) -> InvalidArgumentError:
    return InvalidArgumentError(f"Cannot read {path}: {_cause(error)}. Check the path.")


def _cause(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
