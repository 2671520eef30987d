"""What a workload configures its kernels with: the tuner, the compiler and the stream's memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from armnnpy.backends.cl.codegen.source import FAULT, KernelCode, Target
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.runtime.launches import BoundKernel, GroupTooLargeError
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.network import Layer, Tensor
from armnnpy.tensor import Array

Variant = TypeVar("Variant")

Built: TypeAlias = Sequence[Launch | BoundKernel]
"""Kernels that are ready to launch, or that wait to be compiled as steps of a persistent kernel."""


@dataclass(frozen=True)
class Builder:
    factory: ClWorkloadFactory
    layer: Layer
    target: Target

    def choose(
        self, kernel: Kernel, variants: Sequence[Variant], generate: Callable[[Variant], list[KernelCode]]
    ) -> Variant:
        """The variant that the tuning file names, or the fastest when tuning, or else the first."""
        tuner = self.factory.cl.tuner

        def time(variant: Variant) -> float:
            try:
                return tuner.time(self._compile(self._bind(generate(variant))), self.factory.queue)
            except GroupTooLargeError:
                return math.inf

        chosen: Variant = tuner.choose(kernel, self.target, variants, time)
        return chosen

    def build(self, codes: list[KernelCode]) -> Built:
        """Binds each kernel's arguments, and compiles it unless it is to join a persistent kernel."""
        kernels = self._bind(codes)
        return kernels if self.target.traits.in_sequence else self._compile(kernels)

    def _compile(self, kernels: list[BoundKernel]) -> list[Launch]:
        return [self.factory.cl.launcher.single(kernel) for kernel in kernels]

    def _bind(self, codes: list[KernelCode]) -> list[BoundKernel]:
        tensors = dict.fromkeys(tensor for code in codes for tensor in code.operands)
        arguments = {tensor: self._argument(tensor) for tensor in tensors}
        return [BoundKernel(code, [arguments[tensor] for tensor in code.operands], self.layer) for code in codes]

    def _argument(self, tensor: Tensor) -> Memory | Array:
        factory = self.factory
        if tensor is FAULT:
            return factory.faults.flag(self.layer)
        if tensor.data is not None:
            return tensor.data
        return factory.memory_of(tensor) or Memory.empty(factory.device, self.target.layouts[tensor], tensor.info.size)
