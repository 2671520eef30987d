"""The process's worker threads, and the native entry point that runs tasks on them."""

import ctypes
import math
import os
import signal
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine
from armnnpy.backends.cpu.memory import MappedCode, address_of, allocate, libc
from armnnpy.backends.cpu.runtime import dispatch
from armnnpy.tensor import Array

DISPATCH: list[Routine] = [dispatch.RunJob(), dispatch.Work(), dispatch.Stop()]

_MOST_DEFAULT_THREADS = 16
_NATIVE_CALL = ctypes.CFUNCTYPE(None)  # with no argument types to convert by, a call is quicker

_pools = weakref.WeakValueDictionary[tuple[int, int], "ThreadPool"]()
_pools_lock = threading.Lock()


class ThreadPool:
    """`threads - 1` native workers. Models share them, so that the workers of one never spin against another's."""

    def __init__(self, threads: int, load: Callable[[list[Routine]], MappedCode]) -> None:
        self.threads = threads
        self._code = load(DISPATCH)
        self.run: Callable[[ctypes.c_void_p], None] = _NATIVE_CALL(self._code.addresses[0])
        """Takes the address of a job, and releases the GIL while it runs."""
        self._memory = allocate(8 * dispatch.pool_words(threads)).view(np.int64)
        self.address = address_of(self._memory)
        self._workers: list[ctypes.c_ulong] | None = None
        functions = libc().syscall, libc().sched_yield, libc().clock_gettime
        addresses = [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions]
        dispatch.initialize_pool(self._memory, self.address, threads, *addresses)

    def start(self) -> None:
        """Starts the workers when a model first has work for them. The caller does the share of any that fail."""
        with _pools_lock:
            if self._workers is not None:
                return
            self._workers = []
            weakref.finalize(self, _stop, os.getpid(), self._code, self._memory, self._workers)
            # Workers inherit this mask, which leaves every signal to Python's own threads.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                for thread in range(1, self.threads):
                    worker, lane = ctypes.c_ulong(), self.address + 8 * dispatch.lane_offset(thread)
                    entry, argument = ctypes.c_void_p(self._code.addresses[1]), ctypes.c_void_p(lane)
                    if libc().pthread_create(ctypes.byref(worker), None, entry, argument) == 0:
                        self._workers.append(worker)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def shared_pool(threads: int, load: Callable[[list[Routine]], MappedCode]) -> ThreadPool:
    # A forked child has none of its parent's workers. Its old models do their own work; new ones get a new pool.
    key = os.getpid(), threads
    return _pools.get(key) or _pools.setdefault(key, ThreadPool(threads, load))


def default_threads() -> int:
    """The cores that this process may use, by its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, quota_cores(), _MOST_DEFAULT_THREADS), 1)


def quota_cores(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The tightest CPU quota of this process's control groups, in whole cores."""
    quotas = [float(_MOST_DEFAULT_THREADS)]
    for line in _words(membership) or ["0::/"]:
        _, controllers, name = [*line.split(":", 2), "", ""][:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for folder in (root / ("cpu" if controllers else "") / level for level in (group, *group.parents)):
            limit = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(
                folder / "cpu.cfs_period_us"
            )
            if len(limit) == 2 and all(map(str.isdigit, limit)):
                quotas.append(int(limit[0]) / max(int(limit[1]), 1))
    return math.floor(min(quotas))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []


def _stop(owner: int, code: MappedCode, memory: Array, workers: list[ctypes.c_ulong]) -> None:
    if os.getpid() == owner:
        _NATIVE_CALL(code.addresses[2])(ctypes.c_void_p(address_of(memory)))
        for worker in workers:
            libc().pthread_join(worker, None)


def _renew_lock() -> None:
    global _pools_lock
    _pools_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
