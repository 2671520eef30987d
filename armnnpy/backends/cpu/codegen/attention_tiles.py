"""Attention for many rows, with a row in each lane.

The queries, scores and totals are held transposed. So the softmax never crosses lanes, and both products only
broadcast single elements of the keys and values, which are read in place whatever their layout.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from armnnpy.backends.cpu.codegen.attention import AttentionRoutine, Block, Workspace
from armnnpy.backends.cpu.codegen.attention_mask import Keys
from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.functions import exp_of_negative
from armnnpy.backends.cpu.codegen.matrices import Matrix, pieces
from armnnpy.compiler.llvm import F32, Pointer, Value, Variable
from armnnpy.compiler.llvm.builder import Index

_UNROLL = 2
_KEYS_AHEAD = 8

Products: TypeAlias = Iterator[tuple[Value, int, Value]]
"""For each vector of a matrix product: its offset in the result, the query in its first lane, and its value."""


@dataclass(frozen=True)
class TiledAttentionRoutine(AttentionRoutine):
    """A block is a whole number of vectors high. Lanes past its last row repeat that row."""

    tile: int
    """The keys, or columns of the values, whose sums are in registers together."""

    def workspace_sizes(self, lanes: int) -> Sequence[int]:
        return [self.height * count for count in (self.depth, self.key_block, self.width, 1, 1, 1)]

    def load_queries(self, code: RoutineBuilder, block: Block, space: Workspace) -> None:
        with code.loop(0, block.rows, never_empty=True) as row:
            block.output.prefetch_row(row, self.width)
        with code.loop(0, self.height, code.target.lanes) as row:
            for column, vector in _columns(code, block.query, row, block.rows, self.depth, lambda values: values):
                space.queries[row + column * self.height] = vector * self.scoring.first_factor

    def fold_keys(self, code: RoutineBuilder, block: Block, space: Workspace, keys: Keys) -> None:
        lanes, values = code.target.lanes, block.value.moved(keys.start).transposed
        for at, _, product in self.scores(code, space, block.key.moved(keys.start), keys.length):
            space.scores[at] = product
        if self.scoring.soft_cap:
            with code.loop(0, keys.length * self.height, lanes, never_empty=True) as at:
                space.scores[at] = self.capped((space.scores + at).load(lanes))
        if block.mask is not None:
            mask = block.mask.moved(0, keys.start)
            with code.when(keys.is_masked), code.loop(0, self.height, lanes) as row:
                for key, vector in _columns(code, mask, row, block.rows, keys.length, self.mask_values):
                    place = space.scores + row + key * self.height
                    place.store(self.masked(place.load(lanes), vector))
        upcoming = [
            (block.value.moved(keys.start), self.width),
            (block.key.moved(keys.start + keys.length), self.depth),
        ]
        self._weigh(code, space, keys.length, upcoming)
        for at, start, product in self.weighted_values(code, space, values, keys.length):
            factor = (space.factors + start).load(lanes)
            space.totals[at] = (space.totals + at).load(lanes).multiply_add(factor, product)

    def store_results(self, code: RoutineBuilder, block: Block, space: Workspace) -> None:
        lanes, output, last = code.target.lanes, block.output, code.as_index(block.rows) - 1
        with code.loop(0, block.rows, lanes, never_empty=True) as row:
            factor = self.normalizer((space.sums + row).load(lanes))
            for first, count in pieces(code, self.width, (lanes, 1) if output.has_dense_rows else (1,)):
                corner = space.totals + row + first * self.height
                columns = [(corner + column * self.height).load(lanes) * factor for column in range(count)]
                rows = _transposed(columns) if count > 1 else [columns[0].lane(lane) for lane in range(lanes)]
                for lane, results in enumerate(rows):
                    output.at((row + lane).min(last), first).store(results)

    def scores(self, code: RoutineBuilder, space: Workspace, keys: Matrix, count: Value) -> Products:
        return self.products(code, keys, count, self.depth, space.queries)

    def weighted_values(self, code: RoutineBuilder, space: Workspace, values: Matrix, count: Value) -> Products:
        """`values` has a column for each key."""
        return self.products(code, values, self.width, count, space.scores)

    def multiply_add(self, sums: Value, a: Value, b: Value) -> Value:
        return a.multiply_add(b, sums)

    def _weigh(
        self, code: RoutineBuilder, space: Workspace, count: Value, upcoming: Sequence[tuple[Matrix, int]]
    ) -> None:
        """Turns the scores into weights relative to each row's new peak, and rescales the sums to that peak.

        Meanwhile it prefetches `count` rows of each upcoming matrix, which comes with its number of columns.
        """
        lanes = code.target.lanes
        rows = range(0, self.height, lanes)
        before = [(space.peaks + row).load(lanes) for row in rows]
        peaks = [Variable(peak) for peak in before]
        with code.loop(0, count, never_empty=True) as key:
            for row, peak in zip(rows, peaks):
                peak.set(peak.get().max((space.scores + key * self.height + row).load(lanes)))
        sums = [Variable(code.constant(F32.vector(lanes), 0)) for _ in rows]
        with code.loop(0, count, never_empty=True) as key:
            for matrix, columns in upcoming:
                matrix.prefetch_row(key, columns)
            for row, peak, total in zip(rows, peaks, sums):
                place = space.scores + key * self.height + row
                weight = exp_of_negative(place.load(lanes) - peak.get())
                place.store(weight)
                total.set(total.get() + weight)
        factors = [exp_of_negative(old - peak.get()) for old, peak in zip(before, peaks)]
        for row, peak, total, factor in zip(rows, peaks, sums, factors):
            space.peaks[row] = peak.get()
            space.sums[row] = (space.sums + row).load(lanes).multiply_add(factor, total.get())
            space.factors[row] = factor

    def products(self, code: RoutineBuilder, left: Matrix, rows: Index, depth: Index, right: Pointer) -> Products:
        """`left @ right`, where `right` is in the workspace."""
        lanes = code.target.lanes
        starts = range(0, self.height, lanes)
        for first, count in pieces(code, rows, (self.tile, 1)):
            totals = [[Variable(code.constant(F32.vector(lanes), 0)) for _ in starts] for _ in range(count)]
            if isinstance(depth, int) and count > 1:  # these are keys, and the first block of them is still far away
                for row in range(count):
                    left.prefetch_row(first + _KEYS_AHEAD + row, depth)
            for begin, steps in pieces(code, depth, (_UNROLL, 1) if count > 1 else (1,)):
                corner, panel = left.moved(first, begin), right + begin * self.height
                for step in range(steps):
                    factors = [(panel + (step * self.height + start)).load(lanes) for start in starts]
                    for row, own in enumerate(totals):
                        spread = corner.at(row, step).load().splat(lanes)
                        for total, factor in zip(own, factors):
                            total.set(self.multiply_add(total.get(), spread, factor))
            for row, own in enumerate(totals):
                for start, total in zip(starts, own):
                    yield first * self.height + (row * self.height + start), start, total.get()


def _columns(
    code: RoutineBuilder, matrix: Matrix, row: Value, rows: Index, columns: Index, convert: Callable[[Value], Value]
) -> Iterator[tuple[Value, Value]]:
    """Each column's index, and its elements from this row on as a vector. Lanes past the last row repeat it."""
    lanes = code.target.lanes
    if matrix.has_equal_rows:
        with code.loop(0, columns, never_empty=True) as column:
            yield column, convert(matrix.at(0, column).load()).splat(lanes)
        return
    starts = [matrix.moved((row + lane).min(code.as_index(rows) - 1)) for lane in range(lanes)]
    for first, count in pieces(code, columns, (lanes, 1) if matrix.has_dense_rows else (1,)):
        if count > 1:
            vectors = _transposed([convert(start.at(0, first).load(lanes)) for start in starts])
            yield from ((first + column, vector) for column, vector in enumerate(vectors))
        else:
            gathered = code.constant(matrix.origin.element.vector(lanes), 0)
            for lane, start in enumerate(starts):
                gathered = gathered.with_lane(lane, start.at(0, first).load())
            yield first, convert(gathered)


def _transposed(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square of vectors. Each round swaps the off-diagonal blocks of one size."""
    vectors, lanes = list(rows), len(rows)
    for size in (1 << power for power in range(lanes.bit_length() - 1)):
        low = [lanes + lane - size if lane & size else lane for lane in range(lanes)]
        high = [lane + size for lane in low]
        for upper in (index for index in range(lanes) if not index & size):
            a, b = vectors[upper], vectors[upper + size]
            vectors[upper], vectors[upper + size] = a.shuffle(low, b), a.shuffle(high, b)
    return vectors
