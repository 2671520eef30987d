"""Attention's base kernel, and what it shares with the one for tensor cores."""

import itertools
import math
from typing import NamedTuple

from armnnpy.backends.cl.codegen.access import component
from armnnpy.backends.cl.codegen.common import unroll
from armnnpy.backends.cl.codegen.indexing import Index, power_at_least
from armnnpy.backends.cl.codegen.run_time import at_modest_sizes
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, map_views, select, substitute
from armnnpy.compiler.ir.kernels import Attention, Fold, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.expand_attention import score_of
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.sizes import is_fixed, upper_bound
from armnnpy.utils.integers import align, ceil_div

_SUMS, _PEAK, _TOTAL = (accumulator(Type.FLOAT, number) for number in range(3))
"""What a thread has for a row at the end: its weighted values, its highest score and the sum of its weights."""
_MOST_DEPTH = 256
_MOST_FETCHED = 32
"""The floats of a tile that a thread can keep in registers on their way to local memory."""
_HIDDEN = -1e9
"""A mask of this or less hides a key."""
_FEWEST_SKIPPING_KEYS, _FEWEST_SKIPPING_TILES = 512, 3
"""With fewer keys, or fewer tiles for each work group, looking through the mask first costs what it saves."""


class AttentionShape(NamedTuple):
    groups: int
    rows: int
    keys: int
    depth: int
    width: int

    @staticmethod
    def of(kernel: Attention) -> "AttentionShape":
        *batch, rows, width = kernel.output.shape
        keys, depth = kernel.key.shape[-2:]
        return AttentionShape(math.prod(batch), rows, keys, depth, width)


class AttentionTiling(NamedTuple):
    """A work group is `down` by `across` threads with `rows` rows each, and sees one of about `chunks` runs of keys."""

    rows: int
    down: int
    across: int
    chunks: int

    def span(self, shape: AttentionShape) -> int:
        return align(ceil_div(shape.keys, self.chunks), 4 * self.across)

    def chunk_count(self, shape: AttentionShape) -> int:
        """How many chunks the keys are cut into. With a run-time count of keys, the last ones may be empty."""
        return ceil_div(shape.keys, self.span(shape)) if is_fixed(shape.keys) else self.chunks

    def blocks(self, shape: AttentionShape) -> int:
        return shape.groups * ceil_div(shape.rows, self.rows * self.down) * self.chunk_count(shape)

    def tile_floats(self, shape: AttentionShape) -> int:
        keys = 4 * self.across
        return max(align(shape.depth, 4) * (keys + 4), keys * (align(shape.width, 4) + 4))

    def local_bytes(self, shape: AttentionShape) -> int:
        """A tile of keys or values, then each row's weights and a float from each of its threads."""
        return 4 * (self.tile_floats(shape) + self.rows * self.down * (5 * self.across + 4))


def fits(shape: AttentionShape, traits: Traits) -> bool:
    """Whether there is a tiling for work groups of any size. A persistent kernel keeps some local memory to itself."""
    if not is_fixed(shape.depth, shape.width):  # they decide how many registers a thread needs
        return False
    least = AttentionTiling(1, traits.max_group, 1, 1).local_bytes(shape)
    return max(shape.depth, shape.width) <= _MOST_DEPTH and least <= traits.local_bytes * 3 // 4 - 1024


