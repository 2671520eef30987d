"""One file of checked sections that can be mapped: the container of a package, and of a model in the cache.

The file is a header, the sections, and a JSON index. The index gives each section's place and checksum, and holds the
`contents`, which say what the sections mean. Every byte of the file is covered by a check.
"""

import json
import mmap
import os
import struct
import zlib
from typing import Any, BinaryIO

import numpy as np

from armnnpy.errors import ParseError
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

MAGIC = b"\x89armnnpy"
VERSION = 1

_HEADER = struct.Struct("<8sIIQQ")  # the magic, the version, and the index's checksum, offset and size
_ALIGNMENT = 64
"""Sections start on a cache line, and are followed by at least one, which generated code may read."""
_CHECKED_AT_ONCE = 8 << 20
"""In a larger file a section is checked when it is first read, so that unused ones cost nothing."""
_MEGABYTE, _PAGE_WORDS = 1 << 20, 512
_GOLDEN_RATIO = 0x9E37_79B9_7F4A_7C15


class DamagedError(ParseError):
    def __init__(self, name: str) -> None:
        super().__init__(name)

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged, or is not a package. Copy it again, or write it with `armnnpy compile -o`."


class Archive:
    def __init__(self, data: Array, name: str) -> None:
        """`data` is the file's bytes, which start on a cache line."""
        self.data, self.name = data, name
        header = data[:_ALIGNMENT].tobytes().ljust(_ALIGNMENT, b"\xff")
        magic, version, _, offset, size = _HEADER.unpack_from(header)
        if magic == MAGIC and version > VERSION:
            raise ParseError(f"{name} has format version {version}, from a later release. Upgrade armnnpy.")
        index = data[offset : offset + size]
        if header != _header(zlib.crc32(index.data), offset, len(data) - offset):
            raise DamagedError(name)
        listed = json.loads(index.tobytes())
        self.contents: dict[str, Any] = listed["contents"]
        self._sections: list[list[int]] = listed["sections"]
        self._checked: set[int] = set()
        if len(data) <= _CHECKED_AT_ONCE:
            self.check_all()

    @staticmethod
    def mapping(file: BinaryIO, name: str) -> "Archive":
        """Processes that map one file share its memory."""
        if os.fstat(file.fileno()).st_size < _ALIGNMENT:
            raise DamagedError(name)
        return Archive(np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8), name)

    @staticmethod
    def copying(content: bytes, name: str) -> "Archive":
        if len(content) < _ALIGNMENT:
            raise DamagedError(name)
        memory = mmap.mmap(-1, len(content))
        memory.write(content)
        return Archive(np.frombuffer(memory, np.uint8), name)

    def check_all(self) -> None:
        for number in range(len(self._sections)):
            self.section(number)

    def section(self, number: int) -> Array:
        offset, size, expected = self._sections[number]
        content = self.data[offset : offset + size]
        if number not in self._checked:
            if _checksum(content) != expected or self.data[offset + size : offset + _room(size)].any():
                raise DamagedError(self.name)
            self._checked.add(number)
        return content


class ArchiveWriter:
    """Collects sections without copying them. Those with the same bytes are written once."""

    def __init__(self) -> None:
        self._sections: list[Array] = []
        self._by_address: dict[int, int] = {}

    def add(self, buffer: Any) -> int:
        """The number of a section that starts with these bytes. Plans share blocks of weights, which grow."""
        content = np.frombuffer(buffer, np.uint8)
        number = self._by_address.setdefault(content.__array_interface__["data"][0], len(self._sections))
        if number == len(self._sections):
            self._sections.append(content)
        elif content.size > self._sections[number].size:
            self._sections[number] = content
        return number

    def write(self, file: BinaryIO, contents: dict[str, Any]) -> None:
        written: dict[tuple[int, int], tuple[int, Array]] = {}
        pieces: list[Any] = []
        places, end = [], _ALIGNMENT
        for content in self._sections:
            facts = content.size, _checksum(content)
            if facts not in written or not np.array_equal(written[facts][1], content):
                written[facts] = end, content
                pieces += [content.data, bytes(_room(content.size) - content.size)]
                end += _room(content.size)
            places.append([written[facts][0], *facts])
        index = json.dumps({"contents": contents, "sections": places}).encode()
        file.writelines([_header(zlib.crc32(index), end, len(index)), *pieces, index])


def _header(checksum: int, offset: int, size: int) -> bytes:
    return _HEADER.pack(MAGIC, VERSION, checksum, offset, max(size, 0)).ljust(_ALIGNMENT, b"\0")


def _room(size: int) -> int:
    return align(size, _ALIGNMENT) + _ALIGNMENT


def _checksum(content: Array) -> int:
    """A CRC-32. Whole megabytes enter it as a weighted sum for each page, which takes a sixth of the time."""
    bulk = content.size - content.size % _MEGABYTE
    if not bulk:
        return zlib.crc32(content.data)
    # Odd weights have inverses, so a change to any one word changes its page's sum.
    weights = np.arange(1, 2 * _PAGE_WORDS, 2, dtype=np.uint64) * np.uint64(_GOLDEN_RATIO)
    sums = np.einsum("ij,j->i", content[:bulk].view("<u8").reshape(-1, _PAGE_WORDS), weights)
    return zlib.crc32(content[bulk:].data, zlib.crc32(sums.data))
