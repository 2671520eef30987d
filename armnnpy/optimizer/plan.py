"""What the optimizer produces."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from armnnpy.backends import Backend
    from armnnpy.network import Layer, Tensor


@dataclass(frozen=True)
class Placement:
    """Where a layer runs. `declined` holds the reason of each backend that was preferred to `backend`."""

    layer: str
    type: str
    backend: str
    declined: dict[str, str] = field(default_factory=dict)


class Step(NamedTuple):
    layer: Layer
    backend: Backend


@dataclass(frozen=True, eq=False)
class Plan:
    """A network at fixed input shapes, as steps on backends."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    steps: list[Step]
    placement: list[Placement]
    assigned: list[Step]
    """The steps before each backend rewrote its own, which still have their descriptors' inputs."""
