"""Layers that spread elements out, or slide a window over every axis."""

from collections.abc import Iterator

from armnnpy.compiler.ir.arithmetic import wrapped
from armnnpy.compiler.ir.expr import Op, accumulator, load
from armnnpy.compiler.ir.kernels import Fold, Kernel, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import DilateDescriptor, ReduceWindowDescriptor
from armnnpy.network import Tensor


@lowers(DilateDescriptor)
def dilate(descriptor: DilateDescriptor, output: Tensor, x: Tensor, value: Tensor) -> Iterator[Kernel]:
    return _dilated(descriptor, View.of(output), x, value)


@lowers(ReduceWindowDescriptor)
def reduce_window(descriptor: ReduceWindowDescriptor, output: Tensor, x: Tensor, initial: Tensor) -> Iterator[Kernel]:
    need(descriptor.operation.name in Fold.__members__ and x.dtype != "bool", "it has no logical windows")
    source, spread = View.of(x), descriptor.spreading.infer(x.info, initial.info)
    if spread.shape != x.shape or any(map(any, descriptor.pads)):
        source = View.temporary(spread.shape, x.dtype)
        yield from _dilated(descriptor.spreading, source, x, initial)
    steps = tuple(stride * step for stride, step in zip(source.strides * 2, descriptor.dilations + descriptor.strides))
    windows, kept = View(source.tensor, descriptor.window + output.shape, steps), (1,) * x.info.rank + output.shape
    fold, term = Fold[descriptor.operation.name], load(windows)
    op = {Fold.SUM: Op.ADD, Fold.PROD: Op.MUL, Fold.MAX: Op.MAX, Fold.MIN: Op.MIN}[fold]
    epilogue = wrapped(accumulator(term.type).apply(op, load(View.of(initial, ()).broadcast(kept))), x.dtype)
    yield Reduce(View.of(output, kept), epilogue, windows.shape, tuple(range(x.info.rank)), (Stage(fold, term),))


def _dilated(descriptor: DilateDescriptor, target: View, x: Tensor, value: Tensor) -> Iterator[Kernel]:
    yield copy(target, View.of(value, ()).broadcast(target.shape))
    source = View.of(x)
    for axis, (_, kept, at) in enumerate(descriptor.places(x.shape)):
        source, target = source.slice(axis, kept.start, len(kept)), target.slice(axis, at.start, len(at), at.step)
    yield copy(target, source)
