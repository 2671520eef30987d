"""Positions in views, as OpenCL C."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from armnnpy.compiler.ir.view import View
from armnnpy.utils.integers import power_below

Index: TypeAlias = Mapping[str, Sequence[int]]
"""Variables of a kernel, each with the axes that it counts through. A vector's lanes run along the last one."""


def rows_and_columns(view: View) -> Index:
    rank = len(view.shape)
    return {"row": range(rank - 1), "column": [rank - 1]}


def extent(view: View, axes: Sequence[int]) -> int:
    return math.prod(view.shape[axis] for axis in axes)


def runs(view: View, axes: Sequence[int]) -> list[tuple[int, int]]:
    """The size and stride of each run of these axes that the view walks as one, the innermost first."""
    found: list[tuple[int, int]] = []
    for axis in reversed(axes):
        size, stride = view.shape[axis], view.strides[axis]
        if size != 1 and found and stride == found[-1][0] * found[-1][1]:
            found[-1] = found[-1][0] * size, found[-1][1]
        elif size != 1:
            found.append((size, stride))
    return found


def position(view: View, index: Index, number: Callable[[int], str], lane: int = 0) -> str:
    """Where the element is in the view's tensor, as an int. `number` writes a size, a stride or an offset."""
    terms, last = [], list(index)[-1]
    for name, axes in index.items():
        variable = f"({name} + {lane})" if lane and name == last else name
        inside, total = 1, extent(view, axes)
        for size, stride in runs(view, axes):
            digit = variable if inside == 1 else f"{variable} / {number(inside)}"
            inside *= size
            digit = digit if inside == total else f"{digit} % {number(size)}"
            if stride:
                terms.append(f"(int)({digit})" + (f" * {number(stride)}" if stride != 1 else ""))
    return " + ".join([*terms, number(view.offset)] if view.offset or not terms else terms)


def is_aligned(view: View, index: Index, lanes: int) -> bool:
    """Whether each whole set of lanes is one aligned vector in memory."""
    *outer, inner = (runs(view, axes) for axes in index.values())
    if not inner or inner[0][1] != 1 or (len(inner) > 1 and inner[0][0] % lanes):
        return False
    strides = [stride for found in (*outer, inner[1:]) for _, stride in found]
    return all(step % lanes == 0 for step in (view.offset, *strides))


def is_uniform(view: View, index: Index, lanes: int) -> bool:
    """Whether all lanes see one element."""
    inner = runs(view, list(index.values())[-1])
    return not inner or (inner[0][1] == 0 and (len(inner) == 1 or inner[0][0] % lanes == 0))


def power_at_most(count: float) -> int:
    """The largest power of two that is no more than the count, and at least 1."""
    return power_below(max(int(count), 1))


def power_at_least(count: float) -> int:
    """The least power of two that is no less than the count."""
    return 1 << max(math.ceil(count) - 1, 0).bit_length()
