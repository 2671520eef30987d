"""Attention on NVIDIA's tensor cores, in float16."""

import dataclasses
import itertools
from typing import NamedTuple

from armnnpy.backends.cl.codegen.attention import AttentionShape, define_finish, define_scores, matrix_index
from armnnpy.backends.cl.codegen.common import define_spread
from armnnpy.backends.cl.codegen.indexing import is_aligned, power_at_most
from armnnpy.backends.cl.codegen.run_time import at_modest_sizes
from armnnpy.backends.cl.codegen.source import KernelCode, Source, Target
from armnnpy.backends.cl.codegen.tiling import WARP
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Attention, Map
from armnnpy.compiler.ir.view import View
from armnnpy.utils.integers import align, ceil_div

_ROWS = 16
"""What one warp takes."""
_PIECE = 8
"""The elements that a lane loads at once."""
_MOST_DEPTH = 128


class WarpTiling(NamedTuple):
    """A work group is `down` warps with rows of their own, times `split` that take turns at tiles of `keys` keys."""

    down: int
    split: int
    keys: int

    def blocks(self, shape: AttentionShape) -> int:
        return shape.groups * ceil_div(shape.rows, _ROWS * self.down)

    def local_bytes(self, shape: AttentionShape) -> int:
        """Where the warps of a split leave their sums, and four floats for each lane's peaks and totals."""
        columns = align(shape.width, 16 * _value_words(shape))
        return (self.split > 1) * self.down * self.split * 4 * (_ROWS * columns + 4 * WARP)


def suits(kernel: Attention, traits: Traits) -> bool:
    """Whether to use them, given `fast_math`. A few rows are better spread over the device by the base kernel."""
    shape = at_modest_sizes(AttentionShape.of(kernel))
    is_in_pieces = all(size % _PIECE == 0 and size <= _MOST_DEPTH for size in (shape.depth, shape.width))
    return traits.tensor_cores and traits.max_group >= WARP and is_in_pieces and shape.rows >= _ROWS


def tilings(shape: AttentionShape, traits: Traits) -> list[WarpTiling]:
    """Those that fit the device, the best guess first."""
    shape = at_modest_sizes(shape)
    sizes = (64, 32, 16) if max(shape.depth, shape.width) <= 64 else (32, 16)
    found = [
        tiling
        for tiling in itertools.starmap(WarpTiling, itertools.product((1, 2, 4, 8), (1, 2, 4, 8), sizes))
        if tiling.down * tiling.split * WARP <= traits.max_group
        and tiling.local_bytes(shape) <= traits.local_bytes - 1024
    ]
    # Keys are split until the device is full. A persistent kernel's groups have a fixed size, and one for each unit.
    most = traits.max_group // WARP
    room = traits.units * (most if traits.in_sequence else 3 * most)
    split = min(power_at_most(room / (shape.groups * ceil_div(shape.rows, _ROWS))), most)
    down = (most if traits.in_sequence else max(split, 2)) // split

    def rank(tiling: WarpTiling) -> tuple[int, ...]:
        tiles = ceil_div(shape.keys, tiling.split * tiling.keys)
        crowds = tiling.keys > 32 and not traits.in_sequence  # its registers would leave room for fewer groups
        return abs(tiling.split - split), abs(tiling.down - down), crowds, tiles, tiling.keys

    return sorted(found, key=rank)


def with_float16_operands(kernel: Attention, target: Target) -> tuple[list[Map], Attention]:
    """Copies of the operands that are not yet float16 in aligned rows, and the kernel that reads those."""
    copies, operands = [], {}
    for name in ("query", "key", "value"):
        view: View = getattr(kernel, name)
        layout = target.layouts[view.tensor]
        if layout.dtype != "float16" or layout.image or not is_aligned(view, matrix_index(kernel), _PIECE):
            distinct = [size if view.varies_along(axis) else 1 for axis, size in enumerate(view.shape[:-1])]
            copy = View.temporary((*distinct, view.shape[-1]), "float16")
            copies.append(Map(copy, load(dataclasses.replace(view, shape=copy.shape))))
            operands[name] = copy.broadcast(view.shape)
    return copies, dataclasses.replace(kernel, **operands)  # type: ignore[arg-type]


def generate(kernel: Attention, tiling: WarpTiling, target: Target) -> KernelCode:
    """For a kernel from `with_float16_operands`."""
    source, shape = Source(target), AttentionShape.of(kernel)
    words = _value_words(shape)
    for name, view, count in (("QUERY", kernel.query, 4), ("KEY", kernel.key, 4), ("VALUE", kernel.value, words)):
        loaded = source.operand(view.tensor).load_words(source.position(view, matrix_index(kernel)), count)
        source.macro(f"{name}(group, row, column)", loaded)
    source.macro("HAS_KEY(key)", "true" if shape.keys % (tiling.split * tiling.keys) == 0 else "((key) < KEYS)")
    source.define(SPLIT=tiling.split, TILE_KEYS=tiling.keys, VALUE_WORDS=words, IS_PACKED=False, SUM="float")
    define_spread(source, words)
    define_scores(source, kernel, 2)
    define_finish(source, kernel)
    source.include("mma", "attention_tensor_cores")
    threads = tiling.down * tiling.split * WARP
    return source.code("attention_tensor_cores", tiling.blocks(shape), threads, tiling.local_bytes(shape))


def _value_words(shape: AttentionShape) -> int:
    """How many words of a value a lane loads at once. Eight lanes lie side by side."""
    return 4 if shape.width > 32 else 2
