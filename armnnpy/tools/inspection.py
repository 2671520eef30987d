"""What a model is, and where each of its layers would run."""

import contextlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from armnnpy.backends import registry
from armnnpy.backends.memory_plan import Block, plan_memory
from armnnpy.errors import ArmnnWarning, LayerValidationError, ParseError, UnsupportedError
from armnnpy.layers.control import InlinedLayer, with_inner_layers
from armnnpy.metadata import Metadata
from armnnpy.network import Layer, Network, Signature
from armnnpy.optimizer import Plan, Planner
from armnnpy.optimizer.input_shapes import first_shapes, with_open_axes
from armnnpy.options import Options
from armnnpy.parsers import ModelSource, parse
from armnnpy.profiling import cost
from armnnpy.runtime.bindings import Binding, binding_of
from armnnpy.runtime.parts import partition
from armnnpy.tensor import Shape
from armnnpy.tools.graphviz import to_dot
from armnnpy.tools.open_axes import axes_planned_per_size
from armnnpy.tools.plain import plain
from armnnpy.utils.text import counted

_ALIGNMENT = 64


@dataclass(frozen=True)
class LayerReport:
    """A layer as its backend is given it. `declined` holds the reason of each backend that was preferred."""

    layer: str
    type: str
    backend: str
    declined: dict[str, str]
    outputs: list[str]
    multiply_adds: int
    fused_into: str | None
    """The layer whose workload also does this one's work."""
    network: str
    """The signature or subgraph that it is in; empty for the main network."""
    tensors: tuple[str, ...] = ()
    """The file's names for its outputs, which `load(..., outputs=)` takes."""


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found. The totals are for one run of the main network, without its subgraphs."""

    inputs: list[Binding]
    outputs: list[Binding]
    signatures: dict[str, dict[str, dict[str, Binding]]]
    multiply_adds: int
    weight_bytes: int
    activation_bytes: int
    """What the tensors between layers need when those that are never alive together share memory."""
    layers: list[LayerReport]
    metadata: Metadata
    _plans: dict[str, Plan] = field(repr=False)
    planned_per_size: dict[str, str] = field(default_factory=dict)
    """The dynamic axes that need a new plan at each size, such as "image[1]", each with the layer and the reason."""

    def as_dict(self) -> dict[str, Any]:
        about = {**vars(self.metadata), "files": list(self.metadata.files)}
        return plain({**{name: value for name, value in vars(self).items() if name != "_plans"}, "metadata": about})

    def as_dot(self) -> str:
        """The graph in Graphviz's language, coloured by backend."""
        return to_dot(self._plans)


def inspect(
    source: ModelSource | Network,
    backends: str | Iterable[str] | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    **options: Any,
) -> Inspection:
    """Plans the model without compiling or running it. The arguments are those of `armnnpy.load`.

    Layers that no listed backend takes are shown on CpuRef, with a warning, where `load` would refuse the model.
    """
    settings = Options(**options)
    network = source if isinstance(source, Network) else parse(source, settings.limits)
    network, (shapes, _) = with_open_axes(network, first_shapes(network, input_shapes or {}))
    listed, per_size = registry.preference_list(backends), dict[str, str]()

    def plan_on(ids: list[str]) -> tuple[dict[Network, Plan], dict[Network, str]]:
        with contextlib.closing(Planner(ids, settings)) as planner:
            planned = _plan_all(network, shapes, planner)
            per_size.update(axes_planned_per_size(network, shapes, planner))
            return planned

    try:
        plans, names = plan_on(listed)
    except UnsupportedError:
        plans, names = plan_on([*listed, registry.REFERENCE])
    layers = [report for inner, name in names.items() for report in _layer_reports(plans[inner], name)]
    if refused := sum(layer.backend not in listed for layer in layers):
        message = (
            f"No listed backend takes {counted(refused, 'layer')}, shown on CpuRef. List it too to load the model."
        )
        warnings.warn(message, ArmnnWarning, stacklevel=2)
    plan = plans[network]
    inputs, outputs = _bindings(network, plan)
    signatures = {key: _named_bindings(signature, plans) for key, signature in network.signatures.items()}
    constants = {tensor for layer, _ in plan.assigned for tensor in layer.operands if tensor.is_constant}
    return Inspection(
        inputs,
        outputs,
        signatures,
        sum(cost.multiply_adds(layer) for layer, _ in plan.assigned),
        sum(tensor.info.nbytes for tensor in constants),
        _activation_bytes(plan),
        layers,
        _metadata(network),
        {name: plans[inner] for inner, name in names.items()},
        per_size,
    )


