"""Linux, which also has futexes, huge pages, memory files, and facts about the processor in /proc and /sys."""

import contextlib
import ctypes
import functools
import itertools
import math
import mmap
import os
from typing import BinaryIO

from armnnpy.system.base import Waiting, WaitKind
from armnnpy.system.memory_files import open_memory_file
from armnnpy.system.posix import Posix

_AT_HWCAP, _AT_HWCAP2 = 16, 26
_AARCH64_HWCAP_BITS = {
    "asimd": (_AT_HWCAP, 1),
    "asimdhp": (_AT_HWCAP, 10),
    "asimddp": (_AT_HWCAP, 20),
    "i8mm": (_AT_HWCAP2, 13),
    "bf16": (_AT_HWCAP2, 14),
}
_MOST_CACHES = 4
"""The second level is among the first so many that a core lists."""
_FAST_SHARE = 0.65
"""The share of the best core's capacity that a fast core has. Little cores have up to 0.6, and middle ones more."""


class Linux(Posix):
    is_tested = True
    map_code_remedy = "Allow memfd_create, or set TMPDIR to a folder that is not mounted noexec."

    @property
    def processor_name(self) -> str:
        return self._cpuinfo.get("model name", self.architecture)

    @functools.cached_property
    def processor_features(self) -> frozenset[str]:
        if self.architecture == "aarch64":
            self._libc.getauxval.restype = ctypes.c_ulong
            words = {entry: self._libc.getauxval(ctypes.c_ulong(entry)) for entry in (_AT_HWCAP, _AT_HWCAP2)}
            return frozenset(name for name, (entry, bit) in _AARCH64_HWCAP_BITS.items() if words[entry] >> bit & 1)
        # On x86-64, AT_HWCAP stops at SSE2.
        return frozenset(self._cpuinfo.get("flags", "").split()) or super().processor_features

    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def fast_cores(self) -> int:
        return max(math.floor(min(len(fastest_of(os.sched_getaffinity(0))), cpu_quota())), 1)

    def second_level_cache(self) -> int | None:
        return second_level_share(min(fastest_of(os.sched_getaffinity(0))))

    def peak_memory(self) -> int:
        words = _words("/proc/self/status")  # getrusage would start from the parent's peak
        return int(words[words.index("VmHWM:") + 1]) << 10 if "VmHWM:" in words else super().peak_memory()

    def map_data(self, size: int, huge_pages: bool) -> mmap.mmap:
        mapping = super().map_data(size, huge_pages)
        if huge_pages:
            with contextlib.suppress(OSError):
                mapping.madvise(mmap.MADV_HUGEPAGE)
        return mapping

    def map_code(self, content: bytes) -> int:
        """Maps it from a file, which is allowed even where no page that was once writable may be executed."""
        with contextlib.suppress(OSError):
            return self._map_through(open_memory_file("armnnpy"), content)
        return self._map_through(_temporary_file(), content)

    def prepare_waiting(self, mutex: int, condition: int) -> Waiting:
        return self._waiting(WaitKind.FUTEX, self._libc.syscall, self._libc.syscall)

    def _map_through(self, file: BinaryIO, content: bytes) -> int:
        with file:
            written = 0
            while written < len(content):
                written += os.write(file.fileno(), content[written:])
            return self._map(len(content), mmap.PROT_READ | mmap.PROT_EXEC, file.fileno())

    @functools.cached_property
    def _cpuinfo(self) -> dict[str, str]:
        """The first processor's entry in /proc/cpuinfo, or nothing where that is hidden."""
        try:
            with open("/proc/cpuinfo", errors="replace") as file:
                lines = list(iter(lambda: file.readline().strip(), ""))
        except OSError:
            return {}
        return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def fastest_of(cores: set[int], devices: str = "/sys/devices") -> set[int]:
    """These cores without Intel's efficiency cores or Arm's little ones, unless they are all of that kind."""
    cores = cores - _core_list(f"{devices}/cpu_atom/cpus") or cores
    capacities = {}
    for core in cores:
        capacity = "".join(_words(f"{devices}/system/cpu/cpu{core}/cpu_capacity"))
        if not capacity.isdigit():
            return cores
        capacities[core] = int(capacity)
    least = _FAST_SHARE * max(capacities.values())
    return {core for core in cores if capacities[core] >= least}


def second_level_share(core: int, devices: str = "/sys/devices") -> int | None:
    """The bytes of a logical core's second-level cache, over the count of physical cores that share it."""
    folder = f"{devices}/system/cpu/cpu{core}"
    for cache in (f"{folder}/cache/index{number}" for number in range(_MOST_CACHES)):
        kilobytes = "".join(_words(f"{cache}/size")).removesuffix("K")
        if _words(f"{cache}/level") == ["2"] and _words(f"{cache}/type") != ["Instruction"] and kilobytes.isdigit():
            sharers = _core_list(f"{cache}/shared_cpu_list")
            siblings = _core_list(f"{folder}/topology/thread_siblings_list")
            return (int(kilobytes) << 10) // max(len(sharers) // max(len(siblings), 1), 1) or None
    return None


def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The tightest CPU quota of this process's control groups, in cores."""
    quotas = [math.inf]
    for line in _words(membership) or ["0::/"]:
        _, controllers, name = [*line.split(":", 2), "", ""][:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        top = os.path.join(root, "cpu" if controllers else "")
        for folder in itertools.accumulate(name.split("/"), os.path.join, initial=top):
            limit = _words(f"{folder}/cpu.max")
            limit = limit or _words(f"{folder}/cpu.cfs_quota_us") + _words(f"{folder}/cpu.cfs_period_us")
            if len(limit) == 2 and all(map(str.isdigit, limit)):
                quotas.append(int(limit[0]) / max(int(limit[1]), 1))
    return min(quotas)


def _core_list(path: str) -> set[int]:
    """The numbers in a file such as "0-3,8"."""
    cores: set[int] = set()
    for span in "".join(_words(path)).split(","):
        first, _, last = span.partition("-")
        if (first + last).isdigit():
            cores.update(range(int(first), int(last or first) + 1))
    return cores


def _words(path: str) -> list[str]:
    try:
        with open(path, errors="replace") as file:
            return file.read().split()
    except OSError:
        return []


def _temporary_file() -> BinaryIO:
    import tempfile

    return tempfile.TemporaryFile()
