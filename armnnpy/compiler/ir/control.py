"""Loops and branches: kernels whose bodies are other kernels."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from armnnpy.compiler.ir.expr import Expr, load
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.network import Tensor

Block = tuple[Kernel, ...]


@dataclass(eq=False)
class Alias(Tensor):
    """Another tensor's memory, from the element that a `Point` last chose. It has no memory of its own."""


@dataclass(frozen=True, eq=False)
class Point(Kernel):
    """Makes its output, a view of an `Alias`, stand for `items[epilogue]`. The epilogue loads a counter.

    Writes through the alias do not count as writes of `items`, so another kernel of the layer must write that too.
    """

    items: View

    @staticmethod
    def at(items: View, counter: View) -> "Point":
        item = View(Alias(items.tensor.info), items.shape[1:], items.strides[1:])
        return Point(item, load(counter), items)


@dataclass(frozen=True, eq=False)
class Control(Kernel):
    """Stores its epilogue in its output, a counter, and then runs its blocks as the subclass says."""

    blocks: tuple[Block, ...]

    @property
    def inner(self) -> list[Kernel]:
        return [kernel for block in self.blocks for kernel in block]

    @property
    def expressions(self) -> list[Expr]:
        return [self.epilogue, *(root for kernel in self.inner for root in kernel.expressions)]

    @property
    def sources(self) -> list[View]:
        return list(dict.fromkeys([*super().sources, *(view for kernel in self.inner for view in kernel.sources)]))

    @property
    def targets(self) -> list[View]:
        return [self.output, *(view for kernel in self.inner for view in kernel.targets)]

    def with_views(self, change: Callable[[View], View]) -> Self:
        def changed(kernel: Kernel) -> list[Kernel]:
            is_same = all(change(view) == view for view in (*kernel.targets, *kernel.sources))
            return [kernel if is_same else kernel.with_views(change)]

        return super().with_views(change).with_kernels(changed)

    def with_kernels(self, change: Callable[[Kernel], Iterable[Kernel]]) -> Self:
        """The same control, with each kernel of its blocks replaced by others."""
        blocks = tuple(tuple(new for kernel in block for new in change(kernel)) for block in self.blocks)
        return dataclasses.replace(self, blocks=blocks)


class Carry(NamedTuple):
    """Two whole tensors of the loop's own layer. What a round writes in `following`, the next finds in `current`."""

    current: View
    following: View


@dataclass(frozen=True, eq=False)
class For(Control):
    """Runs its one block `count` times, with the counter going up from 0. Only a `Point` may read the counter."""

    count: int
    carried: tuple[Carry, ...] = ()

    def with_views(self, change: Callable[[View], View]) -> Self:
        carried = tuple(Carry(*map(change, pair)) for pair in self.carried)
        return dataclasses.replace(super().with_views(change), carried=carried)


@dataclass(frozen=True, eq=False)
class While(Control):
    """Runs its first block, and if the bool `verdict` then holds, its second, and again. The counter counts rounds."""

    verdict: View


@dataclass(frozen=True, eq=False)
class Switch(Control):
    """Runs the block whose number the counter holds. That is always in range."""


def new_counter() -> View:
    return View.temporary((), "int64")


def leaves(kernels: Iterable[Kernel]) -> Iterator[Kernel]:
    """The kernels that compute, those within loops and branches too."""
    for kernel in kernels:
        if isinstance(kernel, Control):
            yield from leaves(kernel.inner)
        elif not isinstance(kernel, Point):
            yield kernel
