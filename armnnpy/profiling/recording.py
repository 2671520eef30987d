"""A profile read back from its JSON. Every report starts here, so a saved profile serves as well as a live one."""

import json
from typing import Any, NamedTuple, Self

from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.profiling.armnn_json import FORMAT_VERSION
from armnnpy.profiling.events import INFERENCE
from armnnpy.profiling.layer_times import COPIES, layer_times
from armnnpy.profiling.roofline import Peaks
from armnnpy.profiling.scopes import read_scopes
from armnnpy.utils.files import PathLike, decode, read_bytes


class Total(NamedTuple):
    """The workloads of one operator or backend. `time` is their microseconds in a typical run."""

    name: str
    workloads: int
    time: float
    share: float


class Recording:
    """The events and layer times in the text of `Profiler.as_json`, or of Arm NN's own profiler."""

    def __init__(self, text: str, name: object = "The text") -> None:
        try:
            document = json.loads(text)["ArmNN"]
            version = document.get("format_version", 0)
            if version <= FORMAT_VERSION:
                self._read(document)
                return
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise InvalidArgumentError(
                f"{name} is not a profile, or is damaged. `armnnpy run --profile FILE.json` saves one."
            ) from None
        raise InvalidArgumentError(f"{name} has format version {version}, from a later release. Upgrade armnnpy.")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(decode(read_bytes(path), path), path)

    @property
    def run_times(self) -> list[float]:
        """The microseconds that each kept inference took."""
        return [duration for root in self._inferences for duration in root.durations]

    def totals(self, by: str) -> list[Total]:
        """The layers summed by "operator" or by "backend", the slowest first."""
        if by not in ("operator", "backend"):
            raise unknown_name("total", by, ["operator", "backend"])
        shares: dict[str, list[float]] = {}
        for layer in self.layers:
            unnamed = COPIES if layer.name == COPIES else "(not recorded)"
            shares.setdefault(getattr(layer, by) or unnamed, []).append(layer.share)
        totals = [Total(name, len(each), sum(each) * self.rows_time, sum(each)) for name, each in shares.items()]
        return sorted(totals, key=lambda total: -total.share)

    def _read(self, document: dict[str, Any]) -> None:
        self._roots = read_scopes(document)
        self._inferences = [root for root in self._roots if root.label == INFERENCE]
        caveats = (str(entry["Caveat"]) for entry in document.get("Graph", ()) if "Caveat" in entry)
        self.caveats = list(dict.fromkeys(caveats))
        self.about: dict[str, Any] = dict(document.get("about", {}))
        """The model, armnnpy's version, the options, and each backend's device. Older profiles lack it."""
        backends = self.about.get("backends", {})
        settings = [self.about.get("options", {})]
        settings += [each[part] for each in backends.values() for part in ("device", "options")]
        if not all(isinstance(each, dict) for each in settings):
            raise TypeError("settings must be objects")
        self.peaks = {backend: Peaks.from_json(each["peaks"]) for backend, each in backends.items() if "peaks" in each}
        self.layers, self.rows_time = layer_times(self._inferences, self.peaks)
