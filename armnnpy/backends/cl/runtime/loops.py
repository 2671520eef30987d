"""Running the same launches for each round of a loop."""

from collections.abc import Callable
from ctypes import c_size_t, c_uint32
from dataclasses import dataclass

from armnnpy.backends.cl.runtime.queue import Command, Launch, Queue

PERSISTENT_ROUNDS = 4096
"""The most rounds in one launch of a persistent kernel. Tickets then fit 32 bits, and no watchdog is kept waiting."""

_ROUNDS_PER_FLUSH = 4


@dataclass(frozen=True, eq=False)
class Loop:
    """A launch for each kernel of a round, or one persistent kernel that runs many rounds by itself."""

    launches: list[Launch]
    count: int
    is_persistent: bool

    def command(self, queue: Queue, cell: Callable[[int], c_size_t]) -> Command:
        """Queues every round. `cell` is as for `Queue.launch`."""
        count = cell(self.count)
        # The kernels' last argument: the round, or for a persistent kernel its first round and how many to run.
        rounds = (c_uint32 * (2 if self.is_persistent else 1))()
        body: list[Command] = []
        for launch in self.launches:
            body += [queue.set_last_argument(launch, rounds), queue.launch(launch, cell)]
        action = body[-1].action
        flush = [queue.flush(action)] if queue.device.traits.shares_memory else []

        def in_stretches() -> int:
            for first in range(0, count.value, PERSISTENT_ROUNDS):
                rounds[:] = [first, min(count.value - first, PERSISTENT_ROUNDS)]
                queue.run(body)
            return 0

        def one_by_one() -> int:
            for number in range(count.value):
                rounds[0] = number
                queue.run(body if number % _ROUNDS_PER_FLUSH else body + flush)
            return 0

        return Command(in_stretches if self.is_persistent else one_by_one, action)

    def measure(self, queue: Queue) -> list[float]:
        """Runs a loop that is not persistent, and returns each kernel's microseconds over all the rounds."""
        times = []
        for number in range(self.count):
            queue.run([queue.set_last_argument(launch, c_uint32(number)) for launch in self.launches])
            times.append(queue.measure(self.launches))
        return list(map(sum, zip(*times)))
