"""Attention for a few rows, as when a language model writes a token. Vectors run along the keys' and values' memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.attention import AttentionRoutine, Block, Workspace
from armnnpy.backends.cpu.codegen.attention_mask import Keys
from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.functions import exp_of_negative
from armnnpy.backends.cpu.codegen.matrices import Matrix, pieces
from armnnpy.compiler.llvm import F32, Value, Variable, concatenate
from armnnpy.compiler.llvm.builder import Index
from armnnpy.utils.integers import align

_SHORT_ROWS_AHEAD, _LONG_ROWS_AHEAD = 32, 8
"""How far to prefetch the keys and values. A row is short if it is one key's, and long if it runs along the keys."""


@dataclass(frozen=True)
class RowAttentionRoutine(AttentionRoutine):
    """The workspace holds a row after the other. A short block repeats its last row."""

    def workspace_sizes(self, lanes: int) -> Sequence[int]:
        return [align(self.height * count, lanes) for count in (self.depth, self.key_block, self.width, 1, 1, 1)]

    def load_queries(self, code: RoutineBuilder, block: Block, space: Workspace) -> None:
        with code.loop(0, self.height) as row:
            source = block.query.moved(row.min(code.as_index(block.rows) - 1))
            for column, lanes in pieces(code, self.depth, _widths(code, source)):
                space.queries[row * self.depth + column] = source.at(0, column).load(lanes) * self.scoring.first_factor

    def fold_keys(self, code: RoutineBuilder, block: Block, space: Workspace, keys: Keys) -> None:
        lanes, scores = code.target.lanes, Matrix(space.scores, self.key_block, 1)
        with code.loop(0, self.height) as row, code.loop(0, keys.length, lanes, never_empty=True) as key:
            scores.at(row, key).store(code.constant(F32.vector(lanes), 0))
        key_columns = block.key.moved(keys.start).transposed
        self._add_product(code, scores, Matrix(space.queries, self.depth, 1), key_columns, self.depth, keys.length)
        with code.loop(0, self.height) as row:
            self._adjust(code, block, scores.moved(row), row, keys)
            self._weigh(code, space, row, keys.length)
        totals = Matrix(space.totals, self.width, 1)
        self._add_product(code, totals, scores, block.value.moved(keys.start), keys.length, self.width)

    def store_results(self, code: RoutineBuilder, block: Block, space: Workspace) -> None:
        with code.loop(0, block.rows, never_empty=True) as row:
            factor = self.normalizer(space.sums[row])
            for column, lanes in pieces(code, self.width, _widths(code, block.output)):
                block.output.at(row, column).store((space.totals + row * self.width + column).load(lanes) * factor)

    def _adjust(self, code: RoutineBuilder, block: Block, scores: Matrix, row: Value, keys: Keys) -> None:
        """Caps and masks one row of scores, and fills its last vector with -inf."""
        lanes = code.target.lanes
        if self.scoring.soft_cap:
            with code.loop(0, keys.length, lanes, never_empty=True) as key:
                scores.at(0, key).store(self.capped(scores.at(0, key).load(lanes)))
        if block.mask is not None:
            mask = block.mask.moved(row.min(code.as_index(block.rows) - 1), keys.start)
            with code.when(keys.is_masked):
                for key, count in pieces(code, keys.length, _widths(code, mask)):
                    place = scores.at(0, key)
                    place.store(self.masked(place.load(count), self.mask_values(mask.at(0, key).load(count))))
        with code.loop(keys.length, (keys.length + (lanes - 1)) & -lanes) as key:
            scores.at(0, key).store(-math.inf)

    def _weigh(self, code: RoutineBuilder, space: Workspace, row: Value, count: Value) -> None:
        """Turns one row's scores into weights relative to its new peak, and rescales its sums to that peak."""
        lanes, scores, before = code.target.lanes, space.scores + row * self.key_block, space.peaks[row]
        peaks, sums = Variable(before.splat(lanes)), Variable(code.constant(F32.vector(lanes), 0))
        with code.loop(0, count, lanes, never_empty=True) as key:
            peaks.set(peaks.get().max((scores + key).load(lanes)))
        peak = _folded([peaks.get()], Value.max).lane(0)
        with code.loop(0, count, lanes, never_empty=True) as key:
            weights = exp_of_negative((scores + key).load(lanes) - peak)
            scores[key] = weights
            sums.set(sums.get() + weights)
        factor = exp_of_negative(before - peak)
        space.peaks[row] = peak
        space.sums[row] = space.sums[row].multiply_add(factor, _folded([sums.get()], Value.__add__).lane(0))
        for column, size in pieces(code, self.width, (lanes, 1)):
            place = space.totals + row * self.width + column
            place.store(place.load(size) * factor)

    def _add_product(
        self, code: RoutineBuilder, target: Matrix, left: Matrix, right: Matrix, depth: Index, columns: Index
    ) -> None:
        """`target += left @ right`. The target and the left side are in the workspace."""
        lanes = code.target.lanes
        together = 4 if code.target.registers > 16 or self.height < 3 else 2
        if right.has_dense_rows:
            for first, count in pieces(code, columns, (together * lanes, lanes, 1)):
                self._add_rows(code, target.moved(0, first), left, right.moved(0, first), depth, count)
        else:
            for first, count in pieces(code, columns, (together, 1)):
                self._add_dots(code, target.moved(0, first), left, right.moved(0, first).transposed, depth, count)

    def _add_rows(
        self, code: RoutineBuilder, target: Matrix, left: Matrix, right: Matrix, depth: Index, columns: int
    ) -> None:
        """For a few columns: adds each row of the right side, times an element of the left."""
        lanes = min(columns, code.target.lanes)
        starts, ahead = range(0, columns, lanes), _LONG_ROWS_AHEAD if isinstance(depth, int) else _SHORT_ROWS_AHEAD
        totals = [[Variable(target.at(row, start).load(lanes)) for start in starts] for row in range(self.height)]
        with code.loop(0, depth, never_empty=True) as step:
            vectors = [right.at(step, start).load(lanes) for start in starts]
            right.prefetch_row(step + ahead, columns)
            for row, own in enumerate(totals):
                factor = left.at(row, step).load().splat(lanes)
                for total, vector in zip(own, vectors):
                    total.set(factor.multiply_add(vector, total.get()))
        for row, own in enumerate(totals):
            for start, total in zip(starts, own):
                target.at(row, start).store(total.get())

    def _add_dots(
        self, code: RoutineBuilder, target: Matrix, left: Matrix, right: Matrix, depth: Index, count: int
    ) -> None:
        """Adds the dot product of each row of the left side with each of `count` rows of the right."""
        results = [Variable(target.at(row).load(count)) for row in range(self.height)]
        ahead = _SHORT_ROWS_AHEAD if isinstance(depth, int) else _LONG_ROWS_AHEAD
        done: Index = 0
        for lanes in _widths(code, right):
            stop = depth - depth % lanes
            with code.when(code.as_index(done) < stop):
                totals = [[Variable(code.constant(F32.vector(lanes), 0)) for _ in range(count)] for _ in results]
                with code.loop(done, stop, lanes, never_empty=True) as step:
                    vectors = [right.at(column, step).load(lanes) for column in range(count)]
                    for column in range(count):
                        right.at(column + ahead, step).prefetch(2)
                    for row, own in enumerate(totals):
                        factors = left.at(row, step).load(lanes)
                        for total, vector in zip(own, vectors):
                            total.set(factors.multiply_add(vector, total.get()))
                for result, own in zip(results, totals):
                    result.set(result.get() + _folded([total.get() for total in own], Value.__add__))
            done = stop
        for row, result in enumerate(results):
            target.at(row).store(result.get())


def _widths(code: RoutineBuilder, matrix: Matrix) -> tuple[int, ...]:
    """The sizes of the loads that cover a row."""
    return (code.target.lanes, 1) if matrix.has_dense_rows else (1,)


def _folded(vectors: Sequence[Value], combine: Callable[[Value, Value], Value]) -> Value:
    """A lane for each of these vectors, which combines all of its lanes. Both counts are powers of two."""
    if vectors[0].type.lanes == 1:
        return concatenate(vectors)
    merged = list(vectors)
    while len(merged) > 1:  # two vectors become one, with their partial results in alternating groups of lanes
        lanes, group = merged[0].type.lanes, len(vectors) // len(merged)
        low = [lanes + lane - group if lane & group else lane for lane in range(lanes)]
        high = [lane + group for lane in low]
        merged = [combine(a.shuffle(low, b), a.shuffle(high, b)) for a, b in zip(merged[::2], merged[1::2])]
    total = merged[0]
    while (half := total.type.lanes // 2) >= len(vectors):
        total = combine(total.slice(0, half), total.slice(half, half))
    return total
