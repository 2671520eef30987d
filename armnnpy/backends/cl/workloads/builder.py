"""What a workload configures its kernels with: the tuner and the stream's memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from armnnpy.backends.cl.codegen.run_time import has_run_time_sizes
from armnnpy.backends.cl.codegen.source import FAULT, KernelCode, Target
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.runtime.bound import BoundKernel
from armnnpy.backends.cl.runtime.launches import GroupTooLargeError
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import StateTensor
from armnnpy.network import Layer, Tensor
from armnnpy.tensor import Array

Variant = TypeVar("Variant")

Built: TypeAlias = list[BoundKernel]
"""Kernels that wait to be compiled, together with the rest of their model's."""


@dataclass(frozen=True)
class Builder:
    factory: ClWorkloadFactory
    layer: Layer
    target: Target

    def choose(
        self, kernel: Kernel, variants: Sequence[Variant], generate: Callable[[Variant], list[KernelCode]]
    ) -> Variant:
        """The variant that the tuning file names, or the fastest when tuning, or else the first."""
        if has_run_time_sizes(kernel):  # it has no one shape to time
            return variants[0]
        if kernel in self.target.own_units:  # it would be timed without the steps that run beside it
            return variants[0]
        tuner, launcher = self.factory.cl.tuner, self.factory.cl.launcher

        def time(variant: Variant) -> float:
            try:
                kernels = self._bind(generate(variant), is_trial=True)
                return tuner.time(list(map(launcher.single, kernels)), self.factory.queue)
            except GroupTooLargeError:
                return math.inf

        chosen: Variant = tuner.choose(kernel, self.target, variants, time)
        return chosen

    def build(self, codes: list[KernelCode]) -> Built:
        """Binds each kernel's arguments. Constants go to the device now, unless a persistent kernel will pack them."""
        kernels = self._bind(codes)
        if not self.target.traits.in_sequence:
            for kernel in kernels:
                kernel.arguments = list(map(self.factory.cl.launcher.on_device, kernel.arguments))
        return kernels

    def _bind(self, codes: list[KernelCode], is_trial: bool = False) -> list[BoundKernel]:
        tensors = dict.fromkeys(tensor for code in codes for tensor in code.operands)
        arguments = {tensor: self._argument(tensor, is_trial) for tensor in tensors}
        return [BoundKernel(code, [arguments[tensor] for tensor in code.operands], self.layer) for code in codes]

    def _argument(self, tensor: Tensor, is_trial: bool) -> Memory | Array:
        factory = self.factory
        if tensor is FAULT:
            return factory.faults.flag(self.layer)
        if tensor.data is not None:
            return tensor.data
        # The stream may have run already, so tuning keeps away from its variables.
        memory = None if is_trial and isinstance(tensor, StateTensor) else factory.memory_of(tensor)
        return memory or factory.temporary(tensor, is_trial)
