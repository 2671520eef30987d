"""Writes a model to the cache again as its streams load new plans.

An entry here is an entry point of the model: its main network, or a signature.
"""

import contextlib
import weakref
from collections.abc import Callable

from armnnpy.backends.state import State
from armnnpy.errors import ArmnnError
from armnnpy.optimizer import Plan
from armnnpy.optimizer.open_plans import KEPT_OPEN_PLANS
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.runtime.planned import PlannedOrigin
from armnnpy.runtime.storage.archive import ArchiveWriter
from armnnpy.runtime.storage.formats import Pickled
from armnnpy.runtime.storage.recorder import Recorder, UnstorableError
from armnnpy.runtime.storage.restored import RestoredOrigin
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Shapes
from armnnpy.utils import forks


class CacheUpdater:
    """A `PlanObserver`. It saves the model when an entry gets its first plan, or one of a few with run-time sizes.

    It remembers only their shapes. Each save loads the plans again, so that all share one copy of the weights.
    """

    def __init__(
        self, save: Callable[[Callable[[ArchiveWriter], Pickled]], bool], earlier: RestoredOrigin | None = None
    ) -> None:
        """`save` is `CacheSlot.save`, and `earlier` is what the cache has of the model so far."""
        self._save, self._has_failed = save, False
        self._initial = earlier.head.initial if earlier else None
        self._first: dict[int, Shapes] = {}
        """For an entry, the shapes of its first plan."""
        self._examples: dict[int, list[Shapes]] = {}
        """For an entry, the shapes that each of its plans with run-time sizes was made for."""
        self._saved = weakref.WeakSet[Plan]()
        if earlier is not None:
            for entry, (shapes, _) in earlier.head.plans.items():
                self._first[entry] = shapes
                self._examples[entry] = [open_shapes.example for open_shapes, _ in earlier.open_plans(entry)]

    def __call__(self, origin: PlannedOrigin, entry: int, shapes: Shapes, loaded: LoadedPlan) -> None:
        if not self._wants(entry, loaded):
            return
        try:
            with forks.loading(), origin.optimized.planner.lock:
                if not self._wants(entry, loaded):  # another stream saved it while this one waited
                    return
                if loaded.is_open:
                    self._examples.setdefault(entry, []).append(shapes)
                else:
                    self._first[entry] = shapes
                self._saved.add(loaded.plan)
                recorder = self._recorded(origin, entry, loaded)
                if loaded.is_open and len(recorder.open_plans.get(entry, ())) < len(self._examples[entry]):
                    self._examples[entry].pop()  # its plan cannot be stored, so the file would gain nothing
                else:
                    self._has_failed = not self._save(recorder.add_to)
        except ArmnnError:
            self._has_failed = True

    def _wants(self, entry: int, loaded: LoadedPlan) -> bool:
        if self._has_failed:
            return False
        if not loaded.is_open:
            return entry not in self._first
        return loaded.plan not in self._saved and len(self._examples.get(entry, ())) < KEPT_OPEN_PLANS

    def _recorded(self, origin: PlannedOrigin, latest_entry: int, latest: LoadedPlan) -> Recorder:
        recorder = Recorder(origin, self._initial)
        with contextlib.closing(Stream(origin.optimized.planner, State())) as stream:
            for entry, shapes in self._first.items():
                network = origin.networks[entry]
                is_latest = entry == latest_entry and not latest.is_open
                first = latest if is_latest else stream.load_fixed((network, shapes))
                recorder.plans[entry] = shapes, first.stored()
                for example in self._examples.get(entry, ()):
                    stream.loaded(network, example)
                for open_shapes, loaded in reversed(stream.open_plans(network)):
                    self._saved.add(loaded.plan)
                    with contextlib.suppress(UnstorableError):
                        recorder.add_open_plan(entry, open_shapes, loaded)
        return recorder
