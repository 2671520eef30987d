"""Compiled code on disk. Whatever goes wrong here costs only time."""

import contextlib
import functools
import hashlib
import os
import stat
from pathlib import Path

from armnnpy.options import Options

FOLDER_VARIABLE = "ARMNNPY_CACHE_DIR"
MAX_BYTES = 512 << 20
WHOLE_PACKAGE = "."
"""What `source_digest` takes to cover all of armnnpy."""

_BYTES_BETWEEN_TRIMS = MAX_BYTES // 128
_HEADER = b"armnnpy cache 1\n"
_SUFFIX = ".kernel"


class DiskCache:
    """Maps a key, which must cover the generator, the compiler and the device, to bytes."""

    def __init__(self, options: Options) -> None:
        self.folder = _folder(options)

    def get(self, key: str) -> bytes | None:
        if self.folder is None:
            return None
        path = self.folder / _file_name(key)
        try:
            with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb", buffering=0) as file:
                if not _is_trusted(os.fstat(file.fileno())):
                    return None
                seal, data = file.read(len(_seal(key, b""))), file.read()
        except OSError:
            return None
        if seal != _seal(key, data):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # trimming drops the least recently used
        return data

    def put(self, key: str, data: bytes) -> bool:
        """Whether the entry was written."""
        if self.folder is None:
            return False
        path = self.folder / _file_name(key)
        partial = path.with_suffix(f".{os.urandom(6).hex()}{_SUFFIX}")
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            # The folder keeps others out. Entries are readable, so that one can be opened up and shipped.
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as file:
                file.writelines([_seal(key, data), data])
            partial.replace(path)
            # Listing a large folder is slow, so each write has a chance of it, in proportion to its size.
            if int(path.stem, 16) % _BYTES_BETWEEN_TRIMS < len(data):
                _trim(self.folder)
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


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:40] + _SUFFIX


def _seal(key: str, data: bytes) -> bytes:
    digest = hashlib.sha256(key.encode() + b"\0")
    digest.update(data)
    return _HEADER + digest.digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are run as code, so nobody but this user or root may have written them."""
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
        return False
    return not hasattr(os, "geteuid") or (status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022)


def _trim(folder: Path) -> None:
    """Drops old entries until an eighth of the cache is free."""
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(OSError):  # another process may be trimming too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):
        if total <= MAX_BYTES * 7 // 8:
            break
        path.unlink(missing_ok=True)
        total -= size
