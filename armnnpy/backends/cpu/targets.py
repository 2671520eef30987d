"""The one table from processor features to vector width, products and tiles."""

import functools
import platform
import sys
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from armnnpy.compiler.llvm.compiler import Machine
from armnnpy.errors import BackendUnavailableError, unknown_name


class Product(Enum):
    """A multiply-add instruction: the type of its sources, and how many products each 32-bit lane takes."""

    FLOAT = ("float32", 1)
    WIDENING = ("int16", 1)
    PAIRS = ("int16", 2)
    UNSIGNED_QUADS = ("uint8", 4)
    SIGNED_QUADS = ("int8", 4)

    def __init__(self, dtype: str, group: int) -> None:
        self.dtype, self.group = dtype, group


class Shuffle(Enum):
    """The widest byte shuffle, by how much of a 256-byte table one instruction reaches."""

    NONE = 0
    NIBBLE = 16
    QUARTER = 64
    HALF = 128


@dataclass(frozen=True)
class Target:
    name: str
    architecture: str
    flags: frozenset[str]
    """What /proc/cpuinfo must list."""
    machine: Machine
    lanes: int
    """32-bit lanes in a vector register."""
    registers: int
    bytes_product: Product
    words_product: Product
    tiles: tuple[tuple[int, int], ...]
    """The largest register tiles of a matrix product, as pixels by vectors of channels."""
    cache_bytes: int
    """The second-level cache that the working set is planned for: a typical one, so that code can be shipped."""
    shuffle: Shuffle = Shuffle.NIBBLE

    def __repr__(self) -> str:
        return self.name

    @property
    def is_x86(self) -> bool:
        return self.architecture == "x86_64"


_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_WIDE = '"min-legal-vector-width"="512" "prefer-vector-width"="512"'
_AVX2 = frozenset({"avx2", "fma", "f16c", "bmi1", "bmi2", "movbe", "abm"})
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_TILES_16 = ((12, 1), (6, 2), (4, 3), (2, 4), (1, 8))
_TILES_32 = ((16, 1), (12, 2), (8, 3), (6, 4), (2, 8))
_TILES_NEON = ((8, 2), (6, 3), (5, 4), (1, 8))

TARGETS = {
    target.name: target
    for target in (
        # The best of each architecture comes first.
        Target(
            "avx512vbmi", "x86_64", _AVX512 | {"avx512_vnni", "avx512vbmi"},
            Machine(_X86, "x86-64-v4", "+avx512vnni,+avx512vbmi", _WIDE),
            16, 32, Product.UNSIGNED_QUADS, Product.PAIRS, _TILES_32, 1 << 20, Shuffle.HALF,
        ),
        Target(
            "avx512vnni", "x86_64", _AVX512 | {"avx512_vnni"}, Machine(_X86, "x86-64-v4", "+avx512vnni", _WIDE),
            16, 32, Product.UNSIGNED_QUADS, Product.PAIRS, _TILES_32, 1 << 20,
        ),
        Target(
            "avx512", "x86_64", _AVX512, Machine(_X86, "x86-64-v4", "", _WIDE),
            16, 32, Product.PAIRS, Product.PAIRS, _TILES_32, 1 << 20,
        ),
        Target(
            "avxvnni", "x86_64", _AVX2 | {"avx_vnni"}, Machine(_X86, "x86-64-v3", "+avxvnni"),
            8, 16, Product.UNSIGNED_QUADS, Product.PAIRS, _TILES_16, 1 << 20,
        ),
        Target(
            "avx2", "x86_64", _AVX2, Machine(_X86, "x86-64-v3"),
            8, 16, Product.PAIRS, Product.PAIRS, _TILES_16, 512 << 10,
        ),
        Target(
            "sse2", "x86_64", frozenset(), Machine(_X86, "x86-64"),
            4, 16, Product.PAIRS, Product.PAIRS, ((8, 1), (5, 2), (3, 3), (2, 4), (1, 8)), 256 << 10, Shuffle.NONE,
        ),
        Target(
            "neondot", "aarch64", frozenset({"asimd", "asimddp"}), Machine(_ARM, "generic", "+neon,+dotprod"),
            4, 32, Product.SIGNED_QUADS, Product.WIDENING, _TILES_NEON, 512 << 10, Shuffle.QUARTER,
        ),
        Target(
            "neon", "aarch64", frozenset(), Machine(_ARM, "generic", "+neon"),
            4, 32, Product.WIDENING, Product.WIDENING, _TILES_NEON, 256 << 10, Shuffle.QUARTER,
        ),
    )
}  # fmt: skip

_PROCESSORS = {
    "avx512vbmi": "icelake tigerlake sapphirerapids znver4 znver5",
    "avx512vnni": "cascadelake",
    "avx512": "x86-64-v4 skylake-avx512",
    "avxvnni": "alderlake raptorlake",
    "avx2": "x86-64-v3 haswell skylake znver1 znver2 znver3",
    "sse2": "x86-64 x86-64-v2",
    "neondot": "cortex-a55 cortex-a75 cortex-a76 cortex-a78 cortex-a510 cortex-a710 cortex-x1 neoverse-n1 neoverse-n2 "
    "neoverse-v1 neoverse-v2 apple-m1 raspberry-pi-5",
    "neon": "aarch64 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 raspberry-pi-3 raspberry-pi-4",
}
"""The processors that each target is the best for, mostly by their names in compilers."""


def target_named(name: object) -> Target:
    """A target by its own name or a processor's. None is the best that this machine runs."""
    if name is None:
        return next(iter(host_targets()), TARGETS["avx2"])
    known = TARGETS | {each: TARGETS[best] for best, names in _PROCESSORS.items() for each in names.split()}
    if not isinstance(name, str) or name.lower() not in known:
        raise unknown_name("CpuAcc target", name, known)
    return known[name.lower()]


@functools.cache
def processor_facts() -> dict[str, str]:
    """The first processor's entry in /proc/cpuinfo, or nothing where that is hidden."""
    try:
        with Path("/proc/cpuinfo").open(errors="replace") as file:
            lines = list(iter(lambda: file.readline().strip(), ""))
    except OSError:
        return {}
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def host_targets() -> list[Target]:
    """The targets that this machine runs, best first."""
    facts = processor_facts()
    flags = set((facts.get("flags") or facts.get("Features", "")).split())
    if sys.platform != "linux" or sys.maxsize < 2**32:
        return []
    return [t for t in TARGETS.values() if t.architecture == platform.machine() and t.flags <= flags]


def require_runnable(target: Target) -> None:
    runnable = host_targets()
    if not runnable:
        raise BackendUnavailableError(
            f"It generates code for 64-bit Linux on x86-64 and AArch64, not for {sys.platform} on {platform.machine()}",
            "Use GpuAcc or CpuRef here.",
        )
    if target not in runnable:
        raise BackendUnavailableError(
            f"This processor cannot run {target.name} code",
            f"Leave the target option out, or choose one of {', '.join(each.name for each in runnable)}.",
        )
