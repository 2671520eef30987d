"""HVX instructions that plain IR cannot ask for. Every register is typed as words, whatever its lanes hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armnnpy.compiler.llvm import BOOL, I32, Function, IrType, Pointer, Value
from armnnpy.utils.integers import ceil_div

WIDTH = 128
"""Bytes in a vector, and so elements in a block of work."""
WORDS = WIDTH // 4
VECTOR, PAIR, _PREDICATE = I32.vector(WORDS), I32.vector(2 * WORDS), BOOL.vector(WIDTH)


def call(name: str, first: Value, *others: Value | int, result: IrType = VECTOR) -> Value:
    function = first.function
    arguments = (each if isinstance(each, Value) else function.constant(I32, each) for each in others)
    return function.call(f"llvm.hexagon.V6.{name}.128B", result, first, *arguments)


def halves(pair: Value) -> list[Value]:
    return [call("lo", pair), call("hi", pair)]


def zero_pair(function: Function) -> Value:
    """A pair of zero vectors. It avoids `vcombine`: LLVM 22 may abort on a pair that is written one half at a time."""
    return call("vzb", function.constant(VECTOR, 0), result=PAIR)


def splat_byte(function: Function, byte: int) -> Value:
    return function.constant(VECTOR, (byte & 0xFF) * 0x01010101)


def vectors_for(count: int, itemsize: int = 4) -> int:
    return ceil_div(count * itemsize, WIDTH)


def load(pointer: Pointer, vector: int = 0, aligned: bool = True) -> Value:
    return (pointer.cast(I32) + vector * WORDS).load(WORDS, WIDTH if aligned else 1)


def store(pointer: Pointer, values: Sequence[Value], size: int | None = None, aligned: bool = True) -> None:
    """Stores the first `size` bytes of consecutive vectors. The rest of the last one is written back as it was."""
    for number, value in enumerate(values):
        if size is not None and size < (number + 1) * WIDTH:
            value = first_bytes(size - number * WIDTH, value, load(pointer, number, aligned))
        (pointer.cast(I32) + number * WORDS).store(value, WIDTH if aligned else 1)


def first_bytes(count: int, first: Value, rest: Value) -> Value:
    """A vector with its first `count` bytes from `first`, and the others from `rest`."""
    if count >= WIDTH:
        return first
    return call("vmux", call("pred.scalar2", first.function.constant(I32, count), result=_PREDICATE), first, rest)


def widen(vectors: Sequence[Value], dtype: np.dtype[Any], count: int, itemsize: int = 4) -> list[Value]:
    """The first `count` elements of this type as wider ones, in order."""
    size, signed = dtype.itemsize, dtype.kind != "u"
    while size < itemsize:
        name = f"vunpack{'' if signed else 'u'}{'b' if size == 1 else 'h'}"
        size *= 2
        vectors = [half for each in vectors for half in halves(call(name, each, result=PAIR))]
        vectors = vectors[: vectors_for(count, size)]
    return list(vectors)


def narrow(words: Sequence[Value], itemsize: int) -> list[Value]:
    """The low bytes of each word, in order."""
    for name in {4: (), 2: ("vpackeh",), 1: ("vpackeh", "vpackeb")}[itemsize]:
        words = [call(name, words[min(low + 1, len(words) - 1)], words[low]) for low in range(0, len(words), 2)]
    return list(words)


def dot_bytes(total: Value, unsigned: Value, word: Value, signed: bool) -> Value:
    """Adds to each word the products of its four unsigned bytes with the four bytes of a scalar."""
    return call("vrmpybus.acc" if signed else "vrmpyub.acc", total, unsigned, word)


def high_product(a: Value, b: Value) -> Value:
    """`(a * b + 2^30) >> 31` of words."""
    return call("vmpyowh.rnd.sacc", call("vmpyewuh", a, b), a, b)


def whole_product(a: Value, b: Value) -> list[Value]:
    """The low and high words of the signed products."""
    return halves(call("vmpyowh.64.acc", call("vmpyewuh.64", a, b, result=PAIR), a, b, result=PAIR))


def byte_table(pointer: Pointer) -> list[Value]:
    """Loads a table of 256 bytes, in the order that `look_up` needs."""
    return [call("vshuffb", load(pointer, number)) for number in range(2)]


def look_up(table: Sequence[Value], indices: Value) -> Value:
    """The table's byte for each index. It takes eight instructions, each of which serves 32 entries."""
    found = call("vlutvvb", indices, table[0], 0)
    for run in range(1, 8):
        found = call("vlutvvb.oracc", found, indices, table[run // 4], run)
    return found
