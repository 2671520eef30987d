"""Layers that move elements without computing."""

from collections.abc import Iterator

from armnnpy.compiler.ir.arithmetic import round_away, stored
from armnnpy.compiler.ir.expr import Type, load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy, padded, walked
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import (
    BatchToSpaceNdDescriptor,
    ConcatDescriptor,
    DataLayout,
    FillDescriptor,
    PadDescriptor,
    PaddingMode,
    SpaceToBatchNdDescriptor,
    StackDescriptor,
)
from armnnpy.layers.common import Pads
from armnnpy.layers.movement import SplittingDescriptor
from armnnpy.layers.rearranging import RearrangingDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.network import Tensor
from armnnpy.quantization.multipliers import concatenation_line
from armnnpy.tensor import Shape


@lowers(ReshapingDescriptor)
def reshape(descriptor: ReshapingDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    yield copy(View.of(output), View.of(x, output.shape))


@lowers(RearrangingDescriptor)
def rearrange(descriptor: RearrangingDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    yield walked(output, x, descriptor.walk(x.shape))


@lowers(FillDescriptor)
def fill(descriptor: FillDescriptor, output: Tensor, value: Tensor) -> Iterator[Kernel]:
    yield copy(View.of(output), View.of(value, ()).broadcast(output.shape))


@lowers(PadDescriptor)
def pad(descriptor: PadDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    if descriptor.mode is PaddingMode.CONSTANT:
        yield from padded(View.of(output), View.of(x), descriptor.pads, descriptor.stored_value(output.info))
        return
    need(sum(map(any, descriptor.pads)) <= 3, "it mirrors at most three axes")
    pieces, skip = [(View.of(output), View.of(x))], descriptor.mode is PaddingMode.REFLECT
    for axis, ((before, after), size) in enumerate(zip(descriptor.pads, x.shape)):
        runs = (0, before, before - 1 + skip, -1), (before, size, 0, 1), (before + size, after, size - 1 - skip, -1)
        pieces = [
            (target.slice(axis, at, count), source.slice(axis, start, count, step))
            for target, source in pieces
            for at, count, start, step in runs
            if count
        ]
    yield from (copy(target, source) for target, source in pieces)


@lowers(ConcatDescriptor)
def concat(descriptor: ConcatDescriptor, output: Tensor, *parts: Tensor) -> Iterator[Kernel]:
    axis, start = descriptor.axis if parts[0].shape else 0, 0
    for part in parts:
        source = View.of(part, part.shape or (1,))
        value = load(source)
        if line := concatenation_line(part.info, output.info):
            steps = (value.cast(Type.FLOAT) * line[0] + line[1]).clamp(-(2**17), 2**17)
            value = stored(round_away(steps).cast(Type.INT), output.info)
        yield Map(View.of(output).slice(axis, start, source.shape[axis]), value)
        start += source.shape[axis]


@lowers(StackDescriptor)
def stack(descriptor: StackDescriptor, output: Tensor, *parts: Tensor) -> Iterator[Kernel]:
    for index, part in enumerate(parts):
        yield copy(View.of(output).slice(descriptor.axis, index, 1).reshape(part.shape), View.of(part))


@lowers(SplittingDescriptor)
def split(descriptor: SplittingDescriptor, outputs: Tensor | list[Tensor], x: Tensor) -> Iterator[Kernel]:
    listed = outputs if isinstance(outputs, list) else [outputs]
    for output, part in zip(listed, descriptor.parts(x.shape[descriptor.axis])):
        yield copy(View.of(output), View.of(x).slice(descriptor.axis, part.start, part.count).reshape(output.shape))


@lowers(SpaceToBatchNdDescriptor)
def space_to_batch(descriptor: SpaceToBatchNdDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    source = _channels_last(x, descriptor.layout)
    if any(map(any, descriptor.pads)):
        whole = View.temporary(_uncropped(source.shape, descriptor.pads), x.dtype)
        yield from padded(whole, source, ((0, 0), *descriptor.pads), output.info.zero_point)
        source = whole
    blocks = _by_phase(source, descriptor.block_shape)
    yield copy(_channels_last(output, descriptor.layout).reshape(blocks.shape), blocks)


@lowers(BatchToSpaceNdDescriptor)
def batch_to_space(descriptor: BatchToSpaceNdDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    target, cropped = _channels_last(output, descriptor.layout), any(map(any, descriptor.crops))
    whole = View.temporary(_uncropped(target.shape, descriptor.crops), x.dtype) if cropped else target
    blocks = _by_phase(whole, descriptor.block_shape)
    yield copy(blocks, _channels_last(x, descriptor.layout).reshape(blocks.shape))
    if cropped:
        for axis, (before, _) in enumerate(descriptor.crops, 1):
            whole = whole.slice(axis, before, target.shape[axis])
        yield copy(target, whole)


def _channels_last(tensor: Tensor, layout: DataLayout) -> View:
    return View.of(tensor).transpose(layout.to_nhwc(tuple(range(tensor.info.rank))))


def _uncropped(shape: Shape, pads: Pads) -> Shape:
    return (shape[0], *(size + sum(pair) for size, pair in zip(shape[1:], pads)), *shape[1 + len(pads) :])


def _by_phase(space: View, blocks: Shape) -> View:
    """[batch, space..., rest...] as [position within a block..., batch, blocks..., rest...]."""
    split = [part for size, block in zip(space.shape[1:], blocks) for part in (size // block, block)]
    view, end = space.reshape((space.shape[0], *split, *space.shape[1 + len(blocks) :])), 1 + len(split)
    return view.transpose((*range(2, end, 2), 0, *range(1, end, 2), *range(end, len(view.shape))))
