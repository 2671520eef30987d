"""The thread behind `Model.run_async`."""

import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from armnnpy.errors import ExecutionError

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")


class RunQueue:
    """Makes calls one after another, on a thread that starts with the first of them."""

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, call: Callable[..., T], /, *arguments: Any, **keywords: Any) -> "Future[T]":
        from concurrent.futures import ThreadPoolExecutor  # it imports logging, which most programs can do without

        with self._lock:
            if self._is_closed:
                raise ExecutionError("The model is closed. Load it again.")
            if self._executor is None:
                self._executor = ThreadPoolExecutor(1, "armnnpy-run")
            return self._executor.submit(call, *arguments, **keywords)

    def close(self) -> None:
        """Waits for the calls that are queued, and ends the thread."""
        with self._lock:
            self._is_closed = True
        if self._executor is not None:
            with contextlib.suppress(RuntimeError):  # a future's callback may close the model, and cannot await itself
                self._executor.shutdown()
