"""What the generators may ask of an architecture, and the rows that describe its instructions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from armnnpy.compiler.llvm import I32, I64, Function, IrType, Pointer, Value
from armnnpy.tensor import Array


def interleave_words(panels: Array, filters: Array, group: int) -> None:
    """Packs [block, channel, element] filters as [block, word, channel], a word being `group` adjacent elements."""
    # Moving whole words as one integer is several times faster than moving their elements.
    words = filters.view(f"i{group * filters.itemsize}")
    blocks, channels, count = words.shape
    panels.view(words.dtype).reshape(blocks, count, channels)[...] = words.swapaxes(1, 2)


@dataclass(frozen=True, repr=False)
class MatrixInstruction:
    """An instruction that multiplies sources by weights and adds the products to a register of sums.

    Its shape is `rows` by `group` sources, times `group` by `lanes / rows` weights. The `group` adjacent elements that
    one lane multiplies at once are called a word.
    """

    name: str
    dtype: str
    """The type of its sources."""
    accumulator: str
    """The type of the bias and of the finished sums."""
    group: int
    """How many products each lane of sums takes at once."""
    emit: Callable[[Value, Value, Value], Value]
    """Gives `sums + sources * weights` for one register. Both factors are words of `group` elements."""
    pack: Callable[[Array, Array, int], None] = interleave_words
    """Writes filters into panels of bytes, in the order that `emit` reads them."""
    rows: int = 1
    """How many pixels share a register of sums, which holds them row by row. Its sources are a word of each."""
    is_bfloat16: bool = False
    """Whether both factors are rounded to bfloat16, whose bits `dtype` then holds."""
    widens_weights: bool = False
    """Whether only the weights are rounded to bfloat16. They become float32 again as they are loaded."""
    is_fused: bool = True
    """False if the sum takes a second instruction, and so a spare register."""
    unroll: int = 1
    """The fewest words of the depth that a loop takes in each round, so that it loads whole registers of sources."""
    most_depth: int = 0
    """If its sums are narrower than the accumulator, how many products they can take before `widen`."""
    widen: Callable[[Value], Value] = lambda sums: sums
    """Gives those narrow sums as the accumulator's type."""

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.accumulator.startswith("float")

    @property
    def sums_per_lane(self) -> int:
        """How many sums share the 32 bits of a target's lane."""
        return 2 if self.dtype == "float16" else 1

    @property
    def weight_dtype(self) -> str:
        return "int16" if self.widens_weights else self.dtype

    @property
    def word_bytes(self) -> int:
        return self.group * np.dtype(self.dtype).itemsize

    @property
    def sum_type(self) -> IrType:
        return IrType.storing(np.dtype(self.accumulator))


FMA = MatrixInstruction("fma", "float32", "float32", 1, lambda sums, x, weights: x.multiply_add(weights, sums))
"""Every architecture's float32 multiply-add."""
FMA_BFLOAT16_WEIGHTS = replace(FMA, name="fma_bfloat16_weights", widens_weights=True)


@dataclass(frozen=True)
class TableLookup:
    """A way to read a table of 256 bytes with byte shuffles, instead of a load for each lane."""

    emit: Callable[[Pointer, Value], Value]
    """Takes the table and one register of indices."""
    cost: int
    """In instructions on the same number of 32-bit lanes."""
    narrowest: int = 16
    """The fewest bytes in a register of indices."""


class Architecture(ABC):
    name: ClassVar[str]
    """As Linux names it."""
    triple: ClassVar[str]
    portable_attributes: ClassVar[str] = ""
    portable_features: ClassVar[str] = ""
    """These two make the triple's code keep the rules of the other operating systems too."""
    windows_convention: ClassVar[str] = ""
    """Windows' calling convention, where it is not the triple's."""
    code_alignment: ClassVar[int]
    futex_call: ClassVar[int]
    multiplies_by_lane: ClassVar[bool]
    """Whether a product can take one lane of a register, so that one load of sources serves several words."""
    most_row_pointers: ClassVar[int]
    """How many rows of a tile can each keep a pointer in a general register."""
    has_high_product: ClassVar[bool]
    """Whether `Op.HIGH_PRODUCT` is one instruction. Without one, `high_word` is the cheaper way to rescale."""
    flush_bits: ClassVar[int]
    """The bits of the floating-point control register that make denormal operands and results zero."""
    packs_bytes: ClassVar[bool] = False
    """Whether it has `saturate_to_bytes`."""

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def pause(self, code: Function) -> None:
        """One short wait of a spinning thread."""

    @abstractmethod
    def float_mode(self, code: Function) -> Value:
        """The thread's floating-point control register."""

    @abstractmethod
    def set_float_mode(self, mode: Value) -> None: ...

    def flush_denormals(self, code: Function) -> Value:
        """Makes this thread take float32 denormals as zero, and returns the mode that it had."""
        mode = self.float_mode(code)
        self.set_float_mode(mode | self.flush_bits)
        return mode

    @abstractmethod
    def high_product(self, a: Value, b: Value, next_b: Value, width: int) -> Value:
        """`Op.HIGH_PRODUCT` of four lanes or more. `next_b` is `b` one lane on, and a register has `width` lanes."""

    @abstractmethod
    def float_extreme(self, values: Sequence[Value], is_maximum: bool) -> Value:
        """The largest or the smallest of two or more values, and NaN if any one is."""

    def high_word(self, a: Value, b: Value, next_b: Value, width: int) -> Value:
        """`a * b >> 32` without signs. The arguments are those of `high_product`."""
        return ((a.convert(I64, signed=False) * b.convert(I64, signed=False)) >> 32).convert(I32)

    def saturate_to_bytes(self, registers: Sequence[Value], width: int, dtype: str) -> Value:
        """Up to four registers of INTs as one of bytes, saturated to the type's range. Each takes `width` of them."""
        raise NotImplementedError
