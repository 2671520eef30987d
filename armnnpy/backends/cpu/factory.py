"""One stream's memory for a program, and the workloads that run on it."""

import ctypes
import functools
import mmap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from armnnpy.backends.contract import LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.cpu.codegen.calls import FAULT, Scratch
from armnnpy.backends.cpu.runtime.dispatch import Job
from armnnpy.backends.cpu.runtime.memory import ALIGNMENT, address_of, allocate
from armnnpy.backends.cpu.runtime.program import Executable, Program
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.errors import ExecutionError
from armnnpy.network import Tensor
from armnnpy.tensor import Array
from armnnpy.utils.integers import align

if TYPE_CHECKING:
    from armnnpy.backends.cpu.backend import CpuBackend
    from armnnpy.backends.cpu.workloads import CpuWorkload


class ArenaHandle(TensorHandle):
    """A small tensor, which is copied in and out."""

    def __init__(self, array: Array) -> None:
        self._array = array
        # Binding numpy's own methods saves a Python call each, which tiny models notice.
        self.write = functools.partial(array.__setitem__, ...)  # type: ignore[method-assign]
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
        self.entries: list[Array] = []
        """Its column in each table of bases."""
        self._shape, self._dtype, self._room = tensor.shape, tensor.dtype, tensor.info.nbytes + ALIGNMENT
        self._array: Any = None
        self._given = False
        self._imported: Array | None = None

    def import_output(self, array: Array | None) -> None:
        self._imported = array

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

    def _point_at(self, address: int) -> None:
        for column in self.entries:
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
        job = np.zeros(len(Job), np.int64)
        job[[Job.POOL, Job.BASES, Job.BASES_PER_THREAD]] = factory.pool.address, address_of(bases), bases.shape[1]
        job[[Job.TASKS, Job.TASK_COUNT]] = address_of(table), len(table)
        self._kept = job, table, bases, factory.memory, factory.pool, factory.program, factory.context.state
        self._run = functools.partial(factory.pool.run, ctypes.c_void_p(address_of(job)))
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
        if self._checked and self._fault[0]:
            raise ExecutionError(
                f"An index is out of range on CpuAcc, in the {' or the '.join(self._checked[:3])}"
                f"{' or a later one' * (len(self._checked) > 3)}. Check the input values."
            )


class CpuWorkloadFactory(WorkloadFactory):
    def __init__(self, backend: "CpuBackend", part: Part, context: LoadContext, program: Program) -> None:
        super().__init__(backend, part, context)
        total = program.arena_bytes + sum(tensor.info.nbytes for tensor in program.direct)
        backend.options.limits.check("total_bytes", total, "model")
        self.program, self.pool = program, backend.pool
        self.direct = {tensor: DirectHandle(tensor) for tensor in program.direct}
        self._arena, self._scratch = allocate(program.arena_bytes), np.empty(0, np.uint8)

    @property
    def memory(self) -> tuple[Array, Array]:
        return self._arena, self._scratch

    def handle(self, tensor: Tensor) -> TensorHandle:
        return self.direct[tensor] if tensor in self.direct else ArenaHandle(self.place(tensor))

    def place(self, tensor: Tensor) -> Array:
        start = self.program.offsets[tensor]
        return self._arena[start : start + tensor.info.nbytes].view(tensor.dtype).reshape(tensor.shape)

    def chain(self, workloads: Sequence["CpuWorkload"]) -> Callable[[], object]:
        layers = [workload.layer for workload in workloads]
        executable = self.program.executable(layers)
        if executable.is_parallel:
            self.pool.start()
        bases = self._bases(executable)
        for workload, table in zip(workloads, executable.tables_by_layer(), strict=True):
            workload.call = NativeCall(self, [workload.layer], table, bases)
        return NativeCall(self, layers, executable.table, bases).quickest()

    def _bases(self, executable: Executable) -> Array:
        """A row for each thread."""
        owners, threads = executable.script.owners, self.pool.threads
        bases, arena = np.zeros((threads, len(owners)), np.int64), address_of(self._arena)
        for owner, column in zip(owners, bases.T):
            if isinstance(owner, bytes):
                column.fill(executable.entries[owner])
            elif isinstance(owner, np.ndarray):
                column.fill(address_of(owner))
            elif isinstance(owner, Scratch):
                each = align(owner.info.nbytes + 2 * ALIGNMENT, mmap.PAGESIZE)
                if self._scratch.size < threads * each:
                    self._scratch = allocate(threads * each)
                column[:] = address_of(self._scratch) + each * np.arange(threads)
            elif isinstance(owner, StateTensor) and owner.variable is not None:
                column.fill(address_of(self.context.state[owner.variable]))
            elif owner in self.direct:
                self.direct[owner].entries.append(column)
            else:
                column.fill(arena + self.program.offsets[owner])
        return bases
