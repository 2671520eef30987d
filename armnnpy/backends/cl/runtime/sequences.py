"""Scheduling short kernels as the steps of persistent kernels: where to cut them, and in what order they run."""

from collections.abc import Iterator, Sequence

from armnnpy.backends.cl.codegen.linking import SequenceEntry, sequence_program
from armnnpy.backends.cl.runtime.bound import BoundKernel
from armnnpy.backends.cl.runtime.memory import Memory, Pack
from armnnpy.backends.cl.traits import Traits
from armnnpy.sizes import upper_bound
from armnnpy.tensor import Array

_MOST_DISTINCT_STEPS = 96
_MOST_SLABS = 500
"""Their addresses may take 4 kB of local memory, and their numbers must stay below SUB_BUFFER_ALIGNMENT."""
_TABLE_WORDS = 15_000
"""What the tables of steps may take of the 64 kB of constant memory."""
_WORDS_PER_STEP = 3


def cut_sequences(steps: Sequence[BoundKernel], traits: Traits) -> Iterator[list[BoundKernel]]:
    """Cuts the steps into the longest runs that one launch can hold."""
    launch: list[BoundKernel] = []
    most_slabs = min(traits.max_arguments - (3 if steps[0].code.in_loop else 2), _MOST_SLABS)
    slabs, texts, constants, words = set[Memory](), set[str](), 0, 0
    for step in steps:
        own_constants = sum(each.nbytes for each in step.arguments if not isinstance(each, Memory))
        own_words = _WORDS_PER_STEP + len(step.arguments)
        own_slabs = {memory.location[0] for memory in step.touched}
        slabs |= own_slabs
        texts.add(step.code.text)
        constants, words = constants + own_constants, words + own_words
        fits = len(slabs) <= most_slabs and constants < min(traits.max_allocation, 2**31) // 2
        if launch and not (fits and len(texts) <= _MOST_DISTINCT_STEPS and words <= _TABLE_WORDS):
            yield launch
            launch, slabs, texts, constants, words = [], own_slabs, {step.code.text}, own_constants, own_words
        launch.append(step)
    if launch:
        yield launch


class PersistentKernel:
    """A sequence's program, with the slabs of memory and the packed constants that it takes."""

    def __init__(self, steps: Sequence[BoundKernel], traits: Traits, constants: Pack | None = None) -> None:
        self.steps, self.constants = steps, constants or Pack()
        self.slabs: dict[Memory, int] = {}
        entries, drawn = list[SequenceEntry](), 0
        for wave in waves(steps):
            after = drawn
            for first, *followers in wave:
                # With a run-time count of blocks, some tickets may stand for none.
                tickets = min(upper_bound(first.code.groups), traits.units)
                entries.append(self._entry(first, tickets, after))
                entries += [self._entry(step, 0, after) for step in followers]
                drawn += tickets
        self.tickets = drawn
        self.text = sequence_program(entries, len(self.slabs), traits)

    def _entry(self, step: BoundKernel, tickets: int, after: int) -> SequenceEntry:
        in_buffers = tuple(isinstance(argument, Memory) for argument in step.arguments)
        return SequenceEntry(step.code, in_buffers, list(map(self._place, step.arguments)), tickets, after)

    def _place(self, argument: Memory | Array) -> int:
        if isinstance(argument, Memory):
            slab, offset = argument.location  # see `SequenceEntry.places`
            return offset + self.slabs.setdefault(slab, len(self.slabs))
        return self.constants.add(argument)


def waves(steps: Sequence[BoundKernel]) -> list[list[list[BoundKernel]]]:
    """Groups the steps into waves, whose members may run side by side. Each step goes in the earliest that it can.

    A member is a chain. Steps of one block join the chain that they wait for, if that is one block too: its work group
    then goes straight on, which is quicker than a new wave.
    """
    found: list[list[list[BoundKernel]]] = []
    places: dict[BoundKernel, tuple[int, list[BoundKernel]]] = {}
    for step, earlier in _dependencies(steps):
        level = max((places[each][0] for each in earlier), default=-1)
        chains = [places[each][1] for each in earlier if places[each][0] == level]
        is_one_chain = bool(chains) and all(chain is chains[0] for chain in chains)
        if is_one_chain and chains[0][-1] in earlier and step.code.groups == chains[0][0].code.groups == 1:
            chain = chains[0]
        else:
            chain, level = [], level + 1
            if level == len(found):
                found.append([])
            found[level].append(chain)
        chain.append(step)
        places[step] = level, chain
    return found


def _dependencies(steps: Sequence[BoundKernel]) -> Iterator[tuple[BoundKernel, set[BoundKernel]]]:
    """Each step, with those that last wrote what it touches and those that have since read what it writes."""
    writers: dict[Memory, BoundKernel] = {}
    readers: dict[Memory, list[BoundKernel]] = {}
    for step in steps:
        earlier = {writers[memory] for memory in step.touched if memory in writers}
        for memory in step.written:
            earlier.update(readers.pop(memory, ()))
            writers[memory] = step
        for memory in step.touched - step.written:
            readers.setdefault(memory, []).append(step)
        yield step, earlier
