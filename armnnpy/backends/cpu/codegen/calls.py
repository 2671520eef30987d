"""Work as calls to generated routines."""

import functools
import itertools
import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I8, I64, PTR, Function, IrType, Pointer, Value
from armnnpy.network import Tensor
from armnnpy.sizes import Size, map_leaves
from armnnpy.tensor import Array, TensorInfo

BASE_BITS = 20
"""A pointer argument is an offset above this many bits, which index the running thread's table of bases."""


@dataclass(eq=False)
class Scratch(Tensor):
    """Memory of whichever thread runs a chunk, `position` bytes into its scratch area. No chunk inherits values."""

    position: int = 0


FAULT = Tensor(TensorInfo((1,), "int32"), "fault")
"""A routine that meets an index out of range stores 1 here."""


class Address(NamedTuple):
    """A pointer argument: bytes into a tensor, or into a packed constant."""

    owner: Tensor | Array
    offset: int = 0

    @staticmethod
    def of(view: View, *index: int) -> "Address":
        """The element at these leading indices, which may lie outside the view."""
        position = view.offset + sum(i * stride for i, stride in zip(index, view.strides))
        return Address(view.tensor, position * view.dtype.itemsize)


class RoutineBuilder(Function):
    """The function of a routine. It takes its call's arguments in order, through `pointer` and `number`."""

    def __init__(self, target: Target) -> None:
        super().__init__("routine", [PTR, PTR])
        self.target = target
        self._arguments, self._bases = (parameter.pointing_to(I64) for parameter in self.parameters)
        self._taken = itertools.count()

    def number(self) -> Value:
        return self._arguments[next(self._taken)]

    def pointer(self, element: IrType) -> Pointer:
        word = self.number()
        base = self._bases.cast(PTR)[word & ((1 << BASE_BITS) - 1)]
        return (base.pointing_to(I8) + (word >> BASE_BITS)).cast(element)


def target_of(value: Value) -> Target:
    return typing.cast(RoutineBuilder, value.function).target


class Routine(ABC):
    """A function to generate. Subclasses are frozen dataclasses whose repr holds all that shapes the code.

    A routine touches nothing outside its views, since they may be a caller's own arrays. Only scratch memory
    and packed constants may be read up to 64 bytes too far.
    """

    @abstractmethod
    def emit(self, code: RoutineBuilder) -> None:
        """A field that holds a run-time Size is a Value here."""

    @functools.cached_property
    def parameterized(self) -> tuple["Routine | None", list[int]]:
        """If its fields hold run-time sizes: the routine that takes those as its first arguments, and the sizes."""
        sizes: list[int] = []

        def parameter(size: Size) -> _Parameter:
            sizes.append(size)
            return _Parameter(len(sizes) - 1)

        body = map_leaves(self, Size, parameter)
        return (_Parameterized(body, len(sizes)) if sizes else None), sizes


@dataclass(frozen=True)
class _Parameter:
    number: int


@dataclass(frozen=True)
class _Parameterized(Routine):
    body: Routine
    count: int

    def emit(self, code: RoutineBuilder) -> None:
        values = [code.number() for _ in range(self.count)]
        map_leaves(self.body, _Parameter, lambda parameter: values[parameter.number]).emit(code)


Word: TypeAlias = Routine | Address | int
"""What becomes one 64-bit word of a command buffer."""


class Call(NamedTuple):
    routine: Routine
    arguments: Sequence[Word]

    @property
    def words(self) -> list[Word]:
        """The routine, the count of all these words, and the arguments."""
        parameterized, sizes = self.routine.parameterized
        return [parameterized or self.routine, 2 + len(sizes) + len(self.arguments), *sizes, *self.arguments]


Chunk: TypeAlias = list[Call]
"""Calls that one thread makes in order."""

Task: TypeAlias = list[Chunk]
"""Chunks that may run at the same time. A task starts when the one before it has ended."""
