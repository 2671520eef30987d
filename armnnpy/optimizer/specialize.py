"""Copies a network at fixed input shapes, folding whatever then no longer depends on the inputs."""

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from armnnpy.backends import registry
from armnnpy.descriptor import LateDescriptor
from armnnpy.errors import LayerValidationError
from armnnpy.layers import BatchMatMulDescriptor, SoftmaxDescriptor, TransposeDescriptor
from armnnpy.layers.control import BranchingDescriptor, WhileDescriptor
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import check_sizes, is_dynamic, resolve
from armnnpy.network import Layer, Network, Tensor
from armnnpy.optimizer.loops import as_set_item
from armnnpy.optimizer.shape_arithmetic import ShapeArithmetic
from armnnpy.options import Limits
from armnnpy.sizes import blaming, has_sizes, is_fixed, typical
from armnnpy.tensor import Array, Shape, TensorInfo

Known: TypeAlias = dict[tuple[Network, tuple[Shape, ...]], list[Shape] | None]
"""The output shapes of the subnetworks seen so far, or None where they are not static."""

# Folding may make this many bytes, plus a multiple of the model's own constants. Later layers are left to the run,
# so that a few bytes of file cannot fill the memory before the plan's needs are known.
_FOLDING_BYTES, _FOLDING_GROWTH = 256 << 20, 8
_ALWAYS_FOLDED_BYTES = 1 << 10
_ATTENTION_STEPS = (
    BatchMatMulDescriptor,
    ElementwiseDescriptor,
    ReshapingDescriptor,
    SoftmaxDescriptor,
    TransposeDescriptor,
)


def specialize(network: Network, shapes: Sequence[Shape], limits: Limits, known: Known | None = None) -> Network:
    """A copy of the network at these input shapes, with constants folded as its shapes are inferred."""
    network.require_runnable()
    limits.check("layers", len(network.layers), "model")
    copy, copies = Network(network.name), dict[Tensor, Tensor]()
    for tensor, shape in zip(network.inputs, shapes):
        info = TensorInfo(shape, tensor.dtype, tensor.info.quantization)
        limits.check_tensor(info, f"input {tensor.name!r}")
        copy.inputs.append(copies.setdefault(tensor, Tensor(info, tensor.name, index=tensor.index)))
    stored = _constant_bytes(network)
    limits.check("total_bytes", stored, "model")
    room = min(_FOLDING_BYTES + _FOLDING_GROWTH * stored, limits.total_bytes)
    producers: dict[Tensor, Layer] = {}
    known, arithmetic = {} if known is None else known, ShapeArithmetic()
    for source in network.layers:
        with blaming(source):
            inputs = [tensor and copies.get(tensor, tensor) for tensor in source.inputs]
            bound = arithmetic.bind(dataclasses.replace(source, inputs=inputs))
            layer = resolve(bound, bound.inputs)
            if is_dynamic(layer) and (simpler := as_set_item(layer, producers)):
                layer = resolve(simpler, simpler.inputs)
            if layer.descriptor.subnetworks:
                _look_inside(layer, limits, known)
            producers.update(dict.fromkeys(layer.outputs, layer))
            if not _may_vanish(layer, limits):
                check_sizes(layer, limits)
            copies.update(zip(source.outputs, layer.outputs))
            if arithmetic.fold(layer):
                continue
            size = sum(tensor.info.nbytes for tensor in layer.outputs)
            is_foldable = is_fixed(size) and size <= max(room, _ALWAYS_FOLDED_BYTES) and not has_sizes(layer.descriptor)
            values = _constant_outputs(layer, limits) if is_foldable else None
        if values is None:
            copy.layers.append(layer)
            continue
        for tensor, value in zip(layer.outputs, values):
            tensor.data = np.asarray(value, tensor.dtype, order="C")
            tensor.info = TensorInfo(value.shape, tensor.dtype, tensor.info.quantization)
            limits.check_tensor(tensor.info, layer)
            room -= value.nbytes
    copy.outputs = [copies.get(tensor, tensor) for tensor in network.outputs]
    copy.layers[:0] = arithmetic.layers_for([*(t for layer in copy.layers for t in layer.operands), *copy.outputs])
    return copy


