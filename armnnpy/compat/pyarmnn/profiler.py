"""PyArmNN's profiler."""

import json
from typing import Any, NamedTuple

from armnnpy.profiling import Profiler
from armnnpy.profiling.events import INFERENCE

_PREFIXES = {"Ref": "CpuRef", "Neon": "CpuAcc", "Cl": "GpuAcc", "EthosN": "EthosNAcc"}


class IProfiler:
    def __init__(self, profiler: Profiler) -> None:
        self._profiler = profiler

    def EnableProfiling(self, enableProfiling: bool) -> None:
        self._profiler.enabled = bool(enableProfiling)

    def IsProfilingEnabled(self) -> bool:
        return self._profiler.enabled

    def as_json(self) -> str:
        return self._profiler.as_json()

    def event_log(self) -> str:
        """A table with each workload's time."""
        return self._profiler.report().as_table()


class ProfilerData(NamedTuple):
    """Each entry has a `time_unit` and an `execution_time` for each run. A workload's also has its `backend`."""

    inference_data: dict[str, Any]
    per_workload_execution_data: dict[str, dict[str, Any]]


def get_profiling_data(profiler: IProfiler) -> ProfilerData:
    inference = _member(json.loads(profiler.as_json())["ArmNN"], INFERENCE)
    if not inference:
        raise RuntimeError("The profile has no runs. Call EnableProfiling(True) before EnqueueWorkload.")
    execution = _member(inference, "Execute")
    workloads = {
        key: _times(event) | {"backend": event.get("backend") or _backend_by_name(key)}
        for key, event in execution.items()
        if isinstance(event, dict) and event["type"] == "Event"
    }
    return ProfilerData(_times(execution), workloads)


def _backend_by_name(workload: str) -> str:
    """Arm NN's own JSON names no backend, but each workload's name starts with a word for one."""
    return next((backend for prefix, backend in _PREFIXES.items() if workload.startswith(prefix)), "Unknown")


def _member(event: dict[str, Any], label: str) -> dict[str, Any]:
    return next((value for key, value in event.items() if key.startswith(f"{label}_#")), {})


def _times(event: dict[str, Any]) -> dict[str, Any]:
    clock = _member(event, "Wall clock time")
    return {"time_unit": clock["unit"], "execution_time": clock["raw"]}
