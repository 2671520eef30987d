"""Scoped profiling events, and reports of them."""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.profiling.events import Event as Event
    from armnnpy.profiling.events import Measurement as Measurement
    from armnnpy.profiling.layer_times import LayerTime as LayerTime
    from armnnpy.profiling.profile import Profile as Profile
    from armnnpy.profiling.profiler import Profiler as Profiler
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {"events": "Event Measurement", "profile": "Profile", "profiler": "Profiler", "layer_times": "LayerTime"},
    )
