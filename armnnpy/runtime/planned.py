"""A model whose plans are made in this process."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from armnnpy.backends.state import State
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.network import Network, Tensor
from armnnpy.optimizer import OptimizedNetwork, Placement, Planner
from armnnpy.optimizer.input_shapes import input_positions
from armnnpy.runtime.about import about
from armnnpy.runtime.bindings import binding_of
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.runtime.origin import Entry, Interface, Origin, SignatureNames
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Shapes

PlanObserver = Callable[["PlannedOrigin", int, Shapes, LoadedPlan], None]
"""Is told an entry's number, its input shapes and its plan, whenever a stream prepares a run."""


class PlannedOrigin(Origin):
    def __init__(
        self, optimized: OptimizedNetwork, initial: State | None = None, observer: PlanObserver | None = None
    ) -> None:
        main = optimized.network
        self._optimized, self.observer, self.profiler = optimized, observer, optimized.planner.profiler
        self.networks = list(dict.fromkeys([main, *(each.network for each in main.signatures.values())]))
        """That of each entry."""
        self.initial = initial_state(main, optimized.planner) if initial is None else initial
        self.interface = _interface(optimized, self.networks)

    def new_stream(self) -> "PlannedStream":
        return PlannedStream(self, State(self.initial))

    @property
    def optimized(self) -> OptimizedNetwork:
        return self._optimized

    def first_placement(self) -> list[Placement]:
        return self._optimized.placement

    def metadata(self) -> Metadata:
        return metadata_of(self._optimized.network, self.interface.entries[0])

    def about(self) -> dict[str, Any]:
        return about(self._optimized)


class PlannedStream(Stream):
    def __init__(self, origin: PlannedOrigin, state: State) -> None:
        super().__init__(origin.optimized.planner, state)
        self._origin = origin

    def prepare(self, entry: int, shapes: Shapes) -> LoadedPlan:
        loaded = self.loaded(self._origin.networks[entry], shapes)
        if self._origin.observer is not None:
            self._origin.observer(self._origin, entry, shapes, loaded)
        return loaded


def initial_state(network: Network, planner: Planner) -> State:
    """The variables after the network's initializers have run."""
    with contextlib.closing(Stream(planner, State())) as setup:
        for initializer in network.initializers:
            setup.loaded(initializer, ()).run(())
    setup.state.drop_mirror()
    return setup.state


def metadata_of(network: Network, main: Entry) -> Metadata:
    if network.file is None:
        blank = (TensorMetadata(),)
        return Metadata(inputs=blank * len(main.inputs), outputs=blank * len(main.outputs))
    return network.file.metadata(len(main.inputs), len(main.outputs))


def _interface(optimized: OptimizedNetwork, networks: list[Network]) -> Interface:
    main, plan = optimized.network, optimized.plan
    shapes = {main.signatures[key].network: own for key, own in optimized.signature_shapes.items()}

    def entry(network: Network, inputs: list[Tensor], outputs: list[Tensor]) -> Entry:
        bindings = [binding_of(each, network.dynamic_axes.get(own, ())) for each, own in zip(inputs, network.inputs)]
        for position, shape in enumerate(shapes.get(network, ())):
            bindings[position] = dataclasses.replace(bindings[position], shape=shape)
        return Entry(bindings, list(map(binding_of, outputs)), network.refusal)

    entries = [
        entry(main, plan.inputs, plan.outputs),
        *(entry(each, each.inputs, each.outputs) for each in networks[1:]),
    ]
    signatures = {
        key: SignatureNames(networks.index(each.network), each.inputs, each.outputs)
        for key, each in main.signatures.items()
    }
    return Interface(entries, signatures, input_positions(main, main), optimized.is_deferred)
