"""Quantizes rows of floats by their own range, with the bits that CpuRef gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.compiler.llvm import F32, F64, I32, IrType, Pointer, Value, Variable
from armnnpy.compiler.llvm.builder import Index

_ROWS_AT_ONCE = 4
"""A row's range ends in a long chain of divisions, which those of its neighbours overlap."""


@dataclass(frozen=True)
class QuantizeRowsRoutine(Routine):
    """Takes the number of rows, the source's stride, the source, the steps, and a scale and zero point for each row.

    Both of those are float32. With uint8 steps the zero point is 128 higher.
    """

    depth: int
    stride: int
    """Of the steps. What lies between the depth and this is left undefined."""
    dtype: str
    asymmetric: bool
    order: tuple[int, ...]
    """Where each step comes from, within a run of this many."""

    def emit(self, code: RoutineBuilder) -> None:
        rows, source_stride, source = code.number(), code.number(), code.pointer(F32)
        steps, ranges = code.pointer(IrType.storing(np.dtype(self.dtype))), code.pointer(F32)
        inverses = code.stack(F32, _ROWS_AT_ONCE)
        with code.loop(0, rows, _ROWS_AT_ONCE, never_empty=True) as first:
            stop = rows.min(first + _ROWS_AT_ONCE)
            with code.loop(first, stop, never_empty=True) as row:
                scale, zero, inverse = self._parameters(*self._range(code, source + row * source_stride))
                ranges[2 * row], inverses[row - first] = scale, inverse
                ranges[2 * row + 1] = zero + self._offset
            with code.loop(first, stop, never_empty=True) as row:
                zero, inverse = ranges[2 * row + 1] - self._offset, inverses[row - first]
                self._quantize(code, source + row * source_stride, steps + row * self.stride, zero, inverse)

    @property
    def _offset(self) -> int:
        return 128 if self.dtype == "uint8" else 0

    def _each_vector(self, code: RoutineBuilder, row: Pointer, width: int, use: Callable[[Index, Value], None]) -> None:
        """Calls `use(position, values)`. Zeros fill the last vector."""
        whole = self.depth - self.depth % width
        if whole:
            with code.loop(0, whole, width, never_empty=True) as at:
                use(at, (row + at).load(width))
        if whole < self.depth:
            use(whole, (row + whole).load(self.depth - whole).resize(width))

    def _range(self, code: RoutineBuilder, row: Pointer) -> tuple[Value, Value, Value]:
        """The lowest and the highest of the row and zero, and 0 if the row is finite or else NaN."""
        width = code.target.lanes * 2
        low, high, check = (Variable(code.constant(F32.vector(width), 0)) for _ in range(3))

        def widen(_: Index, x: Value) -> None:
            low.set(low.get().min(x))
            high.set(high.get().max(x))
            check.set(x.multiply_add(0, check.get()))

        self._each_vector(code, row, width, widen)
        return _folded(low.get(), Value.min), _folded(high.get(), Value.max), _folded(check.get(), Value.__add__)

    def _parameters(self, low: Value, high: Value, check: Value) -> tuple[Value, Value, Value]:
        """The scale, the zero point and the scale's inverse. A row of zeros gets the scale 0, and so exact sums."""
        is_flat = low.equals(high)
        if not self.asymmetric:
            reach = high.max(-low)
            return reach / 127 + check, low.like(0), low.like(127) / is_flat.select(low.like(127), reach)
        lowest, highest = low.convert(F64), high.convert(F64)
        step = is_flat.select(lowest.like(1), (highest - lowest) / 255)
        below, above = lowest / step, highest / step
        zero = _rounded((128 - below < above + 127).select(-128 - below, 127 - above), -128).convert(F32)
        scale = step.convert(F32)
        return is_flat.select(scale.like(0), scale) + check, zero, scale.like(1) / scale

    def _quantize(self, code: RoutineBuilder, row: Pointer, steps: Pointer, zero: Value, inverse: Value) -> None:
        width, run = 16, len(self.order)

        def write(at: Index, x: Value) -> None:
            whole = _rounded(x * inverse + zero, -128 if self.asymmetric else -127)
            narrow = (whole + self._offset).convert(steps.element)
            steps[at] = narrow.shuffle(start + own for start in range(0, width, run) for own in self.order)

        self._each_vector(code, row, width, write)


def _rounded(x: Value, lowest: int) -> Value:
    """The nearest integer from `lowest` to 127, with ties away from zero. A NaN gives `lowest`."""
    bounded = (x > lowest).select(x, lowest).min(127)
    almost_half = float(np.nextafter(np.dtype(f"float{x.type.bits}").type(0.5), 0, dtype=f"float{x.type.bits}"))
    return (bounded + bounded.like(almost_half).intrinsic("copysign", bounded)).convert(I32)


def _folded(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.type.lanes // 2) > 0:
        vector = combine(vector.slice(0, half), vector.slice(half, half))
    return vector.lane(0)
