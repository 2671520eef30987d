"""Matrices of symmetric integers, as narrow as a file stores them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.tensor import Array

_SLAB_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class QuantizedMatrix:
    """`real = scale * integer`, with a scale for each of a row's equal blocks."""

    values: Array
    """[rows, bytes]. Each byte holds `8 // bits` signed integers, the first in its lowest bits."""
    bits: int
    scales: Array
    """[rows, blocks] floats."""

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def depth(self) -> int:
        return int(self.values.shape[1] * 8 // self.bits)

    @property
    def blocks(self) -> int:
        return int(self.scales.shape[1])

    def select(self, rows: slice | Array) -> "QuantizedMatrix":
        return QuantizedMatrix(self.values[rows], self.bits, self.scales[rows])

    def slabs(self, multiple: int = 1) -> Iterator[slice]:
        """Ranges of rows that are small enough to widen, and that start at multiples of `multiple`."""
        step = max(_SLAB_VALUES // (max(self.depth, 1) * multiple), 1) * multiple
        return (slice(start, min(start + step, self.rows)) for start in range(0, self.rows, step))

    def integers(self) -> Array:
        """[rows, depth] int8."""
        if self.bits == 8:
            return self.values.view(np.int8)
        return unpack_bits(self.values.ravel(), self.bits, np.dtype(np.int8)).reshape(self.rows, self.depth)

    def real(self) -> Array:
        """[rows, depth] float32."""
        blocks = self.integers().reshape(self.rows, self.blocks, self.depth // self.blocks)
        with np.errstate(all="ignore"):
            return (blocks * self.scales[..., None].astype(np.float32)).reshape(self.rows, self.depth)


def unpack_bits(raw: Array, bits: int, dtype: np.dtype[Any]) -> Array:
    """One int8 or uint8 for each field of the bytes, the lowest bits first."""
    values = np.empty((len(raw), 8 // bits), dtype)
    for field in range(8 // bits):
        np.right_shift((raw << (8 - bits * (field + 1))).view(dtype), 8 - bits, out=values[:, field])
    return values.ravel()
