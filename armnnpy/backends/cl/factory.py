"""One stream's queue and memory, from which its workloads are made."""

import contextlib
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from armnnpy.backends.accelerated import buffer_blocks
from armnnpy.backends.cl.codegen import maps
from armnnpy.backends.cl.codegen.families import FAMILIES
from armnnpy.backends.cl.codegen.source import FAULT, Code, Target, kernel_file
from armnnpy.backends.cl.passes.layout import choose_layouts
from armnnpy.backends.cl.runtime.device import Process, opencl
from armnnpy.backends.cl.runtime.faults import Faults
from armnnpy.backends.cl.runtime.handles import MOST_PINNED_BYTES, ClTensorHandle, PinnedTensorHandle
from armnnpy.backends.cl.runtime.launches import GroupTooLargeError, Step, gather, persistent_kernel_target
from armnnpy.backends.cl.runtime.memory import Memory, share_places
from armnnpy.backends.cl.runtime.queue import Command, Launch, Queue
from armnnpy.backends.contract import LoadContext, Part, Workload, WorkloadFactory
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.errors import ArmnnWarning
from armnnpy.network import Layer, Tensor, Variable
from armnnpy.tensor import Array
from armnnpy.utils.progress import Progress

if TYPE_CHECKING:
    from armnnpy.backends.cl.backend import ClBackend

_LAUNCHES_PER_FLUSH = 16
"""Phone drivers start nothing until they are told to."""


