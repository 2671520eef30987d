"""One stream's memory for a part of a plan, and the native calls that run on it."""

import copy
import math
import mmap
from collections.abc import Callable, Sequence

import numpy as np

from armnnpy.backends.cpu.memory import ALIGNMENT, MappedCode, address_of, allocate
from armnnpy.backends.cpu.runtime.handles import ArenaHandle, DirectHandle
from armnnpy.backends.cpu.runtime.native_calls import LoopingCall, NativeCall, Rows
from armnnpy.backends.cpu.runtime.segment import Base, BaseKind, Layout, Segment
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.backends.cpu.words import Opcode
from armnnpy.backends.handles import TensorHandle
from armnnpy.backends.state import State
from armnnpy.options import Limits
from armnnpy.tensor import Array
from armnnpy.utils.integers import align


class Executable:
    """A segment whose code is mapped, and whose positions are addresses. Streams share it."""

    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        images = [base.value for base in segment.bases if base.kind is BaseKind.CODE]
        self._code = MappedCode(images, segment.code_alignment)
        self.entries = dict(zip(images, self._code.addresses))
        self._link(segment.words)
        self.is_parallel = bool((self.table[:, 1] > 0).any())

    def with_own_words(self) -> "Executable":
        """A copy that shares the code, for a stream that writes its run-time sizes into the words."""
        other = copy.copy(self)
        other._link(self.words.copy())
        return other

    def _link(self, words: Array) -> None:
        self.words, self._bounds = words, self.segment.bounds + address_of(words)
        self.table = self.segment.table + np.array([address_of(self._bounds), 0])


class StreamMemory:
    def __init__(self, layout: Layout, pool: ThreadPool, state: State, limits: Limits) -> None:
        self.layout, self.pool, self._state, self._limits = layout, pool, state, limits
        direct = {number: port for number, port in enumerate(layout.ports) if port.offset is None}
        sizes = [math.prod(port.shape) * port.dtype.itemsize for port in direct.values()]
        self._tensor_bytes = layout.arena_bytes + layout.elastic_bytes + sum(sizes)
        limits.check("total_bytes", self._tensor_bytes, "model")
        self.direct = {number: DirectHandle(port.shape, port.dtype) for number, port in direct.items()}
        self._arena = allocate(layout.arena_bytes)
        self._scratch = [np.empty(0, np.uint8)]
        """Every block that a table of bases points into. The last is the largest."""
        self._linked: dict[Executable, tuple[Executable, Array]] = {}

    def handle(self, port: int) -> TensorHandle:
        shape, dtype, offset = self.layout.ports[port]
        return self.direct[port] if offset is None else ArenaHandle(np.ndarray(shape, dtype, self._arena, offset))

    def release_calls(self) -> list[Callable[[], object]]:
        return [handle.release for handle in self.direct.values()]

    def resize(self, axes: Sequence[int]) -> None:
        """Takes the size of each open axis."""

    def call(self, shared: Executable, positions: range) -> Callable[[], object]:
        """One native call for the layers at these positions of the segment."""
        if shared not in self._linked:
            self._linked[shared] = self._link(shared)
        executable, bases = self._linked[shared]
        if executable.is_parallel:
            self.pool.start()
        table = executable.table[shared.segment.rows_of(positions)]
        layers = shared.segment.layers[positions.start : positions.stop]
        results = [self.direct[port] for layer in layers for port in layer.results]
        fault: Array = np.ndarray(1, np.int32, self._arena, self.layout.fault_offset)
        rows = Rows(table, bases, layers, results, fault, owner=self)
        if Opcode.NEXT_ROUND in table[:, 1]:
            return LoopingCall(rows, self.pool, self._limits).quickest()
        return NativeCall(rows, self.pool).quickest()

    def _link(self, executable: Executable) -> tuple[Executable, Array]:
        """What this stream runs, and its table of base addresses, which has a row for each thread."""
        bases = np.zeros((self.pool.threads, len(executable.segment.bases)), np.int64)
        arena = address_of(self._arena)
        for base, column in zip(executable.segment.bases, bases.T):
            if base.kind is BaseKind.ARENA:
                column.fill(arena + base.value)
            elif base.kind is BaseKind.CODE:
                column.fill(executable.entries[base.value])
            else:
                self._point_at(base, column)
        return executable, bases

    def _point_at(self, base: Base, column: Array) -> None:
        if base.kind is BaseKind.SCRATCH:
            each, threads = scratch_stride(base.value), self.pool.threads
            if self._scratch[-1].size < threads * each:
                total = self._tensor_bytes + sum(block.size for block in self._scratch) + threads * each
                self._limits.check("total_bytes", total, "model")
                self._scratch.append(allocate(threads * each))
            column[:] = address_of(self._scratch[-1]) + each * np.arange(threads)
        elif base.kind is BaseKind.CONSTANTS:
            column.fill(address_of(base.value))
        elif base.kind is BaseKind.STATE:
            column.fill(address_of(self._state[base.value]))
        elif base.kind is BaseKind.DIRECT:
            self.direct[base.value].attach(column)


def scratch_stride(size: int) -> int:
    """The bytes from one thread's scratch memory to the next one's."""
    return align(size + 2 * ALIGNMENT, mmap.PAGESIZE)
