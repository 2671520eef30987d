"""Gives a size that keeps recurring a plan of its own, which is made off the caller's path."""

import contextlib
import functools
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from armnnpy.errors import ArmnnError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

WINDOW_RUNS, WINDOW_SECONDS = 64, 2.0
"""Sizes are counted until there have been so many runs, over so long. A short program thus compiles nothing more."""
_LEAST_SHARE = 1 / 4
_MOST_COUNTED = 256
_FORK_TIMEOUT = 30.0
_THREAD_NAME = "armnnpy specializer"


class Specializer(Generic[K, V]):
    """One stream's count of sizes, and at most one thread that is making a plan for the commonest."""

    def __init__(self) -> None:
        self._counts, self._runs, self._start = Counter[K](), 0, time.monotonic()
        self._thread: threading.Thread | None = None
        self._refused: set[K] = set()
        self.ready: dict[K, V] = {}
        """What the thread has made, for the stream to take."""

    def count(self, key: K, make: Callable[[K], V]) -> None:
        self._runs += 1
        if key in self._counts or len(self._counts) < _MOST_COUNTED:
            self._counts[key] += 1
        if self._runs < WINDOW_RUNS or time.monotonic() - self._start < WINDOW_SECONDS:
            return
        [(commonest, count)] = self._counts.most_common(1)
        is_idle = self._thread is None or not self._thread.is_alive()
        if is_idle and count >= _LEAST_SHARE * self._runs and commonest not in self._refused:
            _wait_before_forks()
            self._thread = threading.Thread(target=self._make, args=(commonest, make), name=_THREAD_NAME)
            with contextlib.suppress(RuntimeError):  # this process may start no more threads
                self._thread.start()
        self._counts, self._runs, self._start = Counter(), 0, time.monotonic()

    def _make(self, key: K, make: Callable[[K], V]) -> None:
        try:
            self.ready[key] = make(key)
        except ArmnnError:  # such as a limit, which the open plan is within
            self._refused.add(key)


@functools.cache
def _wait_before_forks() -> None:
    """A child that is forked during a load can load nothing, and the user cannot know that this one is under way."""
    # The latest handler runs first. The pool's own takes a lock that compiling needs, so it must be there already.
    import concurrent.futures.thread  # noqa: F401

    def wait() -> None:
        for thread in threading.enumerate():
            if thread.name == _THREAD_NAME and thread is not threading.current_thread():
                thread.join(_FORK_TIMEOUT)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=wait)
