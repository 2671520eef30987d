"""A profile as tables and sentences, for the terminal and the HTML page alike."""

from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from armnnpy.profiling.changes import LayerChange, layer_changes
from armnnpy.profiling.layer_times import LayerTime
from armnnpy.profiling.recording import Recording
from armnnpy.profiling.roofline import Peaks
from armnnpy.utils.text import counted, duration, printable, size
from armnnpy.utils.text_table import plain_table

WIDE = 160
"""The width from which a table has room for every column."""

_NAME_LENGTH = 36
_UNACCOUNTED = 0.1
"""The part of a run that the rows may miss without remark."""


class Table(NamedTuple):
    """A column whose title starts with ">" holds figures."""

    columns: list[str]
    rows: list[list[str]]


def ordered(layers: Sequence[LayerTime], slowest_first: bool) -> list[LayerTime]:
    return sorted(layers, key=lambda layer: -layer.share) if slowest_first else list(layers)


def layer_table(layers: Sequence[LayerTime], without: Sequence[str] = ()) -> Table:
    """A row for each workload. Columns that are empty, or among `without`, are left out."""
    columns = {
        "Layer": [layer.name for layer in layers],
        "Workload": [layer.workload for layer in layers],
        "Backend": [layer.backend for layer in layers],
        "Input": [" ".join(map(str, layer.inputs)) for layer in layers],
        "Output": [" ".join(map(str, layer.outputs)) for layer in layers],
        ">Time": [duration(layer.time) for layer in layers],
        ">Share": [f"{layer.share:.1%}" for layer in layers],
        ">Kernels": [duration(layer.kernel_time) if layer.kernel_time else "" for layer in layers],
        ">GFLOP/s": [_rate(layer.gflops) for layer in layers],
        ">GB/s": [_rate(layer.gbps) for layer in layers],
        ">Bound": [f"{layer.bound} {layer.share_of_bound:4.0%}" if layer.bound else "" for layer in layers],
    }
    for name in dict.fromkeys(name for layer in layers for name in layer.counts):
        columns[f">{name}"] = [f"{layer.counts[name]:,}" if name in layer.counts else "" for layer in layers]
    columns["Tensor"] = [_shortened(layer.outputs[0].name) if layer.outputs else "" for layer in layers]
    shown = {title: cells for title, cells in columns.items() if any(cells) and title.lstrip(">") not in without}
    return Table(list(shown), [list(row) for row in zip(*shown.values())])


def text_tables(profile: Recording, width: int, slowest_first: bool) -> list[Table]:
    """The layers, then the totals by operator and by backend."""
    if not profile.layers:
        return []
    without = () if width >= WIDE else ("Workload", "Input", "Tensor", "GFLOP/s", "GB/s")
    layers = layer_table(ordered(profile.layers, slowest_first), without)
    return [layers, totals_table(profile, "operator"), totals_table(profile, "backend")]


def totals_table(profile: Recording, field: str) -> Table:
    rows = [
        [total.name, str(total.workloads), duration(total.time), f"{total.share:.1%}"]
        for total in profile.totals(field)
    ]
    return Table([field.title(), ">Workloads", ">Time", ">Share"], rows)


def change_table(profile: Recording, against: Recording, largest_first: bool) -> Table:
    changes = layer_changes(against.layers, profile.layers)
    if largest_first:
        changes.sort(key=lambda each: -abs(each.change))
    if profile.run_times and against.run_times:
        changes.append(LayerChange("(a whole run)", median(against.run_times), median(profile.run_times), "", ""))
    return Table(["Layer", "Backend", ">Before", ">After", ">Change", ">Ratio"], list(map(_change_row, changes)))


def summary(profile: Recording) -> str:
    times = profile.run_times
    if not times:
        return "The profile has no runs. Load the model with profile=True, and run it."
    runs = f"{counted(len(times), 'run')}, median {duration(median(times))}"
    return ". ".join([runs, *map(printable, profile.caveats)])


def remarks(profile: Recording) -> list[str]:
    """What a reader must know in order not to misread the rows."""
    if not profile.layers:
        return []
    found, run = [], median(profile.run_times)
    if abs(profile.rows_time - run) > _UNACCOUNTED * run:
        cause = "The rest is spent between workloads, mostly on recording them."
        if profile.rows_time > run:
            cause = "The runs differ from each other, as they do with several shapes or signatures."
        found.append(f"The rows add up to {duration(profile.rows_time)}, not to the run's {duration(run)}. {cause}")
    if len(profile.run_times) == 1:
        found.append("A first run is cold. `armnnpy run --iterations 20` gives steadier times.")
    if not profile.peaks and not profile.caveats:
        found.append(
            "What bounds each layer is unknown, since the device's peaks were not measured. "
            "`armnnpy run --profile` and armnnpy.tools.measure_peaks(model) measure them."
        )
    return found


def facts(profile: Recording) -> dict[str, str]:
    """What was profiled, and on what, as lines of text by their titles."""
    about = profile.about
    found = {"Model": str(about.get("model", "")), "armnnpy": str(about.get("version", ""))}
    found["Options"] = _listed(about.get("options", {}))
    for backend, details in about.get("backends", {}).items():
        device = dict(details["device"])
        name, settings = device.pop("name", ""), _listed(details["options"] | device)
        found[backend] = f"{name} ({settings})" if settings else str(name)
        if backend in profile.peaks:
            found[f"{backend} peaks"] = _peaks(profile.peaks[backend])
    return {printable(title): printable(text) for title, text in found.items() if text}


def differing_facts(profile: Recording, against: Recording) -> list[str]:
    before, after = facts(against), facts(profile)
    return [
        f"{title}: {before.get(title, 'not recorded')} -> {after.get(title, 'not recorded')}"
        for title in after | before
        if before.get(title) != after.get(title) and not title.endswith(" peaks")
    ]


def closing_lines(profile: Recording) -> list[str]:
    return [*(f"{title}: {text}" for title, text in facts(profile).items()), summary(profile), *remarks(profile)]


def to_text(profile: Recording, width: int, slowest_first: bool) -> str:
    tables = [plain_table(*table, width) for table in text_tables(profile, width, slowest_first)]
    return "\n\n".join([*tables, "\n".join(closing_lines(profile))])


def _change_row(each: LayerChange) -> list[str]:
    backend = " -> ".join(dict.fromkeys(filter(None, (each.backend_before, each.backend_after))))
    times = ["" if time is None else duration(time) for time in (each.before, each.after)]
    change = f"{'-' if each.change < 0 else '+'}{duration(abs(each.change))}"
    ratio = f"{each.after / each.before:.2f}x" if each.before and each.after else ""
    return [each.name, backend, *times, change, ratio]


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(settings.items()) if value is not None)


def _peaks(peaks: Peaks) -> str:
    arithmetic = [f"{rate:.0f} GFLOP/s in {dtype}" for dtype, rate in peaks.gflops.items()]
    memory = [f"{rate:.0f} GB/s for {size(amount)}" for amount, rate in sorted(peaks.gbps.items())]
    return ", ".join(arithmetic + memory)


def _shortened(name: str) -> str:
    """A tensor's name for a column. Converters join the names of fused layers with semicolons."""
    first = name.partition(";")[0]
    return first if len(first) <= _NAME_LENGTH else f"...{first[3 - _NAME_LENGTH :]}"


def _rate(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if value < 10 else f"{value:.1f}"