class ClWorkloadFactory(WorkloadFactory):
    def __init__(self, backend: "ClBackend", part: Part, context: LoadContext) -> None:
        super().__init__(backend, part, context)
        self.backend, self.device = backend, backend.device
        layers = [layer for layer in part.layers.values() if isinstance(layer, LoweredLayer)]
        kernels, fast_math = [kernel for layer in layers for kernel in layer.kernels], backend.options.fast_math
        # A profile times each kernel, which needs a launch for each.
        traits = dataclasses.replace(backend.traits, sequences=backend.traits.sequences and not backend.options.profile)
        visible = {*part.imports, *part.exports}
        layouts = choose_layouts(kernels, visible, traits, images=backend.uses_images, halves=fast_math)
        self.target = Target(traits, layouts, fast_math)
        self._places = share_places(buffer_blocks(part), layouts)
        self._variables: dict[Variable | None, Tensor] = {}
        self._memories: dict[Tensor, Memory] = {}
        self._handles: dict[Tensor, ClTensorHandle] = {}
        self._launches: list[Launch] = []
        self._progress = Progress("Compiling for GpuAcc", len(layers))
        pause = functools.partial(backend.compiler.kernel, kernel_file("pause"), "pause") if traits.ptx else None
        with self.device.blame("create a queue"):
            self.queue = Queue(self.device, pause)
            if pause and backend.options.profile:
                pause()  # built now, not during the first timed run
        self.faults = Faults(self.queue)
        Process.owners.add(self)

    def create_workload(self, layer: Layer) -> Workload:
        with self._progress.step():
            return super().create_workload(layer)

    def handle(self, tensor: Tensor) -> ClTensorHandle:
        tensor = self._variables.setdefault(tensor.variable, tensor) if isinstance(tensor, StateTensor) else tensor
        if tensor not in self._handles:
            users = (layer for layer in self.part.layers.values() if tensor in (*layer.operands, *layer.outputs))
            with self.device.blame(f"allocate {tensor.info} for the {next(users, 'model')}"):
                arguments = tensor, self._memory(tensor), self.queue, self.faults.wait
                if self.target.traits.shares_memory or tensor.info.nbytes > MOST_PINNED_BYTES:
                    self._handles[tensor] = ClTensorHandle(*arguments)
                else:
                    self._handles[tensor] = PinnedTensorHandle(*arguments, self.backend.copier)
        return self._handles[tensor]

    def steps(self, layer: LoweredLayer) -> list[Launch | Step]:
        """The layer's kernels: built and bound, or as steps that wait to join a sequence."""
        with self.device.blame(f"build the {layer}"):
            return [step for batch in maps.batches(layer.kernels, self.target) for step in self._build(batch, layer)]

    def alone(self, step: Launch | Step) -> Launch:
        if isinstance(step, Launch):
            return step
        with self.device.blame(f"build the {step.layer}"):
            return self.backend.launcher.single(step)

    def chain(self, workloads: Sequence[Any]) -> Callable[[], object]:
        launches: list[Launch] = []
        steps = [step for workload in workloads for step in workload.take_steps()]
        for kind, group in itertools.groupby(steps, type):
            run = list(group)
            launches += run if kind is Launch else self._merged(run)
        self._launches += launches
        commands: list[Command] = []
        for count, launch in enumerate(launches, 1):
            commands.append(self.queue.launch(launch))
            if self.target.traits.shares_memory and count % _LAUNCHES_PER_FLUSH == 0:
                commands.append(self.queue.flush(commands[-1].action))
        commands += dict.fromkeys(command for workload in workloads for command in workload.downloads)
        return self.with_variables(functools.partial(self.queue.run, commands), workloads)

    def with_variables(self, call: Callable[[], Any], workloads: Sequence[Any]) -> Callable[[], Any]:
        """Variables live on the host, where other backends and `reset` reach them, and visit the device for a call."""
        kernels: list[Kernel] = [kernel for workload in workloads for kernel in workload.layer.kernels]
        used = self._state_of([view.tensor for kernel in kernels for view in (kernel.output, *kernel.sources)])
        written = self._state_of([kernel.output.tensor for kernel in kernels])
        downloads, run = [command for handle in written for command in handle.downloads], self.queue.run

        def visit() -> Any:
            for handle, value in used.items():
                handle.write(value)
            result = call()
            run(downloads)
            self.faults.wait()
            for handle, value in written.items():
                value[...] = handle.read()
            return result

        return visit if used else call

    def close(self) -> None:
        handles, self._handles, self._memories, self._launches = self._handles, {}, {}, []
        if not Process.is_forked:
            with contextlib.suppress(opencl().Error):  # the device may be lost
                self.queue.handle.finish()
                for handle in handles.values():
                    handle.close()
                self.queue.handle.finish()

    def _state_of(self, tensors: list[Tensor]) -> dict[ClTensorHandle, Array]:
        own = [(tensor, tensor.variable) for tensor in tensors if isinstance(tensor, StateTensor)]
        return {self.handle(tensor): self.context.state[variable] for tensor, variable in own if variable}

    def _merged(self, steps: list[Any]) -> Iterator[Launch]:
        for sequence in gather(steps, self.target.traits):
            try:
                yield self.backend.launcher.sequence(sequence) if len(sequence) > 1 else self.alone(sequence[0])
            except (opencl().Error, GroupTooLargeError) as error:
                yield from map(self.alone, sequence)  # this names the layer, if one is at fault
                cause = f"GpuAcc runs slower, because {self.device.name} cannot merge its launches: {error!s:.500}"
                warnings.warn(cause, ArmnnWarning, stacklevel=1)

    def _build(self, batch: list[Any], layer: Layer) -> Sequence[Launch | Step]:
        if brief := persistent_kernel_target(batch, self.target):
            return self._generate(batch, layer, brief)
        target = self.target
        while True:
            try:
                return [self.backend.launcher.single(step) for step in self._generate(batch, layer, target)]
            except GroupTooLargeError:
                smaller = dataclasses.replace(target.traits, max_group=target.traits.max_group // 2)
                target = dataclasses.replace(target, traits=smaller)

    def _generate(self, batch: list[Any], layer: Layer, target: Target) -> list[Step]:
        kernel = batch[0]
        if isinstance(kernel, Map):
            return self._bind([maps.generate(batch, target)], layer)
        family, tuner = FAMILIES[type(kernel)], self.backend.tuner

        def steps_of(variant: Any) -> list[Step]:
            return self._bind(family.generate(kernel, variant, target), layer)

        def time(variant: Any) -> float:
            try:
                return tuner.time([self.backend.launcher.single(step) for step in steps_of(variant)], self.queue)
            except GroupTooLargeError:
                return float("inf")

        return steps_of(tuner.choose(kernel, target, family.variants(kernel, target), time))

    def _bind(self, codes: list[Code], layer: Layer) -> list[Step]:
        scratch: dict[Tensor, Memory] = {}
        return [
            Step(code, [self._argument(tensor, layer, scratch) for tensor in code.operands], layer) for code in codes
        ]

    def _argument(self, tensor: Tensor, layer: Layer, scratch: dict[Tensor, Memory]) -> Memory | Array:
        if tensor is FAULT:
            return self.faults.flag(layer)
        if tensor.data is not None:
            return tensor.data
        if isinstance(tensor, StateTensor):
            return self._memory(self._variables.setdefault(tensor.variable, tensor))
        if tensor in self._places:
            return self._memory(tensor)
        if tensor not in scratch:
            scratch[tensor] = Memory.empty(self.device, self.target.layouts[tensor], tensor.info.size)
        return scratch[tensor]

    def _memory(self, tensor: Tensor) -> Memory:
        owner = self._places.get(tensor, tensor)
        if owner not in self._memories:
            self._memories[owner] = Memory.empty(self.device, self.target.layouts[owner], owner.info.size)
        return self._memories[owner]
