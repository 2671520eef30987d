"""The contract between the core and a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple

from armnnpy.backends.handles import TensorHandle as TensorHandle
from armnnpy.backends.state import State
from armnnpy.backends.stored import StoredPart
from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Network, Tensor
from armnnpy.options import Options
from armnnpy.profiling.events import Measurement
from armnnpy.tensor import Array


class Capability(StrEnum):
    """Arm NN's named capabilities."""

    NON_CONST_WEIGHTS = "NonConstWeights"
    """A layer's weights may be computed by the network."""
    CONSTANT_TENSORS_AS_INPUTS = "ConstantTensorsAsInputs"
    ASYNC_EXECUTION = "AsyncExecution"
    """`Model.run_async` works, and streams of one model may run from several threads."""
    PROTECTED_CONTENT_ALLOCATION = "ProtectedContentAllocation"
    PRE_IMPORT_IO_TENSORS = "PreImportIOTensors"
    """Large inputs, and outputs given as `out=`, are used in the caller's own memory."""
    EXTERNALLY_MANAGED_MEMORY = "ExternallyManagedMemory"
    MULTI_AXIS_PACKING = "MultiAxisPacking"
    """Several small tensors may take the memory that a large one has left."""
    SINGLE_AXIS_PACKING = "SingleAxisPacking"
    """A tensor may take the memory of one that is no longer needed."""
    HAS_FP16 = "HasFp16"


class Option(NamedTuple):
    """One of a backend's own options."""

    default: Any
    help: str
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Support:
    """A backend's answer about a layer: true, or false with a `reason`."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


@dataclass(frozen=True)
class Part:
    """One backend's share of a plan."""

    layers: Mapping[int, Layer]
    """Its layers, after `Backend.rewrite`, by their step in the plan."""
    lifetimes: Mapping[Tensor, tuple[int, int]]
    """The first and last step at which each of their tensors, constants aside, must hold its value."""
    imports: Collection[Tensor]
    """The tensors that the core writes: inputs, and results of other backends."""
    exports: Collection[Tensor]
    """The tensors that the core reads."""


@dataclass(frozen=True)
class LoadContext:
    """What one stream of a model lends to its workloads."""

    state: State
    load_subnetwork: Callable[[Network], Callable[..., list[Array]]]
    """Gives a function that runs a network on arrays of any shape, with the same backends and state."""


class Workload(ABC):
    """One step of a plan. The constructor configures it, so that `execute` has nothing left to decide."""

    def __init__(self, layer: Layer, factory: Any) -> None:
        self.layer = layer

    @classmethod
    @abstractmethod
    def validate(cls, layer: Layer, backend: Any) -> str | None:
        """Why the layer cannot run as this workload, or None. It needs no buffers, and no open backend."""

    @classmethod
    def event_name(cls, layer: Layer) -> str:
        """What a profile calls the workload of this layer."""
        return cls.__name__

    @abstractmethod
    def execute(self) -> None:
        """Computes the outputs, or queues the work for `TensorHandle.read` to wait on."""

    def execute_measured(self) -> Sequence[Measurement]:
        """What a profiled run calls instead of `execute`. It returns when the work is done."""
        self.execute()
        return ()


class WorkloadFactory(ABC):
    """Owns the memory of one part in one stream, and makes its workloads."""

    def __init__(self, backend: "Backend", part: Part, context: LoadContext) -> None:
        self.part, self.context = part, context
        self._backend = backend

    @abstractmethod
    def handle(self, tensor: Tensor) -> TensorHandle:
        """The handle of an imported or exported tensor."""

    def create_workload(self, layer: Layer) -> Workload:
        kind = self._backend.workload_type(layer)
        assert kind is not None, "assignment gives a backend only the layers that it accepted"
        return kind(layer, self)

    def chain(self, workloads: Sequence[Any]) -> Callable[[], object]:
        """One call that executes neighbouring workloads in order."""
        calls = [workload.execute for workload in workloads]

        def execute() -> None:
            for call in calls:
                call()

        return execute

    def release_calls(self) -> Sequence[Callable[[], object]]:
        """What to call after each run, however it ended, to let go of the arrays that handles took or gave."""
        return ()

    def resize(self, axes: Sequence[int]) -> None:  # noqa: B027
        """In a plan with run-time sizes, takes the size of each open axis for the runs that follow."""

    def _store(self, tensors: Sequence[Tensor], runs: Sequence[Sequence[Any]]) -> StoredPart:
        """The part as data, with handles for these tensors and these runs of workloads. CpuAcc and CpuRef have it."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Frees what dropping the factory would not free at once."""


class Backend(ABC):
    """One model's use of a device. Its plans and streams share it, so it is the place for code and packed weights.

    The constructor is cheap and touches no device: `open` does.
    """

    id: ClassVar[str]
    summary: ClassVar[str] = ""
    caveat: ClassVar[str] = ""
    """Why its times must not be read as a device's. Profiles repeat it, and `bench` must be asked for it by name."""
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    known_options: ClassVar[Mapping[str, Option]] = {}
    takes_dynamic_layers: ClassVar[bool] = False
    takes_inlined_layers: ClassVar[bool] = False
    """Whether it compiles loops and branches whole. As the first backend, it is offered them as `InlinedLayer`s."""
    takes_run_time_sizes: ClassVar[bool] = False
    """Whether its layers' shapes may hold a `Size`, whose value `WorkloadFactory.resize` brings."""

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        self.options = options
        self.own_options = {name: option.default for name, option in self.known_options.items()} | dict(own_options)
        for name, value in own_options.items():
            if name not in self.known_options:
                raise unknown_name(f"{self.id} option", name, self.known_options)
            choices = self.known_options[name].choices
            if choices and value not in choices:
                raise InvalidArgumentError(f"{self.id}'s {name} must be one of {list(choices)}, not {value!r}.")

    def open(self) -> None:  # noqa: B027
        """Acquires the device, or raises BackendUnavailableError."""

    def close(self) -> None:  # noqa: B027
        """Frees threads, processes and code. Every factory is closed first."""

    def devices(self) -> list[dict[str, Any]]:
        """For an open backend: what it can run on, each as JSON values with at least a "name"."""
        return []

    @abstractmethod
    def workload_type(self, layer: Layer) -> type[Workload] | None:
        """The class that would run this layer, if there is one."""

    def is_layer_supported(self, layer: Layer) -> Support:
        if not self.takes_dynamic_layers and is_dynamic(layer):
            return Support("its shape or parameters depend on data")
        kind = self.workload_type(layer)
        if kind is None:
            return Support(f"{self.id} has no {layer.type} workload")
        return Support(kind.validate(layer, self) or "")

    def support_for(self, layers: Sequence[Layer]) -> list[Support]:
        """An open backend's answers about a plan's layers that no preferred backend took."""
        return [self.is_layer_supported(layer) for layer in layers]

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        """May replace neighbouring layers with others that still give the `needed` tensors.

        A layer that does the work of others must `absorb` them.
        """
        return layers

    @abstractmethod
    def create_factory(self, part: Part, context: LoadContext) -> WorkloadFactory: ...

    def _exporter(self, name: str) -> Any:
        """An `export.image.Exporter` whose symbols start with this name. CpuAcc and Hexagon have one."""
        raise NotImplementedError
