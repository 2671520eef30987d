"""The recorder of scoped events."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from armnnpy.profiling.events import INFERENCE, LOAD, OPTIMIZE, Event
from armnnpy.utils import forks

if TYPE_CHECKING:
    from armnnpy.profiling.profile import Profile
    from armnnpy.profiling.workloads import WorkloadInfo

KEPT_RUNS = 1000
KEPT_LOADS = 32
KEPT_EVENTS = 100_000


class _Recent:
    """The latest outermost events, up to KEPT_RUNS of them and KEPT_EVENTS in all. The last one always stays."""

    def __init__(self) -> None:
        self._kept: deque[tuple[Event, int]] = deque()
        self._total, self._lock = 0, threading.Lock()
        forks.notify_in_child(self)

    def _after_fork(self) -> None:
        self._total, self._lock = sum(count for _, count in self._kept), threading.Lock()

    def add(self, event: Event) -> None:
        count = _count(event)
        with self._lock:
            self._kept.append((event, count))
            self._total += count
            while len(self._kept) > (KEPT_RUNS if self._total <= KEPT_EVENTS else 1):
                self._total -= self._kept.popleft()[1]

    def events(self) -> list[Event]:
        with self._lock:
            return [event for event, _ in self._kept]


def _count(event: Event) -> int:
    return 1 + sum(map(_count, event.children))


class Profiler:
    """Keeps a model's latest events while `enabled` is true. Each thread nests its own."""

    def __init__(self, enabled: bool = False) -> None:
        self.enabled = enabled
        self.about: dict[str, Any] = {}
        """What is profiled, and on which devices, as JSON values. A model fills it in."""
        # Kept apart so that a long run never pushes the load out.
        self._setup: deque[Event] = deque(maxlen=2 * KEPT_LOADS)
        self._runs, self._own = _Recent(), _Recent()
        self._open = threading.local()

    def event(self, label: str, workload: WorkloadInfo | None = None) -> AbstractContextManager[Event]:
        """Times a `with` block. Events opened inside it, by this thread, become its children.

        Optimizing, loading and inference stay at the top, where Arm NN's format has them.
        """
        event = Event(str(label), workload)
        return self._timed(event) if self.enabled else contextlib.nullcontext(event)

    def mark(self, label: str) -> None:
        """Records an event with nothing in it."""
        with self.event(label):
            pass

    def events(self) -> list[Event]:
        """The outermost events that are kept, oldest first."""
        return sorted([*self._setup.copy(), *self._runs.events(), *self._own.events()], key=lambda event: event.start)

    def workloads(self) -> list[WorkloadInfo]:
        """The workloads of the runs that are kept."""
        events = self._runs.events()
        for event in events:
            events += event.children
        return list(dict.fromkeys(event.workload for event in events if event.workload))

    def as_json(self) -> str:
        """The profile in Arm NN 23.08's format."""
        from armnnpy.profiling.armnn_json import to_json

        return to_json(self.events(), self.about)

    def report(self) -> Profile:
        """The events so far, to show as a table, a trace or a page."""
        from armnnpy.profiling.profile import Profile

        return Profile(self.as_json())

    def clear(self) -> None:
        """Forgets the runs and your own events so far, such as those of warming up."""
        self._runs, self._own = _Recent(), _Recent()

    @contextlib.contextmanager
    def _timed(self, event: Event) -> Iterator[Event]:
        parent = getattr(self._open, "event", None)
        self._open.event = event
        event.start = time.perf_counter_ns() / 1e3
        try:
            yield event
        finally:
            event.stop = time.perf_counter_ns() / 1e3
            self._open.event = parent
        if event.label in (OPTIMIZE, LOAD):
            self._setup.append(event)
        elif event.label == INFERENCE or parent is None:
            (self._runs if event.label == INFERENCE else self._own).add(event)
        else:
            parent.children.append(event)
            if len(parent.children) > KEPT_EVENTS:  # one of the user's events may stay open for ever
                del parent.children[: KEPT_EVENTS // 2]
