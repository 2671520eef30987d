"""Aligned memory for tensors and packed constants, and executable memory for code."""

import ctypes
import mmap
import weakref

import numpy as np

from armnnpy.errors import BackendUnavailableError, ExecutionError
from armnnpy.system import host
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

ALIGNMENT = 64
_HUGE_PAGE = 2 << 20
_SLAB = 16 << 20


def allocate(size: int) -> Array:
    """Zeroed bytes that start on a page. Large blocks ask for huge pages, which spare the address cache."""
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else mmap.PAGESIZE
    try:
        mapping = host.map_data(align(size, boundary) + boundary, huge_pages=boundary == _HUGE_PAGE)
    except (OSError, OverflowError):
        raise ExecutionError(f"CpuAcc cannot allocate {size:,} bytes. Free memory, or use smaller inputs.") from None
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


class MappedCode:
    """Images in executable memory. No page of it is ever writable as well."""

    def __init__(self, images: list[bytes], alignment: int) -> None:
        content, offsets = bytearray(), []
        for image in images:
            offsets.append(align(len(content), alignment))
            content += bytes(offsets[-1] - len(content)) + image
        try:
            start = host.map_code(bytes(content))
        except OSError as error:
            cause = f"This process may not map generated code ({error.strerror or error})"
            raise BackendUnavailableError(cause, host.map_code_remedy) from None
        self.addresses = [start + offset for offset in offsets]
        weakref.finalize(self, host.unmap_code, start, len(content)).atexit = False
