"""A quick first load for a long persistent kernel: it starts out in sections, whose programs are built side by side.

Each section is a launch, which costs a run about 3 µs. So once the model proves to be in steady use, the whole program
is built in the background and takes their place. Both run the same steps, and give the same results.
"""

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

_FEWEST_SECTIONS, _MOST_SECTIONS = 3, 8
"""With less code than that, the whole is built by the time that other processes could have helped."""


def split_for_building(steps: Sequence[BoundKernel]) -> list[Sequence[BoundKernel]]:
    """Sections with about equal amounts of code, as far as the steps allow."""
    size = sum(map(len, {step.code.text for step in steps}))
    count, places = min(round(size / SECTION_CHARACTERS), _MOST_SECTIONS), _possible_starts(steps)
    if count < _FEWEST_SECTIONS or not places:
        return [steps]
    starts = [0]
    for section in range(1, count):
        distances = {index: abs(before - size * section / count) for index, before in places.items()}
        nearest = min(distances, key=distances.__getitem__)
        if distances[nearest] < size / count / 2:
            starts.append(nearest)
    return [steps[start:end] for start, end in itertools.pairwise([*starts, len(steps)])]


def _possible_starts(steps: Sequence[BoundKernel]) -> dict[int, int]:
    """The characters of code before each later step that can start a section.

    Steps with the same code stay in one section, or it would be built twice.
    """
    last_uses = {step.code.text: index for index, step in enumerate(steps)}
    places, texts, needed_until = {}, set[str](), 0
    for index, step in enumerate(steps):
        if index > needed_until:
            places[index] = sum(map(len, texts))
        texts.add(step.code.text)
        needed_until = max(needed_until, last_uses[step.code.text])
    return places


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
