"""A plan with its memory and workloads, ready to run."""

import contextlib
import functools
import itertools
import pickle
from typing import NamedTuple

from armnnpy.backends import Backend, LoadContext, TensorHandle, Workload, WorkloadFactory
from armnnpy.network import Layer, Tensor, WeightStore
from armnnpy.optimizer import Placement, Plan
from armnnpy.profiling import Profiler
from armnnpy.profiling.events import LOAD
from armnnpy.profiling.workloads import WorkloadInfo
from armnnpy.runtime.parts import partition
from armnnpy.runtime.runnable import HostHandle, MeasuredWorkload, RunnablePlan, Wiring
from armnnpy.runtime.stored_plan import StoredPlan
from armnnpy.sizes import blaming, is_fixed


class _Run(NamedTuple):
    """Neighbouring workloads of one backend."""

    backend: Backend
    workloads: list[Workload]


class LoadedPlan(RunnablePlan):
    """A plan with its memory and workloads."""

    def __init__(self, plan: Plan, context: LoadContext, profiler: Profiler, weights: WeightStore | None) -> None:
        is_open = not all(is_fixed(*tensor.shape) for tensor in plan.inputs)
        super().__init__([tensor.info for tensor in plan.outputs], is_open, profiler)
        self.plan = plan
        self._release_weights = weights.release if weights else lambda: None
        self._factories: dict[Backend, WorkloadFactory] = {}
        self._handles: dict[tuple[Backend | None, Tensor], int] = {}
        """The number of each tensor handle. None is the host."""
        self._runs: list[_Run] = []
        with profiler.event(LOAD), contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._load(context)
            on_failure.pop_all()
        self._release_weights()

    @property
    def placement(self) -> list[Placement]:
        return self.plan.placement

    def close(self) -> None:
        for factory in self._factories.values():
            factory.close()

    def stored(self) -> StoredPlan:
        """The plan as data, which shares its code and packed weights."""
        backends = list(self._factories)
        parts = [
            factory._store(
                [tensor for owner, tensor in self._handles if owner is backend],
                [run.workloads for run in self._runs if run.backend is backend],
            )
            for backend, factory in self._factories.items()
        ]
        return StoredPlan(
            parts=parts,
            backends=[backend.id for backend in backends],
            handles=[(tensor.data,) if owner is None else backends.index(owner) for owner, tensor in self._handles],
            runs=[backends.index(run.backend) for run in self._runs],
            wiring=self._wiring,
            output_infos=self._output_infos,
            is_open=self.is_open,
            placement=pickle.dumps(self.placement),
            workloads=pickle.dumps([[info for info, _ in run] for run in self._measured_workloads]),
        )

    @functools.cached_property
    def _measured_workloads(self) -> list[list[MeasuredWorkload]]:
        return [
            [(self._describe(type(each), backend, each.layer), each.execute_measured) for each in workloads]
            for backend, workloads in self._runs
        ]

    def _load(self, context: LoadContext) -> None:
        parts, transfers, homes = partition(self.plan)
        with self._profiler.event("LoadNetwork_AllocateBuffers"):
            for backend, part in parts.items():
                self._factories[backend] = backend.create_factory(part, context)
        self._resizes += [factory.resize for factory in self._factories.values()]
        self._releases += [release for factory in self._factories.values() for release in factory.release_calls()]

        def handle(backend: Backend | None, tensor: Tensor) -> int:
            return self._handles.setdefault((backend, tensor), len(self._handles))

        waiting: dict[int, list[tuple[int, int]]] = {}
        for tensor, source, target, step in transfers:
            waiting.setdefault(step, []).append((handle(source, tensor), handle(target, tensor)))
        copies, chains = [], []
        with self._profiler.event("LoadNetwork_CreateWorkloads"):
            for backend, group in itertools.groupby(enumerate(self.plan.steps), key=lambda pair: pair[1].backend):
                steps = [index for index, _ in group]
                self._runs.append(_Run(backend, [self._configure(index) for index in steps]))
                self._release_weights()  # before the compiler takes its memory
                copies.append(waiting.get(steps[0], []))
                chains.append(self._factories[backend].chain(self._runs[-1].workloads))
        writes = [
            (position, handle(backend, tensor))
            for position, tensor in enumerate(self.plan.inputs)
            for backend in (*parts, None)
            if tensor in (self.plan.outputs if backend is None else parts[backend].imports)
        ]
        self._wiring = Wiring(writes, copies, [handle(homes.get(tensor), tensor) for tensor in self.plan.outputs])
        self._connect(self._wiring, list(itertools.starmap(self._new_handle, self._handles)), chains)

    def _new_handle(self, backend: Backend | None, tensor: Tensor) -> TensorHandle:
        return HostHandle(tensor.data) if backend is None else self._factories[backend].handle(tensor)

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
