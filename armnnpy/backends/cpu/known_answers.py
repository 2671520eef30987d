"""Checking generated code in a child process, on an operating system where it has never been tested."""

import os
import sys

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cpu.targets import Target
from armnnpy.errors import BackendUnavailableError

_CHECK = "armnnpy.tools.cpu_check"
"""The child's program, which uses armnnpy from the top, as an application would."""
_TIMEOUT_SECONDS = 120

_verdicts: dict[str, str] = {}
"""What this process has found wrong with each target, by its name. An empty text is a pass."""


def check_in_child(target: Target, code_identity: str, cache: DiskCache) -> None:
    """Raises BackendUnavailableError if a small model crashes, hangs or is wrong. The cache remembers a pass."""
    if target.name not in _verdicts:
        key = f"CpuAcc passed {code_identity} {sys.executable} {os.uname().version}"
        is_known = cache.get(key) is not None
        _verdicts[target.name] = "" if is_known else _run_check(target, cache)
        if not is_known and not _verdicts[target.name]:
            cache.put(key, b"")
    if problem := _verdicts[target.name]:
        raise BackendUnavailableError(
            f"Its check of known answers failed on {sys.platform} ({problem})",
            f"Use GpuAcc or CpuRef here. `python -m {_CHECK}` repeats the check.",
        )


def _run_check(target: Target, cache: DiskCache) -> str:
    import subprocess

    if getattr(sys, "frozen", False) or not sys.executable:
        return "this program has no Python to start"
    command = [sys.executable, "-P", "-m", _CHECK, target.name, *([str(cache.folder)] if cache.folder else [])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    try:
        child = subprocess.run(command, input=b"", capture_output=True, env=environment, timeout=_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if child.returncode == 0:
        return ""
    last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return last_line or f"it ended with status {child.returncode}"
