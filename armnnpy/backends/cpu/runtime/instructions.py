"""The native code that carries out a command buffer's instructions for loops and branches."""

from collections.abc import Callable

from armnnpy.backends.cpu.codegen.calls import BASE_BITS, RoutineBuilder
from armnnpy.backends.cpu.codegen.control import Opcode
from armnnpy.compiler.llvm import I8, I64, Pointer, Value, Variable

WORK_BETWEEN_PAUSES = 1 << 28
"""In about the cycles of a core. A paused job returns to its caller, so that Ctrl-C is noticed."""


class Interpreter:
    """The state of a running job. `row` is the next row of its table."""

    def __init__(self, code: RoutineBuilder, first: Value, most_rounds: Value, bases: Pointer) -> None:
        self._code, self._most_rounds, self._bases = code, most_rounds, bases
        self.row, self.overran = Variable(first), Variable(code.as_index(0))
        self._work_left = Variable(code.as_index(WORK_BETWEEN_PAUSES))

    def must_stop(self) -> Value:
        return (self._work_left.get() < 0) | (self.overran.get() > 0)

    def carry_out(self, opcode: Value, here: Value, words: Pointer, set_base: Callable[[Value, Value], None]) -> None:
        """Emits every instruction, for the one in row `here`. Its arguments are `words`."""
        code = self._code
        with code.when(opcode.equals(Opcode.POINT)):
            set_base(words[0], self._address(words[2]) + self._counter(words[1])[0] * words[3])
        with code.when(opcode.equals(Opcode.NEXT_ROUND)):
            self._counter(words[1])[0] += 1
            self._work_left.set(self._work_left.get() - words[2])
            self.row.set(here + words[0])
        with code.when(opcode.equals(Opcode.JUMP_IF_REACHED)), code.when(self._counter(words[1])[0] >= words[2]):
            self.row.set(here + words[0])
        with code.when(opcode.equals(Opcode.JUMP_UNLESS)):
            ends = self._address(words[2]).pointing_to(I8)[0].equals(0)
            with code.when(ends):
                self.row.set(here + words[0])
            with code.when(~ends & (self._counter(words[1])[0] >= self._most_rounds)):
                self.overran.set(code.as_index(1))
        with code.when(opcode.equals(Opcode.JUMP)):
            self.row.set(here + words[0])
        with code.when(opcode.equals(Opcode.CLEAR)):
            self._counter(words[0])[0] = 0

    def _address(self, word: Value) -> Value:
        return self._bases[word & ((1 << BASE_BITS) - 1)] + (word >> BASE_BITS)

    def _counter(self, word: Value) -> Pointer:
        return self._address(word).pointing_to(I64)
