"""Running a plan whose memory and calls are ready, however they came to be."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from armnnpy.backends.handles import TensorHandle
from armnnpy.profiling.events import ALLOCATION, COPY, INFERENCE, PREPARE_INPUTS, PREPARE_OUTPUTS
from armnnpy.profiling.profiler import Profiler
from armnnpy.tensor import Array, TensorInfo

if TYPE_CHECKING:
    from armnnpy.optimizer import Placement
    from armnnpy.profiling.events import Measurement
    from armnnpy.profiling.workloads import WorkloadInfo

T = TypeVar("T")
Call: TypeAlias = Callable[[], object]
MeasuredWorkload: TypeAlias = tuple["WorkloadInfo", Callable[[], Sequence["Measurement"]]]


class Wiring(NamedTuple):
    """How arrays get into a plan, between its backends, and out. Tensor handles are given by their numbers."""

    writes: list[tuple[int, int]]
    """The position of an input, and a handle that takes it."""
    copies: list[list[tuple[int, int]]]
    """For each run of neighbouring workloads, the sources and targets of the copies that it waits for."""
    outputs: list[int]


class HostHandle(TensorHandle):
    """An output that no layer computes: an input or a constant."""

    def __init__(self, constant: Array | None) -> None:
        self._array = self._constant = constant

    def write(self, array: Array) -> None:
        self._array = array

    def read(self) -> Array:
        assert self._array is not None
        return self._array.copy()

    def release(self) -> None:
        self._array = self._constant


class RunnablePlan(ABC):
    """One thread at a time may run it."""

    def __init__(self, output_infos: list[TensorInfo], is_open: bool, profiler: Profiler) -> None:
        self.is_open = is_open
        """Whether it has run-time sizes, which `resize` must bring before a run."""
        self.has_static_outputs = all(info.is_static for info in output_infos)
        self._output_infos, self._profiler = output_infos, profiler
        self._axes: Sequence[int] | None = None
        self._resizes: list[Callable[[Sequence[int]], None]] = []
        self._releases: list[Call] = []
        if is_open:
            from armnnpy.sizes import binder

            self._bind_outputs = binder(tuple(output_infos))

    @property
    @abstractmethod
    def placement(self) -> list["Placement"]: ...

    @property
    def output_infos(self) -> Sequence[TensorInfo]:
        """Those of the next run."""
        return self._bind_outputs(*self._axes or ()) if self.is_open else self._output_infos

    def resize(self, axes: Sequence[int]) -> None:
        """Takes the size of each open axis."""
        if axes != self._axes:
            self._axes = None  # in case Ctrl-C or a lack of memory leaves the backends halfway
            for resize in self._resizes:
                resize(axes)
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
        event, workloads = self._profiler.event, self._measured_workloads
        with event(INFERENCE), contextlib.ExitStack() as afterwards:
            for release in self._releases:
                afterwards.callback(release)
            for stage in (PREPARE_INPUTS, PREPARE_OUTPUTS):
                self._profiler.mark(stage)
            with event("Execute"):
                self._profiler.mark(ALLOCATION)
                for position, write in self._writes:
                    self._copy_profiled(write, arrays[position])
                for copies, run in zip(self._copies, workloads):
                    self._execute_profiled(copies, run)
                return [self._copy_profiled(read) for read in self._reads]

    @property
    @abstractmethod
    def _measured_workloads(self) -> list[list[MeasuredWorkload]]:
        """Those of each run of neighbours."""

    def _connect(self, wiring: Wiring, handles: Sequence[TensorHandle], chains: Sequence[Call]) -> None:
        """`chains` has one call for each run of neighbouring workloads."""
        self._releases += [handle.release for handle in handles if isinstance(handle, HostHandle)]
        self._writes = [(position, handles[number].write) for position, number in wiring.writes]
        self._copies = [[_copier(handles[source], handles[target]) for source, target in own] for own in wiring.copies]
        self._calls = [call for copies, chain in zip(self._copies, chains) for call in (*copies, chain)]
        self._outputs = [handles[number] for number in wiring.outputs]
        self._reads = [output.read for output in self._outputs]

    def _copy_profiled(self, copy: Callable[..., T], *arrays: Array) -> T:
        with self._profiler.event(COPY):
            return copy(*arrays)

    def _execute_profiled(self, copies: Iterable[Call], workloads: Iterable[MeasuredWorkload]) -> None:
        for copy in copies:
            self._copy_profiled(copy)
        for info, execute in workloads:
            with self._profiler.event(info.label("Execute"), info) as scope:
                scope.measurements += execute()


def _copier(source: TensorHandle, target: TensorHandle) -> Call:
    return lambda: target.write(source.read())
