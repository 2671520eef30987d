"""Aligned memory for tensors and packed constants, and executable memory for code."""

import contextlib
import ctypes
import functools
import mmap
import os
import weakref
from typing import Any

import numpy as np

from armnnpy.errors import BackendUnavailableError, ExecutionError
from armnnpy.system.memory_files import open_memory_file
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

ALIGNMENT = 64
_HUGE_PAGE = 2 << 20
_SLAB = 16 << 20


def allocate(size: int) -> Array:
    """Zeroed bytes that start on a page. Large blocks ask for huge pages, which spare the address cache."""
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else mmap.PAGESIZE
    try:
        mapping = mmap.mmap(-1, align(size, boundary) + boundary, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError):
        raise ExecutionError(f"CpuAcc cannot allocate {size:,} bytes. Free memory, or use smaller inputs.") from None
    if boundary == _HUGE_PAGE:
        with contextlib.suppress(OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
    block = np.frombuffer(mapping, np.uint8)
    start = -address_of(block) % boundary
    return block[start : start + size]


def address_of(array: Array) -> int:
    if array.flags.carray and array.size:  # several times quicker, which a run notices
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return int(array.__array_interface__["data"][0])


class ConstantPool:
    """Lays constants out one after another, in the order that a run reads them."""

    def __init__(self) -> None:
        self._blocks: list[Array] = []
        self._used: list[int] = []
        self._next_size = 64 << 10
        self._open = -1
        """The block that `zeros` takes from. Borrowed ones may come after it."""
        self._lenders: set[ConstantPool] = set()

    def zeros(self, size: int) -> Array:
        needed = align(size, ALIGNMENT)
        if self._open < 0 or self._used[self._open] + needed + ALIGNMENT > self._blocks[self._open].size:
            self._open = len(self._blocks)
            self._blocks.append(allocate(max(needed + ALIGNMENT, self._next_size)))
            self._used.append(0)
            self._next_size = min(8 * self._next_size, _SLAB)
        start = self._used[self._open]
        self._used[self._open] += needed
        return self._blocks[self._open][start : start + size]

    def borrow_from(self, other: "ConstantPool") -> None:
        """Lets `locate` find the other pool's arrays. A block that holds one becomes one of this pool's too."""
        self._lenders |= {other} - {self}

    def blocks(self) -> list[Array]:
        """All that has been given out, and the blocks that were borrowed."""
        return [block[:used] for block, used in zip(self._blocks, self._used)]

    def locate(self, array: Array) -> tuple[int, int]:
        """The block that an array from `zeros` is in, and its position there."""
        for pool in (self, *self._lenders):
            for number, block in enumerate(pool._blocks):
                if array.base is block.base:
                    if pool is not self:
                        self._blocks.append(block)
                        self._used.append(pool._used[number])
                    return number if pool is self else len(self._blocks) - 1, address_of(array) - address_of(block)
        raise AssertionError("routines read constants only from the pool")


@functools.cache
def libc() -> Any:
    library = ctypes.CDLL(None, use_errno=True)
    library.mmap.restype = ctypes.c_void_p
    library.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    library.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return library


class MappedCode:
    """Images mapped read-execute from a file, so that no page is ever both writable and executable."""

    def __init__(self, images: list[bytes], alignment: int) -> None:
        content, offsets = bytearray(), []
        for image in images:
            offsets.append(align(len(content), alignment))
            content += bytes(offsets[-1] - len(content)) + image
        start = _map_executable(bytes(content))
        self.addresses = [start + offset for offset in offsets]
        weakref.finalize(self, libc().munmap, start, len(content)).atexit = False


def _map_executable(content: bytes) -> int:
    problem = ""
    for backing in (functools.partial(open_memory_file, "armnnpy"), _temporary_file):
        try:
            with backing() as file:
                written = 0
                while written < len(content):
                    written += os.write(file.fileno(), content[written:])
                protection = mmap.PROT_READ | mmap.PROT_EXEC
                address = libc().mmap(None, len(content), protection, mmap.MAP_PRIVATE, file.fileno(), 0)
                if address != ctypes.c_void_p(-1).value:
                    return int(address)
                problem = os.strerror(ctypes.get_errno())
        except OSError as error:
            problem = str(error)
    raise BackendUnavailableError(
        f"This process may not map generated code ({problem})",
        "Allow memfd_create, or set TMPDIR to a folder that is not mounted noexec.",
    )


def _temporary_file() -> Any:
    import tempfile

    return tempfile.TemporaryFile()
