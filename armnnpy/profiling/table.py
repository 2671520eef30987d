"""A profile as rows of text."""

import statistics

from armnnpy.profiling.recording import Recording
from armnnpy.utils.text import counted, duration, printable
from armnnpy.utils.text_table import plain_table


def layer_table(profile: Recording) -> tuple[list[str], list[list[str]]]:
    """The columns, and a row for each workload."""
    layers = profile.layers
    columns = {
        "Layer": [layer.name for layer in layers],
        "Workload": [layer.workload for layer in layers],
        "Backend": [layer.backend for layer in layers],
        ">Time": [duration(layer.time) for layer in layers],
        ">Share": [f"{layer.share:.1%}" for layer in layers],
        ">Kernels": [duration(layer.kernel_time) if layer.kernel_time else "" for layer in layers],
        ">GFLOP/s": [_rate(layer.gflops) for layer in layers],
        ">GB/s": [_rate(layer.gbps) for layer in layers],
    }
    if not any(columns[">Kernels"]):
        del columns[">Kernels"]
    for name in dict.fromkeys(name for layer in layers for name in layer.counts):
        columns[f">{name}"] = [f"{layer.counts[name]:,}" if name in layer.counts else "" for layer in layers]
    return list(columns), [list(row) for row in zip(*columns.values())]


def summary(profile: Recording) -> str:
    times = profile.run_times
    if not times:
        return "The profile has no runs. Load the model with profile=True, and run it."
    runs = f"{counted(len(times), 'run')}, median {duration(statistics.median(times))}"
    return ". ".join([runs, *map(printable, profile.caveats)])


def to_text(profile: Recording, width: int) -> str:
    table = plain_table(*layer_table(profile), width) + "\n" if profile.layers else ""
    return table + summary(profile)


def _rate(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 10 else 1}f}"
