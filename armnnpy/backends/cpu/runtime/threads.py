"""The process's worker threads, and the native entry point that runs tasks on them."""

import ctypes
import functools
import os
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cpu import words
from armnnpy.backends.cpu.memory import MappedCode, address_of, allocate
from armnnpy.system import host
from armnnpy.tensor import Array
from armnnpy.utils import forks

RUN_JOB, WORK, STOP, _ENTER_FROM_WINDOWS = range(4)
_NATIVE_CALL = ctypes.CFUNCTYPE(None)  # with no argument types to convert by, a call is quicker

_pools = weakref.WeakValueDictionary[tuple[int, int, "Dispatcher"], "ThreadPool"]()
_pools_lock = threading.Lock()


class Dispatcher(NamedTuple):
    """The machine code of `dispatch.ROUTINES`. A stored program brings its own."""

    images: tuple[bytes, ...]
    code_alignment: int


class _Entry(NamedTuple):
    """A call of a dispatch routine, as the host's C code would make it."""

    function: int
    argument: Any

    @staticmethod
    def of(code: MappedCode, routine: int, argument: int) -> "_Entry":
        if host.has_win64_calls:
            return _Entry(code.addresses[_ENTER_FROM_WINDOWS], (ctypes.c_void_p * 2)(code.addresses[routine], argument))
        return _Entry(code.addresses[routine], ctypes.c_void_p(argument))

    def bound(self) -> functools.partial[None]:
        return functools.partial(_NATIVE_CALL(self.function), self.argument)


class ThreadPool:
    """`threads - 1` native workers. Models share them, so that the workers of one never spin against another's."""

    def __init__(self, threads: int, dispatcher: Dispatcher) -> None:
        self.threads = threads
        self._code = MappedCode(list(dispatcher.images), dispatcher.code_alignment)
        self._memory = allocate(8 * words.pool_words(threads)).view(np.int64)
        self.address = address_of(self._memory)
        self._workers: dict[int, _Entry] | None = None
        calls = host.prepare_waiting(*words.mutex_and_condition(self.address))
        words.initialize_pool(self._memory, self.address, threads, calls)
        forks.notify_in_child(self)

    def runner(self, job: int) -> functools.partial[None]:
        """A call that runs the job at this address, and releases the GIL meanwhile."""
        return _Entry.of(self._code, RUN_JOB, job).bound()

    def start(self) -> None:
        """Starts the workers when a model first has work for them. The caller does the share of any that fail."""
        with _pools_lock:
            if self._workers is not None:
                return
            self._workers = {}
            weakref.finalize(self, _stop, os.getpid(), self._code, self._memory, self._workers)
            for thread in range(1, self.threads):
                entry = _Entry.of(self._code, WORK, self.address + 8 * words.lane_offset(thread))
                if (handle := host.start_thread(*entry)) is not None:
                    self._workers[handle] = entry

    def _after_fork(self) -> None:
        words.forget_sleepers(self._memory)


def shared_pool(threads: int, dispatcher: Dispatcher) -> ThreadPool:
    # A forked child has none of its parent's workers. Its old models do their own work; new ones get a new pool.
    key = os.getpid(), threads, dispatcher
    return _pools.get(key) or _pools.setdefault(key, ThreadPool(threads, dispatcher))


def _stop(owner: int, code: MappedCode, memory: Array, workers: dict[int, _Entry]) -> None:
    if os.getpid() == owner:
        _Entry.of(code, STOP, address_of(memory)).bound()()
        for handle in workers:
            host.join_thread(handle)


def _renew_lock() -> None:
    global _pools_lock
    _pools_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
