"""Loops and branches, as instructions that the leading thread carries out between tasks.

Their state is all in tensors and in the table of bases, so a job can pause after any round and be resumed.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from armnnpy.backends.cpu.codegen.calls import Address, Task


class Opcode(IntEnum):
    """A counter is an int64, and `rows` counts steps from the instruction itself. The numbers are negative, which
    tells an instruction from a task in a command buffer's table."""

    CLEAR = -1
    """(counter): sets it to 0."""
    JUMP = -2
    """(rows)"""
    JUMP_IF_REACHED = -3
    """(rows, counter, bound): jumps unless the counter is below the bound."""
    JUMP_UNLESS = -4
    """(rows, counter, flag): jumps if the bool is false. Otherwise the job fails if the counter is at its limit."""
    NEXT_ROUND = -5
    """(rows, counter, work): adds 1 to the counter and jumps back. Once enough work is done, the job pauses."""
    POINT = -6
    """(alias, counter, first, step): makes the alias's base `first`, plus `step` bytes for each count."""


class Instruction(NamedTuple):
    opcode: Opcode
    arguments: Sequence[Address | int]


Step: TypeAlias = Task | Instruction
"""One row of a command buffer's table."""
