"""How to cut a matrix product into tiles."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import component
from armnnpy.backends.cl.codegen.indexing import Index
from armnnpy.backends.cl.codegen.source import Signature, Source
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

WARP = 32

_MOST_AHEAD = 9
_SPARE_REGISTERS = 48


class ProductShape(NamedTuple):
    """`groups` products of `rows` by `columns`. Each sums `steps` loads of `step_bytes` a row."""

    groups: int
    rows: int
    columns: int
    steps: int
    step: int
    """The terms in a step, or on tensor cores the words that each thread loads."""
    step_bytes: int
    is_integer: bool
    tensor_cores: bool = False
    gathered: int = 0
    """The elements in a thread's step, if it must load each on its own."""
    made_bytes: int = 0
    """The size of a row, if rows are first made in local memory."""
    made_loads: int = 0
    """The vectors of four that are folded to make one such row."""


class Tiling(NamedTuple):
    """A worker makes `rows` by `quads` vectors of four sums. A work group is `across` by `down` by `split` workers.

    A worker is a thread, or on tensor cores a warp, where each of its threads makes that many. It loads `ahead`
    steps at a time. The fields may be arrays, to weigh many tilings at once.
    """

    rows: Any
    quads: Any
    across: Any
    down: Any
    split: Any
    ahead: Any

    def threads(self, product: ProductShape) -> Any:
        return self.across * self.down * self.split * (WARP if product.tensor_cores else 1)

    def height(self, product: ProductShape) -> Any:
        """A work group's rows."""
        return self.rows * self.down * (8 if product.tensor_cores else 1)

    def width(self, product: ProductShape) -> Any:
        return self.quads * self.across * (16 if product.tensor_cores else 4)

    def work_groups(self, product: ProductShape) -> Any:
        down, across = ceil_div(product.rows, self.height(product)), ceil_div(product.columns, self.width(product))
        return product.groups * down * across

    def step_words(self, product: ProductShape) -> Any:
        """The registers that one step's loads fill."""
        return product.step * (self.rows + self.quads * (2 if product.tensor_cores else 4))

    def share_bytes(self, product: ProductShape) -> Any:
        """The local memory in which the workers of a split add up their shares."""
        return (self.split > 1) * self.threads(product) * self.rows * self.quads * 16

    def local_bytes(self, product: ProductShape) -> Any:
        return self.share_bytes(product) + self.height(product) * product.made_bytes


def candidates(product: ProductShape, traits: Traits) -> Tiling:
    """Every tiling that fits the device and has no worker without work, as arrays."""
    table = _shapes(traits.is_gpu, product.tensor_cores, traits.min_group, traits.max_group)
    found = Tiling(*table)
    tall, wide = (8, 16) if product.tensor_cores else (1, 4)
    useful = (found.split <= product.steps) & (found.local_bytes(product) <= traits.local_bytes - 1024)
    fewest_rows = 2 if product.tensor_cores else 1
    useful &= (found.rows - fewest_rows) * tall < product.rows
    useful &= (found.quads - 1) * wide < product.columns
    found = Tiling(*table[:, useful])
    if not traits.is_gpu:
        return found
    room = traits.registers - _SPARE_REGISTERS - 4 * found.rows * found.quads
    steps = ceil_div(product.steps, found.split)
    most = np.clip(room // found.step_words(product), 1, _MOST_AHEAD)
    far, near = (ceil_div(steps, ceil_div(steps, limit)) for limit in (most, ceil_div(most, 2)))
    # Each tiling comes twice: loading as many steps ahead as the registers hold, and about half as many.
    with_far, with_near = np.array(found._replace(ahead=far)), np.array(found._replace(ahead=near))
    return Tiling(*np.hstack([with_far, with_near[:, near < far]]))


@functools.cache
def _shapes(is_gpu: bool, tensor_cores: bool, min_group: int, max_group: int) -> Array:
    powers = [1, 2, 4, 8, 16, 32, 64, 128, 256]
    if tensor_cores:
        fields = [(2, 4, 8), (1, 2, 4), powers[:4], powers[:4], powers[:4]]
    elif is_gpu:
        fields = [powers[:4], (1, 2), powers[:7], powers, powers[:7]]
    else:  # barriers are slow on a CPU, and so is building large tiles
        fields = [powers[:3], (1, 2), powers[:4], powers[:4], (1,)]
    table = np.array(list(itertools.product(*fields, (1,)))).T
    rows, quads, across, down, split, _ = table
    threads = across * down * split * (WARP if tensor_cores else 1)
    fewest = min(max(WARP if tensor_cores else 64, min_group), max_group) if is_gpu else 1
    return table[:, (threads <= max_group) & (2 * threads > fewest) & (rows * quads <= 16)]


def define_tile(source: Source, product: ProductShape, tiling: Tiling, kind: str) -> None:
    """The macros of tile.cl, for sums of this type."""
    source.define(GROUPS=product.groups, ROWS=product.rows, COLUMNS=product.columns, SUM=kind, SUMS=f"{kind}4")
    source.define(TILE_ROWS=tiling.rows, QUADS=tiling.quads, SPLIT=tiling.split, AHEAD=tiling.ahead)
    source.define(STEPS=product.steps, STEP=product.step)
    if product.tensor_cores:
        source.define(WARPS_ACROSS=tiling.across, ROW_STEP=8, QUAD_STEP=16)
    else:
        source.define(ACROSS=tiling.across, ROW_STEP=1, QUAD_STEP=4 * tiling.across)


def define_finish(source: Source, epilogue: Expr, output: View, index: Index) -> None:
    signature = Signature("finish", index, 4, "SUMS sums", lambda _, lane: component("sums", lane, 4))
    source.store_function(signature, epilogue, output)
    source.include("tile")
