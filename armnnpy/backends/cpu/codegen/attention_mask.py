"""Finds the keys that an attention mask leaves visible to a block of rows."""

from collections.abc import Callable
from typing import NamedTuple

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.matrices import Matrix, pieces
from armnnpy.compiler.llvm import BOOL, F32, I32, I64, IrType, Value, Variable
from armnnpy.compiler.llvm.builder import Index

_REMEMBERED = 128
"""How many answers are kept. Heads mostly share their mask, so each head after the first finds its answers ready."""


class Keys(NamedTuple):
    """A run of keys, and whether the mask changes any of their scores."""

    start: Value
    length: Value
    is_masked: Value


class MaskScanner:
    """Made once, at the start of a routine. `as_floats` turns the mask's elements into what it adds to scores."""

    def __init__(self, code: RoutineBuilder, as_floats: Callable[[Value], Value]) -> None:
        self._code, self._as_floats = code, as_floats
        self._addresses, self._numbers = code.stack(I64, _REMEMBERED), code.stack(I64, _REMEMBERED)
        self._starts, self._lengths, self._flags = (code.stack(I64, _REMEMBERED) for _ in range(3))
        self._thresholds = code.stack(F32, _REMEMBERED)
        with code.loop(0, _REMEMBERED) as slot:
            self._addresses[slot] = self._numbers[slot] = self._thresholds[slot] = 0

    def visible(self, mask: Matrix, rows: Index, keys: Keys, threshold: Value, number: Value) -> Keys:
        """The run without the vectors of keys at its two ends whose mask is at most `threshold` in every row.

        Its length is 0 or less if all are hidden. `number` counts the blocks of one head's scores.
        """
        code, slot = self._code, number & (_REMEMBERED - 1)
        address = code.emit(I64, f"ptrtoint {mask.origin.address} to i64")
        is_known = self._addresses[slot].equals(address) & self._numbers[slot].equals(number)
        with code.when(~(is_known & self._thresholds[slot].equals(threshold))):
            self._addresses[slot], self._numbers[slot], self._thresholds[slot] = address, number, threshold
            found = self._scan(mask, rows, keys, threshold)
            self._starts[slot], self._lengths[slot] = found.start, found.length
            self._flags[slot] = found.is_masked.convert(I64)
        return Keys(self._starts[slot], self._lengths[slot], ~self._flags[slot].equals(0))

    def _scan(self, mask: Matrix, rows: Index, keys: Keys, threshold: Value) -> Keys:
        code = self._code
        first, stop = Variable(keys.length), Variable(code.as_index(0))
        is_masked = Variable(code.constant(BOOL, 0))
        for at, lanes in pieces(code, keys.length, (code.target.lanes, 1) if mask.has_dense_rows else (1,)):
            all_hidden = Variable(code.constant(I32.vector(lanes), -1))
            bits = Variable(code.constant(I32.vector(lanes), 0))
            with code.loop(0, 1 if mask.has_equal_rows else rows, never_empty=True) as row:
                values = self._as_floats(mask.at(row, keys.start + at).load(lanes))
                all_hidden.set((values <= threshold).select(all_hidden.get(), 0))
                bits.set(bits.get() | values.reinterpret(I32))
            with code.when(_any(all_hidden.get().equals(0))):
                # A hidden vector between two visible ones is computed too, and so needs its mask.
                leaves_gap = (stop.get() > 0) & (stop.get() < at)
                is_masked.set(is_masked.get() | leaves_gap | _any(~bits.get().equals(0)))
                first.set(first.get().min(at))
                stop.set(at + lanes)
        return Keys(keys.start + first.get(), stop.get() - first.get(), is_masked.get())


def _any(flags: Value) -> Value:
    return ~flags.bitcast(IrType("i", flags.type.lanes)).equals(0)
