"""Float rows times a constant matrix of integers, and rows that are read from one."""

from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded, per_channel
from armnnpy.compiler.ir.expr import Expr, Type, accumulator, load, substitute
from armnnpy.compiler.ir.kernels import DynamicRangeProduct, Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import index_within
from armnnpy.compiler.lowering.hybrid import quantize_by_range
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.products import Filters, pointwise
from armnnpy.layers.common import Clamp
from armnnpy.layers.packed import PackedEmbeddingLookupDescriptor, PackedFullyConnectedDescriptor
from armnnpy.network import Tensor
from armnnpy.quantization.matrices import QuantizedMatrix

_MOST_DEPTH = 1 << 16
"""The longest block whose sum of products of bytes always fits 32 bits."""


@lowers(PackedFullyConnectedDescriptor)
def packed_fully_connected(
    descriptor: PackedFullyConnectedDescriptor,
    output: Tensor,
    x: Tensor,
    values: Tensor,
    scales: Tensor,
    bias: Tensor | None = None,
) -> Iterator[Kernel]:
    need(values.is_constant and scales.is_constant, "its weights must be constants")
    weights = QuantizedMatrix(np.asarray(values.data), descriptor.bits, np.asarray(scales.data))
    return dynamic_range_product(output, View.of(x), weights, bias, descriptor.asymmetric_inputs, descriptor.activation)


def dynamic_range_product(
    output: Tensor, x: View, weights: QuantizedMatrix, bias: Tensor | None, asymmetric: bool, activation: Clamp
) -> Iterator[Kernel]:
    """`x` is dense, and is read as rows."""
    rows = x.size // weights.depth
    shape, total = (rows, weights.rows), accumulator(Type.FLOAT)
    if bias is not None and bias.data is not None:
        total += per_channel(bias.data, np.float32, shape)
    elif bias is not None:
        total += load(View.of(bias, shape[1:]).broadcast(shape))
    source, epilogue = x.reshape((rows, weights.depth)), bounded(total, output.info, activation)
    kernel = DynamicRangeProduct(View.of(output, shape), epilogue, source, weights, asymmetric)
    size = weights.depth // weights.blocks
    is_regular = size <= _MOST_DEPTH and (weights.blocks == 1 or size % DynamicRangeProduct.BLOCK_MULTIPLE == 0)
    yield from [kernel] if is_regular else as_convolution(kernel)


def as_convolution(kernel: DynamicRangeProduct) -> Iterator[Kernel]:
    """The same product over widened weights: int8 with a scale for each row, and otherwise float32."""
    rows, weights = kernel.source.shape[0], kernel.weights
    kernel = kernel.with_views(lambda view: view.reshape((1, 1, *view.shape)))

    def finish(total: Expr) -> Expr:
        return substitute(kernel.epilogue, accumulator(Type.FLOAT), total)

    is_blockwise = weights.blocks > 1
    quantized = yield from quantize_by_range(kernel.source, (3,), kernel.asymmetric, centred=is_blockwise)
    if not is_blockwise:
        filters = Filters(weights.integers()[:, None, None], scales=weights.scales)
        yield from filters.kernels(kernel.output, quantized, pointwise((1, rows)), finish)
        return
    rounded = View.temporary(kernel.source.shape, "float32")
    yield Map(rounded, load(quantized.steps).cast(Type.FLOAT) * load(quantized.scale.broadcast(rounded.shape)))
    yield from Filters(weights.real()[:, None, None]).kernels(kernel.output, rounded, pointwise((1, rows)), finish)


@lowers(PackedEmbeddingLookupDescriptor)
def packed_embedding_lookup(
    descriptor: PackedEmbeddingLookupDescriptor, output: Tensor, values: Tensor, scales: Tensor, ids: Tensor
) -> Iterator[Kernel]:
    (rows, row_bytes), blocks, bits = values.shape, scales.shape[1], descriptor.bits
    shape, fields = (ids.info.size, blocks, row_bytes // blocks), 8 // bits
    row = index_within(View.of(ids, (shape[0], 1, 1)).broadcast(shape), rows)
    byte = load(View(values, shape, (0, shape[2], 1)), row * row_bytes)
    scale = load(View(scales, shape, (0, 1, 0)), row * blocks)
    for field in range(fields):
        unsigned = (byte >> (bits * field)) & (2**bits - 1)
        integer = unsigned - ((unsigned & 2 ** (bits - 1)) << 1)
        target = View.of(output, (*shape[:2], shape[2] * fields)).slice(2, field, shape[2], fields)
        yield Map(target, integer.cast(Type.FLOAT) * scale)
