"""Compiled code on disk. Whatever goes wrong here costs only time."""

import contextlib
import functools
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from armnnpy.errors import InvalidArgumentError
from armnnpy.options import Options

if TYPE_CHECKING:
    from pathlib import Path

FOLDER_VARIABLE = "ARMNNPY_CACHE_DIR"
MAX_BYTES = 2 << 30

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_SETTLED_NS = 2_000_000_000
"""File times are this coarse on some systems, so a younger file could change again and keep its time."""
_BYTES_BETWEEN_TRIMS = MAX_BYTES // 512
_HEADER = b"armnnpy cache 1\n"
_SUFFIX, _LARGE_SUFFIX = ".kernel", ".armnnpy-model"


class UntrustedError(OSError):
    """An entry that someone else may have written."""


class DiskCache:
    """Maps a key, which must cover the generator, the compiler and the device, to bytes."""

    def __init__(self, options: Options) -> None:
        self._folder = _folder(options)

    @property
    def folder(self) -> "Path | None":
        from pathlib import Path  # importing it would be a seventh of a warm start

        return None if self._folder is None else Path(self._folder)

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

    def remembered_digest(
        self, files: list[os.stat_result], digest: Callable[[], str], flush: Callable[[], bool]
    ) -> str:
        """A digest of these files, worked out again only if the system says that one was touched.

        `flush` tells whether every write so far shows in the files' times.
        """
        if os.name != "posix":  # elsewhere a file has no change time
            return digest()
        # Unlike the modification time, the change time cannot be set back.
        key = f"files {[(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in files]}"
        if (known := self.get(key)) is not None:
            return known.decode()
        is_settled = time.time_ns() - max(status.st_ctime_ns for status in files) > _SETTLED_NS and flush()
        found = digest()
        if is_settled:
            self.put(key, found.encode())
        return found

    def package_digest(self) -> str:
        """A digest of all of armnnpy's source."""
        return self.remembered_digest(_source_statuses(), lambda: source_digest("."), flush=lambda: True)

    def is_untrusted(self, key: str) -> bool:
        try:
            self._open(key, _SUFFIX, is_code=True).close()
        except OSError as error:
            return isinstance(error, UntrustedError)
        return False

    def size(self) -> int:
        return sum(size for _, size, _ in _entries(self._folder)) if self._folder else 0

    def unwritable(self) -> InvalidArgumentError:
        """The error for a caller to whom the entries are the whole point."""
        problem = f"Cannot write to the cache in {self.folder}" if self.folder else "There is no home folder"
        return InvalidArgumentError(f"{problem}. Name a cache folder that is writable and has room.")

    def _open(self, key: str, suffix: str, is_code: bool) -> BinaryIO:
        if self._folder is None:
            raise FileNotFoundError(key)
        path = os.path.join(self._folder, _file_stem(key) + suffix)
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
        if self._folder is None:
            return False
        stem = _file_stem(key)
        path = os.path.join(self._folder, stem + suffix)
        partial = os.path.join(self._folder, f"{stem}.{os.urandom(6).hex()}{suffix}")
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            # The folder keeps others out. Entries are readable, so that one can be opened up and shipped.
            with open(partial, "xb", opener=functools.partial(os.open, mode=0o644)) as file:
                write(file)
                size = file.tell()
            os.replace(partial, path)
            # Listing a large folder is slow, so each write has a chance of it, in proportion to its size.
            if int(stem, 16) % _BYTES_BETWEEN_TRIMS < size:
                _trim(self._folder, path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            return False
        return True


@functools.cache
def source_digest(*packages: str) -> str:
    """A digest of the code in these folders of the package, for keys that must change when it does."""
    digest = hashlib.sha256()
    for package in packages:
        for entry in _source_files(os.path.join(_PACKAGE, package)):
            with open(entry, "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.hexdigest()


@functools.cache
def _source_statuses() -> list[os.stat_result]:
    return [entry.stat() for entry in _source_files(_PACKAGE)]


def _source_files(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".cl")):
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _source_files(entry.path)


def _folder(options: Options) -> str | None:
    if chosen := options.cache_dir or os.environ.get(FOLDER_VARIABLE):
        return os.fspath(chosen)
    import platformdirs

    try:
        folder = platformdirs.user_cache_dir("armnnpy")
    except (OSError, RuntimeError, KeyError):  # there is no home folder
        return None
    return folder if os.path.isabs(folder) else None


def _file_stem(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:40]


def _seal(key: str, data: bytes) -> bytes:
    digest = hashlib.sha256(key.encode() + b"\0")
    digest.update(data)
    return _HEADER + digest.digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are run as code, so nobody but this user or root may have written them."""
    return not hasattr(os, "geteuid") or (status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022)


def _entries(folder: str) -> list[tuple[int, int, str]]:
    """Each one's last use, size and path."""
    entries = []
    with contextlib.suppress(OSError), os.scandir(folder) as listed:
        for entry in listed:
            with contextlib.suppress(OSError):  # another process may be trimming
                if entry.name.endswith((_SUFFIX, _LARGE_SUFFIX)):
                    status = entry.stat()
                    entries.append((status.st_mtime_ns, status.st_size, entry.path))
    return entries


def _trim(folder: str, newest: str) -> None:
    """Drops old entries until an eighth of the cache is free. The newest stays, however large it is."""
    entries = [entry for entry in _entries(folder) if entry[2] != newest]
    total = sum(size for _, size, _ in entries) + min(os.stat(newest).st_size, MAX_BYTES // 2)
    for _, size, path in sorted(entries):
        if total <= MAX_BYTES * 7 // 8:
            break
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        total -= size
