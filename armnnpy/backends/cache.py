"""Compiled code on disk. Whatever goes wrong here costs only time."""

import contextlib
import functools
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from armnnpy.errors import InvalidArgumentError
from armnnpy.options import Options

FOLDER_VARIABLE = "ARMNNPY_CACHE_DIR"
MAX_BYTES = 2 << 30
WHOLE_PACKAGE = "."
"""What `source_digest` takes to cover all of armnnpy."""

_BYTES_BETWEEN_TRIMS = MAX_BYTES // 512
_HEADER = b"armnnpy cache 1\n"
_SUFFIX, _LARGE_SUFFIX = ".kernel", ".armnnpy-model"


class UntrustedError(OSError):
    """An entry that someone else may have written."""


class DiskCache:
    """Maps a key, which must cover the generator, the compiler and the device, to bytes."""

    def __init__(self, options: Options) -> None:
        self.folder = _folder(options)

    def get(self, key: str, is_code: bool = True) -> bytes | None:
        try:
            with self._open(key, _SUFFIX, is_code) as file:
                seal, data = file.read(len(_seal(key, b""))), file.read()
        except OSError:
            return None
        return data if seal == _seal(key, data) else None

    def put(self, key: str, data: bytes) -> bool:
        """Whether the entry was written."""
        return self._write(key, _SUFFIX, lambda file: file.writelines([_seal(key, data), data]))

    def open_large(self, key: str) -> BinaryIO:
        """An entry to map, which the caller must check for damage. Raises OSError."""
        return self._open(key, _LARGE_SUFFIX, is_code=True)

    def put_large(self, key: str, write: Callable[[BinaryIO], None]) -> bool:
        return self._write(key, _LARGE_SUFFIX, write)

    def is_untrusted(self, key: str) -> bool:
        try:
            self._open(key, _SUFFIX, is_code=True).close()
        except OSError as error:
            return isinstance(error, UntrustedError)
        return False

    def size(self) -> int:
        return sum(size for _, size, _ in _entries(self.folder)) if self.folder else 0

    def unwritable(self) -> InvalidArgumentError:
        """The error for a caller to whom the entries are the whole point."""
        problem = f"Cannot write to the cache in {self.folder}" if self.folder else "There is no home folder"
        return InvalidArgumentError(f"{problem}. Name a cache folder that is writable and has room.")

    def _open(self, key: str, suffix: str, is_code: bool) -> BinaryIO:
        if self.folder is None:
            raise FileNotFoundError(key)
        path = self.folder / _file_name(key, suffix)
        with contextlib.ExitStack() as on_failure:
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            file = on_failure.enter_context(open(os.open(path, flags), "rb", buffering=0))
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or (suffix == _SUFFIX and status.st_size > MAX_BYTES):
                raise OSError(f"{path} is not an entry")
            if is_code and not _is_trusted(status):
                raise UntrustedError(path)
            on_failure.pop_all()
        with contextlib.suppress(OSError):
            os.utime(path)  # trimming drops the least recently used
        return file

    def _write(self, key: str, suffix: str, write: Callable[[BinaryIO], None]) -> bool:
        if self.folder is None:
            return False
        path = self.folder / _file_name(key, suffix)
        partial = path.with_suffix(f".{os.urandom(6).hex()}{suffix}")
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            # The folder keeps others out. Entries are readable, so that one can be opened up and shipped.
            with open(partial, "xb", opener=functools.partial(os.open, mode=0o644)) as file:
                write(file)
                size = file.tell()
            partial.replace(path)
            # Listing a large folder is slow, so each write has a chance of it, in proportion to its size.
            if int(path.stem, 16) % _BYTES_BETWEEN_TRIMS < size:
                _trim(self.folder, path)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
            return False
        return True


@functools.cache
def source_digest(*packages: str) -> str:
    """A digest of the code in these folders of the package, for keys that must change when it does."""
    digest = hashlib.sha256()
    for package in packages:
        for folder, inner, names in os.walk(Path(__file__).parents[1] / package):
            inner[:] = sorted(set(inner) - {"__pycache__"})
            for name in sorted(name for name in names if name.endswith((".py", ".cl"))):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(file.read())
    return digest.hexdigest()


def _folder(options: Options) -> Path | None:
    if chosen := options.cache_dir or os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    import platformdirs

    try:
        folder = platformdirs.user_cache_path("armnnpy")
    except (OSError, RuntimeError, KeyError):  # there is no home folder
        return None
    return folder if folder.is_absolute() else None


def _file_name(key: str, suffix: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:40] + suffix


def _seal(key: str, data: bytes) -> bytes:
    digest = hashlib.sha256(key.encode() + b"\0")
    digest.update(data)
    return _HEADER + digest.digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are run as code, so nobody but this user or root may have written them."""
    return not hasattr(os, "geteuid") or (status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022)


def _entries(folder: Path) -> list[tuple[int, int, Path]]:
    """Each one's last use, size and path."""
    entries = []
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):  # another process may be trimming
            if path.suffix in (_SUFFIX, _LARGE_SUFFIX):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
    return entries


def _trim(folder: Path, newest: Path) -> None:
    """Drops old entries until an eighth of the cache is free. The newest stays, however large it is."""
    entries = [entry for entry in _entries(folder) if entry[2] != newest]
    total = sum(size for _, size, _ in entries) + min(newest.stat().st_size, MAX_BYTES // 2)
    for _, size, path in sorted(entries):
        if total <= MAX_BYTES * 7 // 8:
            break
        path.unlink(missing_ok=True)
        total -= size
