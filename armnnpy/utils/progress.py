"""A progress bar for slow first loads."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    """A progress bar that appears only on a terminal, once the work has taken a while. It leaves nothing behind."""

    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self._done = title, total, 0
        self._start = time.monotonic()
        self._bar: Any = None

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        finished = True
        try:
            yield
            self._done += 1
            finished = self._done >= self._total
        finally:
            if not finished:
                self._show()
            elif self._bar is not None:
                self._bar.stop()

    def show(self) -> None:
        """Shows the bar now, before a step that is known to be long."""
        self._start -= _QUIET_SECONDS
        self._show()

    def _show(self) -> None:
        if self._bar is None:
            if time.monotonic() - self._start < _QUIET_SECONDS or not (sys.stderr and sys.stderr.isatty()):
                return
            from rich import console, progress

            self._bar = progress.Progress(
                console=console.Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.add_task(self._title, total=self._total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, refresh=True)
