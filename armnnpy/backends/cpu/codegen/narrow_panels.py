"""How a quantized matrix is packed for the dynamic-range product. It takes no more bits than the file gave it.

A panel holds the weights of a few output channels, in the order that they are read:

    for each block:  [channel] scales,  [word, channel, byte] values
    then:            [channel] totals

A word is the bytes that one lane multiplies at once. Narrow integers stay in the bytes that they came in, so one word
takes several instructions, one for each field of its bytes. The input's steps, which are its quantized
values, are reordered to match.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.backends.cpu.isa.base import MatrixInstruction, interleave_words
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.llvm import I8, I16, Value
from armnnpy.quantization.matrices import QuantizedMatrix
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

_LEAST_ROUND = 16
"""The fewest elements of the depth that the innermost loop takes in a round."""


@dataclass(frozen=True)
class PanelLayout:
    instruction: MatrixInstruction
    bits: int
    blocks: int
    block_size: int
    """In elements, with any padding."""
    scale_dtype: str

    @staticmethod
    def of(matrix: QuantizedMatrix, target: Target) -> "PanelLayout":
        size, instruction = matrix.depth // matrix.blocks, target.int8_instruction
        if matrix.bits == 8 and target.int8_block_instruction:  # unpacking narrower ones would take most of the gain
            instruction = target.int8_block_instruction
        narrow = target.int4_instruction if matrix.bits < 8 else None
        if narrow is not None and (matrix.blocks == 1 or size % narrow.most_depth == 0):
            instruction = narrow
        padded = align(size, instruction.most_depth or _LEAST_ROUND)
        return PanelLayout(instruction, matrix.bits, matrix.blocks, padded, matrix.scales.dtype.name)

    def tile(self, target: Target) -> tuple[int, int]:
        """The largest register tile, as rows by vectors."""
        return target.narrow_block_tile if self.instruction.rows > 1 else target.narrow_tile

    @property
    def fields(self) -> int:
        return 8 // self.bits

    @property
    def span(self) -> int:
        """How many elements are summed as integers before they are scaled."""
        return self.instruction.most_depth or self.block_size

    @property
    def round_depth(self) -> int:
        """The elements in each round of the innermost loop: more for an instruction that gets through them sooner."""
        longer = _LEAST_ROUND * self.instruction.rows
        return _LEAST_ROUND if self.span % longer else longer

    @property
    def depth(self) -> int:
        return self.blocks * self.block_size

    @property
    def is_one_sum(self) -> bool:
        """Whether a result is one integer sum. A total is then the sum of a row's integers, not of its real values."""
        return self.span == self.depth

    @property
    def factor(self) -> int:
        """How many times too large `unpack` leaves the integers."""
        return 1 if self.instruction.most_depth else 1 << (8 - self.bits)

    @property
    def step_order(self) -> tuple[int, ...]:
        """The elements of a word, in the order that they are multiplied."""
        return tuple(
            byte * self.fields + field for field in range(self.fields) for byte in range(self.instruction.group)
        )

    @property
    def scale_bytes(self) -> int:
        return np.dtype(self.scale_dtype).itemsize

    @property
    def block_bytes(self) -> int:
        """For one channel, as is `channel_bytes`."""
        return self.scale_bytes + self.block_size // self.fields

    @property
    def channel_bytes(self) -> int:
        return self.blocks * self.block_bytes + 4

    def pack(self, matrix: QuantizedMatrix, width: int, panels: Array) -> None:
        """Fills zeroed [panel, byte] memory with panels of `width` channels."""
        for rows in matrix.slabs(width):
            slab = matrix.select(rows)
            count = align(slab.rows, width) // width
            self._pack_slab(slab, width, panels[rows.start // width :][:count])

    def unpack(self, stored: Value, field: int) -> Value:
        """One field of each of these bytes, as int8 times `factor`."""
        if self.bits == 8:
            return stored
        if self.factor == 1:
            pairs, mask = stored.reinterpret(I16), 2**self.bits - 1  # x86 has no shift of bytes
            return (pairs.binary("lshr", self.bits * field).reinterpret(I8) & mask) - 2 ** (self.bits - 1)
        return (stored << (8 - self.bits * (field + 1))) & -self.factor

    def _pack_slab(self, slab: QuantizedMatrix, width: int, panels: Array) -> None:
        count, size, group = len(panels), self.block_size // self.fields, self.instruction.group
        values = np.zeros((count * width, self.blocks * size), np.uint8)
        values[: slab.rows, : slab.values.shape[1]] = slab.values.view(np.uint8)
        scales = np.zeros((count * width, self.blocks), self.scale_dtype)
        scales[: slab.rows] = slab.scales
        signs = sum(1 << (self.bits * (field + 1) - 1) for field in range(self.fields))
        words = np.empty((count, self.blocks, size // group, width * group), np.uint8)
        interleave_words(words, values.reshape(count, width, -1), group)
        unsigned = words ^ signs
        blocks = panels[:, : -4 * width].reshape(count, self.blocks, -1)
        by_panel = np.ascontiguousarray(scales.reshape(count, width, self.blocks).swapaxes(1, 2))
        blocks[..., : width * self.scale_bytes] = by_panel.view(np.uint8)
        is_offset = self.bits < 8 and self.factor == 1
        blocks[..., width * self.scale_bytes :] = (unsigned if is_offset else words).reshape(count, self.blocks, -1)
        panels[:, -4 * width :] = self._totals(unsigned, by_panel).view(np.uint8)

    def _totals(self, unsigned: Array, scales: Array) -> Array:
        """[panel, channel] sums of weights, which the input's zero point multiplies."""
        group, mask = self.instruction.group, 2**self.bits - 1
        fields = sum((unsigned >> (self.bits * field)) & mask for field in range(self.fields))
        by_byte: Any = np.sum(fields, axis=2, dtype=np.int32)
        sums = sum(by_byte[..., byte::group] for byte in range(group)) - self.block_size * 2 ** (self.bits - 1)
        if self.is_one_sum:
            return np.asarray(sums * self.factor, np.int32)[:, 0]
        with np.errstate(all="ignore"):
            return np.asarray(np.sum(sums * scales.astype(np.float64), axis=1) * self.factor, np.float32)
