"""Keeping a forked child from hanging. It lacks its parent's other threads, so nothing would release their locks."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Protocol

from armnnpy.errors import ExecutionError


class Survivor(Protocol):
    def _after_fork(self) -> None:
        """Called in the child, to replace what another thread may have held."""


_survivors = weakref.WeakSet[Survivor]()
_loading_threads: list[int] = []
_has_lost_a_load = False


def notify_in_child(survivor: Survivor) -> None:
    _survivors.add(survivor)


def is_held(lock: "threading.Lock") -> bool:
    """Whether any thread holds the lock. `lock.locked()` misses one that has it and awaits the GIL."""
    if not lock.acquire(blocking=False):
        return True
    lock.release()
    return False


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Marks work that takes locks which a child cannot replace, such as LLVM's and those of modules being imported.

    Making the fork wait instead would deadlock with other libraries' fork handlers.
    """
    if _has_lost_a_load:
        raise ExecutionError(
            "This process was forked while another thread was loading a model, so it cannot load one or take new "
            "input shapes. Fork once loading is done, or start workers with multiprocessing's 'spawn' method."
        )
    _loading_threads.append(threading.get_ident())
    try:
        yield
    finally:
        _loading_threads.remove(threading.get_ident())


def _resume_child() -> None:
    global _has_lost_a_load
    _has_lost_a_load |= bool(set(_loading_threads) - {threading.get_ident()})
    for survivor in list(_survivors):
        survivor._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_child)
