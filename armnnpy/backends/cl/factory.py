"""One stream's queue and memory, from which its workloads are made."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from armnnpy.backends.accelerated import KernelBackend, buffer_blocks
from armnnpy.backends.cl.codegen.persistent import are_launches_hidden
from armnnpy.backends.cl.codegen.source import Target, kernel_file
from armnnpy.backends.cl.context import ClContext
from armnnpy.backends.cl.passes.layout import choose_layouts
from armnnpy.backends.cl.runtime.device import Process, opencl
from armnnpy.backends.cl.runtime.faults import Faults
from armnnpy.backends.cl.runtime.handles import MOST_PINNED_BYTES, ClTensorHandle, PinnedTensorHandle
from armnnpy.backends.cl.runtime.memory import Memory, share_places
from armnnpy.backends.cl.runtime.queue import Command, Launch, Queue
from armnnpy.backends.cl.runtime.variables import DeviceVariables
from armnnpy.backends.contract import LoadContext, Part, Workload, WorkloadFactory
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.compiler.ir.view import View
from armnnpy.network import Layer, Tensor, Variable
from armnnpy.utils.progress import Progress

_LAUNCHES_PER_FLUSH = 16
"""Phone drivers start nothing until they are told to."""
_OVERLAPPING_STEPS = 8
"""How far apart two layers may be that a persistent kernel should be free to run side by side."""


class ClWorkloadFactory(WorkloadFactory):
    def __init__(self, backend: KernelBackend, cl: ClContext, part: Part, context: LoadContext) -> None:
        super().__init__(backend, part, context)
        self.cl, self.device, self.workloads = cl, cl.device, backend.workloads
        layers = [layer for layer in part.layers.values() if isinstance(layer, LoweredLayer)]
        kernels, fast_math = [kernel for layer in layers for kernel in layer.kernels], backend.options.fast_math
        visible = {*part.imports, *part.exports}
        layouts = choose_layouts(kernels, visible, cl.traits, images=cl.uses_images, halves=fast_math)
        # A profile times each kernel, which needs a launch for each.
        merges = cl.traits.sequences and not backend.options.profile
        merges = merges and not are_launches_hidden(kernels, Target(cl.traits, layouts, fast_math))
        traits = dataclasses.replace(cl.traits, sequences=merges)
        self.target = Target(traits, layouts, fast_math)
        self._places = share_places(buffer_blocks(part), layouts, _OVERLAPPING_STEPS if traits.sequences else 0)
        self._memories: dict[Tensor, Memory] = {}
        self._handles: dict[Tensor, ClTensorHandle] = {}
        self._launches: list[Launch] = []
        self._progress = Progress("Generating kernels for GpuAcc", len(layers))
        pause = functools.partial(cl.compiler.kernel, kernel_file("pause"), "pause") if traits.ptx else None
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
        if tensor not in self._handles:
            users = (layer for layer in self.part.layers.values() if tensor in (*layer.operands, *layer.outputs))
            with self.device.blame(f"allocate {tensor.info} for the {next(users, 'model')}"):
                arguments = tensor, self._memory(tensor), self.queue, self.faults.wait
                if self.target.traits.shares_memory or tensor.info.nbytes > MOST_PINNED_BYTES:
                    self._handles[tensor] = ClTensorHandle(*arguments)
                else:
                    self._handles[tensor] = PinnedTensorHandle(*arguments, self.cl.copier)
        return self._handles[tensor]

    def memory_of(self, tensor: Tensor) -> Memory | None:
        """Where a tensor of the plan or a variable is kept. A kernel's own temporary has no place here."""
        if isinstance(tensor, StateTensor) and tensor.variable:
            state = self.context.state
            if not isinstance(state.mirror, DeviceVariables):
                state.mirror = DeviceVariables(self.device)
            return state.mirror.memory(tensor.variable)
        return self._memory(tensor) if tensor in self._places else None

    def chain(self, workloads: Sequence[Any]) -> Callable[[], object]:
        """Queues the workloads' kernels in one go, with neighbouring short ones as one persistent kernel."""
        launches = self.cl.launcher.merged([each for workload in workloads for each in workload.take_kernels()])
        self._launches += launches
        commands: list[Command] = []
        for count, launch in enumerate(launches, 1):
            commands.append(self.queue.launch(launch))
            if self.target.traits.shares_memory and count % _LAUNCHES_PER_FLUSH == 0:
                commands.append(self.queue.flush(commands[-1].action))
        commands += dict.fromkeys(command for workload in workloads for command in workload.downloads)
        return self.with_variables(functools.partial(self.queue.run, commands), workloads)

    def with_variables(self, call: Callable[[], Any], workloads: Sequence[Any]) -> Callable[[], Any]:
        """Wraps a call to first upload its variables, and afterwards download those that the host also holds."""
        kernels: list[Kernel] = [kernel for workload in workloads for kernel in workload.layer.kernels]
        used = _variables(view for kernel in kernels for view in (kernel.output, *kernel.sources))
        written = _variables(kernel.output for kernel in kernels)
        state, wait = self.context.state, self.faults.wait

        def call_with_variables() -> Any:
            state.to_mirror(used)
            result = call()
            wait()
            state.from_mirror(written)
            return result

        return call_with_variables if used else call

    def close(self) -> None:
        handles, self._handles, self._memories, self._launches = self._handles, {}, {}, []
        if not Process.is_forked:
            with contextlib.suppress(opencl().Error):  # the device may be lost
                self.queue.handle.finish()
                for handle in handles.values():
                    handle.close()
                self.faults.close()
                self.queue.handle.finish()

    def _memory(self, tensor: Tensor) -> Memory:
        owner = self._places.get(tensor, tensor)
        if owner not in self._memories:
            self._memories[owner] = Memory.empty(self.device, self.target.layouts[owner], owner.info.size)
        return self._memories[owner]


def _variables(views: Iterable[View]) -> frozenset[Variable]:
    tensors = (view.tensor for view in views)
    return frozenset(tensor.variable for tensor in tensors if isinstance(tensor, StateTensor) and tensor.variable)
