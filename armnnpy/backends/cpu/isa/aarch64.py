"""AArch64 with NEON."""

import functools
from collections.abc import Sequence

from armnnpy.backends.cpu.isa.base import FMA, Architecture, MatrixInstruction, TableLookup
from armnnpy.compiler.llvm import BF16, F32, I32, I64, Function, Pointer, Value, concatenate


def _smlal(sums: Value, sources: Value, weights: Value) -> Value:
    return sums + sources.convert(I32) * weights.convert(I32)


def _sdot(sums: Value, sources: Value, weights: Value) -> Value:
    return sums.function.call("llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, weights, sources)


def _smmla(sums: Value, sources: Value, weights: Value) -> Value:
    return sums.function.call("llvm.aarch64.neon.smmla.v4i32.v16i8", sums.type, sums, sources, weights)


def _bfmmla(sums: Value, sources: Value, weights: Value) -> Value:
    factors = sources.reinterpret(BF16), weights.reinterpret(BF16)
    return sums.function.call("llvm.aarch64.neon.bfmmla", sums.type, sums, *factors)


def _widen_float16(sums: Value) -> Value:
    # An overflow becomes a NaN, since an activation function would clamp an infinity to a plausible number.
    return sums.multiply_add(0, sums).convert(F32)


FMLA_FLOAT16 = MatrixInstruction(
    "fmla_float16", "float16", "float32", 1, FMA.emit, unroll=8, most_depth=128, widen=_widen_float16
)
"""Its sums are float16 too, and their error grows with the root of `most_depth`."""
SMLAL = MatrixInstruction("smlal", "int16", "int32", 1, _smlal, unroll=8)
SDOT = MatrixInstruction("sdot", "int8", "int32", 4, _sdot)
SMMLA = MatrixInstruction("smmla", "int8", "int32", 8, _smmla, rows=2)
BFMMLA = MatrixInstruction("bfmmla", "int16", "float32", 4, _bfmmla, rows=2, is_bfloat16=True)


def _tbx(table: Pointer, x: Value) -> Value:
    result = x.like(0)
    for start in range(0, 256, 64):
        rows = [(table + start + at).load(16) for at in range(0, 64, 16)]
        result = x.function.call("llvm.aarch64.neon.tbx4.v16i8", x.type, result, *rows, x - start)
    return result


TBX = TableLookup(_tbx, cost=4)


class AArch64(Architecture):
    name = "aarch64"
    triple = "aarch64-unknown-linux-gnu"
    portable_features = "+reserve-x18"  # macOS may overwrite that register at any time
    code_alignment = 4096  # code finds its constants by page
    futex_call = 98
    multiplies_by_lane = True
    most_row_pointers = 16
    has_high_product = True
    flush_bits = 1 << 24  # FPCR's FZ. Float16 has a bit of its own, which stays clear.

    def pause(self, code: Function) -> None:
        code.call_void("llvm.aarch64.isb", code.constant(I32, 15))

    def float_mode(self, code: Function) -> Value:
        return code.call("llvm.aarch64.get.fpcr", I64)

    def set_float_mode(self, mode: Value) -> None:
        mode.function.call_void("llvm.aarch64.set.fpcr", mode)

    def high_product(self, a: Value, b: Value, next_b: Value, width: int) -> Value:
        pieces = [(a.slice(at, 4), b.slice(at, 4)) for at in range(0, a.type.lanes, 4)]
        return concatenate([x.intrinsic("aarch64.neon.sqrdmulh", y) for x, y in pieces])

    def float_extreme(self, values: Sequence[Value], is_maximum: bool) -> Value:
        return functools.reduce(lambda a, b: a.intrinsic("maximum" if is_maximum else "minimum", b), values)
