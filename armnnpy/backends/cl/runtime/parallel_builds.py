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

LEAST_SHARE = 60_000
"""The characters of source that compile in about the time that a process takes to start and open the device."""

_MOST_PROCESSES = 8
_WORKER_ENVIRONMENT = {
    "PYOPENCL_NO_CACHE": "1",
    # A worker only compiles. It starts sooner with no threads for numpy, and with one queue into an NVIDIA card.
    "OPENBLAS_NUM_THREADS": "1",
    "CUDA_DEVICE_MAX_CONNECTIONS": "1",
}


def most_processes() -> int:
    """How many may build at once, this one included."""
    # In a frozen or embedding application, the executable is that application.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return min(host.cores() // 2, _MOST_PROCESSES) if is_python else 1


def shares_for_workers(texts: Sequence[str]) -> list[list[str]]:
    """What each worker should build. The first texts are left out, for the caller to build meanwhile."""
    total = sum(map(len, texts))
    processes = min(most_processes(), total // LEAST_SHARE)
    if processes < 2:
        return []
    others, own = list(texts[1:]), len(texts[0])
    while others:
        # The workers start LEAST_SHARE late. The caller keeps the next text, unless it would then end after them.
        longest_share = max(*map(len, others), (total - own) / (processes - 1))
        if own + len(others[0]) > LEAST_SHARE + longest_share:
            break
        own += len(others.pop(0))
    shares: list[list[str]] = [[] for _ in range(processes - 1)]
    for text in sorted(others, key=len, reverse=True):
        min(shares, key=lambda share: sum(map(len, share))).append(text)
    return [share for share in shares if share]


class Worker:
    """A process that builds some programs. It is stopped when `cleanup` closes."""

    def __init__(self, device: Device, flags: list[str], texts: list[str], cleanup: contextlib.ExitStack) -> None:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="armnnpy-")))
        self._texts, self._results = texts, folder / "binaries"
        (folder / "job").write_bytes(pickle.dumps((device.handle.platform.name, device.handle.name, flags, texts)))
        environment = os.environ | _WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        command = [sys.executable, "-P", build_worker.__file__, str(self._results)]
        with (folder / "job").open("rb") as job:
            pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=job, stdout=pipe, stderr=quiet, env=environment)
        self._output = cleanup.enter_context(process).stdout
        cleanup.callback(process.kill)

    def binary(self, text: str) -> bytes | None:
        """Waits for the worker. None means that it failed: building the program again then gives the reason."""
        assert self._output is not None
        self._output.read()  # it ends when the binaries are there, well before the driver has closed the device
        if not self._results.exists():
            return None
        binaries: list[bytes] = pickle.loads(self._results.read_bytes())
        return binaries[self._texts.index(text)]
