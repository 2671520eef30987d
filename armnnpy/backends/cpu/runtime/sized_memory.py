"""One stream's memory for a program with run-time sizes, which it binds anew when those change."""

from collections.abc import Callable, Sequence

import numpy as np

from armnnpy.backends.cpu.memory import ALIGNMENT, address_of, allocate
from armnnpy.backends.cpu.runtime.segment import Base, BaseKind, Layout
from armnnpy.backends.cpu.runtime.stream_memory import Executable, StreamMemory, scratch_stride
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.backends.state import State
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.options import Limits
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


class SizedMemory(StreamMemory):
    """Its elastic memory holds the tensors of run-time size, and then each thread's scratch if that has one too."""

    def __init__(self, layout: Layout, pool: ThreadPool, state: State, limits: Limits) -> None:
        super().__init__(layout, pool, state, limits)
        self._elastic, self._elastic_bytes = ElasticMemory(), layout.elastic_bytes
        self._measure = evaluator([self._elastic_bytes])
        shapes = {handle: layout.ports[port].shape for port, handle in self.direct.items()}
        self._shapes = [(handle, evaluator(shape)) for handle, shape in shapes.items() if not is_fixed(*shape)]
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
        segment, elastic = executable.segment, self._elastic
        # Each thread's entry in the table for each base in the elastic memory, with its offset there.
        offsets: dict[int, int] = {}
        for column, base in enumerate(segment.bases):
            if _is_elastic(base):
                offsets.update(zip(range(column, bases.size, bases.shape[1]), self._elastic_offsets(base)))
        positions, entries = (np.array(list(each), np.intp) for each in (segment.open_words, offsets))
        evaluate, count = evaluator([*segment.open_words.values(), *offsets.values()]), len(positions)
        words, table = executable.words, bases.reshape(-1)

        def bind(axes: Sequence[int]) -> None:
            values = np.array(evaluate(*axes), np.int64)
            words[positions], table[entries] = values[:count], values[count:] + elastic.address

        self._binders.append(bind)
        return executable, bases

    def _point_at(self, base: Base, column: Array) -> None:
        if base.kind is BaseKind.SIZE_TABLE:
            self._tables.append(_BoundTable(base.value, column))
        elif not _is_elastic(base):
            super()._point_at(base, column)

    def _elastic_offsets(self, base: Base) -> list[int]:
        if base.kind is BaseKind.ELASTIC:
            return [base.value] * self.pool.threads
        start, each = self.layout.elastic_bytes, scratch_stride(base.value)
        # Comparing a Size adds a guard to the plan, so this one check covers every later size.
        self._limits.check("total_bytes", self._tensor_bytes + self.pool.threads * each, "model")
        self._elastic_bytes = maximum(self._elastic_bytes, start + self.pool.threads * each)
        self._measure = evaluator([self._elastic_bytes])
        return [start + thread * each for thread in range(self.pool.threads)]


def _is_elastic(base: Base) -> bool:
    return base.kind is BaseKind.ELASTIC or (base.kind is BaseKind.SCRATCH and not is_fixed(base.value))


class _BoundTable:
    """The values of a SizeTable, and the column of bases that points at them."""

    def __init__(self, table: SizeTable, column: Array) -> None:
        self._table, self._column, self._bind = table, column, binder(table.sizes)
        self._values: Array | None = None

    def update(self, axes: Sequence[int]) -> None:
        self._values = np.ascontiguousarray(self._table.compute(*self._bind(*axes)), self._table.dtype)
        self._column.fill(address_of(self._values))
