"""One stream's memory for a program, and the workloads that run on it."""

import functools
import math
import mmap
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from armnnpy.backends.accelerated import KernelBackend, KernelWorkload
from armnnpy.backends.contract import LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.cpu.codegen.calls import FAULT, Scratch
from armnnpy.backends.cpu.codegen.control import Opcode
from armnnpy.backends.cpu.memory import ALIGNMENT, address_of, allocate
from armnnpy.backends.cpu.runtime.command_buffer import CommandBuffer
from armnnpy.backends.cpu.runtime.dispatch import Job
from armnnpy.backends.cpu.runtime.program import Executable, Program
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.compiler.ir.control import Alias
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.errors import ExecutionError
from armnnpy.network import Tensor
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import align

_FIRST, _NEXT = int(Job.FIRST), int(Job.NEXT)  # quicker to look up, which a short loop notices


class ArenaHandle(TensorHandle):
    """A small tensor, which is copied in and out."""

    def __init__(self, array: Array) -> None:
        self._array = array
        # Binding numpy's own methods saves a Python call each, which tiny models notice.
        self.write = functools.partial(operator.setitem, array, ...)  # type: ignore[method-assign]
        self.read = array.copy  # type: ignore[method-assign]

    def write(self, array: Array) -> None:
        self._array[...] = array

    def read(self) -> Array:
        return self._array.copy()

    def read_into(self, array: Array) -> None:
        array[...] = self._array


class DirectHandle(TensorHandle):
    """A large tensor: kernels read the caller's own array, or write the array that the caller will get."""

    def __init__(self, tensor: Tensor) -> None:
        self._columns: list[Array] = []
        """Where this tensor's address is written, in each table of base addresses."""
        self._shape, self._dtype, self._room = tensor.shape, tensor.dtype, tensor.info.nbytes + ALIGNMENT
        self._array: Any = None
        self._given = False
        self._imported: Array | None = None

    def resize(self, shape: Shape) -> None:
        self._shape, self._room = shape, math.prod(shape) * self._dtype.itemsize + ALIGNMENT

    def import_output(self, array: Array | None) -> None:
        self._imported = array

    def attach(self, column: Array) -> None:
        self._columns.append(column)
        if self._array is not None:
            column.fill(address_of(self._array))

    def write(self, array: Array) -> None:
        self._array = array if array.flags.c_contiguous else np.ascontiguousarray(array)
        self._point_at(address_of(self._array))

    def renew(self) -> None:
        """Makes the array for this run's result. It starts on a cache line, so that no store straddles two."""
        self._array, self._given = self._imported, False
        if self._imported is not None:
            self._point_at(address_of(self._imported))
            return
        memory = np.empty(self._room, np.uint8)
        start = address_of(memory)
        skip = -start % ALIGNMENT
        self._array = np.ndarray(self._shape, self._dtype, memory, skip)
        self._point_at(start + skip)

    def release(self) -> None:
        self._array = None

    def _point_at(self, address: int) -> None:
        for column in self._columns:
            column.fill(address)

    def read(self) -> Array:
        array: Array = self._array.copy() if self._given else self._array
        self._given = True
        return array

    def read_into(self, array: Array) -> None:
        if array is not self._array:
            array[...] = self._array


class NativeCall:
    """Runs rows of an executable's task table, and holds all the memory that they point to."""

    def __init__(
        self, factory: "CpuWorkloadFactory", layers: Sequence[LoweredLayer], table: Array, bases: Array
    ) -> None:
        self._job = job = np.zeros(len(Job), np.int64)
        job[[Job.POOL, Job.BASES, Job.BASES_PER_THREAD]] = factory.pool.address, address_of(bases), bases.shape[1]
        job[[Job.TASKS, Job.TASK_COUNT]] = address_of(table), len(table)
        self._kept = job, table, bases, factory.memory, factory.pool, factory.program, factory.context.state
        self._run = factory.pool.runner(address_of(job))
        self._results = [factory.direct[t] for layer in layers for t in factory.program.begun_by(layer)]
        self._fault = factory.place(FAULT)
        self._checked = [str(layer) for layer in layers if layer.checks_indices]

    def quickest(self) -> Callable[[], object]:
        """The same call, with no Python frame where it needs none."""
        if self._results or self._checked:
            return self.__call__
        call = functools.partial(self._run.func, *self._run.args)
        vars(call)["owner"] = self
        return call

    def __call__(self) -> None:
        for handle in self._results:
            handle.renew()
        if self._checked:
            self._fault[0] = 0  # beforehand, since Ctrl-C may have ended the last run at any point
        self._run()
        if self._checked:
            self._check_indices()

    def _check_indices(self) -> None:
        if self._checked and self._fault[0]:
            raise ExecutionError(
                f"An index is out of range on CpuAcc, in the {' or the '.join(self._checked[:3])}"
                f"{' or a later one' if len(self._checked) > 3 else ''}. Check the input values."
            )


