"""Merging the kernels of neighbouring layers. Results do not change."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence

from armnnpy.compiler.ir.expr import Expr, Load, loads_in, nodes, transform
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor, tensors_read, tensors_written
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.tables import as_table, is_lookup
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Layer, Tensor

_MOST_NODES = 128
_MOST_SOURCES = 16


def drop_reshapes(layers: Sequence[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
    """Where a layer only copies a whole tensor, one of the two tensors takes the place of both."""
    producers = Dataflow(layers).producers
    renamed: dict[Tensor, Tensor] = {}
    kept: list[LoweredLayer] = []
    hosts: dict[Tensor, list[Layer]] = {}

    def final(tensor: Tensor) -> Tensor:
        while tensor in renamed:
            tensor = renamed[tensor]
        return tensor

    read = {view.tensor for layer in layers for kernel in layer.kernels for view in kernel.sources}
    for layer in layers:
        source = whole_copy_source(layer)
        if source is not None:
            source, target = final(source), layer.outputs[0]
            if target not in needed and target in read:
                renamed[target] = source
                hosts.setdefault(source, []).append(layer)
                continue
            if source in producers and source not in needed:
                renamed[source], producers[target] = target, producers[source]
                hosts[target] = [*hosts.pop(source, []), layer]
                continue
        kept.append(layer)

    def rename(view: View) -> View:
        return dataclasses.replace(view, tensor=final(view.tensor)) if view.tensor in renamed else view

    result = []
    for layer in kept:
        touched = any(tensor in renamed for tensor in (*layer.operands, *layer.outputs))
        kernels = [kernel.with_views(rename) for kernel in layer.kernels] if touched else layer.kernels
        layer = with_kernels(layer, kernels, [final(tensor) for tensor in layer.outputs])
        for tensor in (*layer.outputs, *layer.operands):
            for dropped in hosts.pop(tensor, ()):
                layer.absorb(dropped)
        result.append(layer)
    return result


def fuse_epilogues(
    layers: Sequence[LoweredLayer], needed: Collection[Tensor], accepts: Callable[[Kernel], bool]
) -> list[LoweredLayer]:
    """Moves each elementwise layer into the epilogue of the kernel that makes its input, if nothing else reads that."""
    flow = Dataflow(layers)
    steps: dict[LoweredLayer, int] = {}

    def candidates(layer: LoweredLayer) -> Iterator[tuple[LoweredLayer, Kernel]]:
        private = [tensor for tensor in layer.operands if flow.has_one_consumer(tensor) and tensor not in needed]
        producers = [flow.producers[tensor] for tensor in private if tensor in flow.producers]
        for producer in sorted(producers, key=steps.__getitem__, reverse=True):
            kernel = _fused(producer, layer)
            if kernel is not None and accepts(kernel):
                yield producer, kernel

    for step, layer in enumerate(layers):
        # Each merge can leave another tensor with one reader, as `x * sigmoid(x)` does.
        while pair := next(candidates(layer), None):
            producer, kernel = pair
            # The merged layer runs at the consumer's step, where the other operands are ready.
            del steps[producer]
            merged = with_kernels(producer, [*producer.kernels[:-1], kernel], layer.outputs)
            merged.absorb(layer)
            flow.unlink(producer)
            flow.unlink(layer)
            flow.link(merged)
            layer = merged
        steps[layer] = step
    return list(steps)


def with_kernels(layer: LoweredLayer, kernels: list[Kernel], outputs: list[Tensor]) -> LoweredLayer:
    """A copy of the layer that runs these kernels, and so reads what they read. Its constants stay listed."""
    read = [tensor for tensor in tensors_read(kernels) if not isinstance(tensor, StateTensor)]
    constants = [tensor for tensor in layer.operands if tensor.is_constant]
    return dataclasses.replace(layer, inputs=[*read[:1], *constants, *read[1:]], outputs=outputs, kernels=kernels)


def touches_state(layer: LoweredLayer) -> bool:
    return any(isinstance(view.tensor, StateTensor) for k in layer.kernels for view in (*k.targets, *k.sources))


def whole_copy_source(layer: LoweredLayer) -> Tensor | None:
    """The tensor that the layer copies, if that is all that it does."""
    kernel = layer.kernels[0] if len(layer.kernels) == 1 else None
    source = kernel.copied if isinstance(kernel, Map) and kernel.output.is_whole else None
    if source is None or not source.is_whole or source.tensor.is_constant or touches_state(layer):
        return None
    return source.tensor


def _fused(producer: LoweredLayer, consumer: LoweredLayer) -> Kernel | None:
    if len(consumer.kernels) != 1 or len(producer.outputs) != 1 or touches_state(producer) or touches_state(consumer):
        return None
    first, second, between = producer.kernels[-1], consumer.kernels[0], producer.outputs[0]
    if not isinstance(second, Map) or first.output.tensor is not between or not first.output.is_whole:
        return None
    if between in tensors_written(producer.kernels[:-1]):
        return None
    loads = [node for node in loads_in([second.epilogue]) if node.view.tensor is between]
    if not loads or any(node.args or not node.view.is_whole for node in loads):
        return None
    if between.dtype == "float16":  # its rounding is part of the result
        return None
    if any(view.try_reshape(first.output.shape) is None for view in (second.output, *second.sources)):
        return None
    second = second.with_views(lambda view: view.reshape(first.output.shape))

    def substitute(node: Expr) -> Expr:
        return first.epilogue if isinstance(node, Load) and node.view.tensor is between else node

    kernel = dataclasses.replace(first, output=second.output, epilogue=transform(second.epilogue, substitute))
    if any(map(is_lookup, nodes([kernel.epilogue]))):  # one table can replace the look-up and the steps around it
        kernel = as_table(kernel) or kernel
    return kernel if len(nodes([kernel.epilogue])) <= _MOST_NODES and len(kernel.sources) <= _MOST_SOURCES else None
