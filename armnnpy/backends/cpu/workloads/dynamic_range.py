"""The workload of float rows times constant integer weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Address, Call, Chunk, Task
from armnnpy.backends.cpu.codegen.formula import Access, formula_of
from armnnpy.backends.cpu.codegen.narrow_gemm import NarrowGemmRoutine, prefetching
from armnnpy.backends.cpu.codegen.narrow_panels import PanelLayout
from armnnpy.backends.cpu.codegen.quantize_rows import QuantizeRowsRoutine
from armnnpy.backends.cpu.codegen.repeat import by_size, only_if, repeat
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace, split_range, split_span
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import DynamicRangeProduct
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Span, is_fixed, typical
from armnnpy.tensor import Array
from armnnpy.utils.integers import align, ceil_div

_TALL = 3
"""The rows from which a run-time size gets a tile of full height."""
_ROWS_FOR_A_THREAD = 24
"""With fewer, threads share the weights instead, and each quantizes every row."""
_STREAMED_BYTES_PER_CYCLE = 8


@dataclass(frozen=True, eq=False)
class Projections(DynamicRangeProduct):
    """Products that quantize their input once, and run as one task. The other fields are the last one's.

    An epilogue may read an earlier product's result, but only the element at its own index.
    """

    products: tuple[DynamicRangeProduct, ...]

    @classmethod
    def of(cls, *products: DynamicRangeProduct) -> Self:
        return cls(**vars(products[-1]), products=products)

    @property
    def expressions(self) -> list[Expr]:
        return [product.epilogue for product in self.products]

    @property
    def sources(self) -> list[View]:
        return list(dict.fromkeys(view for product in self.products for view in product.sources))

    @property
    def targets(self) -> list[View]:
        return [product.output for product in self.products]

    def with_views(self, change: Callable[[View], View]) -> Self:
        return self.of(*(product.with_views(change) for product in self.products))


class CpuDynamicRangeWorkload(CpuKernelWorkload):
    """Quantizes a block of rows into scratch memory, and passes each product's packed weights over it."""

    family = DynamicRangeProduct

    @classmethod
    def schedule(cls, kernel: DynamicRangeProduct, scheduler: Scheduler) -> list[Task]:
        products = [_Product(each, scheduler) for each in getattr(kernel, "products", [kernel])]
        rows, tallest = kernel.output.shape[0], products[0].layout.tile(scheduler.target)[0]

        def task(least: int) -> Task:
            height = tallest if least >= _TALL else 1
            return _task(products, ceil_div(rows, ceil_div(rows, tallest)) if is_fixed(rows) else height, scheduler)

        return [by_size(rows, (_TALL, 1), task)]


class _Product:
    """A product with its weights packed."""

    def __init__(self, kernel: DynamicRangeProduct, scheduler: Scheduler) -> None:
        weights, target = kernel.weights, scheduler.target
        self.kernel, self.layout = kernel, PanelLayout.of(weights, target)
        self.width = min(self.layout.tile(target)[1] * target.lanes, align(weights.rows, target.lanes))
        self.panels = ceil_div(weights.rows, self.width)
        self._formula, self._operands = formula_of([kernel.epilogue], kernel.output.shape)

        def pack() -> Array:
            packed = scheduler.zeros((self.panels, self.width * self.layout.channel_bytes), "uint8")
            self.layout.pack(weights, self.width, packed)
            return packed

        self.packed = scheduler.once(weights.values, (self.layout, hash(weights.scales.tobytes())), pack)

    def calls(self, height: int, rows: Span, panels: range, quantized: list[Address]) -> Chunk:
        whole, rest = divmod(self.kernel.weights.rows, self.width)
        tiles = ceil_div(max(typical(rows.count), 1), height) if height > 1 else 1
        lines, advance = prefetching(self.layout, self.width, tiles)

        def call(own: range, channels: int) -> Call:
            shape = height, self.width, channels, lines
            routine = NarrowGemmRoutine(self.layout, *shape, Access.of(self.kernel.output), self._formula)
            weights = Address(self.packed, own.start * self.packed.shape[1])
            views = self.kernel.output, *self._operands
            places = [Address.of(view, rows.start, own.start * self.width) for view in views]
            return Call(routine, [rows.count, len(own), advance, weights, *quantized, *places])

        pieces = (range(panels.start, min(panels.stop, whole)), self.width), (range(whole, panels.stop), rest)
        return [call(own, channels) for own, channels in pieces if own]


def _task(products: list[_Product], height: int, scheduler: Scheduler) -> Task:
    layout, first, target = products[0].layout, products[0].kernel, scheduler.target
    source, (rows, depth) = first.source, first.source.shape
    quantize = QuantizeRowsRoutine(depth, layout.depth, layout.instruction.dtype, first.asymmetric, layout.step_order)
    row_bytes = layout.depth * np.dtype(layout.instruction.dtype).itemsize
    block = max(target.cache_bytes // (4 * row_bytes * height), 4) * height
    """So many rows stay in the cache while the weights pass."""
    space, held = ScratchSpace(), align(min(block, rows), height) if is_fixed(rows) else block
    scratch = space.view((held, layout.depth), layout.instruction.dtype), space.view((held, 2), "float32")
    quantized = list(map(Address.of, scratch))

    def chunk(share: Span, panels: list[range]) -> Chunk:
        def block_calls(own: Span) -> Chunk:
            calls = [Call(quantize, [own.count, source.strides[0], Address.of(source, own.start), *quantized])]
            return calls + [c for each, part in zip(products, panels) for c in each.calls(height, own, part, quantized)]

        whole, rest = divmod(share.count, block)
        calls = repeat(whole, lambda index: block_calls(Span(share.start + index * block, block)))
        return calls + only_if(rest, block_calls(Span(share.start + whole * block, rest)))

    channels, packed = sum(each.panels * each.width for each in products), sum(each.packed.size for each in products)
    multiplying = typical(rows) * channels * depth / (layout.instruction.group * target.lanes)
    ways = scheduler.ways(max(multiplying, packed / _STREAMED_BYTES_PER_CYCLE), scheduler.threads)
    is_tall = height > 1 and typical(rows) >= ways * _ROWS_FOR_A_THREAD
    if is_tall or (typical(rows) >= ways * height and max(each.panels for each in products) < ways):
        return [chunk(share, [range(each.panels) for each in products]) for share in split_span(rows, ways, 1)]
    shares = [[*split_range(each.panels, ways), *[range(0)] * ways] for each in products]
    return [chunk(Span(0, rows), list(panels)) for panels in list(zip(*shares))[:ways] if any(panels)]
