"""Large convolutions on tensor cores, whose operands pass through local memory in several stages."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.common import biased_epilogue, define_geometry, plain_weights
from armnnpy.backends.cl.codegen.convolution import SignedBytes, padded, product_of
from armnnpy.backends.cl.codegen.indexing import rows_and_columns
from armnnpy.backends.cl.codegen.run_time import at_modest_sizes
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.backends.cl.codegen.tiling import WARP, ProductShape
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.kernels import Convolution
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div

_STEP_BYTES = 64
"""What a step holds of one pixel or channel."""
_MOST_STAGES = 4
_MOST_THREAD_REGISTERS = 200
_REGISTERS, _LOCAL_BYTES = 1 << 16, 220 << 10
"""What an H100's compute unit has for its resident work groups. On other cards they only make the estimates worse."""

# Microseconds for one of each kind of work. Fitted to an H100's times for the layers of whole networks.
_PRICES = {
    "start": 4.3,
    "products": 4.7e-05,
    "local_loads": 9.8e-05,
    "pixel_copies": 0.00055,
    "weight_copies": 0.00036,
    "waits": 0.22,
    "epilogues": 2.6e-05,
    "own_epilogues": 5.4e-05,
    "integer_epilogues": 4.8e-05,
    "stored": 1.9e-05,
}