def peak_bytes(network: Network) -> int:
    """The most that a specialized network's tensors take at one time, constants included."""
    steps = len(network.layers)
    last_read = {tensor: step for step, layer in enumerate(network.layers) for tensor in layer.operands}
    last_read |= dict.fromkeys(network.outputs, steps)
    changes = [0] * (steps + 2)
    for step, layer in enumerate(network.layers):
        for tensor in layer.outputs:
            changes[step] += tensor.info.nbytes
            changes[last_read.get(tensor, step) + 1] -= tensor.info.nbytes
    inputs = sum(tensor.info.nbytes for tensor in network.inputs)
    return _constant_bytes(network) + inputs + max(itertools.accumulate(changes), key=typical)


def _may_vanish(layer: Layer, limits: Limits) -> bool:
    """Whether the layer could be a step of attention, whose scores are never stored. The planner checks its sizes."""
    is_computed = any(not tensor.is_constant and tensor.info.size != 0 for tensor in layer.operands)
    return is_computed and isinstance(layer.descriptor, _ATTENTION_STEPS) and layer.outputs[0].info.rank <= limits.rank


def _constant_bytes(network: Network) -> int:
    return sum(tensor.data.nbytes for tensor in network.tensors() if tensor.data is not None)


def _look_inside(layer: Layer, limits: Limits, known: Known) -> None:
    """Makes the outputs of a loop or a branch static, if every way through it gives them the same shapes."""
    if not all(tensor.info.is_static for tensor in layer.operands):
        return
    descriptor, given = layer.descriptor, [tensor.shape for tensor in layer.operands]
    if isinstance(descriptor, WhileDescriptor):
        first = _output_shapes(descriptor.body, given, limits, known)
        if first is not None and _output_shapes(descriptor.body, first, limits, known) not in (first, None):
            layer.descriptor = descriptor.growing
        ways = [given, first]
    elif isinstance(descriptor, BranchingDescriptor):
        selector, branches = layer.operands[0].data, descriptor.subnetworks
        branches = branches if selector is None else [branches[descriptor.choose(selector.item())]]
        ways = [_output_shapes(branch, given[1:], limits, known) for branch in branches]
    else:
        return
    if ways[0] is not None and all(way == ways[0] for way in ways):
        for tensor, shape in zip(layer.outputs, ways[0]):
            tensor.info = tensor.info.with_shape(shape)


def _output_shapes(network: Network, shapes: list[Shape], limits: Limits, known: Known) -> list[Shape] | None:
    key = network, tuple(shapes)
    if key not in known:
        known[key] = None
        limits.check("layers", len(known), "model")
        # A branch may be invalid for these shapes and never be taken. If it is taken, its own plan says why.
        with contextlib.suppress(LayerValidationError):
            outputs = specialize(network, shapes, limits, known).outputs
            known[key] = [t.shape for t in outputs] if all(t.info.is_static for t in outputs) else None
    return known[key]


def _constant_outputs(layer: Layer, limits: Limits) -> list[Array] | None:
    descriptor = layer.descriptor
    if descriptor.has_state or descriptor.subnetworks or isinstance(descriptor, LateDescriptor):
        return None
    if not all(tensor.info.is_static for tensor in layer.operands):
        return None
    values = descriptor.fold([tensor.info for tensor in layer.operands])
    if values is None and all(tensor.is_constant or not tensor.info.size for tensor in layer.operands):
        return registry.evaluate(dataclasses.replace(layer, inputs=list(map(_with_data, layer.inputs))), limits)
    return values


def _with_data(tensor: Tensor | None) -> Tensor | None:
    """The tensor as a constant if it is empty, since it then has only one possible value."""
    if tensor is None or tensor.is_constant:
        return tensor
    return dataclasses.replace(tensor, data=np.empty(tensor.shape, tensor.dtype))
