"""The reports of a profile. Each is imported on first use, since the table's library is slow to import."""

from armnnpy.errors import InvalidArgumentError
from armnnpy.profiling.changes import LayerChange, layer_changes
from armnnpy.profiling.recording import Recording


class Profile(Recording):
    """Reports of a profile. It takes the text of `Profiler.as_json`, or of Arm NN's own profiler."""

    def as_table(self, width: int = 200, *, slowest_first: bool = False) -> str:
        """Plain text: a row for each workload, totals by operator and by backend, and what was profiled."""
        from armnnpy.profiling.table import to_text

        return to_text(self, width, slowest_first)

    def as_chrome_trace(self) -> str:
        """JSON that Perfetto and chrome://tracing open."""
        from armnnpy.profiling.trace import to_trace

        return to_trace(self._roots)

    def as_html(self, title: str = "Profile", *, slowest_first: bool = False, against: "Profile | None" = None) -> str:
        """One page that needs no other file, and runs no script. With `against`, it starts with a comparison."""
        from armnnpy.profiling.page import to_html

        return to_html(self, self._roots, title, slowest_first, against)

    def compare(self, against: "Profile") -> list[LayerChange]:
        """Each layer's time `before`, in the other profile, and `after`, in this one."""
        if not isinstance(against, Profile):
            raise InvalidArgumentError(f"compare takes a Profile, not {type(against).__name__}. Use Profile.load.")
        return layer_changes(against.layers, self.layers)
