"""Ranking a matrix product's tilings by an estimate of their time."""

import functools
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.run_time import at_modest_sizes
from armnnpy.backends.cl.codegen.tiling import WARP, ProductShape, Tiling, candidates
from armnnpy.backends.cl.traits import Traits
from armnnpy.sizes import is_fixed
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

MOST_VARIANTS = 64

_LINE_BYTES = 128
_SHORTER = 4
"""A tiling for a run-time count of rows should also suit this many times fewer."""

# Microseconds for one of each kind of work, without and with tensor cores. Fitted to an H200's times.
_PRICES = {
    "start": (1.3, 1.3),
    "batches": (0.11, 0.23),
    "products": (0.0008, 0.00049),
    "loads": (0.00046, 0.0017),
    "lines": (0.00042, 0),
    "fetched": (1.6e-06, 3.3e-06),
    "code": (0.00045, 0.0032),
    "integer_epilogues": (0, 0.016),
    "own_epilogues": (0, 0.082),
    "stored_lines": (0.0012, 4.2e-05),
    "shares": (0.0048, 0.0033),
    "own_shares": (0.0045, 0.013),
    "gathers": (0.0025, 0.0031),
    "making": (0.33, 0.12),
    "made": (5.8e-05, 0.0043),
    "integer_made": (0, 0.0022),
}


def ranked(product: ProductShape, traits: Traits) -> dict[Tiling, float]:
    """The most promising tilings that fit the device, the best first. On a GPU the figures are microseconds."""
    return _ranked(at_modest_sizes(product), traits, not is_fixed(product.rows))


@functools.lru_cache(maxsize=1024)
def _ranked(product: ProductShape, traits: Traits, has_open_rows: bool) -> dict[Tiling, float]:
    found = candidates(product, traits)
    times = scores = _times(product, found, traits)
    if has_open_rows:  # large tiles leave most of the device idle on a shorter input
        scores = times * _times(product._replace(rows=ceil_div(product.rows, _SHORTER)), found, traits)
    order = np.argsort(scores, kind="stable")[:MOST_VARIANTS]
    tilings = map(Tiling._make, np.array(found).T[order].tolist())
    return dict(zip(tilings, np.asarray(times)[order].tolist()))


def _times(product: ProductShape, tilings: Tiling, traits: Traits) -> Any:
    if not traits.is_gpu:
        return _time_on_a_cpu(product, tilings)
    amounts = work(product, tilings, traits)
    return sum(amounts[kind] * prices[product.tensor_cores] for kind, prices in _PRICES.items())


def work(product: ProductShape, tiling: Tiling, traits: Traits) -> dict[str, Any]:
    """What the busiest compute unit has to do, by kind. Delays count once a round, and instructions once a warp."""
    rows, quads, across, _, split, ahead = tiling
    threads, groups, tile = tiling.threads(product), tiling.work_groups(product), rows * quads
    blocks, batches = ceil_div(groups, traits.units), ceil_div(product.steps, split * ahead)
    warps, rounds = blocks * ceil_div(threads, WARP), ceil_div(blocks, _resident(product, tiling, traits))
    steps, own_epilogues = warps * batches * ahead, ceil_div(tile, split)
    loads = rows + quads * (2 if product.tensor_cores else product.step)
    row_bytes = product.steps * product.step_bytes
    block_bytes = (np.minimum(tiling.height(product), product.rows) + tiling.width(product)) * row_bytes

    # How a warp's threads spread over columns, shares and rows decides how many cache lines a load touches.
    wide = np.minimum(across, WARP)
    deep = np.minimum(split, WARP // wide)
    tall, weight_lines = WARP // (wide * deep), deep * ceil_div(wide * 16, _LINE_BYTES)
    source_lines = tall * ceil_div(deep * product.step_bytes, _LINE_BYTES)
    made = blocks * tiling.height(product) * product.made_loads / WARP
    return {
        "start": np.ones_like(rounds),
        "batches": rounds * batches,
        "products": steps * tile * product.step,
        "loads": steps * loads,
        "lines": steps * (rows * source_lines + quads * product.step * weight_lines),
        "fetched": groups / traits.units * block_bytes,
        "code": ahead * (tile * product.step + loads + rows * product.gathered),
        "integer_epilogues": warps * tile / split * product.is_integer,
        "own_epilogues": rounds * own_epilogues,
        "stored_lines": warps * tile / split * tall * weight_lines,
        "shares": (split > 1) * warps * tile,
        "own_shares": (split > 1) * rounds * own_epilogues * split,
        "gathers": steps * rows * (product.gathered or (product.step == 1) * (split > 1)),
        "making": rounds * ceil_div(tiling.height(product) * product.made_loads, 9 * threads),
        "made": made,
        "integer_made": made * product.is_integer,
    }


def _resident(product: ProductShape, tiling: Tiling, traits: Traits) -> Any:
    """How many work groups a compute unit holds at once."""
    if traits.in_sequence:
        return 1
    registers = 32 + 4 * tiling.rows * tiling.quads + tiling.ahead * tiling.step_words(product)
    return np.maximum((1 << 16) // (registers * tiling.threads(product)), 1)


def _time_on_a_cpu(product: ProductShape, tiling: Tiling) -> Array:
    rows, quads, across, down, _, _ = tiling
    return tiling.work_groups(product) * (across * down * (rows * quads + rows + quads) + 8)
