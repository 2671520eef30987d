"""The reports of a profile. Each is imported on first use, since the table's library is slow to import."""

from armnnpy.profiling.recording import Recording


class Profile(Recording):
    """Reports of a profile. It takes the text of `Profiler.as_json`, or of Arm NN's own profiler."""

    def as_table(self, width: int = 200) -> str:
        """A row for each workload, as plain text."""
        from armnnpy.profiling.table import to_text

        return to_text(self, width)

    def as_chrome_trace(self) -> str:
        """JSON that Perfetto and chrome://tracing open."""
        from armnnpy.profiling.trace import to_trace

        return to_trace(self._roots)

    def as_html(self, title: str = "Profile") -> str:
        """One page that needs no other file, and runs no script."""
        from armnnpy.profiling.page import to_html

        return to_html(self, self._roots, title)
