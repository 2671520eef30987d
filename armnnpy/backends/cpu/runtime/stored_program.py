"""CpuAcc's part of a plan as it is stored, which runs without the compiler."""

import functools
from collections.abc import Callable

from armnnpy.backends.cpu import processors
from armnnpy.backends.cpu.runtime.segment import Layout, Segment
from armnnpy.backends.cpu.runtime.stream_memory import Executable, StreamMemory
from armnnpy.backends.cpu.runtime.threads import Dispatcher, ThreadPool, shared_pool
from armnnpy.backends.state import State
from armnnpy.backends.stored import RestoreContext, RestoredPart, RestoredRun, StoredPart
from armnnpy.options import Limits


class StoredProgram(StoredPart):
    def __init__(self, layout: Layout, segments: list[Segment], ports: list[int], dispatcher: Dispatcher) -> None:
        """`ports` has the port behind each handle."""
        self.layout, self.segments, self.ports, self.dispatcher = layout, segments, ports, dispatcher
        self._executables: dict[int, list[Executable]] = {}
        """By the count of threads. Streams share them."""

    def restore(self, context: RestoreContext) -> RestoredPart:
        threads = processors.thread_count(context.options.threads)
        if threads not in self._executables:
            self._executables[threads] = [Executable(segment.with_threads(threads)) for segment in self.segments]
        memory = new_memory(self.layout, shared_pool(threads, self.dispatcher), context.state, context.options.limits)

        def alone(executable: Executable, position: int) -> Callable[[], object]:
            return memory.call(executable, range(position, position + 1))

        runs = [
            RestoredRun(memory.call(each, range(len(each.segment.layers))), functools.partial(alone, each))
            for each in self._executables[threads]
        ]
        return RestoredPart(list(map(memory.handle, self.ports)), runs, memory.release_calls(), memory.resize)


def new_memory(layout: Layout, pool: ThreadPool, state: State, limits: Limits) -> StreamMemory:
    if not layout.is_open:
        return StreamMemory(layout, pool, state, limits)
    from armnnpy.backends.cpu.runtime.sized_memory import SizedMemory  # fixed shapes need none of its imports

    return SizedMemory(layout, pool, state, limits)