def tilings(shape: AttentionShape, traits: Traits) -> list[AttentionTiling]:
    """Those that fit the device, the best guess first."""
    shape = at_modest_sizes(shape)
    found, sizes = [], (256, 128, 64) if traits.is_gpu else (16,)
    rooms = [traits.units * each for each in ((0, 1) if traits.in_sequence or not traits.is_gpu else (0, 2, 4))]
    for across, rows, size in itertools.product((16, 8, 4, 2, 1), (4, 2, 1), sizes):
        tiling = AttentionTiling(rows, traits.group_near(size) // across, across, 1)
        if tiling.down and tiling.local_bytes(shape) <= traits.local_bytes - 1024:
            most = ceil_div(shape.keys, 4 * across)
            found += [tiling._replace(chunks=min(max(room // tiling.blocks(shape), 1), most)) for room in rooms]

    def rank(tiling: AttentionTiling) -> tuple[bool, bool, float]:
        spills = 4 * max(shape.depth, shape.width) > _MOST_FETCHED * tiling.down
        is_scattered = traits.is_gpu and tiling.across < 8  # a warp then reads many rows of the query at once
        return is_scattered, spills, _time(shape, tiling, traits)

    return sorted(dict.fromkeys(found), key=rank)


def _time(shape: AttentionShape, tiling: AttentionTiling, traits: Traits) -> float:
    """A rough count of cycles: loads from local memory and products, and the delays of each tile and of a merge."""
    rows, down, across, chunks = tiling
    warps = ceil_div(min(down, ceil_div(shape.rows, rows)) * across, 32)
    vectors = shape.depth + 4 * across * ceil_div(shape.width, 4 * across)
    work = vectors * warps * (2 + 1.5 * rows) + across * (shape.depth + shape.width) / 2
    blocks = ceil_div(tiling.blocks(shape), traits.units)
    rounds = blocks if traits.in_sequence else ceil_div(blocks, max(512 // (down * across), 1))
    delay = 800 + 6 * vectors * rows
    merge = 5000 + shape.groups * shape.rows * shape.width * chunks / (2 * traits.units) if chunks > 1 else 0
    return tiling.span(shape) / (4 * across) * max(blocks * work, rounds * delay) + merge


def generate(kernel: Attention, tiling: AttentionTiling, target: Target) -> tuple[KernelCode, Reduce | None]:
    """The kernel's code, and the reduction that merges its chunks if it has several."""
    source, shape = Source(target), AttentionShape.of(kernel)
    chunks = tiling.chunk_count(shape)
    source.define(TILE_ROWS=tiling.rows, ACROSS=tiling.across, CHUNKS=chunks, SPAN=tiling.span(shape))
    source.define(TILE_FLOATS=tiling.tile_floats(shape), UNROLL_STEPS=unroll(power_at_least(16 / tiling.rows)))
    source.value_function(Signature("query_of", matrix_index(kernel), 4), load(kernel.query), kernel.query)
    for name, view in (("key", kernel.key), ("value", kernel.value)):
        along_keys = view.strides[-2] == 1 and view.strides[-1] != 1
        fetched = view.transposed_matrices() if along_keys else view
        source.value_function(Signature(f"{name}_of", matrix_index(kernel), 4), load(fetched), fetched)
        source.define(**{f"{name}_along_keys".upper(): along_keys})
    define_scores(source, kernel, 4)
    _define_skipping(source, kernel, tiling)
    merge = None
    if chunks > 1:
        merge = _define_partial_finish(source, kernel, chunks)
    else:
        define_finish(source, kernel)
    source.include("attention")
    threads = tiling.down * tiling.across
    return source.code("attention", tiling.blocks(shape), threads, tiling.local_bytes(shape)), merge


def matrix_index(kernel: Attention) -> Index:
    rank = len(kernel.output.shape)
    return {"group": range(rank - 2), "row": [rank - 2], "column": [rank - 1]}


def define_scores(source: Source, kernel: Attention, lanes: int) -> None:
    """The sizes, and `score_of`, which scales and masks a vector of products."""
    shape = AttentionShape.of(kernel)
    source.define(ROWS=shape.rows, KEYS=shape.keys, DEPTH=shape.depth, WIDTH=shape.width)
    extras = f"float{lanes} products"
    signature = Signature("score_of", matrix_index(kernel), lanes, extras, lambda _, i: component("products", i, lanes))
    source.value_function(signature, score_of(kernel), _scores(kernel))


def _define_skipping(source: Source, kernel: Attention, tiling: AttentionTiling) -> None:
    """Defines `SKIPS_KEYS`, and where looking through the mask pays, the function `visible_keys` that does so."""
    mask, shape = kernel.mask, at_modest_sizes(AttentionShape.of(kernel))
    tiles = tiling.span(shape) // (4 * tiling.across)
    is_long = shape.keys >= _FEWEST_SKIPPING_KEYS and tiles >= _FEWEST_SKIPPING_TILES
    if mask is None or not is_long or (mask.dtype == "bool" and kernel.scoring.masked_score > _HIDDEN):
        source.define(SKIPS_KEYS=False)
        return
    is_hidden = ~load(mask) if mask.dtype == "bool" else load(mask) <= _HIDDEN
    source.value_function(Signature("is_hidden", matrix_index(kernel), 4), is_hidden, _scores(kernel))
    rows = min(tiling.rows * tiling.down, upper_bound(mask.shape[-2])) if mask.varies_along(-2) else 1
    source.define(SKIPS_KEYS=True, MASK_ROWS=rows, UNROLL_SCAN=unroll(8))
    source.include("visible_keys")


def _scores(kernel: Attention) -> View:
    """A view with the shape of the scores, which are never stored."""
    return View.temporary((*kernel.output.shape[:-1], kernel.key.shape[-2]), "float32")


def define_finish(source: Source, kernel: Attention) -> None:
    """`FINISH` stores four columns of the output."""
    source.store_function(_finishing("finish", matrix_index(kernel), 4), _epilogue(kernel), kernel.output)
    source.macro("FINISH(g, r, chunk, c, sums, peak, total)", "finish(ARGUMENTS, g, r, c, sums, peak, total)")


def _define_partial_finish(source: Source, kernel: Attention, chunks: int) -> Reduce:
    """`FINISH` stores what one chunk has found. Returns the reduction that makes the output from all of them."""
    *outer, width = kernel.output.shape
    shape, axis = (*outer, chunks, width), len(outer)
    sums = View.temporary(shape, "float32")
    peaks, totals = (View.temporary((*outer, chunks, 1), "float32") for _ in range(2))
    index = {"group": range(axis - 1), "row": [axis - 1], "chunk": [axis], "column": [axis + 1]}
    for name, value, view in (("sums", _SUMS, sums), ("peak", _PEAK, peaks), ("total", _TOTAL, totals)):
        source.store_function(_finishing(f"store_{name}", index, 4 if view is sums else 1), value, view)
    call = "(ARGUMENTS, g, r, chunk, c, sums, peak, total)"
    stores = f"{{ store_sums{call}; if (c == 0) store_peak{call}, store_total{call}; }}"
    source.macro("FINISH(g, r, chunk, c, sums, peak, total)", stores)

    highest, own = accumulator(Type.FLOAT), load(peaks.broadcast(shape))
    fading = (own - select(highest.equals(-math.inf), highest.like(0), highest)).apply(Op.EXP)
    total, merged = (Stage(Fold.SUM, fading * load(view.broadcast(shape))) for view in (totals, sums))
    # The reduction numbers its results in the order of its stages.
    epilogue = substitute(_epilogue(kernel), _SUMS, accumulator(Type.FLOAT, 1))

    def kept(view: View) -> View:
        return view.reshape((*outer, 1, width))

    return Reduce(kept(kernel.output), map_views(epilogue, kept), shape, (axis,), (Stage(Fold.MAX, own), merged, total))


def _finishing(name: str, index: Index, lanes: int) -> Signature:
    def result(number: int, lane: int) -> str:
        return (component("sums", lane, 4), "peak", "total")[number]

    return Signature(name, index, lanes, "float4 sums, float peak, float total", result)


def _epilogue(kernel: Attention) -> Expr:
    """The kernel's epilogue, of the sums divided by the total. That is 0 only if every score is -inf."""
    average = _SUMS * (1 / _TOTAL)
    if kernel.scoring.safe_softmax:
        average = select(_TOTAL.equals(0), average.like(0), average)
    return substitute(legalize_rescales(kernel.epilogue, kernel.output.shape), _SUMS, average)
