"""What all of GpuAcc's workloads share: the device's limits, fitting work groups to it, and queueing kernels."""

import dataclasses
import functools
import itertools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelWorkload, WorkloadTable
from armnnpy.backends.cl.codegen import maps
from armnnpy.backends.cl.codegen.persistent import persistent_kernel_target
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.runtime.bound import Configured, ConfiguredLoop
from armnnpy.backends.cl.runtime.loops import Loop
from armnnpy.backends.cl.runtime.queue import Command, Launch
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.control import For, leaves
from armnnpy.compiler.ir.expr import Op, nodes
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import DeclinedError, LoweredLayer
from armnnpy.network import Layer
from armnnpy.profiling import Measurement
from armnnpy.sizes import modest

_ARRAYS: dict[str, int] = {Op.RESCALE: 4, Op.RESCALE_EXACT: 3}
"""How many constant arrays each of these operations adds to a kernel's arguments."""
_OWN_ARGUMENTS = 8
"""Room for the arguments that a family adds, such as weights and partial results."""


class ClWorkload(KernelWorkload):
    """Runs a layer's kernels. A subclass validates and configures those of its own family.

    A layer may lower to several families, as a convolution does whose input is first transposed. Each such kernel is
    handed to the class of its family, and so is each kernel of a loop.
    """

    prefix = "Cl"
    family: ClassVar[tuple[type[Kernel], ...] | type[Kernel]] = ()

    def __init__(self, layer: LoweredLayer, factory: ClWorkloadFactory) -> None:
        super().__init__(layer, factory)
        self.factory, self.queue = factory, factory.queue
        self._configured = self._configure_all()
        exports = [factory.handle(tensor) for tensor in layer.outputs if tensor in factory.part.exports]
        self.downloads = [*factory.faults.downloads(layer), *(each for handle in exports for each in handle.downloads)]

    @classmethod
    def builds(cls, kernel: Kernel) -> bool:
        """Whether `decline` and `configure` understand this kernel."""
        return isinstance(kernel, cls.family)

    @classmethod
    def class_for(cls, kernel: Kernel, table: WorkloadTable) -> type["ClWorkload"]:
        """The class that builds the kernel: this one if it can."""
        classes = cls, *table.by_family.values(), *table.by_layer.values()
        return next(each for each in classes if issubclass(each, ClWorkload) and each.builds(kernel))

    @classmethod
    def validate(cls, layer: Layer, backend: Any) -> str | None:
        try:
            kernels = leaves(backend.lowered(layer).kernels)
        except DeclinedError as reason:
            return str(reason)
        reasons = (cls.class_for(kernel, backend.workloads).decline(kernel, backend.traits) for kernel in kernels)
        return next(filter(None, reasons), None)

    @classmethod
    def decline(cls, kernel: Any, traits: Traits) -> str | None:
        """Which of the device's limits the kernel exceeds, or None."""
        tensors = {view.tensor for view in (kernel.output, *kernel.sources)}
        arrays = sum(_ARRAYS.get(node.op, 0) for node in nodes(kernel.expressions))
        if len(tensors) + arrays + _OWN_ARGUMENTS > traits.max_arguments:
            return f"it needs more than the device's {traits.max_arguments} kernel arguments"
        sizes = sorted((tensor.info.nbytes for tensor in tensors), key=modest, reverse=True)
        return next(filter(None, (too_large("it needs", nbytes, traits) for nbytes in sizes)), None)

    @classmethod
    @abstractmethod
    def configure(cls, kernels: Sequence[Any], builder: Builder) -> Built:
        """Picks a variant, generates its code and binds its arguments. Only maps come several at a time.

        The `Launcher` compiles that code later, for the factory's `chain` or the first `execute`.
        """

    def execute(self) -> None:
        self.factory.with_variables(functools.partial(self.queue.run, self.commands), [self])()

    def execute_measured(self) -> Sequence[Measurement]:
        times = self.factory.with_variables(self._measure, [self])()
        launches = [
            launch for each in self.launches for launch in (each.launches if isinstance(each, Loop) else [each])
        ]
        grids = [f"{each.name} GWS[{each.groups * each.threads},1,1] LWS[{each.threads},1,1]" for each in launches]
        return [Measurement(f"OpenClKernelTimer/{n}: {grid}", time) for n, (grid, time) in enumerate(zip(grids, times))]

    @functools.cached_property
    def launches(self) -> list[Launch | Loop]:
        """A launch for each kernel, for running this workload on its own."""
        return [launch for each in self.take_kernels() for launch in self.factory.cl.launcher.alone(each)]

    @functools.cached_property
    def commands(self) -> list[Command]:
        """The launches, and then the copies of whatever the host will read."""
        return [*map(self.factory.command, self.launches), *self.downloads]

    def take_kernels(self) -> list[Configured | ConfiguredLoop]:
        """Hands the kernels over. A persistent kernel's steps hold packed weights on the host, so are not kept."""
        configured = self._configured or self._configure_all()
        self._configured = [] if any(each.in_sequence for each in configured) else configured
        return configured

    def _configure_all(self) -> list[Configured | ConfiguredLoop]:
        target = self.factory.target
        with self.factory.device.blame(f"build the {self.layer}"):
            return [
                self._configure_loop(kernels[0]) if isinstance(kernels[0], For) else self._configure(kernels, target)
                for kernels in maps.batches(self.layer.kernels, target)
            ]

    def _configure_loop(self, loop: For) -> ConfiguredLoop:
        target = dataclasses.replace(self.factory.target, in_loop=True)
        return ConfiguredLoop([self._configure(each, target) for each in maps.batches(loop.inner, target)], loop.count)

    def _configure(self, kernels: Sequence[Kernel], target: Target) -> Configured:
        builder = Builder(self.factory, self.layer, persistent_kernel_target(kernels, target) or target)
        return _configured(self.class_for(kernels[0], self.factory.workloads), kernels, builder)

    def _measure(self) -> list[float]:
        action, times = f"run the {self.layer}", []
        with self.queue.device.blame(action):
            for kind, group in itertools.groupby(self.launches, type):
                run: list[Any] = list(group)
                if kind is Loop:
                    times += [time for loop in run for time in loop.measure(self.queue)]
                else:
                    times += self.queue.measure(run)
        self.queue.run([*self.downloads, self.queue.finish(action)])
        return times


def _configured(owner: type[ClWorkload], kernels: Sequence[Kernel], builder: Builder) -> Configured:
    traits = builder.target.traits

    def smaller() -> Configured:
        target = dataclasses.replace(
            builder.target, traits=dataclasses.replace(traits, max_group=traits.max_group // 2)
        )
        return _configured(owner, kernels, dataclasses.replace(builder, target=target))

    return Configured(owner.configure(kernels, builder), traits.in_sequence, smaller)


def too_large(subject: str, nbytes: int, traits: Traits) -> str | None:
    """The reason to give if one buffer cannot hold this many bytes."""
    if nbytes > traits.max_allocation:
        return f"{subject} {nbytes:,} bytes at once, and the device allows {traits.max_allocation:,}"
    return None
