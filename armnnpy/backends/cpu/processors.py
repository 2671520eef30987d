"""Which of CpuAcc's targets a processor runs. Stored models ask this, so it imports no generator."""

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from armnnpy.backends.cpu.memory import ALIGNMENT, MappedCode
from armnnpy.errors import InvalidArgumentError
from armnnpy.system import host

if TYPE_CHECKING:
    from armnnpy.backends.cache import DiskCache

_MOST_THREADS, _MOST_DEFAULT_THREADS = 256, 16
_CACHE_SIZES = (256 << 10, 512 << 10, 1 << 20, 2 << 20)
"""The second-level caches that are planned for. Keeping to a few lets similar machines share their code."""

_AVX2 = {"avx2", "fma", "f16c", "bmi1", "bmi2", "movbe", "abm"}
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
FEATURES: dict[str, dict[str, set[str]]] = {
    "x86_64": {
        # Only AMD's cores have SSE4a. Intel's take as long for a bfloat16 dot product as for two multiply-adds.
        "avx512bf16": _AVX512 | {"avx512_vnni", "avx512vbmi", "avx512_bf16", "sse4a"},
        "avx512vbmi": _AVX512 | {"avx512_vnni", "avx512vbmi"},
        "avx512vnni": _AVX512 | {"avx512_vnni"},
        "avx512": _AVX512,
        "avxvnni": _AVX2 | {"avx_vnni"},
        "avx2": _AVX2,
        "sse2": set(),
    },
    "aarch64": {
        "neoni8mm": {"asimd", "asimddp", "asimdhp", "i8mm", "bf16"},
        "neondot": {"asimd", "asimddp", "asimdhp"},
        "neon": set(),
    },
}
"""For each architecture's targets, best first, the features that they need, as Linux names them."""

_PROCESSORS = {
    "avx512bf16": "znver4 znver5",
    "avx512vbmi": "icelake tigerlake sapphirerapids",
    "avx512vnni": "cascadelake",
    "avx512": "x86-64-v4 skylake-avx512",
    "avxvnni": "alderlake raptorlake",
    "avx2": "x86-64-v3 haswell skylake znver1 znver2 znver3",
    "sse2": "x86-64 x86-64-v2",
    "neoni8mm": "cortex-a510 cortex-a710 neoverse-n2 neoverse-v1 neoverse-v2",
    "neondot": "cortex-a55 cortex-a75 cortex-a76 cortex-a78 cortex-x1 neoverse-n1 apple-m1 raspberry-pi-5 "
    "raspberry-pi-500 jetson-orin",
    "neon": "aarch64 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 raspberry-pi-3 raspberry-pi-4 "
    "raspberry-pi-400 raspberry-pi-zero-2 raspberry-pi-zero-2-w jetson-nano",
}
"""The processors that each target is the best for, mostly by their names in compilers."""


def target_name(name: object) -> str:
    """The target for its own name or a processor's. None is the best that this machine runs."""
    if name is None:
        return next(iter(host_target_names()), "avx2")
    known = {target: target for targets in FEATURES.values() for target in targets}
    known |= {each: best for best, names in _PROCESSORS.items() for each in names.split()}
    for each, target in known.items():
        if isinstance(name, str) and _letters(name) == _letters(each):
            return target
    # No near name is suggested: cortex-a75 runs code that cortex-a73 cannot.
    raise InvalidArgumentError(
        f"Unknown CpuAcc target {name!r}. Every x86-64 processor runs sse2 and every AArch64 one runs neon, and on the "
        f"device `armnnpy backends` names its best. Valid: {', '.join(known)}."
    )


def host_target_names() -> list[str]:
    """The targets that this machine runs, best first."""
    if (host.architecture, sys.platform) == ("aarch64", "win32"):  # its stacks need probes, which that code lacks
        return []
    return [name for name, needed in FEATURES.get(host.architecture, {}).items() if needed <= host.processor_features]


def host_cache_bytes(own_options: Mapping[str, Any], cache: "DiskCache") -> int | None:
    """This machine's second-level cache to plan for, or None for the size that is typical of the target.

    Code for other machines takes the typical size. So does a load from a cache that was filled ahead of time, since
    another plan would need routines that it lacks.
    """
    if own_options.get("target") is not None or own_options.get("compile_only"):
        return None
    size = host.second_level_cache()
    if size is None or cache.get(_ahead_of_time_key(target_name(None)), is_code=False) is not None:
        return None
    return max((each for each in _CACHE_SIZES if each <= size), default=_CACHE_SIZES[0])


def note_ahead_of_time(target: str, cache: "DiskCache") -> None:
    """Records that the cache is filled ahead of time for this target, which `host_cache_bytes` heeds."""
    cache.put(_ahead_of_time_key(target), b"")


def default_threads() -> int:
    return min(host.fast_cores(), _MOST_DEFAULT_THREADS)


def check_threads(threads: int | None) -> None:
    if (threads or 1) > _MOST_THREADS:
        raise InvalidArgumentError(f"CpuAcc takes at most {_MOST_THREADS} threads, not {threads}.")


def thread_count(threads: int | None) -> int:
    check_threads(threads)
    return int(threads or default_threads())


def chosen(own_options: Mapping[str, Any], threads: int | None) -> tuple[str, int] | None:
    """The target and the count of threads, if CpuAcc runs here with these options and has no others set."""
    target = target_name(own_options.get("target"))
    return (
        (target, thread_count(threads)) if own_options.keys() <= {"target"} and target in host_target_names() else None
    )


def require_code_mapping() -> None:
    """Raises BackendUnavailableError if this process may not map code."""
    MappedCode([bytes(ALIGNMENT)], ALIGNMENT)


def describe(target: str, threads: int | None) -> dict[str, Any]:
    """This machine, as one of `Backend.devices`."""
    return {"name": host.processor_name, "target": target, "threads": thread_count(threads)}


def _ahead_of_time_key(target: str) -> str:
    return f"compiled ahead of time for {target}"


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
