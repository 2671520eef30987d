"""A part of a plan as native code and data. Streams share it; each brings its own table of bases."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from armnnpy.backends.accelerated import buffer_blocks
from armnnpy.backends.contract import Part
from armnnpy.backends.cpu.codegen.calls import FAULT
from armnnpy.backends.cpu.codegen.control import Step
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.memory import ALIGNMENT, address_of
from armnnpy.backends.cpu.runtime.command_buffer import CommandBuffer, record
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.program_cache import CachedLayer, ProgramCache
from armnnpy.backends.memory_plan import Block, plan_memory, plan_open_memory
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed
from armnnpy.tensor import Array

_DIRECT_BYTES = 32 << 10
"""From this size on, pointing at a caller's array is cheaper than copying it."""


class Program:
    def __init__(
        self, part: Part, new_scheduler: Callable[[], Scheduler], library: Library, cache: ProgramCache
    ) -> None:
        self.direct = {t for t in (*part.imports, *part.exports) if _is_direct(t.info.nbytes)}
        """Tensors that are arrays of their own in each run, rather than places in the arena."""
        blocks = {tensor: block for tensor, block in buffer_blocks(part).items() if tensor not in self.direct}
        blocks[FAULT] = Block(FAULT.info.nbytes, -1, max(part.layers) + 1)
        open_blocks = {tensor: blocks.pop(tensor) for tensor in list(blocks) if not is_fixed(tensor.info.nbytes)}
        self.offsets, self.arena_bytes = plan_memory(blocks, ALIGNMENT)
        self.open_offsets, self.open_bytes = plan_open_memory(open_blocks, ALIGNMENT)
        """Tensors of run-time size have an arena of their own."""
        self._library, self._cache = library, cache
        self._first_writers = {t: layer.guid for layer in reversed(list(part.layers.values())) for t in layer.outputs}
        self._segments: dict[int, _Segment] = {}
        """By the GUID of a layer."""
        for step, layer in part.layers.items():
            before = part.layers.get(step - 1)
            segment = _Segment(new_scheduler()) if before is None else self._segments[before.guid]
            segment.layers.append(layer.guid)
            self._segments[layer.guid] = segment
            if isinstance(layer, CachedLayer):
                segment.commands = layer.commands
        self._executables = dict[CommandBuffer, Executable]()

    def begun_by(self, layer: LoweredLayer) -> list[Tensor]:
        """The direct tensors that this layer is the first to write."""
        return [t for t in layer.outputs if t in self.direct and self._first_writers[t] == layer.guid]

    def has(self, layer: LoweredLayer) -> bool:
        """Whether the layer has been scheduled."""
        segment = self._segments[layer.guid]
        return segment.commands is not None or layer.guid in segment.tasks

    def scheduler_for(self, layer: LoweredLayer) -> Scheduler:
        return self._segments[layer.guid].scheduler

    def add(self, layer: LoweredLayer, tasks: list[Step]) -> None:
        self._segments[layer.guid].tasks[layer.guid] = tasks

    def commands(self, layers: Sequence[LoweredLayer]) -> tuple[CommandBuffer, range]:
        """A command buffer that holds these neighbouring layers, and their positions in it."""
        segment, own = self._segments[layers[0].guid], range(len(layers))
        if segment.commands is not None:
            first = segment.layers.index(layers[0].guid)
            return segment.commands, range(first, first + len(layers))
        commands = record([segment.tasks[layer.guid] for layer in layers], self._library, segment.scheduler)
        if len(layers) == len(segment.layers):
            segment.commands = commands
            segment.tasks.clear()
            segment.scheduler.forget_sources()
            self._cache.keep(layers, commands)
        return commands, own

    def executable(self, commands: CommandBuffer) -> "Executable":
        if commands not in self._executables:
            self._executables[commands] = Executable(commands, self._library)
        return self._executables[commands]


def _is_direct(size: int) -> bool:
    return not is_fixed(size) or size >= _DIRECT_BYTES


@dataclass
class _Segment:
    """Layers with no other backend's in between. They have tasks until all are recorded in one command buffer."""

    scheduler: Scheduler
    layers: list[int] = field(default_factory=list)
    tasks: dict[int, list[Step]] = field(default_factory=dict)
    commands: CommandBuffer | None = None


class Executable:
    """A command buffer whose code is mapped, and whose positions are addresses."""

    def __init__(self, commands: CommandBuffer, library: Library) -> None:
        self.commands = commands
        images = [owner for owner in commands.owners if isinstance(owner, bytes)]
        self._code = library.map(images)
        self.entries = dict(zip(images, self._code.addresses))
        self._link(commands.words)
        self.is_parallel = bool((self.table[:, 1] > 0).any())

    def with_own_words(self) -> "Executable":
        """A copy that shares the code, for a stream that writes its run-time sizes into the words."""
        other = copy.copy(self)
        other._link(self.words.copy())
        return other

    def _link(self, words: Array) -> None:
        self.words, self._bounds = words, self.commands.bounds + address_of(words)
        self.table = self.commands.table + np.array([address_of(self._bounds), 0])

    def tasks_of(self, layers: range) -> Array:
        """The rows of the table for the layers at these positions."""
        counts = self.commands.task_counts
        return self.table[counts[: layers.start].sum() : counts[: layers.stop].sum()]
