"""Gives each layer to the first backend that takes it, then lets each backend rewrite its layers."""

import itertools
from collections.abc import Mapping, Sequence

from armnnpy.backends import Backend, Support
from armnnpy.backends.registry import REFERENCE
from armnnpy.errors import UnsupportedError
from armnnpy.layers.control import InlinedLayer
from armnnpy.network import Layer, Network
from armnnpy.optimizer.plan import Placement, Step

_LISTED_REFUSALS = 5


def assign_backends(network: Network, backends: Mapping[str, Backend | str]) -> tuple[list[Step], list[Placement]]:
    """Gives each layer to the first of `backends` that takes it. An absent backend is listed as the reason why."""
    declined = {layer: dict[str, str]() for layer in network.layers}
    chosen: dict[Layer, tuple[str, Backend]] = {}
    for backend_id, backend in backends.items():
        left = [layer for layer in network.layers if layer not in chosen]
        answers = [Support(backend)] * len(left) if isinstance(backend, str) else backend.support_for(left)
        for layer, answer in zip(left, answers, strict=True):
            if isinstance(backend, Backend) and answer:
                chosen[layer] = backend_id, backend
            else:
                declined[layer][backend_id] = answer.reason
    if refused := [(layer, reasons) for layer, reasons in declined.items() if layer not in chosen]:
        raise UnsupportedError(_explain(refused, REFERENCE in backends))
    steps = {layer: _step(layer, chosen[layer][1]) for layer in network.layers}
    placement = [
        Placement(each.name, each.type, chosen[layer][0], dict(declined[layer]))
        for layer in network.layers
        for each in steps[layer].layer.covered
    ]
    return list(steps.values()), placement


def _step(layer: Layer, backend: Backend) -> Step:
    if isinstance(layer, InlinedLayer) and not backend.takes_inlined_layers:
        return Step(layer.original, backend)
    return Step(layer, backend)


def rewrite_parts(network: Network, steps: Sequence[Step]) -> list[Step]:
    last_read = {tensor: index for index, step in enumerate(steps) for tensor in step.layer.operands}
    last_read |= dict.fromkeys(network.outputs, len(steps))
    rewritten, end = [], 0
    for backend, run in itertools.groupby(steps, key=lambda step: step.backend):
        layers = [step.layer for step in run]
        end += len(layers)
        needed = {tensor for layer in layers for tensor in layer.outputs if last_read.get(tensor, -1) >= end}
        rewritten += [Step(layer, backend) for layer in backend.rewrite(layers, needed)]
    return rewritten


def _explain(refused: list[tuple[Layer, dict[str, str]]], asked_reference: bool) -> str:
    lines = [
        f"No listed backend takes the {layer} ({'; '.join(f'{who}: {why}' for who, why in declined.items())})."
        for layer, declined in refused[:_LISTED_REFUSALS]
    ]
    if len(refused) > _LISTED_REFUSALS:
        lines.append(f"{len(refused) - _LISTED_REFUSALS} more layers were refused.")
    remedy = "Export the model with types that the layer takes." if asked_reference else "Add CpuRef to the backends."
    return "\n".join([*lines, remedy])
