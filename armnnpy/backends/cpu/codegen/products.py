"""Vector operations that each architecture spells in its own way."""

import itertools
import typing
from collections.abc import Callable, Sequence

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Code
from armnnpy.backends.cpu.targets import Product, Target
from armnnpy.compiler.llvm import I8, I16, I32, I64, Value, concatenate

_PAIR_PRODUCTS = {4: "llvm.x86.sse2.pmadd.wd", 8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}
_PACKS = {4: ("llvm.x86.sse2.pack", ".128"), 8: ("llvm.x86.avx2.pack", ""), 16: ("llvm.x86.avx512.pack", ".512")}


def target_of(value: Value) -> Target:
    return typing.cast(Code, value.function).target


def multiply_accumulate(product: Product, total: Value, sources: Value, weights: Value) -> Value:
    """One register of `total + sources * weights`. Both factors have `product.group` elements for each lane."""
    code, lanes = total.function, total.type.lanes
    if product is Product.FLOAT:
        return sources.multiply_add(weights, total)
    if product is Product.WIDENING:
        return total + sources.convert(I32) * weights.convert(I32)
    if product is Product.SIGNED_QUADS:
        return code.call("llvm.aarch64.neon.sdot.v4i32.v16i8", total.type, total, weights, sources)
    if product is Product.UNSIGNED_QUADS:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
        return code.call(name, total.type, total, sources.reinterpret(I8), weights.reinterpret(I8))
    if target_of(total).bytes_product is Product.UNSIGNED_QUADS:
        name = f"llvm.x86.avx512.vpdpwssd.{32 * lanes}"
        return code.call(name, total.type, total, sources.reinterpret(I16), weights.reinterpret(I16))
    # LLVM would regroup a run of these sums until it was out of registers.
    return _opaque(total + code.call(_PAIR_PRODUCTS[lanes], total.type, sources, weights))


def saturate_to_bytes(registers: Sequence[Value], width: int, dtype: str, bounds: tuple[int, int]) -> Value:
    """On x86, up to four registers of INTs as one of bytes within these bounds. Each takes `width` of them."""
    code = registers[0].function
    a, b, c, d = (
        each.shuffle(lane if lane < each.type.lanes else None for lane in range(width))
        for each in itertools.islice(itertools.cycle(registers), 4)
    )
    prefix, suffix = _PACKS[width]
    halves = [code.call(f"{prefix}ssdw{suffix}", I16.vector(2 * width), *pair) for pair in ((a, b), (c, d))]
    sign = "u" if dtype == "uint8" else "s"
    packed = code.call(f"{prefix}{sign}swb{suffix}", I8.vector(4 * width), *halves)
    limits = np.iinfo(dtype)
    packed = packed if bounds[0] == limits.min else packed.intrinsic(f"{sign}max", bounds[0])
    packed = packed if bounds[1] == limits.max else packed.intrinsic(f"{sign}min", bounds[1])
    # Those instructions work within each 16 bytes. Merged with a later slice into a shuffle of bytes, this one
    # can send LLVM 22 into an endless loop.
    words = packed.reinterpret(I32).shuffle(quad * 4 + source for source in range(4) for quad in range(width // 4))
    return _opaque(words).reinterpret(I8)


def high_word(a: Value, b: Value, next_b: Value) -> Value:
    if a.type.lanes < 4 or not target_of(a).is_x86:
        return ((a.convert(I64, signed=False) * b.convert(I64, signed=False)) >> 32).convert(I32)
    return _by_register(a, b, next_b, _high_halves, signed=False)


def high_product(a: Value, b: Value, next_b: Value) -> Value:
    if a.type.lanes < 4:
        return ((a.convert(I64) * b.convert(I64) + (1 << 30)) >> 31).convert(I32)
    if not target_of(a).is_x86:
        pieces = [(a.slice(at, 4), b.slice(at, 4)) for at in range(0, a.type.lanes, 4)]
        return concatenate([x.intrinsic("aarch64.neon.sqrdmulh", y) for x, y in pieces])

    def combine(even: Value, odd: Value) -> Value:
        low, high = (even + (1 << 30)).binary("lshr", 31).reinterpret(I32), ((odd + (1 << 30)) << 1).reinterpret(I32)
        lanes = low.type.lanes
        return low.shuffle([lane + lanes * (lane % 2) for lane in range(lanes)], high)

    return _by_register(a, b, next_b, combine, signed=True)


def _opaque(value: Value) -> Value:
    """The same x86 register, through an empty statement that LLVM cannot see into."""
    return value.function.emit(value.type, f'call {value.type} asm "", "=v,0"({value})')


def _by_register(a: Value, b: Value, next_b: Value, combine: Callable[[Value, Value], Value], signed: bool) -> Value:
    """x86 multiplies only the even 32-bit lanes into 64 bits, so the odd ones take a second instruction."""
    lanes = min(a.type.lanes, target_of(a).lanes)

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
