"""The calls of neighbouring layers as flat arrays, which hold no address and so can be stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen.calls import BASE_BITS, Address, Chunk, Routine, Scratch, Word
from armnnpy.backends.cpu.codegen.control import Instruction, Step
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed, maximum
from armnnpy.tensor import Array, TensorInfo
from armnnpy.utils.integers import ceil_div

Owner: TypeAlias = Tensor | Array | bytes
"""What a base points to: a tensor, a block of packed constants, or a routine's machine code.

The base of an `Alias` is set while the job runs.
"""


@dataclass(frozen=True, eq=False)
class CommandBuffer:
    """In the form that `words.Job` describes, but with positions in bytes where that has addresses."""

    words: Array
    bounds: Array
    table: Array
    task_counts: Array
    """How many rows of `table` each layer has."""
    owners: list[Owner]
    """One for each base. The first is the scratch memory."""
    open_words: dict[int, int] = field(default_factory=dict)
    """The run-time size for each position of `words` that has one. Those hold 0 here."""


def record(layers: Sequence[list[Step]], library: Library, scheduler: Scheduler) -> CommandBuffer:
    """For each layer's tasks, which this scheduler planned."""
    encoder, threads = _Encoder(scheduler), scheduler.threads
    words: list[int] = []
    bounds: list[int] = []
    table: list[tuple[int, int]] = []
    for task in (task for own in layers for task in own):
        if isinstance(task, Instruction):
            table.append((8 * len(bounds), task.opcode))
            bounds.append(8 * len(words))
            words += encoder.arguments(task.arguments)
            continue
        each = 0 if len(task) == 1 or threads == 1 else ceil_div(len(task), threads)
        table.append((8 * len(bounds), each))
        chunks = [*task, *[[]] * (each * threads - len(task))] if each else [[c for chunk in task for c in chunk]]
        for chunk in chunks:
            bounds.append(8 * len(words))
            words += encoder.words(chunk)
    open_words = {position: word for position, word in enumerate(words) if not is_fixed(word)}
    for position in open_words:
        words[position] = 0
    numbers = words, [*bounds, 8 * len(words)], table, [len(own) for own in layers]
    words_array, bounds_array, table_array, counts = (np.array(each, np.int64) for each in numbers)
    return CommandBuffer(words_array, bounds_array, table_array, counts, encoder.owners(library), open_words)


class _Encoder:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._bases: dict[Tensor | Routine | int | None, int] = {None: 0}
        """None is the scratch memory, and a number is a block of constants."""
        self._scratch_bytes = 0
        # Hashing a routine walks all of its formula, and most calls share their routine object.
        self._routines: dict[int, int] = {}

    def words(self, chunk: Chunk) -> list[int]:
        return [word for call in chunk for word in self.arguments(call.words)]

    def arguments(self, arguments: Sequence[Word]) -> list[int]:
        return list(map(self._encode, arguments))

    def owners(self, library: Library) -> list[Owner]:
        owners: dict[object, Owner] = {key: key for key in self._bases if isinstance(key, Tensor)}
        owners[None] = Scratch(TensorInfo((self._scratch_bytes,), "uint8"))
        owners.update(enumerate(self._scheduler.constants.blocks()))
        owners.update(library.images(key for key in self._bases if isinstance(key, Routine)).items())
        return [owners[key] for key in self._bases]

    def _encode(self, word: Word) -> int:
        if isinstance(word, Address):
            return self._pointer(word)
        if not isinstance(word, Routine):
            return word
        if id(word) not in self._routines:
            self._routines[id(word)] = self._base(word)
        return self._routines[id(word)]

    def _pointer(self, address: Address) -> int:
        owner, offset = address
        if isinstance(owner, Scratch):
            self._scratch_bytes = maximum(self._scratch_bytes, owner.position + owner.info.nbytes)
            return (owner.position + offset) << BASE_BITS
        if isinstance(owner, np.ndarray):
            packed = owner
        elif (data := owner.data) is not None:  # a copy, so that a run never depends on a mapped file
            packed = self._scheduler.once(data, "copy", lambda: self._scheduler.constant(data))
        else:
            return (offset << BASE_BITS) + self._base(owner)
        block, start = self._scheduler.constants.locate(packed)
        return ((start + offset) << BASE_BITS) + self._base(block)

    def _base(self, key: Tensor | Routine | int) -> int:
        return self._bases.setdefault(key, len(self._bases))
