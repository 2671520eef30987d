"""A part of a plan as plain data: calls, loops and branches over code and buffers, with no addresses.

A stream links it to its own memory. The cache, a package and an export all store it.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from armnnpy.tensor import Array, Shape


class BaseKind(Enum):
    """What a base address points to. The comments say what a `Base` of that kind has as its value."""

    CODE = auto()  # a routine's machine code
    CONSTANTS = auto()  # a block of packed constants
    SCRATCH = auto()  # the size of each thread's scratch memory
    ARENA = auto()  # an offset in the arena
    DIRECT = auto()  # the number of a port, which is an array of its own in each run
    STATE = auto()  # a variable
    ALIAS = auto()  # nothing: the job sets this base as it runs
    ELASTIC = auto()  # an offset in the arena for tensors of run-time size
    SIZE_TABLE = auto()  # a `SizeTable`


class Base(NamedTuple):
    kind: BaseKind
    value: Any = None


class Port(NamedTuple):
    """A tensor that the core writes or reads."""

    shape: Shape
    dtype: np.dtype[Any]
    offset: int | None
    """In the arena, or None if the tensor is direct."""


class Layout(NamedTuple):
    """The memory that a stream needs, apart from scratch."""

    ports: list[Port]
    arena_bytes: int
    elastic_bytes: int
    fault_offset: int
    """Where in the arena a routine reports an index out of range."""
    is_open: bool
    """Whether any size is known only during a run."""


class LayerCalls(NamedTuple):
    rows: int
    """How many rows of the table it has."""
    results: list[int]
    """The direct ports that it is the first to write."""
    checks_indices: bool
    title: str
    """How an error names it."""


class Segment(NamedTuple):
    """Neighbouring layers, in the form that `words.Job` describes, but with positions in bytes for addresses."""

    words: Array
    bounds: Array
    table: Array
    open_words: dict[int, int]
    """The run-time size for each position of `words` that has one."""
    bases: list[Base]
    layers: list[LayerCalls]
    threads: int
    code_alignment: int

    def rows_of(self, layers: range) -> slice:
        start = sum(layer.rows for layer in self.layers[: layers.start])
        return slice(start, start + sum(self.layers[position].rows for position in layers))

    def with_threads(self, threads: int) -> "Segment":
        """The same chunks, dealt out to another number of threads. More threads than chunks gain nothing."""
        if threads == self.threads:
            return self
        starts, each = self.table[:, 0] // 8, self.table[:, 1]
        is_parallel = each > 0
        chunks = np.where(is_parallel, each * self.threads, 1)
        each = np.where(is_parallel, (chunks + threads - 1) // threads if threads > 1 else 0, each)
        dealt = np.where(each > 0, each * threads, 1)
        firsts = dealt.cumsum() - dealt
        # A chunk ends where the next begins, so those past a task's last are empty.
        within = np.minimum(np.arange(dealt.sum()) - firsts.repeat(dealt), chunks.repeat(dealt))
        bounds = np.append(self.bounds[starts.repeat(dealt) + within], self.bounds[-1])
        return self._replace(bounds=bounds, table=np.stack([8 * firsts, each], 1), threads=threads)
