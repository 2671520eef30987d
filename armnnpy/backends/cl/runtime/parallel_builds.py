"""Building programs in other processes. Threads would not help: drivers hold one lock while they compile."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from armnnpy.backends.cl.runtime import build_worker
from armnnpy.backends.cl.runtime.device import Device
from armnnpy.system import host

LEAST_SHARE = 40_000
"""The characters of source that compile in about the time that a process takes to start and open the device."""

_MOST_PROCESSES = 8


def shares_for_workers(texts: Sequence[str]) -> list[list[str]]:
    """What each worker should build. The first texts are left out, for the caller to build meanwhile."""
    total = sum(map(len, texts))
    processes = min(host.cores() // 2, _MOST_PROCESSES, total // LEAST_SHARE)
    # In a frozen or embedding application, the executable is that application.
    if processes < 2 or not Path(sys.executable or "").name.lower().startswith("python"):
        return []
    others, own = list(texts), 0
    while others and (own == 0 or own + len(others[0]) <= total / processes):
        own += len(others.pop(0))
    shares: list[list[str]] = [[] for _ in range(processes - 1)]
    for text in sorted(others, key=len, reverse=True):
        min(shares, key=lambda share: sum(map(len, share))).append(text)
    return [share for share in shares if share]


class Worker:
    """A process that builds some programs. It is stopped, and its files are removed, when `cleanup` closes."""

    def __init__(self, device: Device, flags: list[str], texts: list[str], cleanup: contextlib.ExitStack) -> None:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="armnnpy-")))
        self._texts, self._results = texts, folder / "binaries"
        (folder / "job").write_bytes(pickle.dumps((device.handle.platform.name, device.handle.name, flags, texts)))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYOPENCL_NO_CACHE": "1"}
        command = [sys.executable, "-P", build_worker.__file__, str(self._results)]
        with (folder / "job").open("rb") as job:
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=job, stdout=quiet, stderr=quiet, env=environment)
        self._process = cleanup.enter_context(process)
        cleanup.callback(process.kill)

    def binary(self, text: str) -> bytes | None:
        """Waits for the worker. None means that it failed: building the program again then gives the reason."""
        if self._process.wait() != 0:
            return None
        binaries: list[bytes] = pickle.loads(self._results.read_bytes())
        return binaries[self._texts.index(text)]
