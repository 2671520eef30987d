"""Scoped profiling events, and reports of them."""

from armnnpy.profiling.events import Event, Measurement
from armnnpy.profiling.layer_times import LayerTime
from armnnpy.profiling.profile import Profile
from armnnpy.profiling.profiler import Profiler

__all__ = ["Event", "LayerTime", "Measurement", "Profile", "Profiler"]
