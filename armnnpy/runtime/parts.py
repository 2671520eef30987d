"""Splits a plan by backend, and finds where tensors must cross from one to another."""

from typing import NamedTuple

from armnnpy.backends import Backend, Part
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer import Plan


class Transfer(NamedTuple):
    """A copy into `target`, just before `step`."""

    tensor: Tensor
    source: Backend
    target: Backend
    step: int


class Partition(NamedTuple):
    """A plan divided among its backends, with the copies between them."""

    parts: dict[Backend, Part]
    transfers: list[Transfer]
    homes: dict[Tensor, Backend]
    """The backend that computes each tensor."""


def partition(plan: Plan) -> Partition:
    backends = list(dict.fromkeys(step.backend for step in plan.steps))
    layers = {backend: dict[int, Layer]() for backend in backends}
    lives = {backend: dict[Tensor, tuple[int, int]]() for backend in backends}
    imports = {backend: set[Tensor]() for backend in backends}
    exports = {backend: set[Tensor]() for backend in backends}
    homes: dict[Tensor, Backend] = {}
    transfers: list[Transfer] = []

    def keep(backend: Backend, tensor: Tensor, step: int) -> None:
        first, last = lives[backend].get(tensor, (step, step))
        lives[backend][tensor] = min(first, step), max(last, step)

    run_start = 0
    for index, (layer, backend) in enumerate(plan.steps):
        # Copies come before a whole run of one backend's steps, so that the run stays one call.
        run_start = run_start if plan.steps[index - 1].backend is backend else index
        layers[backend][index] = layer
        for tensor in layer.operands:
            if tensor.is_constant:
                continue
            if tensor not in lives[backend]:
                imports[backend].add(tensor)
                keep(backend, tensor, run_start if tensor in homes else -1)
                if tensor in homes:
                    transfers.append(Transfer(tensor, homes[tensor], backend, run_start))
                    exports[homes[tensor]].add(tensor)
                    keep(homes[tensor], tensor, run_start)
            keep(backend, tensor, index)
        for tensor in layer.outputs:
            homes[tensor] = backend
            keep(backend, tensor, index)
    for tensor in plan.outputs:
        if tensor in homes:
            exports[homes[tensor]].add(tensor)
            keep(homes[tensor], tensor, len(plan.steps))
    parts = {backend: Part(layers[backend], lives[backend], imports[backend], exports[backend]) for backend in backends}
    return Partition(parts, transfers, homes)
