"""The function that one kernel becomes: its arguments, addresses and loops."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32, PTR, Function, IrType, Pointer, Value
from armnnpy.compiler.llvm.builder import Index


def arguments(kernel: Kernel) -> list[View]:
    """The views that a kernel is called with. Its one parameter points to the address of each one's first element."""
    return [kernel.output, *kernel.sources]


class Frame:
    def __init__(self, kernel: Kernel, hvx: bool) -> None:
        self.function, self.hvx = Function("kernel", [PTR], I32), hvx
        table = self.function.parameters[0].pointing_to(I32)
        self._bases = {
            view: (table + number).load(align=4).pointing_to(IrType("i", 8 * view.dtype.itemsize))
            for number, view in enumerate(arguments(kernel))
        }

    def at(self, view: View, index: Sequence[Index] = ()) -> Pointer:
        """The address of an element, as an integer of its size. Axes that the index leaves out are at 0."""
        pointer, fixed = self._bases[view], 0
        for axis, position in enumerate(index):
            if not view.varies_along(axis):
                continue
            if isinstance(position, Value):
                pointer += position * view.strides[axis]
            else:
                fixed += position * view.strides[axis]
        return pointer + fixed

    def each(self, shape: Sequence[int], unroll: int = 1) -> Iterator[list[Index]]:
        """Yields each index of the shape if there are `unroll` at most, or else one index inside nested loops."""
        if math.prod(shape) <= unroll:
            yield from map(list, itertools.product(*map(range, shape)))
            return
        with contextlib.ExitStack() as nest:
            yield [nest.enter_context(self.function.loop(0, n, never_empty=True)) if n > 1 else 0 for n in shape]

    def blocks(self, extent: int, unroll: int = 1) -> Iterator[tuple[Index, int]]:
        """The start and length of each vector's worth of an axis: the full ones, then the rest."""
        for (number,) in self.each([extent // WIDTH], unroll):
            yield number * WIDTH, WIDTH
        if rest := extent % WIDTH:
            yield extent - rest, rest


def is_aligned(view: View, axis: int, size: int = WIDTH) -> bool:
    """Whether each run along the axis starts on a multiple of this many bytes."""
    steps = [stride for other, stride in enumerate(view.strides) if other != axis and view.varies_along(other)]
    return all(step * view.dtype.itemsize % size == 0 for step in (view.offset, *steps))


def replaced(index: Sequence[Index], axis: int, position: Index) -> list[Index]:
    return [*index[:axis], position, *index[axis + 1 :]]
