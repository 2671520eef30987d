"""One stream's state, and the plans that it has loaded."""

import functools
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable

from armnnpy.backends import LoadContext
from armnnpy.backends.state import State
from armnnpy.errors import out_of_memory
from armnnpy.network import Network
from armnnpy.optimizer import Placement, Plan, Planner
from armnnpy.optimizer.open_plans import KEPT_OPEN_PLANS
from armnnpy.optimizer.planner import KEPT_PLANS
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.runtime.recurring import Specializer
from armnnpy.sizes.shapes import OpenShapes
from armnnpy.tensor import Array, Shapes
from armnnpy.utils import forks


class Stream:
    def __init__(self, planner: Planner, state: State) -> None:
        self.planner, self.state = planner, state
        self._loaded: dict[Network, OrderedDict[Shapes, LoadedPlan]] = {}
        self._open: dict[Network, deque[tuple[OpenShapes, LoadedPlan]]] = {}
        """The plans with run-time sizes."""
        self._latest: dict[Network, Plan] = {}
        self._specializer = Specializer[tuple[Network, Shapes], LoadedPlan]()

    def loaded(self, network: Network, shapes: Shapes) -> LoadedPlan:
        """A plan that is ready to run at these input shapes."""
        recent = self._loaded.setdefault(network, OrderedDict())
        if shapes not in recent:
            loaded = self._specializer.ready.pop((network, shapes), None)
            if loaded is None and (loaded := self._resized(network, shapes)) is not None:
                self._latest[network] = loaded.plan
                self._specializer.count((network, shapes), self.load_fixed)
                return loaded
            recent[shapes] = loaded or self.load_fixed((network, shapes))
        recent.move_to_end(shapes)
        if len(recent) > KEPT_PLANS:
            recent.popitem(last=False)[1].close()
        self._latest[network] = recent[shapes].plan
        return recent[shapes]

    def contents(self) -> list[tuple[Network, Shapes]]:
        """What is loaded at fixed shapes, as the arguments of `loaded`."""
        return [(network, shapes) for network, recent in self._loaded.items() for shapes in recent]

    def open_plans(self, network: Network) -> list[tuple[OpenShapes, LoadedPlan]]:
        """Its loaded plans with run-time sizes, the latest first."""
        return list(self._open.get(network, ()))

    def placement(self) -> list[Placement]:
        """Where the layers run, in the latest plan of each network."""
        latest = [self._latest[network] for network in list(self._loaded) if network in self._latest]
        return [record for plan in latest for record in plan.placement]

    def close(self) -> None:
        # A finalizer calls this, so it must not wait for the specializer. A plan that comes later goes with the stream.
        for loaded in list(self._specializer.ready.values()):
            loaded.close()
        for recent in self._loaded.values():
            for loaded in recent.values():
                loaded.close()
        for own in self._open.values():
            for _, loaded in own:
                loaded.close()
        for held in (self._loaded, self._open, self._latest, self._specializer.ready):
            held.clear()

    def _resized(self, network: Network, shapes: Shapes) -> LoadedPlan | None:
        """A plan with run-time sizes, set to these shapes. None if they need a plan of their own."""
        # The stream's own come first, so that no run waits for a plan that another thread is making for its size.
        for open_shapes, loaded in self._open.get(network, ()):
            if (axes := open_shapes.match(shapes)) is not None:
                loaded.resize(axes)
                return loaded
        if (shared := self.planner.open_plans(network, shapes)) is None:
            return None
        load = functools.partial(self.load, network)
        with forks.loading(), self.planner.lock:
            if found := next((each for each in shared.plans if each.shapes.match(shapes) is not None), None):
                loaded = load(found.plan)
            elif made := shared.make(shapes, functools.partial(self.planner.make_plan, network), load):
                found, loaded = made
            else:
                return None
        axes = found.shapes.match(shapes)
        assert axes is not None, "each guard held for the shapes that the plan was made with"
        own = self._open.setdefault(network, deque())
        own.appendleft((found.shapes, loaded))
        if len(own) > KEPT_OPEN_PLANS:
            own.pop()[1].close()
        loaded.resize(axes)
        return loaded

    def load_fixed(self, key: tuple[Network, Shapes]) -> LoadedPlan:
        """A plan for just these shapes, which the stream does not keep."""
        with forks.loading(), self.planner.lock:
            return self.load(key[0], self.planner.plan(*key))

    def load(self, network: Network, plan: Plan) -> LoadedPlan:
        # A weak reference, so that dropping a model frees it without waiting for the cycle collector.
        stream = weakref.proxy(self)

        def load_subnetwork(inner: Network) -> Callable[..., list[Array]]:
            return lambda *arrays: stream.loaded(inner, tuple([array.shape for array in arrays])).run(arrays)

        if network.weight_store is not None:
            network.weight_store.check()
        try:
            return LoadedPlan(
                plan, LoadContext(self.state, load_subnetwork), self.planner.profiler, network.weight_store
            )
        except MemoryError:
            raise out_of_memory("load the model") from None
