"""The process's worker threads, and the native entry point that runs tasks on them."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine
from armnnpy.backends.cpu.memory import MappedCode, address_of, allocate
from armnnpy.backends.cpu.runtime import dispatch
from armnnpy.system import host
from armnnpy.tensor import Array
from armnnpy.utils import forks

DISPATCH: list[Routine] = [dispatch.RunJob(), dispatch.Work(), dispatch.Stop(), dispatch.EnterFromWindows()]

_RUN_JOB, _WORK, _STOP, _ENTER_FROM_WINDOWS = range(len(DISPATCH))
_MOST_DEFAULT_THREADS = 16
_NATIVE_CALL = ctypes.CFUNCTYPE(None)  # with no argument types to convert by, a call is quicker

_pools = weakref.WeakValueDictionary[tuple[int, int], "ThreadPool"]()
_pools_lock = threading.Lock()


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

    def __init__(self, threads: int, load: Callable[[list[Routine]], MappedCode]) -> None:
        self.threads = threads
        self._code = load(DISPATCH)
        self._memory = allocate(8 * dispatch.pool_words(threads)).view(np.int64)
        self.address = address_of(self._memory)
        self._workers: dict[int, _Entry] | None = None
        calls = host.prepare_waiting(*dispatch.mutex_and_condition(self.address))
        dispatch.initialize_pool(self._memory, self.address, threads, calls)
        forks.notify_in_child(self)

    def runner(self, job: int) -> functools.partial[None]:
        """A call that runs the job at this address, and releases the GIL meanwhile."""
        return _Entry.of(self._code, _RUN_JOB, job).bound()

    def start(self) -> None:
        """Starts the workers when a model first has work for them. The caller does the share of any that fail."""
        with _pools_lock:
            if self._workers is not None:
                return
            self._workers = {}
            weakref.finalize(self, _stop, os.getpid(), self._code, self._memory, self._workers)
            for thread in range(1, self.threads):
                entry = _Entry.of(self._code, _WORK, self.address + 8 * dispatch.lane_offset(thread))
                if (handle := host.start_thread(*entry)) is not None:
                    self._workers[handle] = entry

    def _after_fork(self) -> None:
        dispatch.forget_sleepers(self._memory)


def shared_pool(threads: int, load: Callable[[list[Routine]], MappedCode]) -> ThreadPool:
    # A forked child has none of its parent's workers. Its old models do their own work; new ones get a new pool.
    key = os.getpid(), threads
    return _pools.get(key) or _pools.setdefault(key, ThreadPool(threads, load))


def default_threads() -> int:
    return min(host.fast_cores(), _MOST_DEFAULT_THREADS)


def _stop(owner: int, code: MappedCode, memory: Array, workers: dict[int, _Entry]) -> None:
    if os.getpid() == owner:
        _Entry.of(code, _STOP, address_of(memory)).bound()()
        for handle in workers:
            host.join_thread(handle)


def _renew_lock() -> None:
    global _pools_lock
    _pools_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
