"""Convolutions and fully connected layers, alone or with the depthwise convolution before them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import Operand, component, vector
from armnnpy.backends.cl.codegen.common import (
    biased_epilogue,
    channel_alignment,
    define_geometry,
    define_spread,
    halves_weights,
    pixels,
    plain_weights,
    unroll,
)
from armnnpy.backends.cl.codegen.indexing import rows_and_columns
from armnnpy.backends.cl.codegen.layout import TEXEL, Layout
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.backends.cl.codegen.tiling import WARP, ProductShape, Tiling, define_finish, define_tile
from armnnpy.backends.cl.codegen.window import define_fold
from armnnpy.compiler.ir.expr import Expr, map_views
from armnnpy.compiler.ir.kernels import Convolution, Depthwise
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Array
from armnnpy.utils.integers import align, ceil_div

_PIECE_BYTES = 8
"""The least that a thread gives the tensor cores at a time."""


@dataclass(frozen=True, eq=False)
class Separable(Convolution):
    """A pointwise convolution that computes its own source, which is then never stored."""

    depthwise: Depthwise = field(kw_only=True)

    @property
    def expressions(self) -> list[Expr]:
        return [self.depthwise.epilogue, self.epilogue]

    @property
    def sources(self) -> list[View]:
        return [self.depthwise.source, *(view for view in super().sources if view != self.source)]


class SignedBytes(NamedTuple):
    """An 8-bit convolution as a sum of products of signed bytes. The bias takes the source's zero point."""

    weights: Array
    bias: Array
    offset: int
    """An offset taken from the weights so that they fit int8. The kernel adds it times the source's sum."""
    shift: int
    """128 for an unsigned source, whose highest bit the kernel flips, and else 0."""
    zero: int

    @staticmethod
    def of(kernel: Convolution) -> "SignedBytes":
        shift, weight_shift = (128 if each.dtype.kind == "u" else 0 for each in (kernel.source, kernel.weights))
        zero, offset = kernel.source_zero - shift, weight_shift - kernel.weight_zero
        weights = (kernel.weights ^ np.uint8(128)).view(np.int8) if weight_shift else kernel.weights
        totals = weights.sum((1, 2, 3), np.int64) + offset * weights[0].size if zero else 0
        return SignedBytes(weights, (kernel.bias - zero * totals).astype(np.int32), offset, shift, zero)

    def sign_bits(self, count: int) -> str:
        """The bits to flip in a word of this many of the source's bytes."""
        return _repeated(self.shift, count)

    def padding(self, count: int) -> str:
        """A word of this many signed bytes that stand for 0."""
        return _repeated(self.zero % 256, count)


def _repeated(byte: int, count: int) -> str:
    return f"{int.from_bytes(bytes([byte] * count))}u"


def generate(kernel: Convolution, tiling: Tiling, target: Target) -> KernelCode:
    source, product = Source(target), product_of(kernel, target)
    if isinstance(kernel, Separable):
        operand = _define_made_rows(source, kernel, product, tiling)
    else:
        operand = define_geometry(source, kernel)
        source.include("rows")
    packed = _is_packed(kernel, target) or (product.tensor_cores and product.is_integer)
    define_tile(source, product, tiling, operand.value_type)
    source.define(IS_PACKED=packed, IS_GATHERED=bool(product.gathered), WEIGHT_OFFSET=0)
    weights, bias = (_define_signed_bytes if packed else _define_elements)(source, kernel, operand, product)
    define_spread(source, product.step)
    if product.tensor_cores:
        _define_pieces(source, weights, product, _line_taps(kernel))
    else:
        _define_terms(source, weights, product, packed)

    def by_group(view: View) -> View:
        *outer, step = view.strides
        shape = (*view.shape[:3], product.groups, product.columns)
        return View(view.tensor, shape, (*outer, product.columns * step, step), view.offset)

    index = {"group": [3], "row": [0, 1, 2], "column": [4]}
    define_finish(source, map_views(biased_epilogue(kernel, bias), by_group), by_group(kernel.output), index)
    name = "tensor_cores" if product.tensor_cores else "convolution"
    source.include(*(("mma", name) if product.tensor_cores else (name,)))
    name = f"separable_{name}" if isinstance(kernel, Separable) else name
    return source.code(name, tiling.work_groups(product), tiling.threads(product), tiling.local_bytes(product))


