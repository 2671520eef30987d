"""A part of a plan as native code and data. Streams share it; each brings its own table of bases."""

from collections.abc import Callable, Sequence

import numpy as np

from armnnpy.backends.accelerated import buffer_blocks
from armnnpy.backends.contract import Part
from armnnpy.backends.cpu.codegen.calls import FAULT, Task
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.runtime.command_buffer import Script, write_script
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.memory import ALIGNMENT, address_of
from armnnpy.backends.cpu.runtime.program_cache import RecalledLayer, ScriptCache
from armnnpy.backends.memory_plan import Block, plan_memory
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.network import Tensor
from armnnpy.tensor import Array

_DIRECT_BYTES = 32 << 10
"""From this size on, pointing at a caller's array is cheaper than copying it."""


class Program:
    def __init__(
        self, part: Part, new_scheduler: Callable[[], Scheduler], library: Library, cache: ScriptCache
    ) -> None:
        self.direct = {t for t in (*part.imports, *part.exports) if t.info.nbytes >= _DIRECT_BYTES}
        """Tensors that are arrays of their own in each run, rather than places in the arena."""
        blocks = {tensor: block for tensor, block in buffer_blocks(part).items() if tensor not in self.direct}
        blocks[FAULT] = Block(FAULT.info.nbytes, -1, max(part.layers) + 1)
        self.offsets, self.arena_bytes = plan_memory(blocks, ALIGNMENT)
        self._new_scheduler, self._library, self._cache = new_scheduler, library, cache
        self._first_writers = {t: layer.guid for layer in reversed(list(part.layers.values())) for t in layer.outputs}
        self._scheduler = new_scheduler()
        # Both by the GUID of a layer, which has its tasks until it has its script.
        self._tasks: dict[int, list[Task]] = {}
        self._scripts: dict[int, Script] = {}
        self._executables: dict[Script, Executable] = {}

    def begun_by(self, layer: LoweredLayer) -> list[Tensor]:
        """The direct tensors that this layer is the first to write."""
        return [t for t in layer.outputs if t in self.direct and self._first_writers[t] == layer.guid]

    def add(self, layer: LoweredLayer) -> None:
        """Packs the layer's weights and plans its calls, unless another stream or process has."""
        if isinstance(layer, RecalledLayer) or layer.guid in self._tasks or layer.guid in self._scripts:
            return
        from armnnpy.backends.cpu.codegen import (
            families as kernels,  # only now, since importing the generators takes a while
        )

        self._tasks[layer.guid] = [task for k in layer.kernels for task in kernels.schedule(k, self._scheduler)]

    def script(self, layers: Sequence[LoweredLayer]) -> Script:
        """These neighbouring layers, compiled. At the first call for them, no others may have been added since."""
        first = layers[0]
        if isinstance(first, RecalledLayer):
            return first.script
        if first.guid not in self._scripts:
            script = write_script([self._tasks[layer.guid] for layer in layers], self._library, self._scheduler)
            self._tasks, self._scheduler = {}, self._new_scheduler()  # each script has only its own constants
            self._scripts |= dict.fromkeys((layer.guid for layer in layers), script)
            self._cache.keep(layers, script)
        return self._scripts[first.guid]

    def executable(self, layers: Sequence[LoweredLayer]) -> "Executable":
        script = self.script(layers)
        if script not in self._executables:
            self._executables[script] = Executable(script, self._library)
        return self._executables[script]


class Executable:
    """A script whose code is mapped, and whose positions are addresses."""

    def __init__(self, script: Script, library: Library) -> None:
        self.script = script
        images = [owner for owner in script.owners if isinstance(owner, bytes)]
        self._code = library.map(images)
        self.entries = dict(zip(images, self._code.addresses))
        self._bounds = script.bounds + address_of(script.words)
        self.table = script.table + np.array([address_of(self._bounds), 0])
        self.is_parallel = bool(self.table[:, 1].any())

    def tables_by_layer(self) -> list[Array]:
        return np.split(self.table, self.script.task_counts.cumsum()[:-1])
