"""Compiling all of a model before it is needed, perhaps for another processor. None of its code runs here."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

from armnnpy.backends import registry
from armnnpy.backends.state import State
from armnnpy.errors import LayerValidationError
from armnnpy.optimizer import Planner
from armnnpy.optimizer.open_plans import OpenPlans
from armnnpy.options import Options
from armnnpy.runtime.origin import MAIN, Entry
from armnnpy.runtime.planned import PlannedOrigin, initial_state
from armnnpy.runtime.storage.recipe import Recipe, Source
from armnnpy.runtime.storage.recorder import Recorder, UnstorableError
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Shapes

_EXAMPLE_SIZES = (64, 2)
"""Plans with run-time sizes are tried at these. One plan seldom serves both the smallest sizes and ordinary ones."""


def compile_only(options: Options, cpu: str | None) -> Options:
    return dataclasses.replace(options, backend_options={registry.NATIVE: {"target": cpu, "compile_only": True}})


class CompiledModel:
    """Every entry's plan at its first shapes. `options` come from `compile_only`."""

    def __init__(self, source: Source, recipe: Recipe, options: Options) -> None:
        optimized = recipe.optimize(source, options)
        # The initializers run now, so they need a backend that runs here.
        initial = initial_state(optimized.network, Planner([registry.REFERENCE], options))
        self.origin = PlannedOrigin(optimized, initial)
        self.recorder = Recorder(self.origin)
        self.stream = Stream(optimized.planner, State())
        for number, entry in self._entries():
            # An entry may have placeholder sizes that fit no layer.
            with contextlib.suppress(LayerValidationError):
                self._add_fixed_plan(number, entry)

    def add_open_plans(self) -> None:
        """Adds plans with run-time sizes, for the entries whose axes are dynamic."""
        planner = self.stream.planner
        for number, entry in self._entries():
            network = self.origin.networks[number]
            plans = OpenPlans(network, entry.shapes)
            make, load = functools.partial(planner.make_plan, network), functools.partial(self.stream.load, network)
            for shapes in _examples(entry):
                is_served = any(each.shapes.match(shapes) is not None for each in plans.plans)
                if not is_served and (made := plans.make(shapes, make, load)):
                    with contextlib.suppress(UnstorableError):
                        self.recorder.add_open_plan(number, made[0].shapes, made[1])

    def require_plan(self) -> None:
        """Raises the main entry's own error if nothing could be compiled."""
        if not self.recorder.plans and not self.recorder.open_plans:
            self.origin.optimized.network.require_runnable()
            self._add_fixed_plan(MAIN, self.origin.interface.entries[MAIN])

    def layers_on(self, backend: str) -> list[str]:
        return list(dict.fromkeys(each.layer for each in self.stream.placement() if each.backend == backend))

    def _entries(self) -> list[tuple[int, Entry]]:
        return [(number, entry) for number, entry in enumerate(self.origin.interface.entries) if not entry.refusal]

    def _add_fixed_plan(self, number: int, entry: Entry) -> None:
        loaded = self.stream.loaded(self.origin.networks[number], entry.shapes)
        self.recorder.plans[number] = entry.shapes, loaded.stored()


def _examples(entry: Entry) -> Iterator[Shapes]:
    """Shapes that differ from the first ones in every dynamic axis, in all but the batch, or in the batch alone."""
    for is_varied in (lambda axis: True, lambda axis: axis > 0, lambda axis: axis == 0):
        for example in _EXAMPLE_SIZES:
            shapes = tuple(
                tuple(
                    (example if size == 1 else 2 * size) if axis in binding.dynamic_axes and is_varied(axis) else size
                    for axis, size in enumerate(binding.shape)
                )
                for binding in entry.inputs
            )
            if shapes != entry.shapes:
                yield shapes
