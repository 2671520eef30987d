"""WHILE, IF and CASE, whose networks become the blocks of one kernel."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from armnnpy.compiler.ir.control import Block, Point, Switch, While, new_counter
from armnnpy.compiler.ir.expr import Type, const, load, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy, index_within
from armnnpy.compiler.lowering.lower import as_lowered, need_addressable
from armnnpy.compiler.passes.fusion import whole_copy_source, with_kernels
from armnnpy.layers.control import IfDescriptor, InlinedLayer, SetItemDescriptor, WhileDescriptor
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Layer, Network, Tensor


class Compiler(Protocol):
    """A backend's own treatment of the inner layers."""

    def lowered(self, layer: Layer) -> LoweredLayer: ...

    def optimized(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]: ...


class _ItemWrite(NamedTuple):
    """A round's one change to a list. It is made in place, once the round has read all that it needs."""

    position: Tensor
    item: Tensor
    layers: list[Layer]
    """The SetItem layer that it replaces, and the copies from there to the body's output."""


def lower_inlined(layer: InlinedLayer, compiler: Compiler) -> LoweredLayer:
    need_addressable([*layer.operands, *(tensor for network in layer.networks for tensor in network.outputs)])
    kernels = _loop if isinstance(layer.descriptor, WhileDescriptor) else _branches
    return as_lowered(layer, kernels(layer, compiler))


def _branches(layer: InlinedLayer, compiler: Compiler) -> Iterator[Kernel]:
    selector, *operands = layer.operands
    points = {position: _whole(tensor) for position, tensor in enumerate(operands) if not tensor.is_constant}
    yield from points.values()
    blocks = []
    for branch in layer.networks:
        homes = {branch.inputs[position]: point.output.tensor for position, point in points.items()}
        results = [homes.get(branch.outputs[position], branch.outputs[position]) for position in layer.positions]
        copies = map(_copy, layer.outputs, results)
        blocks.append((*_block(branch.layers, homes, results, compiler), *copies))
    value, last = load(View.of(selector, ())).cast(Type.LONG), len(blocks) - 1
    if isinstance(layer.descriptor, IfDescriptor):
        number = value.equals(0).cast(Type.LONG)
    else:
        number = select(value >= 0, value.clamp(0, last), last)
    yield Switch(new_counter(), number, tuple(blocks))


def _loop(layer: InlinedLayer, compiler: Compiler) -> Iterator[Kernel]:
    assert isinstance(layer.descriptor, WhileDescriptor)
    (condition, body), values = layer.networks, list(layer.operands)
    for position, given in enumerate(layer.operands):
        if position in layer.descriptor.changing:
            values[position] = Tensor(given.info)
            yield _copy(values[position], given)
        elif not given.is_constant:
            yield (point := _whole(given))
            values[position] = point.output.tensor
    homes = {tensor: value for network in layer.networks for tensor, value in zip(network.inputs, values)}
    verdict = homes.get(condition.outputs[0], condition.outputs[0])
    blocks = (
        _block(condition.layers, homes, [verdict], compiler),
        tuple(_round(body, layer.descriptor.changing, homes, compiler)),
    )
    yield While(new_counter(), const(0, Type.LONG), blocks, View.of(verdict, ()))
    yield from (_copy(output, values[position]) for output, position in zip(layer.outputs, layer.positions))


def _round(body: Network, changing: list[int], homes: Mapping[Tensor, Tensor], compiler: Compiler) -> Iterator[Kernel]:
    """The body's kernels, and then those that make its results the next round's values."""
    values, flow = {position: homes[body.inputs[position]] for position in changing}, Dataflow(body.layers)
    writes = {at: write for at in changing if (write := _item_write(body, at, flow, compiler.lowered))}
    replaced = {layer for write in writes.values() for layer in write.layers}

    def home(tensor: Tensor) -> Tensor:
        return homes.get(tensor, tensor)

    results = {at: home(writes[at].item if at in writes else body.outputs[at]) for at in changing}
    needed = [*results.values(), *(home(write.position) for write in writes.values())]
    yield from _block([layer for layer in body.layers if layer not in replaced], homes, needed, compiler)
    # Whatever is read from the values is saved before the first of them changes.
    targets = {at: View.of(value) for at, value in values.items()}
    for at, write in writes.items():
        index, items = new_counter(), targets[at]
        yield Map(index, index_within(View.of(home(write.position), ()), items.shape[0]).cast(Type.LONG))
        yield (point := Point.at(items, index))
        targets[at] = point.output
    for at, result in results.items():
        if result in values.values():
            results[at] = Tensor(result.info)
            yield _copy(results[at], result)
    yield from (copy(targets[at], View.of(result, targets[at].shape)) for at, result in results.items())


def _item_write(body: Network, at: int, flow: Dataflow, lowered: Callable[[Layer], LoweredLayer]) -> _ItemWrite | None:
    """How the body changes its value at this position, if it only sets one item and does not read the new list."""
    tensor, layers = body.outputs[at], list[Layer]()
    while tensor in flow.producers:
        uses = len(flow.consumers.get(tensor, ())) + body.outputs.count(tensor)
        layers.append(layer := flow.producers[tensor])
        if uses > 1:
            return None
        if isinstance(layer.descriptor, SetItemDescriptor):
            items, position, item = layer.operands
            return _ItemWrite(position, item, layers) if items is body.inputs[at] else None
        if (source := whole_copy_source(lowered(layer))) is None:
            return None
        tensor = source
    return None


def _block(
    layers: Sequence[Layer], homes: Mapping[Tensor, Tensor], needed: Collection[Tensor], compiler: Compiler
) -> Block:
    """The kernels of inner layers, which read these homes in place of their network's inputs."""

    def rehomed(view: View) -> View:
        return replace(view, tensor=homes[view.tensor]) if view.tensor in homes else view

    moved = [
        with_kernels(layer, [kernel.with_views(rehomed) for kernel in layer.kernels], layer.outputs)
        for layer in map(compiler.lowered, layers)
    ]
    return tuple(kernel for layer in compiler.optimized(moved, needed) for kernel in layer.kernels)


def _whole(tensor: Tensor) -> Point:
    """An alias of an operand, through which inner kernels read it wherever later passes put it."""
    return Point.at(View.of(tensor, (1, *tensor.shape)), View.constant(0, "int64"))


def _copy(target: Tensor, source: Tensor) -> Map:
    return copy(View.of(target), View.of(source, target.shape))
