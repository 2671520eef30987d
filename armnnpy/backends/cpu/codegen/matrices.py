"""Strided matrices in generated code, and loops that cover a length of any size."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.compiler.llvm import Pointer, Value
from armnnpy.compiler.llvm.builder import Index

_LINE_FLOATS = 16
_MOST_PREFETCHED = 256
"""The processor follows a longer row by itself."""


class Matrix(NamedTuple):
    origin: Pointer
    row_stride: Index
    column_stride: Index

    def at(self, row: Index, column: Index = 0) -> Pointer:
        return self.origin + row * self.row_stride + column * self.column_stride

    def moved(self, row: Index, column: Index = 0) -> "Matrix":
        return self._replace(origin=self.at(row, column))

    def prefetch_row(self, row: Index, columns: int) -> None:
        """Starts to read a row of floats into the second-level cache, if its elements are adjacent. Any row is safe."""
        for column in range(0, min(columns, _MOST_PREFETCHED), _LINE_FLOATS) if self.has_dense_rows else ():
            self.at(row, column).prefetch(2)

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.origin, self.column_stride, self.row_stride)

    @property
    def has_dense_rows(self) -> bool:
        return isinstance(self.column_stride, int) and self.column_stride == 1

    @property
    def has_equal_rows(self) -> bool:
        return isinstance(self.row_stride, int) and self.row_stride == 0


def pieces(code: RoutineBuilder, count: Index, sizes: Sequence[int]) -> Iterator[tuple[Value, int]]:
    """Covers `count` indices with a loop for each size, largest first. Gives the start and size inside each loop."""
    done: Index = 0
    for size in dict.fromkeys(sizes):
        stop = count - (count - done) % size
        is_empty = isinstance(done, int) and isinstance(stop, int) and done == stop
        with contextlib.nullcontext() if is_empty else code.loop(done, stop, size) as start:
            if start is not None:
                yield start, size
        done = stop
