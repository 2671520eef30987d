"""Generated kernels with their arguments, before they are compiled."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from armnnpy.backends.cl.codegen.source import KernelCode
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.network import Layer
from armnnpy.tensor import Array


@dataclass(eq=False)
class BoundKernel:
    """A kernel's code with its arguments: memory on the device, or a constant that is not there yet."""

    code: KernelCode
    arguments: list[Memory | Array]
    layer: Layer

    @functools.cached_property
    def touched(self) -> set[Memory]:
        return {each for each in self.arguments if isinstance(each, Memory)}

    @functools.cached_property
    def written(self) -> set[Memory]:
        pairs = zip(self.code.operands, self.arguments)
        return {memory for tensor, memory in pairs if tensor in self.code.written and isinstance(memory, Memory)}


@dataclass(eq=False)
class Configured:
    """The bound kernels that one of a layer's lowered kernels became."""

    kernels: list[BoundKernel]
    in_sequence: bool
    """Whether they are meant to be steps of a persistent kernel."""
    smaller: Callable[[], "Configured"]
    """Configures them again, with work groups of half the size."""
    launches: list[Launch] = field(default_factory=list)
    """A launch for each, once they have been compiled on their own."""


@dataclass(eq=False)
class ConfiguredLoop:
    """Kernels that run `count` times, and take the number of the round."""

    body: list[Configured]
    count: int

    @property
    def kernels(self) -> list[BoundKernel]:
        return [kernel for each in self.body for kernel in each.kernels]

    @property
    def in_sequence(self) -> bool:
        """Whether they are all meant to be steps of a persistent kernel."""
        return all(each.in_sequence for each in self.body)
