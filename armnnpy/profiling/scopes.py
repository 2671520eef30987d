"""The events in a profile's JSON, as a tree of scopes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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


def read_scopes(parent: dict[str, Any]) -> list[Scope]:
    scopes = []
    for label, node in _members(parent, "Event"):
        series = {name: _microseconds(entry) for name, entry in _members(node, "Measurement")}
        durations, starts = series["Wall clock time"], series.get("Wall clock time (Start)", [])
        kernels = {name: values for name, values in series.items() if "KernelTimer/" in name}
        counted = (name for name, entry in _members(node, "Measurement") if entry["unit"] == "count")
        counts = {name: round(median(series[name])) for name in counted}
        fields = {key: value for key, value in node.items() if not isinstance(value, dict)}
        fields["layers"] = list(fields.get("layers", ()))
        scopes.append(Scope(label, fields, starts[: len(durations)], durations, kernels, counts, read_scopes(node)))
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


def median(values: list[float]) -> float:
    return float(np.median(values))  # the statistics module is slow to import
