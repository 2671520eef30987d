"""What a `Model` stands on, whether its plans were made in this process or read from a file."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from armnnpy.backends.state import State
from armnnpy.profiling.profiler import Profiler
from armnnpy.runtime.bindings import Binding
from armnnpy.runtime.runnable import RunnablePlan
from armnnpy.tensor import Shapes

if TYPE_CHECKING:
    from armnnpy.metadata import Metadata
    from armnnpy.network import Network
    from armnnpy.optimizer import OptimizedNetwork, Placement

MAIN = 0
"""The number of the entry that `Model.run` calls."""


class Entry(NamedTuple):
    """A network that users call: the main one, or that of a signature."""

    inputs: list[Binding]
    outputs: list[Binding]
    refusal: str
    """Why it cannot run, or nothing."""

    @property
    def shapes(self) -> Shapes:
        return tuple(binding.shape for binding in self.inputs)


class SignatureNames(NamedTuple):
    """A signature's entry, and its names for the positions of that entry's inputs and outputs."""

    entry: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Interface(NamedTuple):
    """All that a model's users see of it before a run."""

    entries: list[Entry]
    signatures: dict[str, SignatureNames]
    input_positions: dict[str, int]
    """Of the main entry, by every name that an input has."""
    is_deferred: bool
    """Whether the main entry has no plan until its first run."""


class EntryStream(Protocol):
    """One stream's state and working memory."""

    state: State

    def prepare(self, entry: int, shapes: Shapes) -> RunnablePlan:
        """A plan that is ready to run at these input shapes."""

    def placement(self) -> list["Placement"]:
        """Where the layers run, in the latest plan of each network."""

    def close(self) -> None: ...


class Origin(ABC):
    """What the streams of one model share."""

    interface: Interface
    profiler: Profiler

    @abstractmethod
    def new_stream(self) -> EntryStream:
        """One with fresh state."""

    @property
    @abstractmethod
    def optimized(self) -> "OptimizedNetwork":
        """For a stored model, asking for this parses and optimizes it."""

    @abstractmethod
    def first_placement(self) -> list["Placement"]:
        """That of the main entry at its first shapes."""

    @abstractmethod
    def metadata(self) -> "Metadata": ...

    @abstractmethod
    def about(self) -> dict[str, Any]:
        """What a profile records about the model and the machine."""

    def state_for(self, network: "Network", state: State) -> State:
        """A stream's state, by the variables of this network, which the model was loaded from."""
        return state

    def package(self) -> tuple[Any, ...] | None:
        """If it is a package: the arguments with which a pickle opens it again."""
        return None
