"""The choices that `serve` makes for every model that a facade loads, in place of the program's own."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from armnnpy.errors import ArmnnError
from armnnpy.options import Options
from armnnpy.profiling import Profiler
from armnnpy.profiling.events import INFERENCE
from armnnpy.runtime import Model
from armnnpy.utils.files import write_text


@dataclasses.dataclass
class Overrides:
    """With these defaults, nothing changes."""

    backends: list[str] | None = None
    options: Options = dataclasses.field(default_factory=Options)
    profile: Path | None = None
    _profilers: dict[object, Profiler] = dataclasses.field(default_factory=dict)
    _process: int = dataclasses.field(default_factory=os.getpid)

    def apply(self, backends: Sequence[str], options: Options) -> tuple[list[str], Options]:
        """The backends and options to use, given the program's."""
        own = {name: dict(values) for name, values in options.backend_options.items()}
        for name, values in self.options.backend_options.items():
            own.setdefault(name, {}).update(values)
        threads, fast_math = self.options.threads or options.threads, self.options.fast_math or options.fast_math
        chosen = dataclasses.replace(options, threads=threads, fast_math=fast_math, backend_options=own)
        return self.backends or list(backends), chosen

    def watch(self, model: Model, identity: object) -> None:
        """Profiles a model, if that was asked for. A later one with the same identity takes its place."""
        if self.profile is not None:
            model.profiler.enabled = True
            self._profilers[identity] = model.profiler

    def write_profiles(self) -> None:
        """One file for each model that ran: FILE.json, then FILE.2.json and so on."""
        if self.profile is None or os.getpid() != self._process:
            return
        used = [each for each in self._profilers.values() if any(event.label == INFERENCE for event in each.events())]
        if not used:
            print(f"armnnpy: no model ran in this process, so {self.profile} was not written.", file=sys.stderr)
        for number, profiler in enumerate(used, 1):
            path = self.profile if number == 1 else self.profile.with_suffix(f".{number}{self.profile.suffix}")
            try:
                write_text(path, profiler.as_json())
                print(f"armnnpy: wrote the profile {path}", file=sys.stderr)
            except ArmnnError as error:
                print(f"armnnpy: {error}", file=sys.stderr)


active = Overrides()
