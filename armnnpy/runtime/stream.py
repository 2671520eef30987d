"""One stream's state, and the plans that it has loaded."""

import weakref
from collections import OrderedDict
from collections.abc import Callable

from armnnpy.backends import LoadContext
from armnnpy.backends.state import State
from armnnpy.errors import out_of_memory
from armnnpy.network import Network
from armnnpy.optimizer import Placement, Planner
from armnnpy.optimizer.planner import KEPT_PLANS
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.tensor import Array, Shape
from armnnpy.utils import forks


class Stream:
    def __init__(self, planner: Planner, state: State) -> None:
        self.planner, self.state = planner, state
        self._loaded: dict[Network, OrderedDict[tuple[Shape, ...], LoadedPlan]] = {}

    def loaded(self, network: Network, shapes: tuple[Shape, ...]) -> LoadedPlan:
        recent = self._loaded.setdefault(network, OrderedDict())
        if shapes not in recent:
            recent[shapes] = self._load(network, shapes)
        recent.move_to_end(shapes)
        if len(recent) > KEPT_PLANS:
            recent.popitem(last=False)[1].close()
        return recent[shapes]

    def contents(self) -> list[tuple[Network, tuple[Shape, ...]]]:
        """What is loaded, as the arguments of `loaded`."""
        return [(network, shapes) for network, recent in self._loaded.items() for shapes in recent]

    def placement(self) -> list[Placement]:
        """Where the layers run, in the latest plan of each network."""
        latest = [next(reversed(recent.values())) for recent in list(self._loaded.values()) if recent]
        return [record for loaded in latest for record in loaded.plan.placement]

    def close(self) -> None:
        for recent in self._loaded.values():
            for loaded in recent.values():
                loaded.close()
        self._loaded.clear()

    def _load(self, network: Network, shapes: tuple[Shape, ...]) -> LoadedPlan:
        # A weak reference, so that dropping a model frees it without waiting for the cycle collector.
        stream = weakref.proxy(self)

        def load_subnetwork(inner: Network) -> Callable[..., list[Array]]:
            return lambda *arrays: stream.loaded(inner, tuple([array.shape for array in arrays])).run(arrays)

        with forks.loading(), self.planner.lock:
            plan = self.planner.plan(network, shapes)
            if network.weight_store is not None:
                network.weight_store.check()
            context = LoadContext(self.state, load_subnetwork)
            try:
                return LoadedPlan(plan, context, self.planner.profiler, network.weight_store)
            except MemoryError:
                raise out_of_memory("load the model") from None
