"""Making a loop's kernels find their own operands from the number of the round, so that they are bound only once."""

import dataclasses
from collections.abc import Iterator

from armnnpy.compiler.ir.control import For, Point
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.unroll import one_round
from armnnpy.network import Tensor
from armnnpy.sizes import loop_round


def with_indexed_loops(layer: LoweredLayer) -> LoweredLayer:
    """The layer, with loops that have neither aliases nor carried values. Their views' offsets depend on the round."""
    if not any(isinstance(kernel, For) for kernel in layer.kernels):
        return layer
    kernels = [part for each in layer.kernels for part in (_indexed(each) if isinstance(each, For) else [each])]
    return dataclasses.replace(layer, kernels=kernels)


def _indexed(loop: For) -> Iterator[Kernel]:
    """The loop with the round in its views' offsets, between copies of its carried values in and out.

    Each carried value gets a table, since swapping two buffers would mean binding them again. Round `n` reads row `n`
    and writes row `n + 1`, so the first row is the initial value and the last is the result.
    """
    walked = [kernel.items for kernel in loop.inner if isinstance(kernel, Point)]
    walked += [carry.current for carry in loop.carried]
    number = loop_round(loop.count, *(size for view in walked for size in (*view.tensor.shape, view.offset)))
    homes: dict[Tensor, View] = {}
    afterwards = []
    for current, following in loop.carried:
        rows = View.temporary((loop.count + 1, current.size), current.dtype)
        value = current.reshape((1, current.size))
        homes |= {current.tensor: rows.slice(0, number, 1), following.tensor: rows.slice(0, number + 1, 1)}
        afterwards.append(Map(value, load(rows.slice(0, loop.count, 1))))
        yield Map(rows.slice(0, 0, 1), load(value))
    yield dataclasses.replace(loop, blocks=(tuple(one_round(loop, number, homes)),), carried=())
    yield from afterwards
