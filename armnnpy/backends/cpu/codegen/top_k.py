"""Finds the largest values of each row, in time that is linear in its length.

Values become int32 keys of the same order. Each stage then leaves fewer of them:

1. The row is folded into a few more groups than `k`. The k-th largest of their maxima bounds the winners.
2. The keys that reach that bound are the contenders. Their own k-th largest picks exactly the winners.
3. A winner's place is the number of winners that beat it.
"""

from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import Cursor, load, store
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.compiler.llvm import BOOL, I32, IrType, Pointer, Value, Variable
from armnnpy.compiler.llvm.builder import Index

_LOWEST = -(1 << 31)
_INFINITY_BITS = 0x7F80_0000


@dataclass(frozen=True)
class TopKRoutine(Routine):
    """Takes the rows, their length, `k`, the number of groups, the output, the source and three scratch arrays.

    The groups fill whole vectors. Each array has room for the length and two times the groups. `width` is at most
    the length.
    """

    width: int
    output: Access
    source: Access

    def emit(self, code: RoutineBuilder) -> None:
        rows, length, k, groups = (code.number() for _ in range(4))
        output, source = code.pointer(self.output.element), code.pointer(self.source.element)
        keys, maxima, positions = (code.pointer(I32) for _ in range(3))
        with code.loop(0, rows) as row:
            with code.loop(0, length, self.width) as start:
                first = start.min(length - self.width)
                values = source + row * self.source.strides[0] + first * self.source.strides[1]
                cursor = Cursor(values, self.source.dtype, self.source.strides[1])
                keys[first] = _key(load(cursor, self.width)).splat(self.width)
            _pad(code, keys + length, groups)
            _fold(code, maxima, keys, length, groups)
            contenders = _keep_from(code, keys, positions, length, _kth_largest(code, maxima, groups, k))
            _keep_best(code, keys, positions, contenders, k)
            with code.loop(0, k) as winner:
                place = output + row * self.output.strides[0] + _rank(code, keys, k, winner) * self.output.strides[1]
                index = positions[winner].convert(self.output.element if self.output.element.bits > 32 else I32)
                store(Cursor(place, self.output.dtype), index, 1)


def _key(value: Value) -> Value:
    """An int32 in the same order. The two zeros are equal, and NaN is lowest."""
    if not value.type.is_float:
        return value
    bits = value.reinterpret(I32)
    magnitude = bits & ~_LOWEST
    return (magnitude > _INFINITY_BITS).select(bits.like(_LOWEST), (bits < 0).select(-magnitude, magnitude))


def _pad(code: RoutineBuilder, end: Pointer, count: Index) -> None:
    """The padding comes last, so it loses every tie."""
    with code.loop(0, count, code.target.lanes) as start:
        end[start] = code.constant(I32.vector(code.target.lanes), _LOWEST)


def _fold(code: RoutineBuilder, maxima: Pointer, keys: Pointer, length: Value, groups: Value) -> None:
    lanes = code.target.lanes
    _pad(code, maxima, groups)
    with code.loop(0, length, groups) as start, code.loop(0, groups, lanes) as group:
        maxima[group] = (maxima + group).load(lanes).max((keys + start + group).load(lanes))


def _kth_largest(code: RoutineBuilder, keys: Pointer, count: Value, k: Value) -> Value:
    """Settles one bit at a time, from the top. The keys are padded to a whole vector."""
    found = Variable(code.constant(I32, _LOWEST))
    with code.loop(0, 32) as step:
        trial = found.get() ^ (code.constant(I32, 1) << (31 - step).convert(I32))
        found.set((_count_above(code, keys, count, trial - 1) >= k).select(trial, found.get()))
    return found.get()


def _count_above(code: RoutineBuilder, keys: Pointer, count: Value, bound: Value) -> Value:
    lanes = code.target.lanes
    counts = Variable(code.constant(I32.vector(lanes), 0))
    with code.loop(0, count, lanes) as start:
        counts.set(counts.get() + ((keys + start).load(lanes) > bound).convert(I32, signed=False))
    return _total(counts.get())


def _keep_from(code: RoutineBuilder, keys: Pointer, positions: Pointer, length: Value, bound: Value) -> Value:
    """Moves the keys that reach the bound to the front, notes their positions, and gives their number."""
    lanes, kept = code.target.lanes, Variable(code.as_index(0))
    with code.loop(0, length, lanes) as start:
        hits = Variable(((keys + start).load(lanes) >= bound).bitcast(IrType("i", lanes)).convert(I32, signed=False))
        with code.forever() as leave_if:
            left = hits.get()
            leave_if(left.equals(0))
            position = start + code.as_index(code.call("llvm.cttz.i32", I32, left, code.constant(BOOL, 1)))
            keys[kept.get()], positions[kept.get()] = keys[position], position.convert(I32)
            kept.set(kept.get() + 1)
            hits.set(left & (left - 1))
    _pad(code, keys + kept.get(), lanes)
    return kept.get()


def _keep_best(code: RoutineBuilder, keys: Pointer, positions: Pointer, count: Value, k: Value) -> None:
    """Moves the `k` winners to the front. Of those that tie for last place, the earliest win."""
    bound, kept = _kth_largest(code, keys, count, k), Variable(code.as_index(0))
    ties = Variable(k - _count_above(code, keys, count, bound))
    with code.loop(0, count) as index:
        key = keys[index]
        keys[kept.get()], positions[kept.get()] = key, positions[index]
        wins_tie = key.equals(bound) & (ties.get() > 0)
        ties.set(ties.get() - wins_tie.convert(code.index, signed=False))
        kept.set(kept.get() + (wins_tie | (key > bound)).convert(code.index, signed=False))
    _pad(code, keys + k, code.target.lanes)


def _rank(code: RoutineBuilder, keys: Pointer, k: Value, winner: Value) -> Value:
    lanes, key = code.target.lanes, keys[winner]
    counts, order = Variable(code.constant(I32.vector(lanes), 0)), code.constant(I32.vector(lanes), range(lanes))
    with code.loop(0, k, lanes) as start:
        others, is_earlier = (keys + start).load(lanes), order < (winner - start).convert(I32)
        counts.set(counts.get() + ((others > key) | (others.equals(key) & is_earlier)).convert(I32, signed=False))
    return _total(counts.get())


def _total(counts: Value) -> Value:
    code = counts.function
    return code.as_index(code.call(f"llvm.vector.reduce.add.{counts.type.mangled}", I32, counts))
