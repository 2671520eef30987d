"""One backend's share of a plan as data, which runs in a later process without parsing, planning or compiling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from armnnpy.backends.handles import TensorHandle
from armnnpy.backends.state import State
from armnnpy.options import Options
from armnnpy.tensor import Array

if TYPE_CHECKING:
    from armnnpy.network import Network


class RestoreContext(NamedTuple):
    """What one stream lends to a stored part: the fields of a `LoadContext`, and the model's options."""

    state: State
    load_subnetwork: Callable[["Network"], Callable[..., list[Array]]]
    options: Options


class RestoredRun(NamedTuple):
    """Neighbouring workloads."""

    chain: Callable[[], object]
    alone: Callable[[int], Callable[[], object]]
    """Gives the call for the workload at one position, for a profile."""


class RestoredPart(NamedTuple):
    """A stored part in one stream's memory. Handles and runs are in the order that `WorkloadFactory._store` got."""

    handles: list[TensorHandle]
    runs: list[RestoredRun]
    release_calls: Sequence[Callable[[], object]]
    resize: Callable[[Sequence[int]], None]


class StoredPart(ABC):
    """It is pickled, so it holds no address."""

    @abstractmethod
    def restore(self, context: RestoreContext) -> RestoredPart: ...
