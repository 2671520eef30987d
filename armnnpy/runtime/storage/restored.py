"""A model that runs from an archive. It goes back to its source only for what the archive lacks."""

import functools
import pickle
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from armnnpy.backends import registry
from armnnpy.backends.state import RenamedState, State
from armnnpy.backends.stored import RestoreContext
from armnnpy.errors import out_of_memory
from armnnpy.options import Options
from armnnpy.profiling.events import LOAD
from armnnpy.profiling.profiler import Profiler
from armnnpy.runtime.origin import MAIN, Origin
from armnnpy.runtime.recurring import Specializer
from armnnpy.runtime.runnable import RunnablePlan
from armnnpy.runtime.storage.archive import Archive
from armnnpy.runtime.storage.formats import Head, Pickled, unpickle
from armnnpy.runtime.storage.recipe import Recipe, Source
from armnnpy.runtime.stored_plan import RestoredPlan, StoredPlan
from armnnpy.tensor import Array, Shapes
from armnnpy.utils import forks

if TYPE_CHECKING:
    from armnnpy.network import Network
    from armnnpy.optimizer import OptimizedNetwork, Placement, Planner
    from armnnpy.runtime.planned import PlannedOrigin, PlannedStream, PlanObserver
    from armnnpy.runtime.stream import Stream
    from armnnpy.sizes.shapes import OpenShapes


_KEPT_SPECIALIZED = 4


class RestoredOrigin(Origin):
    may_compile: bool

    def __init__(self, archive: Archive, head: Pickled, recipe: Recipe, options: Options) -> None:
        self.archive, self.recipe, self.options = archive, recipe, options
        self.head: Head = unpickle(archive, head, {})
        self.interface, self.profiler = self.head.interface, Profiler(options.profile)
        self.lock = threading.RLock()
        """Held while anything that streams share is first made."""
        self._initial = State.holding({self.head.variables[key]: value for key, value in self.head.initial.items()})
        self._unpickled: dict[int, Any] = {}

    @property
    @abstractmethod
    def name(self) -> str:
        """The path or name of the model."""

    @abstractmethod
    def source(self) -> Source: ...

    @abstractmethod
    def before_compiling(self, entry: int, shapes: Shapes) -> None:
        """Raises if the plan that the archive lacks may not be made."""

    def observer(self) -> "PlanObserver | None":
        return None

    def subnetwork_backends(self) -> list[str]:
        """Those for the loops and branches that stayed on CpuRef, whose bodies are planned when a run reaches them."""
        return self.recipe.backends

    def new_stream(self) -> "RestoredStream":
        return RestoredStream(self, State(self._initial))

    @functools.cached_property
    def planned(self) -> "PlannedOrigin":
        from armnnpy.runtime.planned import PlannedOrigin

        optimized = self.recipe.optimize(self.source(), self.options)
        optimized.planner.profiler = self.profiler
        return PlannedOrigin(optimized, State(), self.observer())

    @functools.cached_property
    def subnetwork_planner(self) -> "Planner":
        from armnnpy.optimizer import Planner

        planner = Planner(self.subnetwork_backends(), self.options)
        planner.profiler = self.profiler
        return planner

    @property
    def optimized(self) -> "OptimizedNetwork":
        with forks.loading(), self.lock:
            return self.planned.optimized

    def first_placement(self) -> list["Placement"]:
        return pickle.loads(self.read(self.head.plans[MAIN][1]).placement) if MAIN in self.head.plans else []

    def about(self) -> dict[str, Any]:
        from armnnpy.runtime.about import about_stored

        return about_stored(self.name, self.recipe.backends, self.options, self.head.target)

    def fits_backends(self) -> bool:
        return self.recipe.backends == list(registry.DEFAULT) or (
            self.recipe.backends == [registry.NATIVE] and not self.head.uses_reference
        )

    def state_for(self, network: "Network", state: State) -> State:
        from armnnpy.runtime.storage.recorder import variables_of

        own = self.head.variables
        return RenamedState(
            state, {variable: own[key] for key, variable in variables_of(network).items() if key in own}
        )

    def open_plans(self, entry: int) -> Iterator[tuple["OpenShapes", StoredPlan]]:
        return map(self.read, self.head.open_plans.get(entry, ()))

    def read(self, pickled: Pickled) -> Any:
        """A stored value. Streams get the same one, and so share its mapped code."""
        with forks.loading(), self.lock:
            if pickled[0] not in self._unpickled:
                self._unpickled[pickled[0]] = unpickle(self.archive, pickled, self.head.variables)
            return self._unpickled[pickled[0]]


