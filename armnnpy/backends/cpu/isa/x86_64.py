"""x86-64, from SSE2 to AVX-512."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

from armnnpy.backends.cpu.isa.base import Architecture, MatrixInstruction, TableLookup
from armnnpy.compiler.llvm import BF16, I8, I16, I32, I64, Function, Pointer, Value, concatenate

# Intrinsics by the lanes of their result.
_PMADDWD = {4: "llvm.x86.sse2.pmadd.wd", 8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}
_PMADDUBSW = {16: "llvm.x86.avx2.pmadd.ub.sw", 32: "llvm.x86.avx512.pmaddubs.w.512"}
_PSHUFB = {16: "llvm.x86.ssse3.pshuf.b.128", 32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}
_PACKS = {4: ("llvm.x86.sse2.pack", ".128"), 8: ("llvm.x86.avx2.pack", ""), 16: ("llvm.x86.avx512.pack", ".512")}


def _pmaddwd(sums: Value, sources: Value, weights: Value) -> Value:
    # LLVM would regroup a run of these sums until it was out of registers.
    return _opaque(sums + sums.function.call(_PMADDWD[sums.type.lanes], sums.type, sources, weights))


def _pmaddubsw(sums: Value, sources: Value, weights: Value) -> Value:
    halves = sums.reinterpret(I16)
    products = sums.function.call(_PMADDUBSW[halves.type.lanes], halves.type, sources, weights)
    return _opaque((halves + products).reinterpret(I32))


def _add_halves(sums: Value) -> Value:
    halves = sums.reinterpret(I16)
    return sums.function.call(_PMADDWD[sums.type.lanes], sums.type, halves, halves.like(1))


def _vpdpwssd(sums: Value, sources: Value, weights: Value) -> Value:
    name = f"llvm.x86.avx512.vpdpwssd.{32 * sums.type.lanes}"
    return sums.function.call(name, sums.type, sums, sources.reinterpret(I16), weights.reinterpret(I16))


def _vpdpbusd(sums: Value, sources: Value, weights: Value) -> Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.lanes}"
    return sums.function.call(name, sums.type, sums, sources.reinterpret(I8), weights.reinterpret(I8))


def _vdpbf16ps(sums: Value, sources: Value, weights: Value) -> Value:
    name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * sums.type.lanes}"
    return sums.function.call(name, sums.type, sums, weights.reinterpret(BF16), sources.reinterpret(BF16))


PMADDWD = MatrixInstruction("pmaddwd", "int16", "int32", 2, _pmaddwd, is_fused=False)
PMADDUBSW = MatrixInstruction(
    "pmaddubsw", "uint8", "int32", 4, _pmaddubsw, is_fused=False, most_depth=32, widen=_add_halves
)
"""Only for weights of up to 4 bits. Each half of a lane then holds 16 products exactly."""
VPDPWSSD = MatrixInstruction("vpdpwssd", "int16", "int32", 2, _vpdpwssd)
VPDPBUSD = MatrixInstruction("vpdpbusd", "uint8", "int32", 4, _vpdpbusd)
VDPBF16PS = MatrixInstruction("vdpbf16ps", "int16", "float32", 2, _vdpbf16ps, is_bfloat16=True)


def _vpermi2b(table: Pointer, x: Value) -> Value:
    def half(start: int) -> Value:
        first, second = (table + start).load(64), (table + start + 64).load(64)
        return x.function.call("llvm.x86.avx512.vpermi2var.qi.512", x.type, first, x, second)

    return (x < 0).select(half(128), half(0))


def _pshufb(table: Pointer, x: Value) -> Value:
    lanes = x.type.lanes

    def part(start: int) -> Value:
        row = (table + start).load(16).shuffle([lane % 16 for lane in range(lanes)])
        # An index outside this row saturates into the top bit, which makes the shuffle give 0.
        return x.function.call(_PSHUFB[lanes], x.type, row, (x - start).intrinsic("uadd.sat", 0x70))

    return functools.reduce(operator.or_, map(part, range(0, 256, 16)))


VPERMI2B = TableLookup(_vpermi2b, cost=1, narrowest=64)
PSHUFB = TableLookup(_pshufb, cost=14)


def floor_of_line(x: Value, high: Value, low: Value, intercept: Value) -> Value:
    code, whole = x.function, I32.vector(x.type.lanes)
    down = code.constant(I32, 9)  # rounding toward minus infinity, with no exceptions
    total = intercept
    for slope in (low, high):
        total = code.call("llvm.x86.avx512.vfmadd.ps.512", x.type, x, slope, total, down)
    unmasked = code.constant(whole, 0), code.constant(I16, -1)
    return code.call("llvm.x86.avx512.mask.cvtps2dq.512", whole, total, *unmasked, down)


class X86(Architecture):
    name = "x86_64"
    triple = "x86_64-unknown-linux-gnu"
    # Windows may overwrite what is below the stack pointer, and grows a stack only a page at a time.
    portable_attributes = 'noredzone "probe-stack"="inline-asm"'
    windows_convention = "win64cc"
    code_alignment = 64
    futex_call = 202
    multiplies_by_lane = False
    most_row_pointers = 8
    has_high_product = False
    flush_bits = 1 << 15 | 1 << 6  # MXCSR's FTZ and DAZ
    packs_bytes = True

    def pause(self, code: Function) -> None:
        code.call_void("llvm.x86.sse2.pause")

    def float_mode(self, code: Function) -> Value:
        slot = code.stack(I32)
        code.call_void("llvm.x86.sse.stmxcsr", slot.address)
        return slot.load()

    def set_float_mode(self, mode: Value) -> None:
        slot = mode.function.stack(I32)
        slot.store(mode)
        mode.function.call_void("llvm.x86.sse.ldmxcsr", slot.address)

    def high_product(self, a: Value, b: Value, next_b: Value, width: int) -> Value:
        return _by_register(a, b, next_b, _rounded_high_halves, width, signed=True)

    def high_word(self, a: Value, b: Value, next_b: Value, width: int) -> Value:
        if a.type.lanes < 4:
            return super().high_word(a, b, next_b, width)
        return _by_register(a, b, next_b, _high_halves, width, signed=False)

    def float_extreme(self, values: Sequence[Value], is_maximum: bool) -> Value:
        extreme = functools.reduce(Value.max if is_maximum else Value.min, values)
        # That keeps a NaN only in the first value. One in the others, compared in pairs, sets every bit: a NaN too.
        pairs = zip(values[1::2], [*values[2::2], values[-1]])
        has_nan = functools.reduce(operator.or_, (a.compare("uno", b) for a, b in pairs))
        return (extreme.reinterpret(I32) | has_nan.convert(I32)).reinterpret(extreme.type.element)

    def saturate_to_bytes(self, registers: Sequence[Value], width: int, dtype: str) -> Value:
        code = registers[0].function
        a, b, c, d = (
            each.shuffle(lane if lane < each.type.lanes else None for lane in range(width))
            for each in itertools.islice(itertools.cycle(registers), 4)
        )
        prefix, suffix = _PACKS[width]
        halves = [code.call(f"{prefix}ssdw{suffix}", I16.vector(2 * width), *pair) for pair in ((a, b), (c, d))]
        sign = "u" if dtype == "uint8" else "s"
        packed = code.call(f"{prefix}{sign}swb{suffix}", I8.vector(4 * width), *halves)
        # Those instructions work within each 16 bytes. Merged with a later slice into a shuffle of bytes, this one
        # can send LLVM 22 into an endless loop.
        words = packed.reinterpret(I32).shuffle(quad * 4 + source for source in range(4) for quad in range(width // 4))
        return _opaque(words).reinterpret(I8)


def _opaque(value: Value) -> Value:
    """The same register, through an empty statement that LLVM cannot see into."""
    return value.function.emit(value.type, f'call {value.type} asm "", "=v,0"({value})')


def _by_register(
    a: Value, b: Value, next_b: Value, combine: Callable[[Value, Value], Value], width: int, signed: bool
) -> Value:
    """x86 multiplies only the even 32-bit lanes into 64 bits, so the odd ones take a second instruction."""
    lanes = min(a.type.lanes, width)

    def even(x: Value) -> Value:
        return (x.reinterpret(I64) << 32) >> 32 if signed else x.reinterpret(I64) & 0xFFFFFFFF

    results = []
    for start in range(0, a.type.lanes, lanes):
        x, factor, next_factor = (vector.slice(start, lanes) for vector in (a, b, next_b))
        next_x = x.shuffle([lane | 1 for lane in range(lanes)])
        results.append(combine(even(x) * even(factor), even(next_x) * even(next_factor)))
    return concatenate(results)


def _high_halves(even: Value, odd: Value) -> Value:
    lanes = 2 * even.type.lanes
    picks = [(lane | 1) + lanes * (lane % 2) for lane in range(lanes)]
    return even.reinterpret(I32).shuffle(picks, odd.reinterpret(I32))


def _rounded_high_halves(even: Value, odd: Value) -> Value:
    low = (even + (1 << 30)).binary("lshr", 31).reinterpret(I32)
    high = ((odd + (1 << 30)) << 1).reinterpret(I32)
    lanes = low.type.lanes
    return low.shuffle([lane + lanes * (lane % 2) for lane in range(lanes)], high)
