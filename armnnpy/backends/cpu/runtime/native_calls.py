"""Calls from Python into the dispatcher."""

import functools
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cpu.memory import address_of
from armnnpy.backends.cpu.runtime.handles import DirectHandle
from armnnpy.backends.cpu.runtime.segment import LayerCalls
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.backends.cpu.words import Job
from armnnpy.errors import ExecutionError
from armnnpy.options import Limits
from armnnpy.tensor import Array

_FIRST, _NEXT = int(Job.FIRST), int(Job.NEXT)  # quicker to look up, which a short loop notices


class Rows(NamedTuple):
    """Rows of an executable's task table, in one stream's memory."""

    table: Array
    bases: Array
    layers: list[LayerCalls]
    results: list[DirectHandle]
    fault: Array
    owner: object
    """What keeps all the memory that they point to alive."""


class NativeCall:
    """Runs rows of a task table."""

    def __init__(self, rows: Rows, pool: ThreadPool) -> None:
        self._job = job = np.zeros(len(Job), np.int64)
        job[[Job.POOL, Job.BASES, Job.BASES_PER_THREAD]] = pool.address, address_of(rows.bases), rows.bases.shape[1]
        job[[Job.TASKS, Job.TASK_COUNT]] = address_of(rows.table), len(rows.table)
        self._kept = rows
        self._run = pool.runner(address_of(job))
        self._results, self._fault = rows.results, rows.fault
        self._checked = [layer.title for layer in rows.layers if layer.checks_indices]

    def quickest(self) -> Callable[[], object]:
        """The same call, with no Python frame where it needs none."""
        if self._results or self._checked:
            return self.__call__
        call = functools.partial(self._run.func, *self._run.args)
        vars(call)["owner"] = self
        return call

    def __call__(self) -> None:
        for handle in self._results:
            handle.renew()
        if self._checked:
            self._fault[0] = 0  # beforehand, since Ctrl-C may have ended the last run at any point
        self._run()
        if self._checked:
            self._check_indices()

    def _check_indices(self) -> None:
        if self._checked and self._fault[0]:
            raise ExecutionError(
                f"An index is out of range on CpuAcc, in the {' or the '.join(self._checked[:3])}"
                f"{' or a later one' if len(self._checked) > 3 else ''}. Check the input values."
            )


class LoopingCall(NativeCall):
    """Runs rows with loops. The job pauses now and then, which lets Python handle Ctrl-C."""

    def __init__(self, rows: Rows, pool: ThreadPool, limits: Limits) -> None:
        super().__init__(rows, pool)
        self._limits, self._layers, self._ends = limits, rows.layers, np.cumsum([layer.rows for layer in rows.layers])
        self._words, self._rows = self._job.data, len(rows.table)
        self._words[Job.MOST_ROUNDS] = int(min(self._limits.loop_rounds, sys.maxsize))

    def quickest(self) -> Callable[[], object]:
        return self.__call__

    def __call__(self) -> None:
        job = self._words
        job[_FIRST] = 0
        super().__call__()
        while job[_NEXT] < self._rows:
            if job[Job.OVERRAN]:
                layer = self._layers[int(self._ends.searchsorted(job[_NEXT]))]
                self._limits.check("loop_rounds", job[Job.MOST_ROUNDS] + 1, layer.title)
            job[_FIRST] = job[_NEXT]
            self._run()
            self._check_indices()