class RestoredStream:
    def __init__(self, origin: RestoredOrigin, state: State) -> None:
        self.origin, self.state = origin, state
        self._fixed: dict[int, RestoredPlan] = {}
        self._open: dict[int, dict[OpenShapes, RestoredPlan]] = {}
        self._specializer = Specializer[tuple[int, Shapes], RunnablePlan]()
        self._latest: dict[int, RunnablePlan] = {}
        self._planned: PlannedStream | None = None
        self._subnetworks: Stream | None = None

    def prepare(self, entry: int, shapes: Shapes) -> RunnablePlan:
        stored_shapes, pickled = self.origin.head.plans.get(entry, (None, None))
        if pickled is not None and shapes == stored_shapes:
            if entry not in self._fixed:
                self._fixed[entry] = self._restore(self.origin.read(pickled))
            plan: RunnablePlan = self._fixed[entry]
        else:
            plan = self._resized(entry, shapes) or self._compiled(entry, shapes)
        self._latest[entry] = plan
        return plan

    def placement(self) -> list["Placement"]:
        own = [record for plan in list(self._latest.values()) for record in plan.placement]
        return own + (self._subnetworks.placement() if self._subnetworks else [])

    def close(self) -> None:
        for stream in (self._planned, self._subnetworks):
            if stream is not None:
                stream.close()
        for plans in (self._fixed, self._open, self._latest, self._specializer.ready):
            plans.clear()

    def _resized(self, entry: int, shapes: Shapes) -> RunnablePlan | None:
        """A stored plan with run-time sizes, set to these shapes, or the plan that they have earned by recurring."""
        if (specialized := self._specializer.ready.get((entry, shapes))) is not None:
            return specialized
        # The stream's own come first, since reading the archive would wait for the specializer.
        own = self._open.setdefault(entry, {})
        for open_shapes, plan in own.items():
            if (axes := open_shapes.match(shapes)) is not None:
                plan.resize(axes)
                if self.origin.may_compile:
                    self._specializer.count((entry, shapes), self._specialized)
                return plan
        for open_shapes, stored in self.origin.open_plans(entry):
            if open_shapes not in own and open_shapes.match(shapes) is not None:
                own[open_shapes] = self._restore(stored)
                open_shapes.finish()  # checking the limits has added guards
                return self._resized(entry, shapes)
        return None

    def _specialized(self, key: tuple[int, Shapes]) -> RunnablePlan:
        (entry, shapes), ready = key, self._specializer.ready
        if len(ready) >= _KEPT_SPECIALIZED:
            del ready[next(iter(ready))]
        return self._planned_stream().load_fixed((self.origin.planned.networks[entry], shapes))

    def _compiled(self, entry: int, shapes: Shapes) -> RunnablePlan:
        self.origin.before_compiling(entry, shapes)
        return self._planned_stream().prepare(entry, shapes)

    def _planned_stream(self) -> "PlannedStream":
        if self._planned is None:
            with forks.loading(), self.origin.lock:
                from armnnpy.runtime.planned import PlannedStream

                planned = self.origin.planned
                state = self.origin.state_for(planned.optimized.network, self.state)
                self._planned = self._planned or PlannedStream(planned, state)
        return self._planned

    def _restore(self, stored: StoredPlan) -> RestoredPlan:
        # A weak reference, so that dropping a model frees it without waiting for the cycle collector.
        stream, profiler = weakref.proxy(self), self.origin.profiler

        def load_subnetwork(inner: "Network") -> Callable[..., list[Array]]:
            return lambda *arrays: stream._subnetwork(inner, tuple([array.shape for array in arrays])).run(arrays)

        try:
            with forks.loading(), self.origin.lock, profiler.event(LOAD):
                return RestoredPlan(stored, RestoreContext(self.state, load_subnetwork, self.origin.options), profiler)
        except MemoryError:
            raise out_of_memory("load the model") from None

    def _subnetwork(self, network: "Network", shapes: Shapes) -> RunnablePlan:
        if self._subnetworks is None:
            with forks.loading(), self.origin.lock:
                from armnnpy.runtime.stream import Stream

                self._subnetworks = Stream(self.origin.subnetwork_planner, self.state)
        return self._subnetworks.loaded(network, shapes)
