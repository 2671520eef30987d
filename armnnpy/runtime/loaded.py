"""A plan with its memory and workloads, ready to run."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from armnnpy.backends import Backend, LoadContext, TensorHandle, Workload, WorkloadFactory
from armnnpy.network import Layer, Tensor, WeightStore
from armnnpy.optimizer import Plan
from armnnpy.profiling import Profiler
from armnnpy.profiling.events import ALLOCATION, COPY, INFERENCE, LOAD, PREPARE_INPUTS, PREPARE_OUTPUTS, WorkloadInfo
from armnnpy.runtime.parts import partition
from armnnpy.sizes import binder, blaming, is_fixed
from armnnpy.tensor import Array, TensorInfo

T = TypeVar("T")


class _Run(NamedTuple):
    """Neighbouring workloads of one backend, and the copies that they wait for."""

    backend: Backend
    copies: list[Callable[[], None]]
    workloads: list[Workload]


class _HostHandle(TensorHandle):
    """An output that no layer computes: an input or a constant."""

    def __init__(self, array: Array | None) -> None:
        self._array = array

    def write(self, array: Array) -> None:
        self._array = array

    def read(self) -> Array:
        assert self._array is not None
        return self._array.copy()

    def release(self) -> None:
        self._array = None


class LoadedPlan:
    """A plan with its memory and workloads. One thread at a time may run it."""

    def __init__(self, plan: Plan, context: LoadContext, profiler: Profiler, weights: WeightStore | None) -> None:
        self.plan, self._profiler = plan, profiler
        self.is_open = not all(is_fixed(*tensor.shape) for tensor in plan.inputs)
        """Whether it has run-time sizes, which `resize` must bring before a run."""
        self._axes: Sequence[int] | None = None
        self._output_infos = [tensor.info for tensor in plan.outputs]
        self._bind_outputs = binder(tuple(self._output_infos)) if self.is_open else None
        self.has_static_outputs = all(info.is_static for info in self._output_infos)
        self._release_weights = weights.release if weights else lambda: None
        self._factories: dict[Backend, WorkloadFactory] = {}
        self._infos: dict[Workload, WorkloadInfo] = {}
        with profiler.event(LOAD), contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._load(context)
            on_failure.pop_all()
        self._release_weights()

    @property
    def output_infos(self) -> Sequence[TensorInfo]:
        """Those of the next run."""
        return self._output_infos if self._bind_outputs is None else self._bind_outputs(*self._axes or ())

    def resize(self, axes: Sequence[int]) -> None:
        """Takes the size of each open axis."""
        if axes != self._axes:
            self._axes = None  # in case Ctrl-C or a lack of memory leaves the factories halfway
            for factory in self._factories.values():
                factory.resize(axes)
            self._axes = axes

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        try:
            for position, write in self._writes:
                write(arrays[position])
            for call in self._calls:
                call()
            results = []  # tiny models notice the cost of `map` or a comprehension
            for read in self._reads:
                results.append(read())
            return results
        finally:
            for release in self._releases:
                release()

    def run_into(self, arrays: Sequence[Array], out: Sequence[Array]) -> None:
        """Runs into contiguous, aligned arrays that overlap neither each other nor the inputs."""
        try:
            for handle, array in zip(self._outputs, out):
                handle.import_output(array)
            for position, write in self._writes:
                write(arrays[position])
            for call in self._calls:
                call()
            for handle, array in zip(self._outputs, out):
                handle.read_into(array)
        finally:
            for handle in self._outputs:
                handle.import_output(None)
            for release in self._releases:
                release()

    def run_profiled(self, arrays: Sequence[Array]) -> list[Array]:
        event = self._profiler.event
        with event(INFERENCE), contextlib.ExitStack() as afterwards:
            for release in self._releases:
                afterwards.callback(release)
            for stage in (PREPARE_INPUTS, PREPARE_OUTPUTS):
                self._profiler.mark(stage)
            with event("Execute"):
                self._profiler.mark(ALLOCATION)
                for position, write in self._writes:
                    self._copy_profiled(write, arrays[position])
                for run in self._runs:
                    self._execute_profiled(run)
                return [self._copy_profiled(read) for read in self._reads]

    def close(self) -> None:
        for factory in self._factories.values():
            factory.close()

    def _copy_profiled(self, copy: Callable[..., T], *arrays: Array) -> T:
        with self._profiler.event(COPY):
            return copy(*arrays)

    def _execute_profiled(self, run: _Run) -> None:
        for copy in run.copies:
            self._copy_profiled(copy)
        for workload in run.workloads:
            if workload not in self._infos:
                self._infos[workload] = self._describe(type(workload), run.backend, workload.layer)
            info = self._infos[workload]
            with self._profiler.event(info.label("Execute"), info) as scope:
                scope.measurements += workload.execute_measured()

    def _load(self, context: LoadContext) -> None:
        parts, transfers, homes = partition(self.plan)
        with self._profiler.event("LoadNetwork_AllocateBuffers"):
            for backend, part in parts.items():
                self._factories[backend] = backend.create_factory(part, context)
        self._releases = [release for factory in self._factories.values() for release in factory.release_calls()]

        @functools.cache
        def handle(backend: Backend | None, tensor: Tensor) -> TensorHandle:
            if backend is not None:
                return self._factories[backend].handle(tensor)
            host = _HostHandle(tensor.data)
            if not tensor.is_constant:
                self._releases.append(host.release)
            return host

        copies: dict[int, list[Callable[[], None]]] = {}
        for tensor, source, target, step in transfers:
            copies.setdefault(step, []).append(_copier(handle(source, tensor), handle(target, tensor)))
        self._runs: list[_Run] = []
        self._calls: list[Callable[[], object]] = []
        with self._profiler.event("LoadNetwork_CreateWorkloads"):
            for backend, group in itertools.groupby(enumerate(self.plan.steps), key=lambda pair: pair[1].backend):
                steps = [index for index, _ in group]
                run = _Run(backend, copies.get(steps[0], []), [self._configure(index) for index in steps])
                self._runs.append(run)
                self._release_weights()  # before the compiler takes its memory
                self._calls += [*run.copies, self._factories[backend].chain(run.workloads)]
        self._writes = [
            (position, handle(backend, tensor).write)
            for position, tensor in enumerate(self.plan.inputs)
            for backend in (*parts, None)
            if tensor in (self.plan.outputs if backend is None else parts[backend].imports)
        ]
        self._outputs = [handle(homes.get(tensor), tensor) for tensor in self.plan.outputs]
        self._reads = [output.read for output in self._outputs]

    def _configure(self, step: int) -> Workload:
        self._release_weights()  # those packed so far, so that a model is never in memory twice
        layer, backend = self.plan.steps[step]
        kind = backend.workload_type(layer)
        if kind is None or not self._profiler.enabled:
            with blaming(layer):
                return self._factories[backend].create_workload(layer)
        info = self._describe(kind, backend, layer)
        with self._profiler.event(info.label("configure"), info):
            return self._factories[backend].create_workload(layer)

    def _describe(self, kind: type[Workload], backend: Backend, layer: Layer) -> WorkloadInfo:
        return WorkloadInfo.of(kind.event_name(layer), backend.id, layer, self._assigned, backend.caveat)

    @functools.cached_property
    def _assigned(self) -> dict[int, Layer]:
        return {layer.guid: layer for layer, _ in self.plan.assigned}


def _copier(source: TensorHandle, target: TensorHandle) -> Callable[[], None]:
    return lambda: target.write(source.read())