def product_of(kernel: Convolution, target: Target) -> ProductShape:
    count, height, width, depth = kernel.weights.shape
    layout, aligned = _source_layout(kernel, target), channel_alignment(kernel.source, depth)
    terms, size, is_integer = height * width * depth, layout.dtype.itemsize, layout.dtype.kind != "f"
    shape = ProductShape(kernel.groups, pixels(kernel), count // kernel.groups, 0, 0, 0, is_integer)
    if isinstance(kernel, Separable):
        loads = math.prod(kernel.depthwise.window.size) * depth // TEXEL
        # Rows that are a multiple of 128 bytes apart would share their banks.
        skew = 16 if depth * size % 128 == 0 else 0
        shape = shape._replace(made_bytes=align(depth * size, 16) + skew, made_loads=loads)
    if suits_tensor_cores(kernel, target):
        narrow = 1 if is_integer else 2
        is_whole = size == narrow and aligned * size >= _PIECE_BYTES
        piece = min(aligned * size, 16) if is_whole else _PIECE_BYTES
        line = _line_taps(kernel) * depth
        pieces = terms // line * ceil_div(line * narrow, piece)
        shape = shape._replace(tensor_cores=True, gathered=0 if is_whole else piece // narrow)
        return shape._replace(steps=ceil_div(pieces, 4), step=piece // 4, step_bytes=4 * piece)
    if _is_packed(kernel, target):
        return shape._replace(steps=terms // aligned, step=aligned // 4, step_bytes=aligned)
    step = min(aligned, 4)
    return shape._replace(steps=terms // step, step=step, step_bytes=step * size)


def _line_taps(kernel: Convolution) -> int:
    """How many of the window's taps lie side by side in memory."""
    is_adjacent = kernel.window.dilation[1] == 1 and kernel.source.strides[2] == kernel.weights.shape[3]
    return kernel.window.size[1] if is_adjacent else 1


def _source_layout(kernel: Convolution, target: Target) -> Layout:
    if not isinstance(kernel, Separable):
        return target.layouts[kernel.source.tensor]
    is_halved = target.fast_math and kernel.source.dtype == "float32"
    return Layout(np.dtype("float16") if is_halved else kernel.source.dtype)


def _is_packed(kernel: Convolution, target: Target) -> bool:
    """Whether to multiply bytes four at a time."""
    aligned = channel_alignment(kernel.source, kernel.weights.shape[3])
    return target.traits.dot is not None and kernel.source.dtype.itemsize == 1 and aligned >= 4


def suits_tensor_cores(kernel: Convolution, target: Target) -> bool:
    layout, traits = _source_layout(kernel, target), target.traits
    if not traits.tensor_cores or layout.image or kernel.groups > 1 or traits.max_group < WARP:
        return False
    return halves_weights(kernel, target) if layout.dtype.kind == "f" else layout.dtype.itemsize == 1


def _define_made_rows(source: Source, kernel: Separable, product: ProductShape, tiling: Tiling) -> Operand:
    """Includes separable.cl, and returns the local memory that it fills."""
    depthwise, layout = kernel.depthwise, _source_layout(kernel, source.target)
    made = Operand.local(layout, f"scratch + {tiling.share_bytes(product)}")
    sums = define_fold(source, depthwise, TEXEL, run=1)
    index = rows_and_columns(depthwise.output)
    signature = Signature("depthwise_epilogue", index, TEXEL, f"{sums} sums", lambda _, i: component("sums", i, TEXEL))
    source.value_function(signature, biased_epilogue(depthwise, depthwise.bias), depthwise.output)
    source.macro("KEEP(p, v)", made.store("p", [f"v[{lane}]" for lane in range(TEXEL)]))
    source.define(BLOCK_ROWS=tiling.height(product), PITCH=product.made_bytes // layout.dtype.itemsize)
    at_once = source.target.traits.registers // (8 * math.prod(depthwise.window.size))
    source.define(VALUE=made.value_type, UNROLL_ITEMS=unroll(max(at_once, 1)))
    source.include("separable")
    return made


def _define_elements(
    source: Source, kernel: Convolution, operand: Operand, product: ProductShape
) -> tuple[Array, Array]:
    """Reads a source whose padding is 0. Returns the weights and the bias."""
    kind = "uint" if product.tensor_cores else operand.value_type
    if product.gathered:
        loaded = f"narrow1({operand.load('p')})"
    else:
        loaded = (operand.load_words if product.tensor_cores else operand.load)("p", product.step)
    source.macro("SOURCE(p)", f"({loaded} - ({kernel.source_zero}))" if kernel.source_zero else loaded)
    source.define(TERM=kind, TERMS_VECTOR=vector(kind, product.step), PADDING=0)
    return plain_weights(kernel, source.target), kernel.bias


def _define_signed_bytes(
    source: Source, kernel: Convolution, operand: Operand, product: ProductShape
) -> tuple[Array, Array]:
    """Reads the source as signed bytes, padded with its zero point. Returns the weights and bias for that."""
    signed, count = SignedBytes.of(kernel), 1 if product.gathered else 4
    loaded = f"(uchar){operand.load('p')}" if product.gathered else operand.load_words("p", product.step)
    source.macro("SOURCE(p)", f"({loaded} ^ {signed.sign_bits(count)})")
    source.define(TERM="uint", TERMS_VECTOR=vector("uint", product.step), PADDING=signed.padding(count))
    source.define(WEIGHT_OFFSET=f"({signed.offset})", **{f"DOT_{source.target.traits.dot}".upper(): 1})
    source.include("dot")
    return signed.weights, signed.bias


def _define_terms(source: Source, weights: Array, product: ProductShape, packed: bool) -> None:
    terms = np.ascontiguousarray(weights).reshape(product.groups, product.columns, -1)
    terms = terms.view(np.int32) if packed else terms
    operand = source.operand(View.constant(padded(terms.transpose(0, 2, 1), (1, 1, 4))).tensor)
    source.macro("WEIGHTS(p)", operand.load_words("p", 4) if packed else operand.load("p", 4))


def _define_pieces(source: Source, weights: Array, product: ProductShape, line_taps: int) -> None:
    piece = product.step * 4 // weights.itemsize
    lines = padded(weights.reshape(product.columns, -1, line_taps * weights.shape[3]), (1, 1, piece))
    rows = padded(lines.reshape(product.columns, -1), (16, 4 * piece))
    operand = source.operand(View.constant(rows.reshape(len(rows), -1, 4 * piece).transpose(1, 0, 2)).tensor)
    source.macro("WEIGHTS(p)", operand.load_words("p", product.step))
    source.define(PIECE=piece, DEPTH=weights.shape[3], LINE_TAPS=line_taps)


def padded(array: Array, multiples: tuple[int, ...]) -> Array:
    pads = [(0, -size % multiple) for size, multiple in zip(array.shape, multiples)]
    return np.pad(array, pads) if any(after for _, after in pads) else array
