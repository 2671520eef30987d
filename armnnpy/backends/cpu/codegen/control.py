"""Loops and branches, as instructions that the leading thread carries out between tasks.

Their state is all in tensors and in the table of bases, so a job can pause after any round and be resumed.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from armnnpy.backends.cpu.codegen.calls import Address, Task
from armnnpy.backends.cpu.words import Opcode as Opcode


class Instruction(NamedTuple):
    opcode: Opcode
    arguments: Sequence[Address | int]


Step: TypeAlias = Task | Instruction
"""One row of a command buffer's table."""
