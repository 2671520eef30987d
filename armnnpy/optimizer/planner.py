"""Runs the optimizer's stages in order."""

import dataclasses
import functools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from armnnpy.backends import Backend, registry
from armnnpy.errors import InvalidArgumentError, LayerValidationError, out_of_memory
from armnnpy.layers.control import of_unknown_shape
from armnnpy.layers.shapes import check_sizes
from armnnpy.network import Network
from armnnpy.optimizer.assignment import assign_backends, rewrite_parts
from armnnpy.optimizer.dynamic_range import with_finer_input_ranges
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.inlining import Inliner
from armnnpy.optimizer.input_shapes import FirstShapes, first_shapes, with_open_axes
from armnnpy.optimizer.open_plans import OpenPlans
from armnnpy.optimizer.passes import PASSES
from armnnpy.optimizer.plan import Placement, Plan
from armnnpy.optimizer.specialize import peak_bytes, specialize
from armnnpy.options import Options
from armnnpy.profiling import Profiler
from armnnpy.profiling.events import OPTIMIZE
from armnnpy.sizes import blaming
from armnnpy.sizes.shapes import inferring
from armnnpy.tensor import Shape
from armnnpy.utils import forks

KEPT_PLANS = 8


class Planner:
    """Makes one model's plans, and keeps the recent ones of each network so that streams share them.

    Its backends close when the last stream or optimized network lets go of it.
    """

    def __init__(self, backends: str | Iterable[str] | None, options: Options) -> None:
        self.backend_ids = ids = registry.preference_list(backends)
        self.options, self.profiler = options, Profiler(options.profile)
        self.lock = threading.RLock()
        """Held while a plan is made or loaded, so that backends need no locks for what they share."""
        with forks.loading():
            self.backends, absent = registry.open_backends(ids, options)
        self._close_backends = weakref.finalize(self, _close_all, self.backends)
        self._close_backends.atexit = False
        opened = iter(self.backends)
        self._preferences: dict[str, Backend | str] = {name: absent.get(name) or next(opened) for name in ids}
        self._plans: dict[Network, OrderedDict[tuple[Shape, ...], Plan]] = {}
        self._open_plans: dict[Network, OpenPlans] = {}

    def plan(self, network: Network, shapes: tuple[Shape, ...]) -> Plan:
        with forks.loading(), self.lock:
            recent = self._plans.setdefault(network, OrderedDict())
            if shapes not in recent:
                try:
                    with self.profiler.event(OPTIMIZE):
                        recent[shapes] = self.make_plan(network, shapes)
                except MemoryError:
                    raise out_of_memory("optimize the model") from None
            recent.move_to_end(shapes)
            if len(recent) > KEPT_PLANS:
                recent.popitem(last=False)
            return recent[shapes]

    def open_plans(self, network: Network, shapes: tuple[Shape, ...]) -> OpenPlans | None:
        """Where to find or make a plan with run-time sizes for these shapes. None if they get a plan of their own.

        A network's first shapes always do, so a model that never changes its size pays nothing for being able to.
        """
        fixed = self._plans.get(network)
        if not fixed or shapes in fixed or self.why_sizes_are_fixed or not any(network.dynamic_axes.values()):
            return None
        if network not in self._open_plans:
            self._open_plans[network] = OpenPlans(network, next(iter(fixed)))
        return self._open_plans[network]

    @functools.cached_property
    def why_sizes_are_fixed(self) -> str:
        """Why no plan of this model has run-time sizes, or nothing."""
        if self.options.profile:
            return "a profile lists each layer's shapes"
        if all(backend.takes_dynamic_layers for backend in self.backends):
            return "no backend compiles, so a plan costs little"
        unable = [backend.id for backend in self.backends if not backend.takes_run_time_sizes]
        return f"{unable[0]} takes no run-time sizes" if unable else ""

    def close(self) -> None:
        self._plans.clear()
        self._open_plans.clear()
        self._close_backends()

    def _preferences_for(self, network: Network) -> dict[str, Backend | str]:
        if network.shapes_recur:
            return self._preferences
        compiling = [backend.id for backend in self.backends if not backend.takes_dynamic_layers]
        return self._preferences | dict.fromkeys(compiling, "its shapes change in every round of a loop")

    def _simplified(self, source: Network, shapes: tuple[Shape, ...]) -> Network:
        event = self.profiler.event
        with event("Optimizer_InferShapesAndFoldConstants"), inferring(shapes):
            network = source if self.options.reference_arithmetic else with_finer_input_ranges(source)
            network = specialize(network, shapes, self.options.limits)
        for rewrite in PASSES if self.options.passes else ():
            with event(f"Optimizer_Pass:{rewrite.__name__}"), blaming(f"the pass {rewrite.__name__}"):
                graph = Graph(network)
                rewrite(graph)
                graph.commit()
        for layer in network.layers:
            check_sizes(layer, self.options.limits)
        return network

    def make_plan(self, source: Network, shapes: tuple[Shape, ...]) -> Plan:
        """A plan that is not kept. The shapes may hold run-time sizes."""
        event = self.profiler.event
        if source.weight_store is not None:
            source.weight_store.check()
        network = self._simplified(source, shapes)
        if source.shapes_recur and self.backends and self.backends[0].takes_inlined_layers:
            Inliner(self._simplified).inline(network)
        self.options.limits.check("total_bytes", peak_bytes(network), "model")
        with event("Optimizer_AssignBackends"):
            assigned, placement = assign_backends(network, self._preferences_for(source))
        with event("Optimizer_ApplyBackendOptimizations"):
            steps = rewrite_parts(network, assigned)
        return Plan(network.inputs, network.outputs, steps, placement, assigned)


