"""The one table from processor features to vector width, matrix instructions and tiles."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from armnnpy.backends.cpu import processors
from armnnpy.backends.cpu.isa import aarch64, x86_64
from armnnpy.backends.cpu.isa.base import Architecture, MatrixInstruction, TableLookup
from armnnpy.compiler.llvm import Value
from armnnpy.compiler.llvm.compiler import Machine
from armnnpy.errors import BackendUnavailableError
from armnnpy.system import host


@dataclass(frozen=True, repr=False, kw_only=True)
class Target:
    name: str
    architecture: Architecture
    cpu: str
    features: str = ""
    attributes: str = ""
    """These three are as LLVM names them."""
    lanes: int
    """32-bit lanes in a vector register."""
    registers: int
    int8_instruction: MatrixInstruction
    int16_instruction: MatrixInstruction
    int4_instruction: MatrixInstruction | None = None
    """One that is faster than `int8_instruction`, for weights of up to 4 bits."""
    int8_block_instruction: MatrixInstruction | None = None
    """One that is faster than `int8_instruction`, on the same sources, where there are several pixels."""
    fast_math_instruction: MatrixInstruction | None = None
    """One that multiplies floats in 16 bits."""
    narrow_tile: tuple[int, int]
    """The register tile of a dynamic-range product, as rows by vectors. All row counts share its packed weights."""
    narrow_block_tile: tuple[int, int] = (6, 4)
    """Takes its place where the product uses `int8_block_instruction`."""
    tiles: tuple[tuple[int, int], ...]
    """The largest register tiles of a matrix product, as pixels by vectors of channels."""
    cache_bytes: int
    """The second-level cache that the working set is planned for. The table has a typical one, for shipped code."""
    table_lookup: TableLookup | None
    floor_of_line: Callable[[Value, Value, Value, Value], Value] | None = None
    """Emits `RescaleOp.FLOOR_OF_LINE` for one register, where an instruction can choose how it rounds."""
    unroll: int = 4
    """The fewest words of the depth that a matrix loop takes in each round."""
    batches_loads: bool = False
    """Whether a matrix loop makes its loads together, for a core that cannot issue one beside a product."""
    is_baseline: bool = False
    """Whether it lacks the instructions that round, fuse a multiply-add and convert float16."""
    fast_math: bool = False
    """Whether stages may trade float accuracy for speed. That changes which routines run, and never a routine."""

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def machine(self) -> Machine:
        architecture = self.architecture
        features = ",".join(filter(None, [self.features, architecture.portable_features]))
        return Machine(architecture.triple, self.cpu, features, f"{self.attributes} {architecture.portable_attributes}")


_SSE2 = Target(
    name="sse2",
    architecture=x86_64.X86(),
    cpu="x86-64",
    lanes=4,
    registers=16,
    int8_instruction=x86_64.PMADDWD,
    int16_instruction=x86_64.PMADDWD,
    narrow_tile=(5, 2),
    tiles=((8, 1), (5, 2), (3, 3), (2, 4), (1, 8)),
    cache_bytes=256 << 10,
    table_lookup=None,
    is_baseline=True,
)
_AVX2 = replace(
    _SSE2,
    name="avx2",
    cpu="x86-64-v3",
    lanes=8,
    int4_instruction=x86_64.PMADDUBSW,
    tiles=((12, 1), (6, 2), (4, 3), (2, 4), (1, 8)),
    cache_bytes=512 << 10,
    table_lookup=x86_64.PSHUFB,
    is_baseline=False,
)
_AVX_VNNI = replace(
    _AVX2,
    name="avxvnni",
    features="+avxvnni",
    int8_instruction=x86_64.VPDPBUSD,
    int16_instruction=x86_64.VPDPWSSD,
    int4_instruction=None,
    cache_bytes=1 << 20,
)
_AVX512 = replace(
    _AVX2,
    name="avx512",
    cpu="x86-64-v4",
    attributes='"min-legal-vector-width"="512" "prefer-vector-width"="512"',
    lanes=16,
    registers=32,
    narrow_tile=(6, 4),
    tiles=((16, 1), (12, 2), (8, 3), (6, 4), (2, 8)),
    floor_of_line=x86_64.floor_of_line,
    cache_bytes=1 << 20,
)
_AVX512_VNNI = replace(
    _AVX512,
    name="avx512vnni",
    features="+avx512vnni",
    int8_instruction=x86_64.VPDPBUSD,
    int16_instruction=x86_64.VPDPWSSD,
    int4_instruction=None,
)
_AVX512_VBMI = replace(
    _AVX512_VNNI,
    name="avx512vbmi",
    features="+avx512vnni,+avx512vbmi",
    table_lookup=x86_64.VPERMI2B,
)
_AVX512_BF16 = replace(
    _AVX512_VBMI,
    name="avx512bf16",
    features="+avx512vnni,+avx512vbmi,+avx512bf16",
    fast_math_instruction=x86_64.VDPBF16PS,
)
_NEON = Target(
    name="neon",
    architecture=aarch64.AArch64(),
    cpu="generic",
    features="+neon,+fix-cortex-a53-835769",
    lanes=4,
    registers=32,
    int8_instruction=aarch64.SMLAL,
    int16_instruction=aarch64.SMLAL,
    narrow_tile=(4, 4),
    tiles=((8, 2), (6, 3), (5, 4), (1, 8)),
    cache_bytes=256 << 10,
    table_lookup=aarch64.TBX,
    unroll=8,
    batches_loads=True,
)
_NEON_DOT = replace(
    _NEON,
    name="neondot",
    features="+neon,+dotprod,+fullfp16",
    int8_instruction=aarch64.SDOT,
    fast_math_instruction=aarch64.FMLA_FLOAT16,
    narrow_tile=(8, 2),
    cache_bytes=512 << 10,
    unroll=4,
    batches_loads=False,
)
_NEON_I8MM = replace(
    _NEON_DOT,
    name="neoni8mm",
    features="+neon,+dotprod,+fullfp16,+i8mm,+bf16",
    int8_block_instruction=aarch64.SMMLA,
    fast_math_instruction=aarch64.BFMMLA,
)

_X86_64 = _AVX512_BF16, _AVX512_VBMI, _AVX512_VNNI, _AVX512, _AVX_VNNI, _AVX2, _SSE2
TARGETS = {target.name: target for target in (*_X86_64, _NEON_I8MM, _NEON_DOT, _NEON)}
"""`processors` has what each needs of a processor."""


def target_named(name: object) -> Target:
    """A target by its own name or a processor's. None is the best that this machine runs."""
    return TARGETS[processors.target_name(name)]


def host_targets() -> list[Target]:
    """The targets that this machine runs, best first."""
    return [TARGETS[name] for name in processors.host_target_names()]


def require_runnable(target: Target) -> None:
    runnable = host_targets()
    if not runnable:
        raise BackendUnavailableError(
            f"It needs x86-64, or AArch64 outside Windows, and this is {host.architecture} on {sys.platform}",
            "Use GpuAcc or CpuRef here.",
        )
    if TARGETS[target.name] not in runnable:
        raise BackendUnavailableError(
            f"This processor cannot run {target.name} code",
            f"Leave the target option out, or choose one of {', '.join(each.name for each in runnable)}.",
        )
