"""A loaded plan as data, and the way back."""

import functools
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from armnnpy.backends.stored import RestoreContext, StoredPart
from armnnpy.profiling.profiler import Profiler
from armnnpy.runtime.runnable import Call, HostHandle, MeasuredWorkload, RunnablePlan, Wiring
from armnnpy.tensor import Array, TensorInfo

if TYPE_CHECKING:
    from armnnpy.optimizer import Placement


class StoredPlan(NamedTuple):
    parts: list[StoredPart]
    backends: list[str]
    """The id of each part's backend."""
    handles: list[int | tuple[Array | None]]
    """Each is the next handle of the part with this number, or else is on the host and may hold a constant."""
    runs: list[int]
    """The part of each run of neighbouring workloads."""
    wiring: Wiring
    output_infos: list[TensorInfo]
    is_open: bool
    placement: bytes
    workloads: bytes
    """These two are pickled apart, since few processes read them: each `Placement`, and each run's `WorkloadInfo`s."""


class RestoredPlan(RunnablePlan):
    def __init__(self, stored: StoredPlan, context: RestoreContext, profiler: Profiler) -> None:
        super().__init__(stored.output_infos, stored.is_open, profiler)
        self._stored = stored
        parts = [part.restore(context) for part in stored.parts]
        self._resizes += [part.resize for part in parts]
        self._releases += [release for part in parts for release in part.release_calls]
        handles, runs = [iter(part.handles) for part in parts], [iter(part.runs) for part in parts]
        self._runs = [next(runs[part]) for part in stored.runs]
        ours = [next(handles[each]) if isinstance(each, int) else HostHandle(*each) for each in stored.handles]
        self._connect(stored.wiring, ours, [run.chain for run in self._runs])

    @property
    def placement(self) -> list["Placement"]:
        records: list[Placement] = pickle.loads(self._stored.placement)
        return records

    @functools.cached_property
    def _measured_workloads(self) -> list[list[MeasuredWorkload]]:
        return [
            [(info, _unmeasured(run.alone(position))) for position, info in enumerate(infos)]
            for run, infos in zip(self._runs, pickle.loads(self._stored.workloads))
        ]


def _unmeasured(call: Call) -> Callable[[], tuple[()]]:
    def execute() -> tuple[()]:
        call()
        return ()

    return execute
