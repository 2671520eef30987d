"""Layers that read at positions which another tensor gives."""

import functools
import math
import operator
from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.expr import Expr, Type, load, lookup, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import index_within, position, walked
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    DynamicUpdateSliceDescriptor,
    EmbeddingLookupDescriptor,
    GatherDescriptor,
    GatherNdDescriptor,
    MatrixDiagDescriptor,
    MatrixSetDiagDescriptor,
    OneHotDescriptor,
    ReverseSequenceDescriptor,
)
from armnnpy.network import Tensor
from armnnpy.tensor import Array


@lowers(GatherDescriptor)
def gather(descriptor: GatherDescriptor, output: Tensor, x: Tensor, indices: Tensor) -> Iterator[Kernel]:
    if indices.data is not None and (walk := descriptor.walk(x.shape, indices.data)):
        yield walked(output, x, walk)
        return
    batch, outer, size, inner = extents = descriptor.extents(x.shape, indices.shape)
    shape = batch, outer, indices.info.size // batch, inner
    index = index_within(View.of(indices, (batch, 1, shape[2], 1)).broadcast(shape), size)
    yield Map(View.of(output, shape), load(View.of(x, extents).slice(2, 0, shape[2], 0), index * inner))


@lowers(GatherNdDescriptor)
def gather_nd(descriptor: GatherNdDescriptor, output: Tensor, x: Tensor, indices: Tensor) -> Iterator[Kernel]:
    depth, strides = indices.shape[-1], View.of(x).strides
    shape = indices.info.size // depth, math.prod(x.shape[depth:])
    columns = (View.of(indices, (shape[0], depth)).slice(1, axis, 1).broadcast(shape) for axis in range(depth))
    offsets = [index_within(column, size) * stride for column, size, stride in zip(columns, x.shape, strides)]
    yield Map(View.of(output, shape), load(View(x, shape, (0, 1)), functools.reduce(operator.add, offsets)))


@lowers(OneHotDescriptor)
def one_hot(descriptor: OneHotDescriptor, output: Tensor, indices: Tensor, on: Tensor, off: Tensor) -> Iterator[Kernel]:
    axis = descriptor.axis % output.info.rank
    shape = math.prod(indices.shape[:axis]), descriptor.depth, math.prod(indices.shape[axis:])
    index = load(View.of(indices, (shape[0], 1, shape[2])).broadcast(shape))
    hot, cold = (load(View.of(value, ()).broadcast(shape)) for value in (on, off))
    yield Map(View.of(output, shape), select(index.equals(position(1, shape).cast(index.type)), hot, cold))


@lowers(EmbeddingLookupDescriptor)
def embedding_lookup(
    descriptor: EmbeddingLookupDescriptor, output: Tensor, table: Tensor, ids: Tensor
) -> Iterator[Kernel]:
    assert table.info.quantization is not None
    shape = ids.info.size, math.prod(table.shape[1:])
    row = index_within(View.of(ids, (shape[0], 1)).broadcast(shape), table.shape[0])

    def of_row(values: Array) -> Expr | float:
        return values[0].item() if np.all(values == values[0]) else lookup(values, row, shape)

    scales, zeros = table.info.quantization.arrays()
    steps = load(View(table, shape, (0, 1)), row * shape[1]) - of_row(zeros.astype(np.int32))
    yield Map(View.of(output, shape), steps.cast(Type.FLOAT) * of_row(scales.astype(np.float32)))


@lowers(ReverseSequenceDescriptor)
def reverse_sequence(
    descriptor: ReverseSequenceDescriptor, output: Tensor, x: Tensor, lengths: Tensor
) -> Iterator[Kernel]:
    source, rank = View.of(x), x.info.rank
    axis, batch_axis = descriptor.sequence_axis % rank, descriptor.batch_axis % rank
    by_batch = View.of(lengths, lengths.shape + (1,) * (rank - 1 - batch_axis))
    length = index_within(by_batch.broadcast(x.shape), x.shape[axis] + 1)
    step = position(axis, x.shape)
    offset = select(step < length, length - 1 - step, step) * source.strides[axis]
    yield Map(View.of(output), load(source.slice(axis, 0, x.shape[axis], 0), offset))


@lowers(DynamicUpdateSliceDescriptor)
def update_slice(
    descriptor: DynamicUpdateSliceDescriptor, output: Tensor, x: Tensor, update: Tensor, start: Tensor
) -> Iterator[Kernel]:
    source, inside, offsets = View.of(update), [], []
    for axis, (size, limit) in enumerate(zip(update.shape, x.shape)):
        if size < limit:
            corner = load(View.of(start).slice(0, axis, 1).broadcast(x.shape)).clamp(0, limit - size).cast(Type.INT)
            step = position(axis, x.shape) - corner
            nearest = step.clamp(0, size - 1)
            inside.append(nearest.equals(step))
            if size > 1:
                offsets.append(nearest * source.strides[axis])
            source = source.slice(axis, 0, limit, 0)
    value = load(source, functools.reduce(operator.add, offsets) if offsets else None)
    if inside:
        value = select(functools.reduce(operator.and_, inside), value, load(View.of(x)))
    yield Map(View.of(output), value)


@lowers(MatrixDiagDescriptor, MatrixSetDiagDescriptor)
def diagonal(descriptor: Descriptor, output: Tensor, *inputs: Tensor) -> Iterator[Kernel]:
    *others, values = inputs
    shape, (rows, columns) = output.shape, output.shape[-2:]
    spread = View.of(values, (*shape[:-2], rows, 1) if rows <= columns else (*shape[:-2], 1, columns)).broadcast(shape)
    on_diagonal = position(len(shape) - 2, shape).equals(position(len(shape) - 1, shape))
    yield Map(View.of(output), select(on_diagonal, load(spread), load(View.of(others[0])) if others else 0))
