"""A timed event, and the labels of those that the runtime records."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from armnnpy.profiling.workloads import WorkloadInfo

OPTIMIZE, LOAD, INFERENCE = "optimize_measurements", "loaded_network_measurements", "inference_measurements"
COPY = "CopyMemGeneric_Execute"
PREPARE_INPUTS, PREPARE_OUTPUTS, ALLOCATION = "PrepareInputs", "PrepareOutputs", "Working Memory Allocation"
"""Arm NN prepares these in each run. Here loading has done nearly all of it, but readers of the format expect them."""


class Measurement(NamedTuple):
    """A figure that a workload adds to its event, such as a kernel's time on the device."""

    name: str
    value: float
    unit: str = "us"


@dataclass(slots=True)
class Event:
    """One timed scope. Times are readings of the monotonic clock in microseconds."""

    label: str
    workload: "WorkloadInfo | None" = None
    start: float = 0.0
    stop: float = 0.0
    measurements: list[Measurement] = field(default_factory=list)
    children: list["Event"] = field(default_factory=list)
