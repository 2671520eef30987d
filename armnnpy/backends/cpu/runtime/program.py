"""A part of a plan as native code and data. Streams share it; each brings its own table of bases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from armnnpy.backends.accelerated import buffer_blocks
from armnnpy.backends.contract import Part
from armnnpy.backends.cpu.codegen.calls import FAULT, Scratch
from armnnpy.backends.cpu.codegen.control import Step
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.memory import ALIGNMENT
from armnnpy.backends.cpu.runtime.command_buffer import CommandBuffer, Owner, record
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.segment import Base, BaseKind, LayerCalls, Layout, Port, Segment
from armnnpy.backends.cpu.runtime.stream_memory import Executable
from armnnpy.backends.memory_plan import Block, plan_memory, plan_open_memory
from armnnpy.compiler.ir.control import Alias
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.layers.shapes import has_open_sizes
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed

_DIRECT_BYTES = 32 << 10
"""From this size on, pointing at a caller's array is cheaper than copying it."""


class Program:
    def __init__(self, part: Part, new_scheduler: Callable[[], Scheduler], library: Library) -> None:
        self._direct = {t for t in (*part.imports, *part.exports) if _is_direct(t.info.nbytes)}
        """Tensors that are arrays of their own in each run, rather than places in the arena."""
        blocks = {tensor: block for tensor, block in buffer_blocks(part).items() if tensor not in self._direct}
        blocks[FAULT] = Block(FAULT.info.nbytes, -1, max(part.layers) + 1)
        open_blocks = {tensor: blocks.pop(tensor) for tensor in list(blocks) if not is_fixed(tensor.info.nbytes)}
        self._offsets, arena_bytes = plan_memory(blocks, ALIGNMENT)
        self._open_offsets, open_bytes = plan_open_memory(open_blocks, ALIGNMENT)
        """Tensors of run-time size have an arena of their own."""
        self.ports = {tensor: number for number, tensor in enumerate({*part.imports, *part.exports})}
        ports = [Port(tensor.shape, tensor.dtype, self._offsets.get(tensor)) for tensor in self.ports]
        is_open = any(map(has_open_sizes, part.layers.values()))
        self.layout = Layout(ports, arena_bytes, open_bytes, self._offsets[FAULT], is_open)
        self._library, self.dispatcher = library, library.dispatcher
        self._first_writers = {t: layer.guid for layer in reversed(list(part.layers.values())) for t in layer.outputs}
        self._neighbours: dict[int, _Neighbours] = {}
        """By the GUID of a layer."""
        for step, layer in part.layers.items():
            before = part.layers.get(step - 1)
            run = _Neighbours(new_scheduler()) if before is None else self._neighbours[before.guid]
            run.layers.append(layer.guid)
            self._neighbours[layer.guid] = run
        self._segments: dict[CommandBuffer, Segment] = {}
        self._executables: dict[CommandBuffer, Executable] = {}

    def has(self, layer: LoweredLayer) -> bool:
        """Whether the layer has been scheduled."""
        run = self._neighbours[layer.guid]
        return run.commands is not None or layer.guid in run.tasks

    def scheduler_for(self, layer: LoweredLayer) -> Scheduler:
        return self._neighbours[layer.guid].scheduler

    def add(self, layer: LoweredLayer, tasks: list[Step]) -> None:
        self._neighbours[layer.guid].tasks[layer.guid] = tasks

    def commands(self, layers: Sequence[LoweredLayer]) -> tuple[CommandBuffer, range]:
        """A command buffer that holds these neighbouring layers, and their positions in it."""
        run, own = self._neighbours[layers[0].guid], range(len(layers))
        if run.commands is not None:
            first = run.layers.index(layers[0].guid)
            return run.commands, range(first, first + len(layers))
        commands = record([run.tasks[layer.guid] for layer in layers], self._library, run.scheduler)
        self._segments[commands] = self._as_data(commands, layers, run.scheduler.threads)
        if len(layers) == len(run.layers):
            run.commands = commands
            run.tasks.clear()
            run.scheduler.forget_sources()
        return commands, own

    def segment(self, layers: Sequence[LoweredLayer]) -> Segment:
        """That of a whole run of neighbours."""
        return self._segments[self.commands(layers)[0]]

    def executable(self, layers: Sequence[LoweredLayer]) -> tuple[Executable, range]:
        commands, positions = self.commands(layers)
        if commands not in self._executables:
            self._executables[commands] = Executable(self._segments[commands])
        return self._executables[commands], positions

    def _as_data(self, commands: CommandBuffer, layers: Sequence[LoweredLayer], threads: int) -> Segment:
        calls = [
            LayerCalls(rows, self._begun_by(layer), layer.checks_indices, str(layer))
            for layer, rows in zip(layers, commands.task_counts.tolist())
        ]
        bases, alignment = list(map(self._base, commands.owners)), self._library.target.architecture.code_alignment
        return Segment(
            commands.words, commands.bounds, commands.table, commands.open_words, bases, calls, threads, alignment
        )

    def _begun_by(self, layer: LoweredLayer) -> list[int]:
        return [self.ports[t] for t in layer.outputs if t in self._direct and self._first_writers[t] == layer.guid]

    def _base(self, owner: Owner) -> Base:
        if not isinstance(owner, Tensor):
            return Base(BaseKind.CODE if isinstance(owner, bytes) else BaseKind.CONSTANTS, owner)
        if isinstance(owner, Scratch):
            return Base(BaseKind.SCRATCH, owner.info.nbytes)
        if isinstance(owner, StateTensor) and owner.variable is not None:
            return Base(BaseKind.STATE, owner.variable)
        if isinstance(owner, SizeTable):
            return Base(BaseKind.SIZE_TABLE, owner)
        if isinstance(owner, Alias):
            return Base(BaseKind.ALIAS)
        if owner in self._direct:
            return Base(BaseKind.DIRECT, self.ports[owner])
        if owner in self._open_offsets:
            return Base(BaseKind.ELASTIC, self._open_offsets[owner])
        return Base(BaseKind.ARENA, self._offsets[owner])


def _is_direct(size: int) -> bool:
    return not is_fixed(size) or size >= _DIRECT_BYTES


@dataclass
class _Neighbours:
    """Layers with no other backend's in between. They have tasks until all are recorded in one command buffer."""

    scheduler: Scheduler
    layers: list[int] = field(default_factory=list)
    tasks: dict[int, list[Step]] = field(default_factory=dict)
    commands: CommandBuffer | None = None
