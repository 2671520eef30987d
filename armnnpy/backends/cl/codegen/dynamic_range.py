"""Products of float rows and narrow integer weights, which are multiplied as they are stored."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import vector
from armnnpy.backends.cl.codegen.common import define_spread, unroll
from armnnpy.backends.cl.codegen.indexing import power_at_most
from armnnpy.backends.cl.codegen.run_time import at_modest_sizes
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.backends.cl.traits import Dot, Traits
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, substitute, views_in
from armnnpy.compiler.ir.kernels import DynamicRangeProduct
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.hybrid import asymmetric_scale, steps_of, symmetric_bound, zero_point
from armnnpy.sizes import modest
from armnnpy.utils.integers import ceil_div

FEW_ROWS = 8
"""The most rows that one work group takes."""

_MOST_AHEAD = 9
"""The most pieces of weights that a thread loads at a time."""
_INDEX = {"row": [0], "column": [1]}


@dataclass(frozen=True, eq=False)
class ProductWithPrologue(DynamicRangeProduct):
    """A product that computes its own rows. `source` gives only their shape."""

    value: Expr
    """An element of the rows. Its accumulator is the sum of `term` along the row."""
    term: Expr | None

    @property
    def expressions(self) -> list[Expr]:
        return [root for root in (self.term, self.value, self.epilogue) if root is not None]

    @property
    def sources(self) -> list[View]:
        return views_in(self.expressions)


class PackedShape(NamedTuple):
    """Each column's weights are `pieces` loads of `words` words, and each piece meets `terms` elements of a row."""

    rows: int
    columns: int
    pieces: int
    words: int
    terms: int

    @staticmethod
    def of(kernel: DynamicRangeProduct) -> "PackedShape":
        weights = kernel.weights
        row_bytes = weights.values.shape[1]
        size = 16 if weights.blocks == 1 else math.gcd(16, row_bytes // weights.blocks)
        rows, columns = kernel.output.shape
        return PackedShape(rows, columns, ceil_div(row_bytes, size), size // 4, size * 8 // weights.bits)


class PackedTiling(NamedTuple):
    """A work group takes `rows` rows through `turns` sets of columns, with `along` of its threads for each column."""

    threads: int
    rows: int
    along: int
    turns: int

    def blocks(self, shape: PackedShape) -> int:
        return ceil_div(shape.rows, self.rows) * ceil_div(shape.columns, self.turns * self.threads // self.along)

    def ahead(self, shape: PackedShape) -> int:
        """How many pieces a thread loads at a time."""
        own = ceil_div(shape.pieces, self.along)
        return ceil_div(own, ceil_div(own, _MOST_AHEAD if self.rows < 4 else 3))

    def local_bytes(self, shape: PackedShape) -> int:
        """The quantized rows, their scales, the ranges that lead to those, and each thread's sums."""
        return self.rows * (shape.pieces * shape.terms + 8 + 4 * self.threads) + 16 * self.threads


def suits(kernel: DynamicRangeProduct, traits: Traits) -> bool:
    """Whether to use this kernel. For many rows a convolution is faster, unless it must widen the weights to floats."""
    shape = PackedShape.of(kernel)
    fits = PackedTiling(traits.max_group, 1, 1, 1).local_bytes(shape) <= traits.local_bytes * 3 // 4 - 1024
    return fits and (modest(shape.rows) <= FEW_ROWS or kernel.weights.blocks > 1)


def tilings(shape: PackedShape, traits: Traits) -> list[PackedTiling]:
    """Those that fit the device, the best guess first."""
    shape = at_modest_sizes(shape)
    threads, found = power_at_most(traits.group_near(256 if traits.is_gpu else 8)), []
    for rows, along in itertools.product((1, 2, 4, FEW_ROWS), (2, 4, 8, 16, 32) if threads > 1 else (1,)):
        tiling = PackedTiling(threads, rows, along, 1)
        if max(rows, along) <= threads and tiling.local_bytes(shape) <= traits.local_bytes - 1024:
            sets = ceil_div(shape.columns, threads // along)
            for room in (traits.units, 2 * traits.units):
                turns = ceil_div(sets, max(room // ceil_div(shape.rows, rows), 1))
                found.append(tiling._replace(turns=turns))
    return sorted(dict.fromkeys(found), key=lambda tiling: _time(shape, tiling, traits))


def _time(shape: PackedShape, tiling: PackedTiling, traits: Traits) -> float:
    """A rough count of cycles. A block also costs a little, since the layers beside this one could use its unit."""
    own, blocks = ceil_div(shape.pieces, tiling.along), tiling.blocks(shape)
    waits = 1000 * ceil_div(own, tiling.ahead(shape))
    turn = waits + own * (40 + shape.terms * tiling.rows) + 8 * tiling.along * ceil_div(tiling.rows, tiling.along)
    start = 800 + tiling.rows * shape.pieces * shape.terms / 4
    return ceil_div(blocks, traits.units) * (start + tiling.turns * turn) * (1 + blocks / traits.units / 2)


def generate(kernel: DynamicRangeProduct, tiling: PackedTiling, target: Target) -> KernelCode:
    source, shape, weights = Source(target), PackedShape.of(kernel), kernel.weights
    source.define(ROWS=shape.rows, COLUMNS=shape.columns, DEPTH=weights.depth, BITS=weights.bits, BLOCKS=weights.blocks)
    source.define(PIECES=shape.pieces, WORDS=shape.words, WORDS_VECTOR=vector("uint", shape.words))
    source.define(BLOCK_ROWS=tiling.rows, ALONG=tiling.along, TURNS=tiling.turns, AHEAD=tiling.ahead(shape))
    source.define(IS_ASYMMETRIC=kernel.asymmetric, UNROLL_LOADS=unroll(4))
    # With one scale for a column, the whole sum is an exact integer.
    source.define(SUM="int" if weights.blocks == 1 else "float")
    source.macro("PIECE_FACTOR(scale)", "1" if weights.blocks == 1 else "(scale)")
    define_spread(source, shape.words)

    values, missing = weights.values.view(np.uint8), 4 * shape.words * shape.pieces - weights.values.shape[1]
    stored = View.constant(np.pad(values, ((0, 0), (0, missing))) if missing else values)
    source.macro("WEIGHTS(p)", source.operand(stored.tensor).load_words("p", shape.words))
    source.macro("SCALE(p)", source.operand(View.constant(weights.scales).tensor).load("p"))
    _define_quantizing(source, kernel)
    source.store_function(
        Signature("finish", _INDEX, 1, "float real", lambda *_: "real"), kernel.epilogue, kernel.output
    )
    source.define(**{f"DOT_{target.traits.dot or Dot.PLAIN}".upper(): 1})
    source.include("dot", "dynamic_range")
    return source.code("dynamic_range", tiling.blocks(shape), tiling.threads, tiling.local_bytes(shape))


def _define_quantizing(source: Source, kernel: DynamicRangeProduct) -> None:
    """Functions of a row's range for its scale, factor and zero point, and of the last two for its steps.

    The third value that each is given is the prologue's sum.
    """
    first, second = accumulator(Type.FLOAT, 0), accumulator(Type.FLOAT, 1)
    x, term = load(kernel.source), None
    if isinstance(kernel, ProductWithPrologue):
        x, term = substitute(kernel.value, first, accumulator(Type.FLOAT, 2)), kernel.term
    source.define(HAS_TERM=term is not None)
    if term is not None:
        source.value_function(Signature("term_of", _INDEX, 4), term, kernel.source)
    if kernel.asymmetric:
        scale = asymmetric_scale(first, second)
        factor, zero, steps = 1 / scale, zero_point(first, scale).cast(Type.FLOAT), steps_of(x, first, second)
    else:
        bound = symmetric_bound(second.apply(Op.MAX, -first))
        scale, factor, zero, steps = bound / 127, 127 / bound, first.like(0), steps_of(x, first, None)
    roots = {"source": x, "scale": scale, "factor": factor, "zero": zero, "step": steps}
    for name, root in roots.items():
        lanes = 4 if name in ("source", "step") else 1
        signature = Signature(f"{name}_of", _INDEX, lanes, "float4 given", lambda number, _: f"given.s{number}")
        source.value_function(signature, root, kernel.source)