def _plan_all(
    network: Network, shapes: tuple[Shape, ...], planner: Planner
) -> tuple[dict[Network, Plan], dict[Network, str]]:
    """The plans and names of the network, its signatures and their subgraphs, each at the shapes that it is given."""
    plans, names = dict[Network, Plan](), dict[Network, str]()
    pending = [(network, "", network.inputs)]
    pending += [(each.network, f"signature {key}", each.network.inputs) for key, each in network.signatures.items()]
    seen: set[Network] = set()
    for inner, name, given in pending:
        if inner in seen:
            continue
        seen.add(inner)
        if inner.refusal:
            plans[inner] = Plan(inner.inputs, inner.outputs, [], [], [])
            warnings.warn(f"The {name or 'main network'} is left out. {inner.refusal}", ArmnnWarning, stacklevel=3)
            continue
        try:
            at = shapes if inner is network else tuple(tuple(map(abs, tensor.shape)) for tensor in given)
            plans[inner], names[inner] = planner.plan(inner, at), name
        except LayerValidationError as error:
            if inner is network:
                raise
            message = f"The {name} is left out, since only a run knows its shapes. {error}"
            warnings.warn(message, ArmnnWarning, stacklevel=3)
            continue
        for layer, _ in plans[inner].assigned:
            for called in () if isinstance(layer, InlinedLayer) else layer.descriptor.subnetworks:
                operands = layer.operands[len(layer.operands) - len(called.inputs) :]  # a selector may come first
                pending.append((called, f"subgraph {called.name or len(pending)} of {layer.name}", operands))
    return plans, names


def _bindings(network: Network, plan: Plan | Network) -> tuple[list[Binding], list[Binding]]:
    axes = [network.dynamic_axes.get(tensor, ()) for tensor in network.inputs]
    return list(map(binding_of, plan.inputs, axes)), [binding_of(tensor) for tensor in plan.outputs]


def _named_bindings(signature: Signature, plans: Mapping[Network, Plan]) -> dict[str, dict[str, Binding]]:
    inputs, outputs = _bindings(signature.network, plans.get(signature.network, signature.network))
    return {
        "inputs": {name: inputs[position] for name, position in signature.inputs.items()},
        "outputs": {name: outputs[position] for name, position in signature.outputs.items()},
    }


def _layer_reports(plan: Plan, network: str) -> list[LayerReport]:
    hosts = {each.guid: layer.name for layer, _ in plan.steps for each in layer.absorbed}
    covered: list[Layer] = [each for layer, _ in plan.assigned for each in layer.covered]
    given = list(with_inner_layers(layer for layer, _ in plan.assigned))
    work = {layer.guid: cost.multiply_adds(layer) for layer in given}
    subgraphs = {
        each.guid: f"subgraph {inner.name or number} of {layer.name}"
        for layer in given
        if isinstance(layer, InlinedLayer)
        for number, inner in enumerate(layer.networks)
        for own in inner.layers
        for each in own.covered
    }
    return [
        LayerReport(
            *(record.layer, record.type, record.backend, record.declined),
            [str(tensor.info) for tensor in each.outputs],
            work.get(each.guid, 0),
            hosts.get(each.guid),
            subgraphs.get(each.guid, network),
            tuple(tensor.name for tensor in each.outputs),
        )
        for record, each in zip(plan.placement, covered)
    ]


def _activation_bytes(plan: Plan) -> int:
    return sum(
        plan_memory({t: Block(t.info.nbytes, *life) for t, life in part.lifetimes.items()}, _ALIGNMENT)[1]
        for part in partition(plan).parts.values()
    )


def _metadata(network: Network) -> Metadata:
    try:
        return network.file.metadata(len(network.inputs), len(network.outputs)) if network.file else Metadata()
    except ParseError as error:
        return Metadata(description=str(error))
