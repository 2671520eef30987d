"""`armnnpy bench`."""

from typing import Annotated

from typer import Option

from armnnpy import tools
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import complain, console, print_result, print_table, say
from armnnpy.tools.engines import LITERT, PEERS, available_backends, engine_id, is_installed, peer_for, with_fallback
from armnnpy.utils.text import duration, size


def bench(
    model: shared.ModelPath,
    inputs: shared.OneSample = None,
    compute: Annotated[
        list[str] | None,
        Option(
            "--compute",
            "-c",
            metavar="BACKEND,...",
            help=f"The backends to time, and any of {', '.join(PEERS)}. Default: all that are not emulated.",
        ),
    ] = None,
    threads: Annotated[
        str | None, Option(metavar="N,...", help="Thread counts to try. Default: 1, 2, 4 and so on, up to the cores.")
    ] = None,
    seconds: Annotated[float, Option(metavar="S", help="About how long to time each one.")] = 1.0,
    litert: Annotated[bool, Option(help="Also time LiteRT with XNNPACK, or ONNX Runtime, if it is installed.")] = True,
    input_shape: shared.Shapes = None,
    fast_math: shared.FastMath = False,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """Measure load time, latency and memory on each backend, and recommend the fastest."""
    options = shared.load_options(fast_math, input_shape, option)
    engines = [engine_id(name) for name in shared.backend_list(compute) or available_backends(options)]
    peer = peer_for(model) if model.is_file() else LITERT  # a pipe can be read only once
    if litert and is_installed(peer) and set(engines).isdisjoint(PEERS):
        engines.append(peer)
    counts = shared.numbers(threads, "--threads", int)
    with console(stderr=True).status("Timing"):
        found = tools.bench(model, engines, threads=counts, inputs=inputs or (), seconds=seconds, **options)
    for problem in dict.fromkeys(timing.error for timing in found.timings if timing.error):
        complain("warning", problem)
    if as_json:
        print_result(found.as_dict())
        return
    columns = ["Engine", ">Threads", ">Load", ">Median", ">p90", ">p99", ">Runs", ">Memory", f">vs {peer}", "Notes"]
    print_table(columns, [_row(timing, found.speedup(timing)) for timing in found.timings if not timing.error])
    for caveat in dict.fromkeys(timing.caveat for timing in found.timings if timing.caveat):
        say(caveat)
    if best := found.recommended:
        threads_flag = f" --threads {best.threads}" if best.threads else ""
        say(f"Recommended: -c {','.join(with_fallback(best.engine))}{threads_flag}", "bold")


def _row(timing: tools.Timing, speedup: float | None) -> list[object]:
    times = [duration(ms * 1e3) for ms in (timing.load_ms, timing.median_ms, timing.p90_ms, timing.p99_ms)]
    ratio = f"{speedup:.2f}x" if speedup else ""
    notes = f"layers left to CpuRef: {timing.fallback_layers}" if timing.fallback_layers else ""
    return [timing.engine, timing.threads or "", *times, timing.runs, size(timing.memory_bytes), ratio, notes]
