"""A quick first load for a long persistent kernel: it starts out in sections, whose programs are built side by side.

Each section is a launch, which costs a run about 3 µs. So once the model proves to be in steady use, the whole program
is built in the background and takes their place. Both run the same steps, and give the same results.
"""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from ctypes import c_size_t
from typing import Any

from armnnpy.backends.cl.runtime.bound import BoundKernel
from armnnpy.backends.cl.runtime.device import opencl
from armnnpy.backends.cl.runtime.queue import Command, Launch, Queue
from armnnpy.errors import ExecutionError

SECTION_CHARACTERS = 55_000
"""The code that NVIDIA's driver builds in a little under a second."""
RUNS_BEFORE_WHOLE = 64
"""A process that makes fewer runs never builds the whole."""

_FEWEST_SECTIONS = 3
"""With code for fewer than that, the whole is built by the time that other processes could have helped."""
_LARGEST_SHARE = 2 / 3
"""Sections gain too little if one has more of the code than this, as when a transformer's layers all share theirs."""


def split_for_building(steps: Sequence[BoundKernel], processes: int) -> list[Sequence[BoundKernel]]:
    """At most a section for each process. The load waits for the largest, so that has the least code possible."""
    size = _code_size(steps)
    wanted = round(size / SECTION_CHARACTERS)
    if wanted < _FEWEST_SECTIONS:
        return [steps]

    def is_enough(limit: int) -> bool:
        return len(_filled_to(limit, steps)) <= min(wanted, processes)

    longest_step = max(len(step.code.text) for step in steps)
    least_limit = bisect.bisect_left(range(size), True, lo=longest_step, key=is_enough)
    return _filled_to(least_limit, steps) if least_limit <= size * _LARGEST_SHARE else [steps]


def _code_size(steps: Sequence[BoundKernel]) -> int:
    return sum(map(len, {step.code.text for step in steps}))


def _filled_to(limit: int, steps: Sequence[BoundKernel]) -> list[Sequence[BoundKernel]]:
    """The fewest sections with at most `limit` characters of code each. No step may be longer than that."""
    starts, texts, size = [0], set[str](), 0
    for index, step in enumerate(steps):
        text = step.code.text
        if text not in texts:
            if size + len(text) > limit:
                starts.append(index)
                texts, size = set(), 0
            texts.add(text)
            size += len(text)
    return [steps[start:end] for start, end in itertools.pairwise([*starts, len(steps)])]


class SplitSequence:
    """The launches of the sections, until the whole is ready."""

    def __init__(self, sections: list[Launch], build: Callable[[], Future[Any]], bind: Callable[[Any], Launch]) -> None:
        """`build` starts on the whole program. `bind` makes the launch of it, between two runs."""
        self._sections, self._build, self._bind = sections, build, bind
        self._runs = 0
        self._program: Future[Any] | None = None
        self._whole: Launch | None = None

    def command(self, queue: Queue, cell: Callable[[int], c_size_t]) -> Command:
        commands = [queue.launch(launch, cell) for launch in self._sections]

        def run() -> int:
            if self._whole is None and (whole := self._poll()):
                commands[:] = [queue.launch(whole, cell)]
            queue.run(commands)
            return 0

        return Command(run, f"run the {self._sections[0].owner}")

    def _poll(self) -> Launch | None:
        """Counts a run, and gives the whole once it is ready. If it fails, the sections go on."""
        self._runs += 1
        if self._runs == RUNS_BEFORE_WHOLE:
            self._program = self._build()
        elif self._program is not None and self._program.done():
            program, self._program = self._program.result(), None
            with contextlib.suppress(ExecutionError, opencl().Error):
                self._whole = program and self._bind(program)
        return self._whole
