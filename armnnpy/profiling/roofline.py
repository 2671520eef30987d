"""The roofline model: a layer takes at least as long as its arithmetic, and as its traffic with memory."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Bound(NamedTuple):
    resource: str
    """Either "arithmetic" or "memory"."""
    least_time: float
    """The microseconds that this resource alone needs."""


class Peaks(NamedTuple):
    """The most that a backend was measured to do on its device."""

    gflops: dict[str, float]
    """Billions of operations a second, by the element type that is multiplied."""
    gbps: dict[int, float]
    """Billions of bytes a second, by the number of bytes read and written. Caches make small amounts faster."""

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Peaks":
        gflops = {str(dtype): float(rate) for dtype, rate in stored["gflops"].items()}
        return Peaks(gflops, {int(size): float(rate) for size, rate in stored["gbps"].items()})

    def bandwidth(self, size: int) -> float:
        """The best rate that was measured for this many bytes or more."""
        size = min(size, max(self.gbps))
        return max(rate for measured, rate in self.gbps.items() if measured >= size)

    def bound(self, operations: int, arithmetic: str, size: int) -> Bound | None:
        """What limits a layer of this many operations and bytes. None if its kind of work was not measured."""
        if not size or (operations and arithmetic not in self.gflops):
            return None
        moving = size / self.bandwidth(size) / 1e3
        computing = operations / self.gflops[arithmetic] / 1e3 if operations else 0.0
        return Bound("arithmetic", computing) if computing > moving else Bound("memory", moving)
