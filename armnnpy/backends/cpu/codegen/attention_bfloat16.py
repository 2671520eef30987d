"""Tiled attention whose two products multiply in bfloat16, for `fast_math`. The softmax and all sums stay float32.

The instruction takes words that each hold two neighbours along the depth. So the queries and the weights are paired
in place, and each block of keys or values is copied as such words. A zero completes an odd depth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.attention import Block, Workspace
from armnnpy.backends.cpu.codegen.attention_tiles import Products, TiledAttentionRoutine
from armnnpy.backends.cpu.codegen.bfloat16 import round_lanes
from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.matrices import Matrix, pieces
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.compiler.llvm import F32, I16, Pointer, Value
from armnnpy.compiler.llvm.builder import Index


@dataclass(frozen=True)
class Bfloat16AttentionRoutine(TiledAttentionRoutine):
    """Tiled attention in bfloat16. Its copy of the keys or values follows the queries in the workspace."""

    instruction: MatrixInstruction

    @staticmethod
    def takes(instruction: MatrixInstruction) -> bool:
        return instruction.is_bfloat16 and (instruction.rows, instruction.group) == (1, 2)

    def workspace_sizes(self, lanes: int) -> Sequence[int]:
        queries, *others = super().workspace_sizes(lanes)
        return [queries + max(self.key_block * _pitch(self.depth), self.width * _pitch(self.key_block)), *others]

    def load_queries(self, code: RoutineBuilder, block: Block, space: Workspace) -> None:
        super().load_queries(code, block, space)
        self._pair_rows(code, space.queries, self.depth)

    def scores(self, code: RoutineBuilder, space: Workspace, keys: Matrix, count: Value) -> Products:
        words = self._as_words(code, space, keys, (count, self.depth), (self.key_block, self.depth))
        return self.products(code, words, count, (self.depth + 1) // 2, space.queries)

    def weighted_values(self, code: RoutineBuilder, space: Workspace, values: Matrix, count: Value) -> Products:
        self._pair_rows(code, space.scores, count)
        words = self._as_words(code, space, values, (self.width, count), (self.width, self.key_block))
        return self.products(code, words, self.width, (count + 1) >> 1, space.scores)

    def multiply_add(self, sums: Value, a: Value, b: Value) -> Value:
        return self.instruction.emit(sums, a, b)

    def _pair_rows(self, code: RoutineBuilder, matrix: Pointer, rows: Index) -> None:
        """In a matrix that is `height` wide, row `i` becomes the words of rows `2 * i` and `2 * i + 1`."""
        lanes, source = code.target.lanes, Matrix(matrix, self.height, 1)
        with code.loop(0, rows, 2, never_empty=True) as row:
            for column in range(0, self.height, lanes):
                source.at(row >> 1, column).store(_paired(code, source.moved(0, column), row, rows, lanes))

    def _as_words(
        self, code: RoutineBuilder, space: Workspace, matrix: Matrix, shape: tuple[Index, Index], most: tuple[int, int]
    ) -> Matrix:
        """A copy whose columns are paired. It runs along memory as the matrix does. `most` bounds the shape."""
        (rows, depth), lanes, room = shape, code.target.lanes, space.queries + self.height * self.depth
        if matrix.has_dense_rows:
            words = Matrix(room, _pitch(most[1]), 1)
            with code.loop(0, rows, never_empty=True) as row:
                halves = words.at(row).cast(I16)
                for first, count in pieces(code, depth, (2 * lanes, 1)):
                    halves[first] = round_lanes(matrix.at(row, first).load(count))
                halves[depth] = 0
            return words
        words, columns = Matrix(room, 1, most[0]), matrix.transposed
        with code.loop(0, depth, 2, never_empty=True) as column:
            for first, count in pieces(code, rows, (lanes, 1) if columns.has_dense_rows else (1,)):
                words.at(first, column >> 1).store(_paired(code, columns.moved(0, first), column, depth, count))
        return words


def _pitch(depth: int) -> int:
    """The words that hold a row and the zero after it."""
    return depth // 2 + 1


def _paired(code: RoutineBuilder, matrix: Matrix, row: Value, rows: Index, count: int) -> Value:
    """`count` words from the starts of this row and the next."""
    last = code.as_index(rows) - 1
    following = (row < last).select(matrix.at((row + 1).min(last)).load(count), 0)
    first, second = round_lanes(matrix.at(row).load(count)), round_lanes(following)
    return first.shuffle((half * count + lane for lane in range(count) for half in (0, 1)), second).reinterpret(F32)
