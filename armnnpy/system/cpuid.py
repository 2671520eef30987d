"""An x86-64 processor's features, from its CPUID instruction."""

import ctypes
from collections.abc import Callable

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x8000_0000
_SAVES_YMM, _SAVES_ZMM = 0x06, 0xE6  # bits of XCR0
_HAS_XGETBV = 27

# The leaf, subleaf, register and bit of each feature, and the registers that the system must save for it.
FEATURES = {
    "fma": (1, 0, _ECX, 12, _SAVES_YMM),
    "movbe": (1, 0, _ECX, 22, 0),
    "f16c": (1, 0, _ECX, 29, _SAVES_YMM),
    "bmi1": (7, 0, _EBX, 3, 0),
    "avx2": (7, 0, _EBX, 5, _SAVES_YMM),
    "bmi2": (7, 0, _EBX, 8, 0),
    "avx512f": (7, 0, _EBX, 16, _SAVES_ZMM),
    "avx512dq": (7, 0, _EBX, 17, _SAVES_ZMM),
    "avx512cd": (7, 0, _EBX, 28, _SAVES_ZMM),
    "avx512bw": (7, 0, _EBX, 30, _SAVES_ZMM),
    "avx512vl": (7, 0, _EBX, 31, _SAVES_ZMM),
    "avx512vbmi": (7, 0, _ECX, 1, _SAVES_ZMM),
    "avx512_vnni": (7, 0, _ECX, 11, _SAVES_ZMM),
    "avx_vnni": (7, 1, _EAX, 4, _SAVES_YMM),
    "avx512_bf16": (7, 1, _EAX, 5, _SAVES_ZMM),
    "abm": (_EXTENDED + 1, 0, _ECX, 5, 0),
    "sse4a": (_EXTENDED + 1, 0, _ECX, 6, 0),
}

_CPUID, _XGETBV = "0fa2", "0f01d0"


def read_features(map_code: Callable[[bytes], int], unmap: Callable[[int, int], None], win64: bool) -> frozenset[str]:
    def execute(instruction: str, eax: int = 0, ecx: int = 0) -> list[int]:
        code, registers = _function(instruction, win64), (ctypes.c_uint32 * 4)(eax, 0, ecx, 0)
        address = map_code(code)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(registers)
        unmap(address, len(code))
        return list(registers)

    last_leaves = {first: execute(_CPUID, first)[_EAX] for first in (0, _EXTENDED)}
    leaves = {row[:2] for row in FEATURES.values() if row[0] <= last_leaves[row[0] & _EXTENDED]}
    answers = {leaf: execute(_CPUID, *leaf) for leaf in leaves}
    saved = execute(_XGETBV)[_EAX] if answers[1, 0][_ECX] >> _HAS_XGETBV & 1 else 0
    return frozenset(
        name
        for name, (leaf, subleaf, register, bit, state) in FEATURES.items()
        if (leaf, subleaf) in answers and answers[leaf, subleaf][register] >> bit & 1 and saved & state == state
    )


def _function(instruction: str, win64: bool) -> bytes:
    """A function that runs one instruction on an array of eax, ebx, ecx and edx. Importing LLVM would take longer."""
    lines = [
        "4989c8" if win64 else "4989f8",  # mov r8, the argument
        "53",  # push rbx
        "418b00 418b4808",  # load eax and ecx
        instruction,
        "418900 41895804 41894808 4189500c",  # store all four
        "5b c3",  # pop rbx; ret
    ]
    return bytes.fromhex("".join(lines))