class LoopingCall(NativeCall):
    """Runs rows with loops. The job pauses now and then, which lets Python handle Ctrl-C."""

    def __init__(
        self, factory: "CpuWorkloadFactory", layers: Sequence[LoweredLayer], table: Array, bases: Array, counts: Array
    ) -> None:
        """`counts` is how many rows each layer has."""
        super().__init__(factory, layers, table, bases)
        self._limits, self._layers, self._ends = factory.backend.options.limits, layers, counts.cumsum()
        self._words, self._rows = self._job.data, len(table)
        self._words[Job.MOST_ROUNDS] = int(min(self._limits.loop_rounds, sys.maxsize))

    def quickest(self) -> Callable[[], object]:
        return self.__call__

    def __call__(self) -> None:
        job = self._words
        job[_FIRST] = 0
        super().__call__()
        while job[_NEXT] < self._rows:
            if job[Job.OVERRAN]:
                layer = self._layers[int(self._ends.searchsorted(job[_NEXT]))]
                self._limits.check("loop_rounds", job[Job.MOST_ROUNDS] + 1, layer)
            job[_FIRST] = job[_NEXT]
            self._run()
            self._check_indices()


class ProgramFactory(WorkloadFactory):
    """What a workload is configured with, whether or not it is going to run."""

    def __init__(self, backend: KernelBackend, part: Part, context: LoadContext, program: Program) -> None:
        super().__init__(backend, part, context)
        self.backend, self.program = backend, program


class CpuWorkloadFactory(ProgramFactory):
    def __init__(
        self, backend: KernelBackend, part: Part, context: LoadContext, program: Program, pool: ThreadPool
    ) -> None:
        super().__init__(backend, part, context, program)
        self._tensor_bytes = (
            program.arena_bytes + program.open_bytes + sum(tensor.info.nbytes for tensor in program.direct)
        )
        backend.options.limits.check("total_bytes", self._tensor_bytes, "model")
        self.pool = pool
        self._linked: dict[CommandBuffer, tuple[Executable, Array]] = {}
        self.direct = {tensor: DirectHandle(tensor) for tensor in program.direct}
        self._arena, self._scratch = allocate(program.arena_bytes), np.empty(0, np.uint8)
        self.memory = [self._arena]
        """Every block that a table of bases points into."""

    def handle(self, tensor: Tensor) -> TensorHandle:
        return self.direct[tensor] if tensor in self.direct else ArenaHandle(self.place(tensor))

    def release_calls(self) -> Sequence[Callable[[], object]]:
        return [handle.release for handle in self.direct.values()]

    def place(self, tensor: Tensor) -> Array:
        start = self.program.offsets[tensor]
        return self._arena[start : start + tensor.info.nbytes].view(tensor.dtype).reshape(tensor.shape)

    def chain(self, workloads: Sequence[KernelWorkload]) -> Callable[[], object]:
        layers = [workload.layer for workload in workloads]
        commands, positions = self.program.commands(layers)
        if commands not in self._linked:
            self._linked[commands] = self._link(self.program.executable(commands))
        executable, bases = self._linked[commands]
        if executable.is_parallel:
            self.pool.start()
        table = executable.tasks_of(positions)
        if Opcode.NEXT_ROUND in table[:, 1]:
            return LoopingCall(self, layers, table, bases, commands.task_counts[positions]).quickest()
        return NativeCall(self, layers, table, bases).quickest()

    def _link(self, executable: Executable) -> tuple[Executable, Array]:
        """What this stream runs, and its table of base addresses, which has a row for each thread."""
        owners = executable.commands.owners
        bases = np.zeros((self.pool.threads, len(owners)), np.int64)
        for owner, column in zip(owners, bases.T):
            if isinstance(owner, bytes):
                column.fill(executable.entries[owner])
            elif isinstance(owner, np.ndarray):
                column.fill(address_of(owner))
            else:
                self._point_at(owner, column)
        return executable, bases

    def _point_at(self, tensor: Tensor, column: Array) -> None:
        if isinstance(tensor, Scratch):
            each, threads = scratch_stride(tensor), self.pool.threads
            if self._scratch.size < threads * each:
                total = self._tensor_bytes + sum(block.size for block in self.memory[1:]) + threads * each
                self.backend.options.limits.check("total_bytes", total, "model")
                self._scratch = allocate(threads * each)
                self.memory.append(self._scratch)
            column[:] = address_of(self._scratch) + each * np.arange(threads)
        elif isinstance(tensor, StateTensor) and tensor.variable is not None:
            column.fill(address_of(self.context.state[tensor.variable]))
        elif tensor in self.direct:
            self.direct[tensor].attach(column)
        elif not isinstance(tensor, Alias):
            column.fill(address_of(self._arena) + self.program.offsets[tensor])


def scratch_stride(scratch: Scratch) -> int:
    """The bytes from one thread's scratch memory to the next one's."""
    return align(scratch.info.nbytes + 2 * ALIGNMENT, mmap.PAGESIZE)
