"""One stream's queue and memory, from which its workloads are made."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from armnnpy.backends.accelerated import KernelBackend, buffer_blocks
from armnnpy.backends.cl.codegen.persistent import OVERLAPPING_STEPS, are_launches_hidden, divide_units
from armnnpy.backends.cl.codegen.run_time import SIZES, keep_within
from armnnpy.backends.cl.codegen.source import Target, kernel_file
from armnnpy.backends.cl.context import ClContext
from armnnpy.backends.cl.passes.layout import choose_layouts
from armnnpy.backends.cl.runtime.arena import Arena
from armnnpy.backends.cl.runtime.copier import Copier
from armnnpy.backends.cl.runtime.device import Process, opencl
from armnnpy.backends.cl.runtime.faults import Faults
from armnnpy.backends.cl.runtime.handles import MOST_PINNED_BYTES, ClTensorHandle, PinnedTensorHandle, SizedTensorHandle
from armnnpy.backends.cl.runtime.launches import Runnable
from armnnpy.backends.cl.runtime.loops import Loop
from armnnpy.backends.cl.runtime.memory import Memory, Place, share_places
from armnnpy.backends.cl.runtime.queue import Command, Queue
from armnnpy.backends.cl.runtime.resizing import Resizer
from armnnpy.backends.cl.runtime.split_sequences import SplitSequence
from armnnpy.backends.cl.runtime.variables import DeviceVariables
from armnnpy.backends.contract import LoadContext, Part, Workload, WorkloadFactory
from armnnpy.compiler.ir.control import leaves
from armnnpy.compiler.ir.kernels import MAX_ELEMENTS, Kernel
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.compiler.ir.view import SizeTable, View
from armnnpy.network import Layer, Tensor, Variable
from armnnpy.sizes import is_fixed
from armnnpy.utils.progress import Progress

_LAUNCHES_PER_FLUSH = 16
"""Phone drivers start nothing until they are told to."""


class ClWorkloadFactory(WorkloadFactory):
    def __init__(self, backend: KernelBackend, cl: ClContext, part: Part, context: LoadContext) -> None:
        super().__init__(backend, part, context)
        self.cl, self.device, self.workloads = cl, cl.device, backend.workloads
        layers = [layer for layer in part.layers.values() if isinstance(layer, LoweredLayer)]
        kernels = [kernel for layer in layers for kernel in leaves(layer.kernels)]
        visible, fast_math = {*part.imports, *part.exports}, backend.options.fast_math
        layouts = choose_layouts(kernels, visible, cl.traits, images=cl.uses_images, halves=fast_math)
        # A profile times each kernel, which needs a launch for each.
        merges = cl.traits.sequences and not backend.options.profile
        target = Target(cl.traits, layouts, fast_math)
        merges = merges and not are_launches_hidden(kernels, target)
        traits = dataclasses.replace(cl.traits, sequences=merges)
        self.target = dataclasses.replace(
            target, traits=traits, own_units=divide_units(kernels, target) if merges else {}
        )
        self._places = share_places(buffer_blocks(part), layouts, OVERLAPPING_STEPS if traits.sequences else 0)
        self._memories: dict[Place, Memory] = {}
        self._arena = Arena(self.device, traits.sequences)
        """Holds the kernels' own temporaries, which no two share and which can therefore be many."""
        self._handles: dict[Tensor, ClTensorHandle] = {}
        self._launches: list[Runnable] = []
        self._copier = Copier(backend.options)
        self._progress = Progress("Generating kernels for GpuAcc", len(layers))
        pause = functools.partial(cl.compiler.kernel, kernel_file("pause"), "pause") if traits.ptx else None
        with self.device.blame("create a queue"):
            self.queue = Queue(self.device, pause)
            if pause and backend.options.profile:
                pause()  # built now, not during the first timed run
        self.faults = Faults(self.queue)
        limit = backend.options.limits.total_bytes
        self.resizer = Resizer(self.queue, self.target.slots, traits.max_allocation, limit)
        Process.owners.add(self)

    def create_workload(self, layer: Layer) -> Workload:
        with self._progress.step():
            return super().create_workload(layer)

    def handle(self, tensor: Tensor) -> ClTensorHandle:
        if tensor not in self._handles:
            users = (layer for layer in self.part.layers.values() if tensor in (*layer.operands, *layer.outputs))
            with self.device.blame(f"allocate {tensor.info} for the {next(users, 'model')}"):
                self._handles[tensor] = self._new_handle(tensor)
        return self._handles[tensor]

    def resize(self, axes: Sequence[int]) -> None:
        self.resizer.resize(axes)

    def memory_of(self, tensor: Tensor) -> Memory | None:
        """Where a tensor of the plan, a variable or a size is kept. A kernel's own temporary has no place here."""
        if tensor is SIZES:
            return self.resizer.sizes
        if isinstance(tensor, SizeTable):
            return self.resizer.table(tensor)
        if isinstance(tensor, StateTensor) and tensor.variable:
            state = self.context.state
            if not isinstance(state.mirror, DeviceVariables):
                state.mirror = DeviceVariables(self.device, Arena(self.device, self.cl.traits.sequences))
            return state.mirror.memory(tensor.variable)
        return self._memory(tensor) if tensor in self._places else None

    def temporary(self, tensor: Tensor, is_trial: bool) -> Memory:
        """Memory that no other tensor shares. That of a tuning trial is soon freed, which the arena could not use."""
        if not is_fixed(*tensor.shape):
            keep_within(tensor.info.size, MAX_ELEMENTS)
        place = Place.of([tensor], self.target.layouts)
        if is_fixed(place.nbytes) and not (place.layout.image or is_trial):
            return self._arena.allocate(place.nbytes)
        return self._allocate(place)

    def chain(self, workloads: Sequence[Any]) -> Callable[[], object]:
        """Queues the workloads' kernels in one go, with neighbouring short ones as one persistent kernel."""
        kernels = [each for workload in workloads for each in workload.take_kernels()]
        launches = self.cl.launcher.merged(kernels, meanwhile=self._make_input_handles)
        self._launches += launches
        commands: list[Command] = []
        for count, launch in enumerate(launches, 1):
            commands.append(self.command(launch))
            if self.target.traits.shares_memory and count % _LAUNCHES_PER_FLUSH == 0:
                commands.append(self.queue.flush(commands[-1].action))
        commands += dict.fromkeys(command for workload in workloads for command in workload.downloads)
        return self.with_variables(functools.partial(self.queue.run, commands), workloads)

    def command(self, launch: Runnable) -> Command:
        if isinstance(launch, Loop | SplitSequence):
            return launch.command(self.queue, self.resizer.cell)
        return self.queue.launch(launch, self.resizer.cell)

    def with_variables(self, call: Callable[[], Any], workloads: Sequence[Any]) -> Callable[[], Any]:
        """Wraps a call to first upload its variables, and afterwards download those that the host also holds."""
        kernels: list[Kernel] = [kernel for workload in workloads for kernel in leaves(workload.layer.kernels)]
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
        self._arena.close()
        if not Process.is_forked:
            with contextlib.suppress(opencl().Error):  # the device may be lost
                self.queue.handle.finish()
                for handle in handles.values():
                    handle.close()
                self.faults.close()
                self.resizer.close()
                self.queue.handle.finish()

    def _make_input_handles(self) -> None:
        """Worth doing while programs build: a large input starts copy threads, whose code a first load compiles."""
        for tensor in self.part.imports:
            self.handle(tensor)

    def _memory(self, tensor: Tensor) -> Memory:
        if tensor not in self._places:
            self._places[tensor] = Place.of([tensor], self.target.layouts)
        place = self._places[tensor]
        if place not in self._memories:
            self._memories[place] = self._allocate(place)
        return self._memories[place]

    def _allocate(self, place: Place) -> Memory:
        if is_fixed(place.nbytes):
            return Memory.empty(self.device, place.layout, place.nbytes)
        return self.resizer.buffer(place.nbytes)

    def _new_handle(self, tensor: Tensor) -> ClTensorHandle:
        arguments = tensor, self._memory(tensor), self.queue, self.faults.wait
        most_pinned = 0 if self.target.traits.shares_memory else MOST_PINNED_BYTES
        if not is_fixed(*tensor.shape):
            handle = SizedTensorHandle(*arguments, self._copier, most_pinned)
            self.resizer.watch(tensor.shape, handle.resize)
            return handle
        if tensor.info.nbytes > most_pinned:
            return ClTensorHandle(*arguments)
        return PinnedTensorHandle(*arguments, self._copier)


def _variables(views: Iterable[View]) -> frozenset[Variable]:
    tensors = (view.tensor for view in views)
    return frozenset(tensor.variable for tensor in tensors if isinstance(tensor, StateTensor) and tensor.variable)
