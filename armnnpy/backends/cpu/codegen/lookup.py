"""Tables of 256 bytes, read with byte shuffles instead of a load for each lane."""

import functools
import operator
from collections.abc import Callable

from armnnpy.backends.cpu.codegen.products import target_of
from armnnpy.backends.cpu.targets import Shuffle
from armnnpy.compiler.llvm import I8, Pointer, Value, concatenate
from armnnpy.compiler.passes.tables import TABLE_BYTES

LOOKUP_INSTRUCTIONS = {Shuffle.NONE: 24, Shuffle.NIBBLE: 14, Shuffle.QUARTER: 4, Shuffle.HALF: 1}
"""About what a look-up costs, counted in instructions on the same number of 32-bit lanes."""

_NIBBLE_SHUFFLES = {16: "llvm.x86.ssse3.pshuf.b.128", 32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}


def look_up(table: Pointer, indices: Value) -> Value:
    """The table's byte for each lane of a vector."""
    target, lanes = target_of(indices), indices.type.lanes
    width = 4 * target.lanes if target.shuffle is Shuffle.HALF else min(max(lanes, 16), 4 * target.lanes)
    padded, method = indices.convert(I8).resize(max(lanes, width)), _METHODS[target.shuffle]
    return concatenate([method(table, padded.slice(at, width)) for at in range(0, lanes, width)]).resize(lanes)


def _by_halves(table: Pointer, x: Value) -> Value:
    def half(start: int) -> Value:
        first, second = (table + start).load(64), (table + start + 64).load(64)
        return x.function.call("llvm.x86.avx512.vpermi2var.qi.512", x.type, first, x, second)

    return (x < 0).select(half(128), half(0))


def _by_quarters(table: Pointer, x: Value) -> Value:
    result = x.like(0)
    for start in range(0, TABLE_BYTES, 64):
        rows = [(table + start + at).load(16) for at in range(0, 64, 16)]
        result = x.function.call("llvm.aarch64.neon.tbx4.v16i8", x.type, result, *rows, x - start)
    return result


def _by_nibbles(table: Pointer, x: Value) -> Value:
    lanes = x.type.lanes

    def part(start: int) -> Value:
        row = (table + start).load(16).shuffle([lane % 16 for lane in range(lanes)])
        # An index outside this row saturates into the top bit, which makes the shuffle give 0.
        return x.function.call(_NIBBLE_SHUFFLES[lanes], x.type, row, (x - start).intrinsic("uadd.sat", 0x70))

    return functools.reduce(operator.or_, map(part, range(0, TABLE_BYTES, 16)))


_METHODS: dict[Shuffle, Callable[[Pointer, Value], Value]] = {
    Shuffle.HALF: _by_halves,
    Shuffle.QUARTER: _by_quarters,
    Shuffle.NIBBLE: _by_nibbles,
}