class MultistageTiling(NamedTuple):
    """A warp makes `rows` pixels by `columns` channels, and a work group is `down` by `across` warps."""

    rows: int
    columns: int
    down: int
    across: int
    stages: int

    @property
    def height(self) -> int:
        return self.rows * self.down

    @property
    def width(self) -> int:
        return self.columns * self.across

    @property
    def threads(self) -> int:
        return self.down * self.across * WARP

    @property
    def registers(self) -> int:
        """About how many a thread needs: for its sums, for both halves' operands, and for addresses."""
        return self.rows * self.columns // WARP + 3 * self.rows // 4 + self.columns // 2 + 24

    @property
    def resident(self) -> int:
        """How many work groups a compute unit holds at once."""
        return min(_REGISTERS // (self.registers * self.threads), _LOCAL_BYTES // self.local_bytes)

    def work_groups(self, product: ProductShape) -> int:
        return ceil_div(product.rows, self.height) * ceil_div(product.columns, self.width)

    @property
    def local_bytes(self) -> int:
        return self.stages * (self.height + self.width) * _STEP_BYTES


def suits(kernel: Convolution, target: Target) -> bool:
    """Whether the source can be copied in whole pieces. The steps of a persistent kernel are too short to gain."""
    product = product_of(kernel, target)
    is_in_pieces = product.tensor_cores and product.step_bytes == _STEP_BYTES and not product.made_bytes
    # The last row may be stored more than once, which an update in place would not survive.
    is_in_place = any(view.tensor is kernel.output.tensor for view in kernel.sources)
    return is_in_pieces and not (is_in_place or target.traits.in_sequence)


def ranked(product: ProductShape, traits: Traits) -> dict[MultistageTiling, float]:
    """The tilings that fit the device, the best first, with an estimate of their microseconds."""
    return _ranked(at_modest_sizes(product), traits)


@functools.lru_cache(maxsize=1024)
def _ranked(product: ProductShape, traits: Traits) -> dict[MultistageTiling, float]:
    times = {}
    for fields in itertools.product((32, 48, 64), (32, 64), (1, 2, 4, 8), (1, 2, 4)):
        tiling = MultistageTiling(*fields, 1)
        tiling = tiling._replace(stages=min(traits.local_bytes // tiling.local_bytes, _MOST_STAGES, product.steps))
        fits = tiling.threads <= traits.max_group and tiling.stages >= min(product.steps, 2)
        has_idle_warps = tiling.width - tiling.columns >= product.columns or tiling.height - tiling.rows >= product.rows
        if not fits or has_idle_warps or tiling.registers > _MOST_THREAD_REGISTERS:
            continue
        if tiling.resident > 1:  # or else a unit would idle during each group's first copies and its epilogue
            times[tiling] = _time(product, tiling, traits)
    return dict(sorted(times.items(), key=lambda pair: pair[1]))


def _time(product: ProductShape, tiling: MultistageTiling, traits: Traits) -> float:
    return sum(amount * _PRICES[kind] for kind, amount in _work(product, tiling, traits).items())


def _work(product: ProductShape, tiling: MultistageTiling, traits: Traits) -> dict[str, float]:
    """What the busiest compute unit has to do, by kind. Delays count once for each round of resident work groups."""
    tile, blocks = tiling.rows * tiling.columns, ceil_div(tiling.work_groups(product), traits.units)
    warps, rounds = blocks * tiling.threads // WARP, ceil_div(blocks, tiling.resident)
    return {
        "start": 1,
        "products": product.steps * ceil_div(warps, 4) * tile,
        "local_loads": product.steps * warps * (tiling.rows + tiling.columns),
        "pixel_copies": product.steps * blocks * tiling.height,
        "weight_copies": product.steps * blocks * tiling.width,
        "waits": product.steps * rounds / max(tiling.stages - 1, 1),
        "epilogues": warps * tile,
        "own_epilogues": rounds * tile,
        "integer_epilogues": warps * tile * product.is_integer,
        "stored": product.rows * product.columns / traits.units * (1 if product.is_integer else 2),
    }


def generate(kernel: Convolution, tiling: MultistageTiling, target: Target) -> KernelCode:
    source, product, lanes = Source(target), product_of(kernel, target), tiling.columns // 8
    operand = define_geometry(source, kernel)
    source.include("rows")
    if product.is_integer:
        signed = SignedBytes.of(kernel)
        weights, bias = signed.weights, signed.bias
        source.define(SIGN_BITS=signed.sign_bits(4), PADDING=signed.padding(4), WEIGHT_OFFSET=f"({signed.offset})")
    else:
        weights, bias = plain_weights(kernel, target), kernel.bias
        source.define(SIGN_BITS="0u", PADDING="0u", WEIGHT_OFFSET=0)
    packed = source.operand(View.constant(_packed(weights, tiling)).tensor)
    source.define(SOURCE_TENSOR=operand.name, WEIGHTS_TENSOR=packed.name, IS_PACKED=product.is_integer)
    source.define(ROWS=product.rows, COLUMNS=product.columns, STEPS=product.steps, SUM=operand.value_type)
    source.define(DEPTH=weights.shape[3], PIECE=_STEP_BYTES // 4 // weights.itemsize)
    source.define(BLOCK_ROWS=tiling.height, BLOCK_COLUMNS=tiling.width, WARP_ROWS=tiling.rows, LANES=lanes)
    source.define(STAGES=tiling.stages)
    signature = Signature("finish", rows_and_columns(kernel.output), lanes, "const SUM *sums")
    source.store_function(signature, biased_epilogue(kernel, bias), kernel.output)
    source.include("mma", "multistage")
    blocks = tiling.work_groups(product)
    return source.code("multistage_tensor_cores", blocks, tiling.threads, tiling.local_bytes)


def _packed(weights: Array, tiling: MultistageTiling) -> Array:
    """The weights as words, such that each lane's 16 bytes are its four registers of one instruction's left matrix."""
    rows = padded(weights.reshape(len(weights), -1), (tiling.width, _STEP_BYTES // weights.itemsize))
    words = np.ascontiguousarray(rows).view(np.int32)
    # A warp's channels are 8 lines of pairs. A step's 16 words are 4 pieces of 2 instructions of 2 words.
    split = words.reshape(-1, 8, tiling.columns // 16, 2, words.shape[1] // 16, 4, 2, 2)
    warp, line, pair, channel, step, piece, instruction, word = range(8)
    return split.transpose(step, warp, pair, instruction, line, piece, word, channel).reshape(-1)
