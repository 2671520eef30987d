"""Getting a model's bytes."""

import mmap
import os
import weakref
from typing import NamedTuple, TypeAlias

from armnnpy.errors import InvalidArgumentError, ParseError
from armnnpy.parsers.formats import HEAD_BYTES, is_onnx, require_model

ModelSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_MAP_FROM_BYTES = 8 << 20


class MappedFile:
    """A large model is mapped, so that weights a backend has packed need not stay in memory twice."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self._name = os.dup(descriptor), name
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._read_stamp()
        self.data = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)

    def check(self) -> None:
        if self._read_stamp() != self._stamp:
            raise ParseError(f"{self._name} was overwritten after it was loaded. Load it again.")

    def release(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)

    def status(self) -> os.stat_result:
        return os.fstat(self._descriptor)

    def flush(self) -> bool:
        """Whether the file was written out. Until then, a writer's mapping can change it and leave its times alone."""
        try:
            os.fsync(self._descriptor)
        except OSError:
            return False
        return True

    def _read_stamp(self) -> tuple[int, int]:
        status = self.status()
        return status.st_size, status.st_mtime_ns


class ModelFile(NamedTuple):
    name: str
    data: bytes | mmap.mmap
    store: MappedFile | None = None
    is_path: bool = False
    """Whether `name` is where the file is."""

    @property
    def is_onnx(self) -> bool:
        return is_onnx(self.data[:HEAD_BYTES])

    def check(self) -> None:
        """Raises a ParseError if a mapped file has changed since it was opened."""
        if self.store is not None:
            self.store.check()

    def content(self) -> bytes:
        self.check()
        return bytes(self.data)


def open_source(source: ModelSource) -> ModelFile:
    if isinstance(source, bytes | bytearray | memoryview):
        return ModelFile("The model", bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise InvalidArgumentError(f"A model is a path, the bytes of a model file or a Network, not {source!r:.60}.")
    name = os.fsdecode(source)
    try:
        with open(source, "rb") as file:
            head = file.read(HEAD_BYTES)
            require_model(name, head)  # before a device or a pipe is read without end
            if os.fstat(file.fileno()).st_size < _MAP_FROM_BYTES:
                return ModelFile(name, head + file.read(), is_path=True)
            store = MappedFile(file.fileno(), name)
            return ModelFile(name, store.data, store, is_path=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ParseError(f"Cannot read {name}: {cause}. Give the path of a .tflite or .onnx file.") from None
