"""Reads the TFLITE_METADATA flatbuffer, and the zip archive that follows a model with packed files."""

import contextlib
import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import tflite
from flatbuffers.table import Table

from armnnpy.errors import InvalidArgumentError, ParseError
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.parsers.labels import parse_labels
from armnnpy.parsers.source import ModelFile
from armnnpy.parsers.tflite.tensors import text

_MOST_PACKED_BYTES = 256 << 20

# No maintained package holds this schema alone, so its few tables are listed here with their fields in order.
_MODEL = ("name", "description", "version", "subgraphs", "author", "license")
_SUBGRAPH = ("name", "description", "inputs", "outputs")
_TENSOR = ("name", "description", "dimension_names", "content", "process_units", "stats", "files")
_FILE = ("name", "description", "kind")
_UNION = ("kind", "value")
_NORMALIZATION, _NORMALIZATION_KIND = ("mean", "std"), 1
_AUDIO, _AUDIO_KIND = ("sample_rate",), 4
_LABEL_FILE_KINDS = (2, 3)

_DAMAGE = (struct.error, IndexError, TypeError, ValueError, OverflowError)
_ARCHIVE_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


class _Record:
    """A flatbuffer table whose fields are read by name."""

    def __init__(self, data: bytes, position: int, fields: tuple[str, ...]) -> None:
        self._table, self._fields = Table(data, position), fields

    def number(self, name: str, code: str = "b") -> int:
        offset = self._offset(name)
        return struct.unpack_from(f"<{code}", self._table.Bytes, self._table.Pos + offset)[0] if offset else 0

    def text(self, name: str) -> str:
        offset = self._offset(name)
        return text(self._table.String(self._table.Pos + offset)) if offset else ""

    def floats(self, name: str) -> tuple[float, ...]:
        start, count = self._vector(name)
        return tuple(np.frombuffer(self._table.Bytes, "<f4", count, start).tolist())

    def record(self, name: str, fields: tuple[str, ...]) -> "_Record | None":
        offset = self._offset(name)
        return self._follow(self._table.Pos + offset, fields) if offset else None

    def records(self, name: str, fields: tuple[str, ...]) -> list["_Record"]:
        start, count = self._vector(name)
        return [self._follow(start + 4 * index, fields) for index in range(count)]

    def variant(self, kind: int, fields: tuple[str, ...]) -> "_Record | None":
        """The value of a union, if it is of this kind."""
        return self.record("value", fields) if self.number("kind") == kind else None

    def _offset(self, name: str) -> int:
        return self._table.Offset(4 + 2 * self._fields.index(name))

    def _vector(self, name: str) -> tuple[int, int]:
        offset = self._offset(name)
        return (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)

    def _follow(self, position: int, fields: tuple[str, ...]) -> "_Record":
        return _Record(self._table.Bytes, self._table.Indirect(position), fields)


def read_metadata(file: ModelFile, inputs: int, outputs: int) -> Metadata:
    """The metadata of a model with this many inputs and outputs."""
    try:
        root, files = _root(file), _packed_files(file)
        graphs = root.records("subgraphs", _SUBGRAPH) if root else []
        found: dict[str, Any] = {field: root.text(field) for field in _MODEL if root and field != "subgraphs"}
        for role, count in (("inputs", inputs), ("outputs", outputs)):
            listed = [_tensor(record, files) for record in (graphs[0].records(role, _TENSOR) if graphs else [])[:count]]
            found[role] = (*listed, *[TensorMetadata()] * (count - len(listed)))
        return Metadata(**found, files=files)
    except (*_DAMAGE, *_ARCHIVE_DAMAGE):
        raise ParseError(f"The metadata of {file.name} is corrupted. Export or download the model again.") from None


def _root(file: ModelFile) -> _Record | None:
    model = tflite.Model.GetRootAs(file.data, 0)
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == b"TFLITE_METADATA" and entry.Buffer() < model.BuffersLength():
            buffer = model.Buffers(entry.Buffer())
            if buffer.DataLength():
                data = buffer.DataAsNumpy().tobytes()
                return _Record(data, struct.unpack_from("<I", data)[0], _MODEL)
    return None


def _packed_files(file: ModelFile) -> dict[str, bytes]:
    # An archive ends with this mark and a comment of at most 64 KiB. Looking first spares a copy of most models.
    if b"PK\x05\x06" not in file.data[-(1 << 16) - 22 :]:
        return {}
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.data))
    except zipfile.BadZipFile:
        return {}  # weights can hold the mark by chance
    if sum(member.file_size for member in archive.infolist()) > _MOST_PACKED_BYTES:
        raise ParseError(f"The files packed in {file.name} exceed {_MOST_PACKED_BYTES >> 20} MiB. Remove some.")
    return {member.filename: archive.read(member) for member in archive.infolist()}


def _tensor(record: _Record, files: Mapping[str, bytes]) -> TensorMetadata:
    found: dict[str, Any] = {"name": record.text("name"), "description": record.text("description")}
    for unit in record.records("process_units", _UNION):
        if normalization := unit.variant(_NORMALIZATION_KIND, _NORMALIZATION):
            found |= {field: normalization.floats(field) for field in _NORMALIZATION}
    content = record.record("content", _UNION)
    if content and (audio := content.variant(_AUDIO_KIND, _AUDIO)):
        found["sample_rate"] = audio.number("sample_rate", "I") or None
    for packed in record.records("files", _FILE):
        name = packed.text("name")
        # Later label files are translations of the first.
        if packed.number("kind") in _LABEL_FILE_KINDS and name in files and "labels" not in found:
            with contextlib.suppress(InvalidArgumentError):  # it stays readable in `files`
                found["labels"] = tuple(parse_labels(files[name], name, is_packed=True))
    return TensorMetadata(**found)
