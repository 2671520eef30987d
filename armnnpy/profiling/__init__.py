"""Scoped profiling events, and reports of them."""

from armnnpy.profiling.events import Event, Measurement
from armnnpy.profiling.profile import Profile
from armnnpy.profiling.profiler import Profiler
from armnnpy.profiling.recording import LayerTime

__all__ = ["Event", "LayerTime", "Measurement", "Profile", "Profiler"]
