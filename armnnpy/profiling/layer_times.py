"""A profile's rows: each workload's time, its rates, and what bounds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from armnnpy.profiling.events import ALLOCATION, COPY, PREPARE_INPUTS, PREPARE_OUTPUTS
from armnnpy.profiling.roofline import Peaks
from armnnpy.profiling.scopes import Scope, median
from armnnpy.profiling.workloads import TensorSummary

COPIES = "(copies)"


@dataclass(frozen=True)
class LayerTime:
    """One workload, which may cover several layers. Times are medians over the runs, in microseconds."""

    name: str
    workload: str
    backend: str
    time: float
    share: float
    kernel_time: float | None = None
    """The time on the device, where the backend measures it. The rates then use this."""
    gflops: float | None = None
    """Billions of operations a second; a multiply-add is two."""
    gbps: float | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """What the backend counts in a run, such as Hexagon's packets, by name."""
    operator: str = ""
    """The type of its layer. If it fuses several that multiply by weights, all of their types."""
    layers: tuple[str, ...] = ()
    """The names of the layers that it covers."""
    inputs: tuple[TensorSummary, ...] = ()
    """The inputs that are not constants, each with the file's `name` for it, a `shape` and a `dtype`."""
    outputs: tuple[TensorSummary, ...] = ()
    bound: str = ""
    """Which of "arithmetic" and "memory" limits its speed. Empty unless the device's peaks were measured."""
    share_of_bound: float | None = None
    """How much of the speed that this limit allows it reaches."""


def layer_times(inferences: Sequence[Scope], peaks: Mapping[str, Peaks]) -> tuple[list[LayerTime], float]:
    """A row for each workload and one for all copies, and the microseconds that they take in a typical run."""
    scopes = [scope for root in inferences for depth, scope in root.walk() if depth]
    stages = PREPARE_INPUTS, PREPARE_OUTPUTS, ALLOCATION
    leaves = [scope for scope in scopes if not scope.children and scope.label not in stages]
    runs = sum(len(root.durations) for root in inferences)

    def time_per_run(scope: Scope) -> float:
        # With several signatures or shapes, a workload is not in every run.
        return median(scope.durations) * len(scope.durations) / runs

    total = sum(map(time_per_run, leaves))
    rows = [
        _layer_time(scope, time_per_run(scope) / (total or 1), peaks.get(scope.backend))
        for scope in leaves
        if scope.label != COPY
    ]
    if copying := sum(time_per_run(scope) for scope in leaves if scope.label == COPY):
        rows.append(LayerTime(COPIES, "CopyMemGeneric", "", copying, copying / total, operator=COPIES))
    return rows, total


def _layer_time(scope: Scope, share: float, peaks: Peaks | None) -> LayerTime:
    fields, time = scope.fields, median(scope.durations)
    kernel_time = sum(map(median, scope.kernels.values()))
    busy_time = kernel_time or time
    operations, bytes_moved = 2 * fields.get("multiply_adds", 0), fields.get("bytes", 0)
    bound = peaks.bound(operations, fields.get("arithmetic", ""), bytes_moved) if peaks and busy_time else None

    def billions_a_second(amount: int) -> float | None:
        return amount / busy_time / 1e3 if amount and busy_time else None

    return LayerTime(
        name=scope.title,
        workload=str(fields.get("workload", "")),
        backend=scope.backend,
        time=time,
        share=share,
        kernel_time=kernel_time or None,
        gflops=billions_a_second(operations),
        gbps=billions_a_second(bytes_moved),
        counts=scope.counts,
        # Older profiles, and Arm NN's, name no operator.
        operator=str(fields.get("operator") or fields.get("workload") or scope.label),
        layers=tuple(map(str, fields["layers"])) or (scope.label,),
        inputs=_tensors(scope, "inputs"),
        outputs=_tensors(scope, "outputs"),
        bound=bound.resource if bound else "",
        share_of_bound=bound.least_time / busy_time if bound else None,
    )


def _tensors(scope: Scope, role: str) -> tuple[TensorSummary, ...]:
    listed = scope.fields.get(role, ())
    return tuple(TensorSummary(str(each["name"]), tuple(each["shape"]), str(each["dtype"])) for each in listed)
