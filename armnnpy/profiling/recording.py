"""A profile read back from its JSON. Every report starts here, so a saved profile serves as well as a live one."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.profiling.armnn_json import FORMAT_VERSION
from armnnpy.profiling.events import ALLOCATION, COPY, INFERENCE, PREPARE_INPUTS, PREPARE_OUTPUTS
from armnnpy.utils.files import PathLike, decode, read_bytes

_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3}


@dataclass(frozen=True, eq=False)
class Scope:
    """An event with all the times that it ran. Times are in microseconds."""

    label: str
    fields: dict[str, Any]
    starts: list[float]
    durations: list[float]
    kernels: dict[str, list[float]]
    counts: dict[str, int]
    children: list["Scope"] = field(repr=False)

    @property
    def backend(self) -> str:
        return str(self.fields.get("backend", ""))

    @property
    def title(self) -> str:
        return " + ".join(map(str, self.fields.get("layers", ()))) or self.label

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Scope"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)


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


class Recording:
    """The events and layer times in the text of `Profiler.as_json`, or of Arm NN's own profiler."""

    def __init__(self, text: str, name: object = "The text") -> None:
        try:
            document = json.loads(text)["ArmNN"]
            version = document.get("format_version", 0)
            if version <= FORMAT_VERSION:
                self._roots = _scopes(document)
                caveats = (str(entry["Caveat"]) for entry in document.get("Graph", ()) if "Caveat" in entry)
                self.caveats = list(dict.fromkeys(caveats))
                self.layers: list[LayerTime] = _layer_times(self._inferences)
                return
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise InvalidArgumentError(
                f"{name} is not a profile, or is damaged. `armnnpy run --profile FILE.json` saves one."
            ) from None
        raise InvalidArgumentError(f"{name} has format version {version}, from a later release. Upgrade armnnpy.")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(decode(read_bytes(path), path), path)

    @property
    def run_times(self) -> list[float]:
        """The microseconds that each kept inference took."""
        return [duration for root in self._inferences for duration in root.durations]

    @property
    def _inferences(self) -> list[Scope]:
        return [root for root in self._roots if root.label == INFERENCE]


def _scopes(parent: dict[str, Any]) -> list[Scope]:
    scopes = []
    for label, node in _members(parent, "Event"):
        series = {name: _microseconds(entry) for name, entry in _members(node, "Measurement")}
        durations, starts = series["Wall clock time"], series.get("Wall clock time (Start)", [])
        kernels = {name: values for name, values in series.items() if "KernelTimer/" in name}
        counted = (name for name, entry in _members(node, "Measurement") if entry["unit"] == "count")
        counts = {name: round(_median(series[name])) for name in counted}
        fields = {key: value for key, value in node.items() if not isinstance(value, dict)}
        fields["layers"] = list(fields.get("layers", ()))
        scopes.append(Scope(label, fields, starts[: len(durations)], durations, kernels, counts, _scopes(node)))
    return scopes


def _members(node: dict[str, Any], kind: str) -> list[tuple[str, Any]]:
    """Labels and values, in the order of the keys' numbers, since tools such as `jq -S` sort a file's keys."""
    found = []
    for key, value in node.items():
        if isinstance(value, dict) and value.get("type") == kind:
            label, _, number = key.rpartition("_#")
            found.append((int(number), label, value))
    return [(label, value) for _, label, value in sorted(found, key=lambda member: member[0])]


def _microseconds(measurement: dict[str, Any]) -> list[float]:
    values = [float(value) * _MICROSECONDS.get(measurement["unit"], 1) for value in measurement["raw"]]
    if not values or not all(map(math.isfinite, values)):
        raise ValueError("a measurement has no usable values")
    return values


def _median(values: list[float]) -> float:
    return float(np.median(values))


def _layer_times(inferences: list[Scope]) -> list[LayerTime]:
    leaves = [scope for root in inferences for depth, scope in root.walk() if depth and not scope.children]
    leaves = [scope for scope in leaves if scope.label not in (PREPARE_INPUTS, PREPARE_OUTPUTS, ALLOCATION)]
    runs = sum(len(root.durations) for root in inferences)

    def weight(scope: Scope) -> float:
        """Its part of a typical run. With several signatures or shapes, it is not in every one."""
        return _median(scope.durations) * len(scope.durations) / runs

    total, rows = sum(map(weight, leaves)) or 1, []
    for scope in leaves:
        if scope.label != COPY:
            rows.append(_layer_time(scope, share=weight(scope) / total))
    if copying := sum(weight(scope) for scope in leaves if scope.label == COPY):
        rows.append(LayerTime("(copies)", "CopyMemGeneric", "", copying, copying / total))
    return rows


def _layer_time(scope: Scope, share: float) -> LayerTime:
    time, kernel_time = _median(scope.durations), sum(map(_median, scope.kernels.values()))

    def billions_a_second(amount: int) -> float | None:
        return amount / (kernel_time or time) / 1e3 if amount and time else None

    return LayerTime(
        name=scope.title,
        workload=str(scope.fields.get("workload", "")),
        backend=scope.backend,
        time=time,
        share=share,
        kernel_time=kernel_time or None,
        gflops=billions_a_second(2 * scope.fields.get("multiply_adds", 0)),
        gbps=billions_a_second(scope.fields.get("bytes", 0)),
        counts=scope.counts,
    )
