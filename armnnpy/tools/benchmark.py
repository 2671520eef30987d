"""Timing a model on several engines."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from armnnpy.api import load
from armnnpy.backends import registry
from armnnpy.errors import ArmnnError, ExecutionError, InvalidArgumentError
from armnnpy.options import Options
from armnnpy.parsers import ModelSource
from armnnpy.parsers.source import open_source
from armnnpy.system import host
from armnnpy.tensor import Array
from armnnpy.tools.engines import (
    LITERT,
    LITERT_GPU,
    LITERT_REFERENCE,
    ONNX_RUNTIME,
    PEERS,
    available_backends,
    engine_id,
    is_installed,
    peer_for,
    require_readable,
    require_used,
    with_fallback,
)
from armnnpy.tools.plain import plain
from armnnpy.tools.samples import Paths, first_sample, random_inputs
from armnnpy.tools.worker import Worker

_THREADED = ("CpuAcc", LITERT, ONNX_RUNTIME)
_TURN_SECONDS = 0.1
_SETTLE_SECONDS = 0.02
_LEAST_TURNS = 3
_WORTH_A_THREAD = 1.05


@dataclass(frozen=True)
class Timing:
    """One engine, from numpy inputs to numpy outputs. If it could not run the model, it has only an `error`."""

    engine: str
    threads: int | None
    """The thread count, or None for an engine that has no such setting."""
    load_ms: float = 0
    first_run_ms: float = 0
    median_ms: float = 0
    p90_ms: float = 0
    p99_ms: float = 0
    runs: int = 0
    memory_bytes: int = 0
    """How far loading and running raised the process's peak resident memory. A GPU's own is not counted."""
    fallback_layers: int = 0
    """How many layers the backend left to CpuRef."""
    error: str = ""
    caveat: str = ""
    """Why these times say nothing about a device, if the backend is emulated."""


@dataclass(frozen=True)
class Benchmark:
    timings: list[Timing]

    @property
    def recommended(self) -> Timing | None:
        """The fastest backend that is not emulated. More threads must gain 5% to be preferred."""
        ours = [timing for timing in self.timings if not (timing.error or timing.caveat or timing.engine in PEERS)]
        fastest = min((timing.median_ms for timing in ours), default=0)
        near = [timing for timing in ours if timing.median_ms <= _WORTH_A_THREAD * fastest]
        return min(near, key=lambda timing: (timing.threads or 1, timing.median_ms), default=None)

    def speedup(self, timing: Timing) -> float | None:
        """The peer's time over this one's: with the same threads, or else its best. Above 1 is ahead."""
        peers = [peer for peer in self.timings if peer.engine in PEERS and not peer.error]
        if not peers or timing.error or timing.caveat or timing.engine in PEERS:
            return None
        alike = [peer for peer in peers if peer.threads == timing.threads] or peers
        return min(peer.median_ms for peer in alike) / timing.median_ms

    def as_dict(self) -> dict[str, Any]:
        best = self.recommended
        return {
            "timings": [plain(timing) | {"speedup": self.speedup(timing)} for timing in self.timings],
            "recommended": best and {"backends": with_fallback(best.engine), "threads": best.threads},
        }


class _Entrant(NamedTuple):
    engine: str
    threads: int | None


def bench(
    source: ModelSource,
    engines: str | Iterable[str] | None = None,
    *,
    threads: int | Iterable[int] | None = None,
    inputs: Paths | Sequence[Array] = (),
    seconds: float = 1.0,
    **options: Any,
) -> Benchmark:
    """Times each engine in a process of its own. They take turns, so that a busy machine slows all alike.

    Args:
        source: A path, or the bytes of a model file.
        engines: Backend ids, each of which falls back to CpuRef, and "LiteRT" (with XNNPACK), "LiteRT-ref" (its
            reference kernels), "LiteRT-gpu" or "OnnxRuntime". The default is every available backend that is not
            emulated, and the format's own engine if it is installed.
        threads: The thread counts to try on CpuAcc and the peers. The default is 1, 2, 4 and so on, up to the cores.
        inputs: The arrays or the files for one run. The default is random values, which change from run to run.
        seconds: About how long each engine is timed.
        options: Other keywords of `armnnpy.load`.
    """
    if not 0 <= seconds < float("inf"):
        raise InvalidArgumentError(f"seconds must be 0 or more, not {seconds}.")
    # A path that is not a regular file, such as a pipe, can be read only once.
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):
        source = open_source(source).content()
    entrants = _entrants(source, engines, threads, options)
    with load(source, registry.REFERENCE, **options) as model:
        is_random = isinstance(inputs, Sequence) and not inputs
        feeds = [random_inputs(model.inputs, n) for n in range(3)] if is_random else [first_sample(model, inputs)]
    turns = max(round(seconds / _TURN_SECONDS), _LEAST_TURNS)
    timings = {entrant: Timing(*entrant) for entrant in entrants}
    times: dict[_Entrant, list[Array]] = {entrant: [] for entrant in entrants}
    with contextlib.ExitStack() as stack:
        workers: dict[_Entrant, Worker] = {}
        for turn in range(turns + 1):
            working = [entrant for entrant in entrants if not timings[entrant].error]
            for entrant in working:
                try:
                    if turn == 0:
                        workers[entrant] = stack.enter_context(Worker(entrant.engine))
                        workers[entrant].start(_Stopwatch, entrant, source, feeds, options)
                    time.sleep(_SETTLE_SECONDS)  # the last engine's threads spin for a while before they sleep
                    taken, timings[entrant] = workers[entrant].call("turn", seconds / turns)
                    if turn:  # the first only warms up
                        times[entrant].append(taken)
                except ArmnnError as error:
                    timings[entrant] = Timing(*entrant, error=str(error))
    subjects = [timing for timing in timings.values() if timing.engine not in PEERS] or timings.values()
    if all(timing.error for timing in subjects):
        raise ExecutionError(" ".join(dict.fromkeys(timing.error for timing in subjects)))
    return Benchmark([_with_latencies(timings[entrant], times[entrant]) for entrant in entrants])


def _with_latencies(timing: Timing, turns: list[Array]) -> Timing:
    if timing.error:
        return timing
    times = np.concatenate(turns) * 1e3
    median, p90, p99 = np.percentile(times, [50, 90, 99]).tolist()
    return dataclasses.replace(timing, median_ms=median, p90_ms=p90, p99_ms=p99, runs=len(times))


def _entrants(
    source: ModelSource, names: str | Iterable[str] | None, threads: int | Iterable[int] | None, options: dict[str, Any]
) -> list[_Entrant]:
    if names is None:
        names = available_backends(options) + list(filter(is_installed, [peer_for(source)]))
    if threads is None:
        cores = host.cores()
        threads = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    counts = [Options(threads=n).threads for n in (threads if isinstance(threads, Iterable) else [threads])]
    engines = list(map(engine_id, names.split(",") if isinstance(names, str) else names))
    if not engines or not counts:
        raise InvalidArgumentError("There is nothing to time. Name at least one backend and one thread count.")
    require_readable(engines, source)
    return list(dict.fromkeys(_Entrant(e, n if e in _THREADED else None) for e in engines for n in counts))


class _Stopwatch:
    """Loads and times one engine, inside a worker process."""

    def __init__(
        self, entrant: _Entrant, source: ModelSource, feeds: Sequence[list[Array]], options: dict[str, Any]
    ) -> None:
        if entrant.engine == ONNX_RUNTIME:
            from armnnpy.tools import onnx_runtime  # noqa: F401  (armnnpy's own import is not timed either)
        elif entrant.engine in PEERS:
            from armnnpy.tools import litert  # noqa: F401
        self._feeds, self._memory, self._runs = feeds, host.peak_memory(), 0
        start = time.perf_counter()
        self._engine, fallback = _open(entrant, source, feeds[0], options)
        loaded = time.perf_counter()
        self._engine.run(*feeds[0])
        load_ms, first_run_ms = (loaded - start) * 1e3, (time.perf_counter() - loaded) * 1e3
        caveat = "" if entrant.engine in PEERS else registry.create_backend(entrant.engine).caveat
        self._timing = Timing(*entrant, load_ms, first_run_ms, fallback_layers=fallback, caveat=caveat)

    def turn(self, seconds: float) -> tuple[Array, Timing]:
        """Runs for a while. Gives the seconds that each run took, and the engine's other figures."""
        run, clock, times = self._engine.run, time.perf_counter, list[float]()
        deadline = clock() + seconds
        while not times or clock() < deadline:
            self._runs += 1
            feed = self._feeds[self._runs % len(self._feeds)]
            start = clock()
            run(*feed)
            times.append(clock() - start)
        return np.array(times), dataclasses.replace(self._timing, memory_bytes=host.peak_memory() - self._memory)


def _open(entrant: _Entrant, source: ModelSource, feed: list[Array], options: dict[str, Any]) -> tuple[Any, int]:
    """Loads an engine. Gives an object with a `run` method, and how many layers fell back to CpuRef."""
    engine, threads = entrant
    if engine == ONNX_RUNTIME:
        from armnnpy.tools.onnx_runtime import OnnxRuntime

        return OnnxRuntime(source, threads or 1), 0
    if engine in PEERS:
        from armnnpy.tools.litert import LiteRt, LiteRtGpu

        content, shapes = open_source(source).content(), [array.shape for array in feed]
        if engine == LITERT_GPU:
            return LiteRtGpu(content, shapes, half=options.get("fast_math", False)), 0
        return LiteRt(content, shapes, threads or 1, reference=engine == LITERT_REFERENCE), 0
    model = load(source, with_fallback(engine), threads=threads, **options)
    require_used(engine, model, options)
    return model, sum(record.backend != engine for record in model.placement)