@dataclass(frozen=True, eq=False)
class OptimizedNetwork:
    """The plan for the first input shapes, and the means to make others. `Runtime.load` runs it."""

    network: Network
    plan: Plan
    planner: Planner
    is_whole_file: bool = False
    """Whether the network is exactly as it was parsed, so that a pickle may hold the file instead."""
    is_deferred: bool = False
    """Whether the plan has no steps, because the network is refused or its inputs' placeholder sizes do not fit."""
    signature_shapes: dict[str, tuple[Shape, ...]] = field(default_factory=dict)
    """The input shapes of each signature that runs another network, by the signature's key."""
    given_shapes: FirstShapes | None = None
    """The shapes as they were asked for, with -1 for each axis that the user left open."""

    @property
    def placement(self) -> list[Placement]:
        return list(self.plan.placement)


def _close_all(backends: Sequence[Backend]) -> None:
    for backend in backends:
        backend.close()


def optimize(
    network: Network,
    backends: str | Iterable[str] | None = None,
    options: Options | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> OptimizedNetwork:
    """Plans a network for the backends, which are in order of preference. The network is not changed."""
    if not isinstance(network, Network):
        raise InvalidArgumentError(f"optimize takes a Network, not {type(network).__name__}. Use armnnpy.parse first.")
    given = first_shapes(network, {} if input_shapes is None else input_shapes)
    return optimize_given(network, backends, options or Options(), given)


def optimize_given(
    network: Network, backends: str | Iterable[str] | None, options: Options, given: FirstShapes
) -> OptimizedNetwork:
    """`optimize` with a shape for each input of each signature. A size of -1 opens its axis."""
    network, first = with_open_axes(network, given)
    optimized = optimize_at(network, backends, options, first.main)
    return dataclasses.replace(optimized, signature_shapes=first.signatures, given_shapes=given)


def optimize_at(
    network: Network, backends: str | Iterable[str] | None, options: Options, shapes: tuple[Shape, ...]
) -> OptimizedNetwork:
    """`optimize` with a shape for each input in order, since names need not be distinct."""
    planner = Planner(backends, options)
    if network.refusal:  # its other signatures still run
        return OptimizedNetwork(network, Plan(network.inputs, network.outputs, [], [], []), planner, is_deferred=True)
    try:
        return OptimizedNetwork(network, planner.plan(network, shapes), planner)
    except LayerValidationError:
        if not any(network.dynamic_axes.values()) or shapes != tuple(tensor.shape for tensor in network.inputs):
            raise
    # A file's dynamic sizes are placeholders, usually 1, and may be too small for its layers. The first run plans.
    outputs = [dataclasses.replace(tensor, info=of_unknown_shape(tensor.info)) for tensor in network.outputs]
    return OptimizedNetwork(network, Plan(network.inputs, outputs, [], [], []), planner, is_deferred=True)
