"""Events as the JSON document of Arm NN 23.08's profiler."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from armnnpy.profiling.events import INFERENCE, LOAD, OPTIMIZE, Event, Measurement
from armnnpy.profiling.workloads import WorkloadInfo

FORMAT_VERSION = 1


def to_json(roots: Sequence[Event], about: dict[str, Any]) -> str:
    labels = dict.fromkeys([OPTIMIZE, LOAD, INFERENCE, *(root.label for root in roots)])
    numbers, workloads = itertools.count(1), dict[int, WorkloadInfo]()
    sections: dict[str, Any] = {}
    for label in labels:
        if runs := [root for root in roots if root.label == label]:
            sections.update([_merged(runs, numbers, workloads)])
    graph = [
        {"Name": f"{info.name}_Construct", "GUID": str(guid), "Backend": info.backend, **info.details}
        for guid, info in workloads.items()
    ]
    document = {"Graph": graph, **sections, "format_version": FORMAT_VERSION, "about": about}
    return json.dumps({"ArmNN": document}, indent=1, default=str)  # an option may be a path


def _merged(runs: list[Event], numbers: Iterator[int], workloads: dict[int, WorkloadInfo]) -> tuple[str, Any]:
    """The key and value for one event, with a `raw` entry for each time that it ran."""
    number, info = next(numbers), runs[-1].workload
    node: dict[str, Any] = {"type": "Event"}
    if info is not None:
        workloads[info.guid] = info
        node = {"GUID": str(info.guid), "type": "Event", "backend": info.backend, "workload": info.name}
        node |= {"layers": info.layers, "multiply_adds": info.multiply_adds, "bytes": info.bytes_moved}
        node |= {"operator": info.operator, "arithmetic": info.arithmetic}
        node["inputs"] = [tensor._asdict() for tensor in info.inputs]
        node["outputs"] = [tensor._asdict() for tensor in info.outputs]
    children: dict[object, list[Event]] = {}
    for run in runs:
        for name, value, unit in (*run.measurements, *_wall_clock(run)):
            entry = node.setdefault(f"{name}_#{number}", {"type": "Measurement", "raw": [], "unit": unit})
            entry["raw"].append(round(value, 6))
        seen = Counter[str]()
        for child in run.children:
            seen[child.label] += 1
            size = child.workload and child.workload.bytes_moved  # times at different shapes do not mix
            children.setdefault((child.label, seen[child.label], size), []).append(child)
    node.update(_merged(group, numbers, workloads) for group in children.values())
    return f"{runs[0].label}_#{number}", node


def _wall_clock(event: Event) -> list[Measurement]:
    return [
        Measurement("Wall clock time", event.stop - event.start),
        Measurement("Wall clock time (Start)", event.start),
        Measurement("Wall clock time (Stop)", event.stop),
    ]
