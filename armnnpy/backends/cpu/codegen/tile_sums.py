"""The sums of a register tile, in the form that its matrix instruction keeps them."""

from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.compiler.llvm import F16, Pointer, Value, Variable, concatenate


class TileSums:
    """Registers that take every product of the depth. Each pixel's begin as the vectors of channels in `starts`."""

    registers: list[list[Variable]]
    """What the instruction adds to: for each block of its `rows` pixels, one register after another of channels."""

    def __init__(self, instruction: MatrixInstruction, pixels: int, starts: list[Value]) -> None:
        self._pixels, self._rows = pixels, instruction.rows
        self.registers = [list(map(Variable, self._as_blocks(starts))) for _ in range(0, pixels, self._rows)]

    def flush(self) -> None:
        """Ends a span of the depth, which has at most the instruction's `most_depth` products."""

    def results(self) -> list[list[Value]]:
        """Each pixel's vectors of channels, after the last flush."""
        blocks = [[total.get() for total in row] for row in self.registers]
        return [self._row_of(blocks[pixel // self._rows], pixel % self._rows) for pixel in range(self._pixels)]

    def _as_blocks(self, vectors: list[Value]) -> list[Value]:
        """One pixel's vectors of channels, as registers that each hold fewer channels for every pixel of a block."""
        rows, columns = self._rows, vectors[0].type.lanes // self._rows
        return [concatenate([each.slice(part * columns, columns)] * rows) for each in vectors for part in range(rows)]

    def _row_of(self, blocks: list[Value], row: int) -> list[Value]:
        """Undoes `_as_blocks` for one pixel of a block."""
        rows, columns = self._rows, blocks[0].type.lanes // self._rows
        parts = [block.slice(row * columns, columns) for block in blocks]
        return [concatenate(parts[first : first + rows]) for first in range(0, len(parts), rows)]


class Float16Sums(TileSums):
    """Float16 registers that take one span of the depth at a time, and the float32 totals that they are added to.

    The totals do not fit the registers as well, so where there are several spans they wait on the stack.
    """

    def __init__(
        self, instruction: MatrixInstruction, pixels: int, vectors: int, lanes: int, bias: Pointer, has_spans: bool
    ) -> None:
        code = bias.address.function
        self._widen, self._lanes, self._zero = instruction.widen, lanes, code.constant(F16.vector(lanes), 0)
        self.registers = [[Variable(self._zero) for _ in range(vectors)] for _ in range(pixels)]
        self._totals = [[bias + vector * lanes for vector in range(vectors)]] * pixels
        """Where each register's total so far is."""
        self._has_spans, self._latest = has_spans, list[list[Value]]()
        if has_spans:
            stack = code.stack(bias.element.vector(lanes), pixels * vectors)
            code.keep_order(stack.address)  # or LLVM would make registers of it, and spill the sums instead
            starts = [place.load(lanes) for place in self._totals[0]]
            self._totals = [[stack + (p * vectors + v) * lanes for v in range(vectors)] for p in range(pixels)]
            for row in self._totals:
                for place, start in zip(row, starts):
                    place.store(start)

    def flush(self) -> None:
        self._latest = [list(map(self._flushed, *rows)) for rows in zip(self.registers, self._totals)]

    def results(self) -> list[list[Value]]:
        half = self._lanes // 2
        return [[total.slice(at, half) for total in row for at in (0, half)] for row in self._latest]

    def _flushed(self, register: Variable, place: Pointer) -> Value:
        total = place.load(self._lanes) + self._widen(register.get())
        register.set(self._zero)
        if self._has_spans:
            place.store(total)
        return total
