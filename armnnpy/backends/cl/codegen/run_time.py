"""Numbers that a kernel learns only when it runs: run-time sizes, and the round of a loop.

A plan's sizes lie in one small buffer of ints, which the host fills when the input's size changes. The round is an
argument of the launch. A kernel that needs neither has no trace of them.
"""

import operator
import re
from typing import TypeVar

from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.network import Tensor
from armnnpy.sizes import Size, is_fixed, map_leaves, modest, split_round
from armnnpy.tensor import TensorInfo

T = TypeVar("T")

SIZES = Tensor(TensorInfo((1,), "int32"))
"""The argument that holds a plan's run-time sizes."""
ROUND = "loop_round"
"""The argument that holds the round of a loop, counted from 0."""

_MOST_INT = 2**31 - 1
_HELPERS = "corner_of|is_inside|tap_position|row_at|has_tap|position_of|has_element|own_tile"
"""The functions of the .cl files that use sizes but do not take the kernel's arguments. Add any new one here."""
_DEFINITION = re.compile(rf"^(INLINE \w+ (?:{_HELPERS})\()", re.MULTILINE)
_CALL = re.compile(rf"\b((?:{_HELPERS})\()(?!PARAMETERS)")


class SizeSlots(dict[int, int]):
    """The index of each run-time size in `SIZES`. Looking up a new size gives it the next index.

    A plan's kernels share these, so that layers with the same sizes have the same code.
    """

    def __missing__(self, size: int) -> int:
        keep_within(size, _MOST_INT)
        return self.setdefault(size, len(self))


def keep_within(size: int, limit: int) -> None:
    """Guards the plan against inputs for which the size's magnitude exceeds the limit.

    If it does so for the input at hand, the size is fixed instead, and planning starts again.
    """
    if not -limit <= size <= limit:  # comparing a Size records the guard
        operator.index(size)  # raises ReplanError


def at_modest_sizes(shape: T) -> T:
    """The shape with each run-time size replaced by its `modest` estimate. It is only for choosing variants."""
    return map_leaves(shape, Size, modest)


def has_run_time_sizes(kernel: Kernel) -> bool:
    return any(
        isinstance(view.tensor, SizeTable)
        or not is_fixed(*view.tensor.shape, *view.shape, *view.strides, *split_round(view.offset))
        for view in (kernel.output, *kernel.sources)
    )


def with_arguments_passed_on(text: str) -> str:
    """The code, with the kernel's arguments added to each definition and call of the `_HELPERS`.

    They need them to reach `SIZES` and `ROUND`, since OpenCL 1.2 has no global variables.
    """
    return _CALL.sub(r"\1ARGUMENTS, ", _DEFINITION.sub(r"\1PARAMETERS, ", text))
