"""One stream's memory for a program with run-time sizes, which it binds anew when those change."""

from collections.abc import Callable, Sequence

import numpy as np

from armnnpy.backends.accelerated import KernelBackend
from armnnpy.backends.contract import LoadContext, Part
from armnnpy.backends.cpu.codegen.calls import Scratch
from armnnpy.backends.cpu.factory import CpuWorkloadFactory, scratch_stride
from armnnpy.backends.cpu.memory import ALIGNMENT, address_of, allocate
from armnnpy.backends.cpu.runtime.program import Executable, Program
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.network import Tensor
from armnnpy.sizes import binder, evaluator, is_fixed, maximum
from armnnpy.tensor import Array

_SPARE = 4
_SHRINK_AFTER = 16
"""Memory shrinks once it has been `_SPARE` times too large for so many sizes in a row."""


class ElasticMemory:
    """A block that follows the size in use. It shrinks reluctantly, because fresh pages are slow."""

    def __init__(self) -> None:
        self._block, self._oversized = np.empty(0, np.uint8), 0
        self.address = 0

    def fit(self, size: int) -> None:
        self._oversized = self._oversized + 1 if self._block.size > _SPARE * size else 0
        if size > self._block.size or self._oversized > _SHRINK_AFTER:
            self._block = np.empty(0, np.uint8)  # the old one goes first, so that both never exist together
            # Pages take no memory until they are touched, so room to grow is free.
            self._block, self._oversized = allocate(2 * size), 0
            self.address = address_of(self._block)


class SizedWorkloadFactory(CpuWorkloadFactory):
    """Its elastic memory holds the tensors of run-time size, and then each thread's scratch if that has one too."""

    def __init__(
        self, backend: KernelBackend, part: Part, context: LoadContext, program: Program, pool: ThreadPool
    ) -> None:
        super().__init__(backend, part, context, program, pool)
        self._elastic, self._elastic_bytes = ElasticMemory(), program.open_bytes
        self._measure = evaluator([self._elastic_bytes])
        self._shapes = [(handle, evaluator(t.shape)) for t, handle in self.direct.items() if not is_fixed(*t.shape)]
        self._binders: list[Callable[[Sequence[int]], None]] = []
        self._tables: list[_BoundTable] = []

    def resize(self, axes: Sequence[int]) -> None:
        self._elastic.fit(self._measure(*axes)[0] + ALIGNMENT)
        for handle, shape in self._shapes:
            handle.resize(tuple(shape(*axes)))
        for bind in self._binders:
            bind(axes)
        for table in self._tables:
            table.update(axes)

    def _link(self, executable: Executable) -> tuple[Executable, Array]:
        executable, bases = super()._link(executable.with_own_words())
        commands, elastic, threads = executable.commands, self._elastic, self.pool.threads
        # For each base in the elastic memory: its column, and its offset for each thread.
        columns, offsets = list[int](), list[list[int]]()
        for column, owner in enumerate(commands.owners):
            if isinstance(owner, Tensor) and self._is_elastic(owner):
                columns.append(column)
                offsets.append(self._elastic_offsets(owner))
        positions, words = np.array(list(commands.open_words), np.intp), executable.words
        evaluate = evaluator([*commands.open_words.values(), *(offset for row in zip(*offsets) for offset in row)])

        def bind(axes: Sequence[int]) -> None:
            values = np.array(evaluate(*axes), np.int64)
            words[positions] = values[: len(positions)]
            bases[:, columns] = values[len(positions) :].reshape(threads, -1) + elastic.address

        self._binders.append(bind)
        return executable, bases

    def _point_at(self, tensor: Tensor, column: Array) -> None:
        if isinstance(tensor, SizeTable):
            self._tables.append(_BoundTable(tensor, column))
        elif not self._is_elastic(tensor):
            super()._point_at(tensor, column)

    def _is_elastic(self, tensor: Tensor) -> bool:
        return tensor in self.program.open_offsets or (isinstance(tensor, Scratch) and not is_fixed(tensor.info.nbytes))

    def _elastic_offsets(self, tensor: Tensor) -> list[int]:
        if not isinstance(tensor, Scratch):
            return [self.program.open_offsets[tensor]] * self.pool.threads
        start, each = self.program.open_bytes, scratch_stride(tensor)
        self.backend.options.limits.check("total_bytes", self._tensor_bytes + self.pool.threads * each, "model")
        self._elastic_bytes = maximum(self._elastic_bytes, start + self.pool.threads * each)
        self._measure = evaluator([self._elastic_bytes])
        return [start + thread * each for thread in range(self.pool.threads)]


class _BoundTable:
    """The values of a SizeTable, and the column of bases that points at them."""

    def __init__(self, table: SizeTable, column: Array) -> None:
        self._table, self._column, self._bind = table, column, binder(table.sizes)
        self._values: Array | None = None

    def update(self, axes: Sequence[int]) -> None:
        self._values = np.ascontiguousarray(self._table.compute(*self._bind(*axes)), self._table.dtype)
        self._column.fill(address_of(self._values))
