"""A quick first load for a long persistent kernel: it starts out as several launches, which are built side by side.

Each extra launch costs a run about 3 µs. So once the model proves to be in steady use, the whole program is built in
the background and takes their place. Both run the same steps, and give the same results.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from armnnpy.backends.cl.runtime.bound import BoundKernel
from armnnpy.backends.cl.runtime.device import opencl
from armnnpy.backends.cl.runtime.queue import Command, Launch, Queue
from armnnpy.errors import ExecutionError

PART_CHARACTERS = 55_000
"""The code that NVIDIA's driver builds in a little under a second."""
RUNS_BEFORE_WHOLE = 64
"""A short program thus builds nothing more."""

_FEWEST_PARTS, _MOST_PARTS = 3, 8
"""With less code, the whole is built by the time that other processes could have helped."""


def split_for_building(steps: Sequence[BoundKernel]) -> list[Sequence[BoundKernel]]:
    """Parts with about equal amounts of code. Steps with the same code stay together, or it would be built twice."""
    last_uses = {step.code.text: index for index, step in enumerate(steps)}
    seen, size, reach = set[str](), 0, 0
    sizes: dict[int, int] = {}
    """For each step that can start a part: the characters of code before it."""
    for index, step in enumerate(steps):
        if index > reach:
            sizes[index] = size
        size += 0 if step.code.text in seen else len(step.code.text)
        seen.add(step.code.text)
        reach = max(reach, last_uses[step.code.text])
    count, starts = min(round(size / PART_CHARACTERS), _MOST_PARTS), [0]
    for part in range(1, count if count >= _FEWEST_PARTS else 0):
        misses = {index: abs(before - size * part / count) for index, before in sizes.items()}
        if misses and min(misses.values()) < size / count / 2:
            starts.append(min(misses, key=misses.__getitem__))
    return [steps[start:end] for start, end in itertools.pairwise([*starts, len(steps)])]


class SplitSequence:
    """The launches of the parts, until the whole is ready."""

    def __init__(self, parts: list[Launch], build: Callable[[], Any], bind: Callable[[Any], Launch]) -> None:
        """`build` makes the whole kernel, on another thread. `bind` gives it its arguments, between two runs."""
        self._launches, self._build, self._bind = parts, build, bind
        self._built: list[Any] = []

    def command(self, queue: Queue) -> Command:
        commands, runs = [queue.launch(launch) for launch in self._launches], itertools.count(1)

        def run() -> int:
            if self._built:
                with contextlib.suppress(ExecutionError, opencl().Error):  # the parts still work
                    self._launches = [*self._launches, self._bind(self._built.pop())]
                    commands[:] = [queue.launch(self._launches[-1])]
            elif next(runs) == RUNS_BEFORE_WHOLE:
                with contextlib.suppress(RuntimeError):  # this process may start no more threads
                    # The process waits for it before it exits, so that the next one finds the whole in the cache.
                    threading.Thread(target=self._build_whole, name="armnnpy GpuAcc builder", daemon=False).start()
            queue.run(commands)
            return 0

        return Command(run, f"run the {self._launches[0].owner}")

    def _build_whole(self) -> None:
        with contextlib.suppress(opencl().Error):  # the parts still work
            self._built.append(self._build())
