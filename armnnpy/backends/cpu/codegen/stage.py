"""A sliding kernel as one stage of a chain: something that makes output rows from source rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Address, Call
from armnnpy.backends.cpu.codegen.requantize import CpuOp, merge_offsets, specialize_rescale
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes, transform
from armnnpy.compiler.ir.kernels import Sliding, Weighted
from armnnpy.compiler.ir.view import View
from armnnpy.layers.common import Pads
from armnnpy.sizes import Span
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

K = TypeVar("K", bound=Sliding)

NO_PADS: Pads = ((0, 0), (0, 0))
_WIDENED_AT_ONCE = 1 << 20


class Format(NamedTuple):
    """How a stage wants its source: as `dtype`, with `shift` added, and surrounded by `pads` of `fill`."""

    dtype: str
    shift: int = 0
    pads: Pads = NO_PADS
    fill: int = 0
    is_bfloat16: bool = False
    """Whether `dtype` holds the bits of rounded floats."""

    def encode(self, value: Expr) -> Expr:
        if self.is_bfloat16:
            return Expr(CpuOp.BFLOAT16_BITS, Type.INT, (value,))
        return merge_offsets(value + self.shift).cast(Type.holding(np.dtype(self.dtype)))


class Binding(NamedTuple):
    """What a chain settles for a stage. The views give types and strides; each call brings the addresses."""

    source: View
    output: View
    epilogue: Expr
    rows: int
    """How many rows a call usually makes."""
    scheduler: Scheduler
    space: ScratchSpace
    most_rows: int


RowMaker: TypeAlias = Callable[[int, Span, Address, Address], list[Call]]
"""Takes an image, its output rows, the corner of their first window (padding included), and their first pixel."""


class Stage(ABC, Generic[K]):
    format: Format
    row_multiple = 1
    weight_bytes = 0
    scratch_per_row = 0
    is_channelwise = False
    """Whether each output channel reads only its own source channel."""

    def __init__(self, kernel: K, target: Target) -> None:
        self.kernel, self.target, self.window = kernel, target, kernel.window

    @property
    def reads_in_place(self) -> bool:
        """Whether the source tensor is already in the format."""
        return self.format[:3] == (self.kernel.source.dtype.name, 0, NO_PADS)

    @property
    def pixel_stride(self) -> int:
        """Elements from pixel to pixel in a buffer for this stage."""
        channels = self.kernel.source.shape[3]
        size = np.dtype(self.format.dtype).itemsize
        # Neighbouring pixels would otherwise compete for the same sets of the cache.
        crowded = channels * size % 1024 == 0 and (self.is_channelwise or self.window.size[1] == 1)
        return channels + 64 // size if crowded else channels

    def source_rows(self, rows: range) -> range:
        """The rows that the windows of these output rows cover, those in the padding too."""
        (size, _), (stride, _), (dilation, _) = self.window.size, self.window.stride, self.window.dilation
        first, count = (
            rows.start * stride - self.window.pads[0][0],
            ceil_div(len(rows), self.row_multiple) * self.row_multiple,
        )
        return range(first, first + (count - 1) * stride + (size - 1) * dilation + 1)

    @abstractmethod
    def cycles(self, rows: int) -> float:
        """An estimate for one call, with everything in cache."""

    @abstractmethod
    def bind(self, binding: Binding) -> RowMaker:
        """Packs the weights and fixes the routines."""

    def epilogue_cycles(self) -> float:
        """For one register of outputs."""
        costs: dict[str, float] = {Op.CONST: 0.0, Op.ACCUMULATOR: 0.8, Op.RESCALE: 3.0, Op.EXP: 6.0, Op.DIV: 4.0}
        return sum(costs.get(node.op, 0.4) for node in nodes([self.kernel.epilogue]))


def centred_weights(kernel: Weighted) -> Array:
    if kernel.weight_zero or kernel.weights.dtype == np.uint8:
        return np.subtract(kernel.weights, kernel.weight_zero, dtype=np.int16)
    return kernel.weights


def centred_range(kernel: Weighted) -> tuple[int, int]:
    return int(kernel.weights.min()) - kernel.weight_zero, int(kernel.weights.max()) - kernel.weight_zero


def sum_reach(kernel: Weighted, filters: Array) -> Array:
    """For integer filters as [channel, tap]: how far each channel's sum of products can be from zero."""
    limits = np.iinfo(kernel.source.dtype)
    farthest = max(limits.max - kernel.source_zero, kernel.source_zero - limits.min)
    pieces = np.array_split(filters, ceil_div(filters.size, _WIDENED_AT_ONCE))
    return np.concatenate([np.abs(piece, dtype=np.int16).sum(1, np.int64) for piece in pieces]) * farthest


def with_accumulator(epilogue: Expr, total: Expr) -> Expr:
    return transform(epilogue, lambda node: total if node.op is Op.ACCUMULATOR else node)


def integer_epilogue(kernel: Weighted, epilogue: Expr, reach: Array, target: Target) -> tuple[Expr, Array]:
    """The epilogue in its cheapest exact form, and the bias that goes with it."""
    return specialize_rescale(merge_offsets(epilogue), kernel.output.shape, kernel.bias, reach, target)
