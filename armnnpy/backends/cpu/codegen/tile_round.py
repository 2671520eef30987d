"""One round of a matrix loop: a few words of the depth, for every pixel and channel of a register tile."""

import functools
from collections.abc import Sequence

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.load_schedule import Factor, MultiplyAdd, Register, emit_scheduled
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.compiler.llvm import IrType, Pointer, Value, Variable, concatenate

_REGISTER_BYTES = 16
"""The size of a register on the architectures whose products multiply by one lane of it."""


def emit_round(
    code: RoutineBuilder,
    instruction: MatrixInstruction,
    sources: Sequence[Pointer],
    weights: Sequence[Sequence[Factor]],
    totals: Sequence[Sequence[Variable]],
    reads_past: bool,
) -> None:
    """Adds to [block of pixels, register] totals the products of each pixel's next words and [word, register] weights.

    `reads_past` lets a load take a whole register of a source where it needs only a part.
    """
    element = sources[0].element
    word_type = element if instruction.group == 1 else IrType("i", 8 * instruction.word_bytes)
    pixels = [source.cast(word_type) for source in sources]
    if not code.target.architecture.multiplies_by_lane:
        _emit_broadcasts(instruction, pixels, element, weights, totals)
        return
    products, per_register = [], _REGISTER_BYTES // instruction.word_bytes
    lanes = code.target.lanes * instruction.sums_per_lane
    for first in range(0, len(weights), per_register):
        own = weights[first : first + per_register]
        loaded = [load_of(pixel + first, per_register if reads_past else len(own)) for pixel in pixels]
        for word, vectors in enumerate(own):
            blocks = _source_factors(loaded, word, instruction.rows, lanes, element)
            products += [
                MultiplyAdd(row[index], block, vector)
                for index, vector in enumerate(vectors)
                for row, block in zip(totals, blocks)
            ]
    emit_scheduled(code, instruction, products)


def load_of(pointer: Pointer, count: int) -> Register:
    return Register(functools.partial(pointer.load, count))


def lanes_of(register: Register, start: int, count: int) -> Factor:
    return Factor(register, lambda whole: whole.slice(start, count))


def _source_factors(pixels: list[Register], word: int, rows: int, lanes: int, element: IrType) -> list[Factor]:
    """For each block of `rows` pixels, this word of their registers, as the instruction takes it."""
    if rows == 1:
        return [Factor(pixel, lambda own: own.shuffle([word] * lanes).reinterpret(element)) for pixel in pixels]

    def stack(*own: Value) -> Value:
        return concatenate(own).shuffle(row * own[0].type.lanes + word for row in range(rows)).reinterpret(element)

    padded = pixels + pixels[-1:] * (-len(pixels) % rows)  # the last pixel fills the spare rows of its block
    return [Factor(Register(stack, tuple(padded[at : at + rows]))) for at in range(0, len(padded), rows)]


def _emit_broadcasts(
    instruction: MatrixInstruction,
    pixels: Sequence[Pointer],
    element: IrType,
    weights: Sequence[Sequence[Factor]],
    totals: Sequence[Sequence[Variable]],
) -> None:
    """Each word of a source is loaded into every lane. The cores that need this reorder instructions themselves."""

    @functools.cache
    def value_of(register: Register) -> Value:
        return register.emit(*map(value_of, register.inputs))

    for word, vectors in enumerate(weights):
        for stored in (register for vector in vectors for register in vector.register.inputs):
            value_of(stored)  # a word's loads start before any of them is unpacked
        factors = [vector.part(value_of(vector.register)) for vector in vectors]
        for pixel, row in zip(pixels, totals):
            source = pixel[word].splat(factors[0].type.lanes // instruction.group).reinterpret(element)
            for total, factor in zip(row, factors):
                total.set(instruction.emit(total.get(), source, factor))
