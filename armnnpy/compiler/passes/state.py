"""Keeps variables in place: an update writes only its slice, and readers use the variable's own memory."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from armnnpy.compiler.ir.control import Control, Point, new_counter
from armnnpy.compiler.ir.expr import Type, const, load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.compiler.ir.view import View, dense_strides
from armnnpy.compiler.passes.fusion import with_kernels
from armnnpy.layers import AssignVariableDescriptor, DynamicUpdateSliceDescriptor, ReadVariableDescriptor
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Tensor, Variable


def update_in_place(layers: Sequence[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
    """Where a variable is read, has slices updated and is assigned again, writes those slices straight into it.

    The assignment becomes a read of the result, which `forward_reads` can usually drop. This must come before fusion.
    """
    flow, steps = Dataflow(layers), {layer: step for step, layer in enumerate(layers)}
    users = _steps_by_variable(layers, lambda kernel: [*kernel.targets, *kernel.sources])
    replacements: dict[LoweredLayer, list[LoweredLayer]] = {}
    for assign in layers:
        if not isinstance(assign.descriptor, AssignVariableDescriptor):
            continue
        variable, result = assign.descriptor.variable, assign.operands[0]
        updates, source = list[LoweredLayer](), flow.producers.get(result)
        while source is not None and isinstance(source.descriptor, DynamicUpdateSliceDescriptor):
            if updates and (source.outputs[0] in needed or len(flow.consumers[source.outputs[0]]) > 1):
                break  # something else wants the value between two updates
            updates.append(source)
            source = flow.producers.get(source.operands[0])
        if source is None or not updates or source.descriptor != ReadVariableDescriptor(variable):
            continue
        if any(steps[source] < step < steps[assign] for step in users[variable]) or updates[0] in replacements:
            continue
        state = assign.kernels[0].output
        replacements |= {update: [_in_place(update, state.tensor)] for update in updates} | {assign: []}
        read = Map(View.of(result, state.shape), load(state))
        replacements[updates[0]].append(with_kernels(assign, [read], [result]))
    return [new for layer in layers for new in replacements.get(layer, [layer])]


def forward_reads(layers: Sequence[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
    """Drops each copy of a variable that nothing writes before the copy's last reader has run."""
    last_read = {tensor: step for step, layer in enumerate(layers) for tensor in layer.operands}
    writers = _steps_by_variable(layers, _written)
    homes: dict[Tensor, Tensor] = {}
    kept, dropped = list[LoweredLayer](), list[tuple[int, LoweredLayer]]()

    def rename(view: View) -> View:
        return dataclasses.replace(view, tensor=homes[view.tensor]) if view.tensor in homes else view

    for step, layer in enumerate(layers):
        state = _copied_state(layer)
        if state and state.variable and (value := layer.outputs[0]) not in needed:
            last = last_read.get(value, step)
            if not any(step < writer <= last for writer in writers[state.variable]):
                homes[value] = state
                dropped.append((len(kept), layer))
                continue
        if any(tensor in homes for tensor in layer.operands):
            layer = with_kernels(layer, [kernel.with_views(rename) for kernel in layer.kernels], layer.outputs)
        kept.append(layer)
    for place, layer in dropped if kept else ():
        kept[min(place, len(kept) - 1)].absorb(layer)
    return kept or list(layers)


def _in_place(update: LoweredLayer, state: Tensor) -> LoweredLayer:
    """The update as a write through an alias of the slice."""
    x, values, start = update.operands
    strides, offset, counter = dense_strides(x.shape), const(0, Type.LONG), new_counter()
    for axis, (size, limit) in enumerate(zip(values.shape, x.shape)):
        if size < limit:
            corner = load(View.of(start).slice(0, axis, 1).reshape(())).clamp(0, limit - size)
            offset += corner.cast(Type.LONG) * strides[axis]
    point = Point.at(View(state, (x.info.size, *values.shape), (1, *strides)), counter)
    kernels: list[Kernel] = [Map(counter, offset), point, Map(point.output, load(View.of(values)))]
    return with_kernels(update, kernels, [])


def _copied_state(layer: LoweredLayer) -> StateTensor | None:
    """The variable's memory, if all that the layer does is copy the whole of it."""
    kernel = layer.kernels[0]
    if len(layer.kernels) > 1 or not isinstance(kernel, Map) or layer.outputs != [kernel.output.tensor]:
        return None
    source = kernel.copied
    is_whole = source is not None and source.is_whole and kernel.output.is_whole
    return source.tensor if source and is_whole and isinstance(source.tensor, StateTensor) else None


def _written(kernel: Kernel) -> list[View]:
    """What the kernel may write, through an alias too."""
    if isinstance(kernel, Control):
        return [view for inner in kernel.inner for view in _written(inner)] + kernel.targets
    return [kernel.items] if isinstance(kernel, Point) else kernel.targets


def _steps_by_variable(
    layers: Sequence[LoweredLayer], views: Callable[[Kernel], list[View]]
) -> defaultdict[Variable, set[int]]:
    steps = defaultdict[Variable, set[int]](set)
    for step, layer in enumerate(layers):
        for view in (view for kernel in layer.kernels for view in views(kernel)):
            if isinstance(view.tensor, StateTensor) and view.tensor.variable:
                steps[view.tensor.variable].add(step)
    return steps
