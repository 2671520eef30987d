"""A system with nothing but POSIX: no /proc, futex or memory files."""

import ctypes
import functools
import mmap
import os
import resource
import time
from typing import Any, ClassVar

from armnnpy.system.base import System, Waiting, WaitKind, function_address

_MAP_FAILED = ctypes.c_void_p(-1).value


class Posix(System):
    is_tested = False
    _rusage_unit: ClassVar[int] = 1024

    @functools.cached_property
    def _libc(self) -> Any:
        library = ctypes.CDLL(None, use_errno=True)
        pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        library.mmap.restype = pointer
        library.mmap.argtypes = [pointer, size, integer, integer, integer, ctypes.c_long]
        library.mprotect.argtypes = [pointer, size, integer]
        library.munmap.argtypes = [pointer, size]
        return library

    def peak_memory(self) -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * self._rusage_unit

    def map_data(self, size: int, huge_pages: bool) -> mmap.mmap:
        return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)

    def map_code(self, content: bytes) -> int:
        address = self._map(len(content), mmap.PROT_READ | mmap.PROT_WRITE)
        ctypes.memmove(address, content, len(content))
        if self._libc.mprotect(address, len(content), mmap.PROT_READ | mmap.PROT_EXEC):
            error = _last_error()
            self.unmap_code(address, len(content))
            raise error
        return address

    def unmap_code(self, address: int, size: int) -> None:
        self._libc.munmap(address, size)

    def start_thread(self, function: int, argument: Any) -> int | None:
        import signal

        handle = ctypes.c_void_p()
        # The thread inherits this mask, which leaves every signal to Python's own threads.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            failed = self._libc.pthread_create(ctypes.byref(handle), None, ctypes.c_void_p(function), argument)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return None if failed else handle.value

    def join_thread(self, handle: int) -> None:
        self._libc.pthread_join(ctypes.c_void_p(handle), None)

    def prepare_waiting(self, mutex: int, condition: int) -> Waiting:
        libc = self._libc
        libc.pthread_mutex_init(ctypes.c_void_p(mutex), None)
        libc.pthread_cond_init(ctypes.c_void_p(condition), None)
        return self._waiting(WaitKind.CONDITION, libc.pthread_cond_wait, libc.pthread_cond_broadcast)._replace(
            lock=function_address(libc.pthread_mutex_lock), unlock=function_address(libc.pthread_mutex_unlock)
        )

    def _waiting(self, kind: WaitKind, wait: Any, wake: Any) -> Waiting:
        functions = wait, wake, self._libc.sched_yield, self._libc.clock_gettime
        return Waiting(kind, *map(function_address, functions))._replace(clock_setting=time.CLOCK_MONOTONIC)

    def _map(self, size: int, protection: int, descriptor: int = -1) -> int:
        flags = mmap.MAP_PRIVATE | (mmap.MAP_ANONYMOUS if descriptor < 0 else 0)
        address = self._libc.mmap(None, size, protection, flags, descriptor, 0)
        if address == _MAP_FAILED:
            raise _last_error()
        return int(address)

    def _machine(self) -> str:
        return os.uname().machine


def _last_error() -> OSError:
    code = ctypes.get_errno()
    return OSError(code, os.strerror(code))
