"""Timing a kernel's variants, and the file that remembers the winners."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from armnnpy.backends.cl.codegen.source import Target
from armnnpy.backends.cl.runtime.queue import Launch, Queue
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.errors import InvalidArgumentError

FORMAT = "armnnpy GpuAcc tuning"
VERSION = 1
VARIANTS_BY_LEVEL = {0: 0, 1: 4, 2: 16, 3: sys.maxsize}

_REPEATS = 5


class Tuner:
    """The file maps a device and its driver, then a kernel's shapes, to a variant and the level that found it."""

    def __init__(self, path: Path | None, is_chosen: bool, level: int, identity: str) -> None:
        self._path, self._is_chosen, self._level, self._identity = path, is_chosen, level, identity
        self._winners: dict[str, Any] = self._read().get(identity, {})
        self._tuned = 0

    def choose(self, kernel: Kernel, target: Target, variants: Sequence[Any], time: Callable[[Any], float]) -> Any:
        if not self._level and not self._winners:
            return variants[0]
        key = _key(kernel, target)
        entry = self._winners.get(key)
        # Only what would be generated anyway is accepted from the file.
        known = [each for each in variants if isinstance(entry, dict) and list(each) == entry.get("variant")]
        if known and entry and entry.get("level") in range(self._level, max(VARIANTS_BY_LEVEL) + 1):
            return known[0]
        tried, times = variants[: VARIANTS_BY_LEVEL[self._level]], []
        if len(tried) < 2:
            return variants[0]
        self._tuned += 1
        for variant in tried:
            times.append(time(variant))
            _show(f"Tuning kernel {self._tuned}, {type(kernel).__name__} {kernel.output.shape}", len(times), len(tried))
        best = tried[times.index(min(times))]
        self._winners[key] = {"variant": list(best), "level": self._level}
        self._write(key)
        return best

    @staticmethod
    def time(launches: list[Launch], queue: Queue) -> float:
        times, count = queue.measure(launches * _REPEATS), len(launches)
        return sum(min(times[number::count]) for number in range(count))

    def _read(self) -> dict[str, Any]:
        """A file in the cache may be anything. One that the user named is never overwritten unless it is ours."""
        try:
            text = self._path.read_bytes() if self._path else b""
            document: Any = json.loads(text) if text else {"format": FORMAT, "version": VERSION, "devices": {}}
            if (document["format"], document["version"]) == (FORMAT, VERSION):
                return {name: dict(winners) for name, winners in document["devices"].items()}
            problem = f"it is not version {VERSION} of a tuning file"
        except FileNotFoundError:
            if self._level:
                return {}
            problem = "it does not exist, and tuning_level is 0"
        except OSError as error:
            problem = str(error.strerror)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            problem = "it is not a tuning file"
        if self._is_chosen:
            raise InvalidArgumentError(f"Cannot use {self._path}: {problem}. Name another tuning_file, or tune anew.")
        return {}

    def _write(self, key: str) -> None:
        if self._path is None:
            return
        devices = self._read()  # another process may have added to it
        devices.setdefault(self._identity, {})[key] = self._winners[key]
        partial = self._path.with_name(f"{self._path.name}.{os.urandom(6).hex()}")
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            partial.write_text(json.dumps({"format": FORMAT, "version": VERSION, "devices": devices}))
            partial.replace(self._path)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            if self._is_chosen:
                raise InvalidArgumentError(f"Cannot write {self._path}: {error.strerror}. Name another file.") from None


def _key(kernel: Kernel, target: Target) -> str:
    """What a kernel's speed depends on. Weights and scales are left out, so similar layers share an entry.

    Stored files hold these keys, so the names and reprs of the classes in them must not change.
    """
    views = [view for view in (kernel.output, *kernel.sources) if not view.tensor.is_constant]
    facts: list[object] = [(view.shape, view.strides, target.layouts[view.tensor]) for view in views]
    facts += [getattr(kernel, name, None) for name in ("window", "axes")]
    facts += [target.fast_math, target.traits.in_sequence]
    return f"{type(kernel).__name__} {hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _show(label: str, done: int, total: int) -> None:
    """A terminal gets one line that changes. A log gets a line for each kernel."""
    if sys.stderr is None:
        return
    if sys.stderr.isatty():
        print(
            f"\r\033[K{label}: {done} of {total}" if done < total else "\r\033[K", end="", file=sys.stderr, flush=True
        )
    elif done == total:
        print(f"{label}: timed {total} variants", file=sys.stderr)
