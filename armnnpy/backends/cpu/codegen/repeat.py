"""Loops and conditions among the calls of a chunk, so that their number does not grow with a tensor's size."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import BASE_BITS, Address, Call, Chunk, Routine, RoutineBuilder, Task, Word
from armnnpy.compiler.llvm import I64, PTR, Pointer, Value, Variable
from armnnpy.sizes import at_least, is_fixed, minimum, upper_bound

_MOST_UNROLLED = 3


@dataclass(frozen=True)
class RepeatRoutine(Routine):
    """Takes a count, a length, that many words of calls, and what each round adds to each of those words."""

    def emit(self, code: RoutineBuilder) -> None:
        arguments, bases = (parameter.pointing_to(I64) for parameter in code.parameters)
        count, length, body = arguments[0], arguments[1], arguments + 2
        # Threads and streams share the command buffer, so each round's words are worked out on the stack.
        words = code.emit(PTR, f"alloca i64, {length}").pointing_to(I64)
        with code.loop(0, count) as round_number:
            with code.loop(0, length) as at:
                words[at] = body[at] + body[length + at] * round_number
            _make_calls(code, words, length, bases)


@dataclass(frozen=True)
class IfRoutine(Routine):
    """Takes a number, a length, and that many words of calls, which it makes if the number is positive."""

    def emit(self, code: RoutineBuilder) -> None:
        arguments, bases = (parameter.pointing_to(I64) for parameter in code.parameters)
        with code.when(arguments[0] > 0):
            _make_calls(code, arguments + 2, arguments[1], bases)


def _make_calls(code: RoutineBuilder, words: Pointer, length: Value, bases: Pointer) -> None:
    position = Variable(code.as_index(0))
    with code.forever() as leave_if:
        leave_if(position.get() >= length)
        call = words + position.get()
        position.set(position.get() + call[1])
        code.call_void(bases.cast(PTR)[call[0]], (call + 2).address, bases.address)


def repeat(count: int, body: Callable[[int], Chunk]) -> Chunk:
    """The calls of `body(i)` for each `i` below `count`. Their arguments must be linear in `i`."""
    if is_fixed(count) and count <= _MOST_UNROLLED:
        return [call for index in range(count) for call in body(index)]
    return [repeated(count, body(0), body(1))]


def repeated(count: int, first: Chunk, second: Chunk) -> Call:
    """One call for `count` rounds, of which these are the first two."""
    words = _words(first)
    steps = list(itertools.starmap(_step, zip(words, _words(second), strict=True)))
    return Call(RepeatRoutine(), [count, len(words), *words, *steps])


def only_if(number: int, calls: Chunk) -> Chunk:
    """The calls, for a run in which the number is positive."""
    if is_fixed(number) or not calls:
        return calls if is_fixed(number) and number > 0 else []
    if upper_bound(-number) < 0:
        return calls
    words = _words(calls)
    return [Call(IfRoutine(), [number, len(words), *words])]


def by_size(size: int, thresholds: Sequence[int], build: Callable[[int], Task]) -> Task:
    """The task `build(least)` for the largest threshold that the size reaches. Give the largest first.

    Routines overlap their last tile with the one before, so each needs a size of at least its tile. A fixed size is
    its own threshold.
    """
    if is_fixed(size):
        return build(size)
    chunks: Task = []
    remaining = 1
    for least in dict.fromkeys(thresholds):
        reached = at_least(size, least)
        chosen, remaining = minimum(reached, remaining), 1 - reached
        if upper_bound(chosen) > 0:
            pairs = itertools.zip_longest(chunks, build(least), fillvalue=list[Call]())
            chunks = [[*earlier, *only_if(chosen, own)] for earlier, own in pairs]
    return chunks


def _words(calls: Chunk) -> list[Word]:
    return [word for call in calls for word in call.words]


def _step(first: Word, second: Word) -> int:
    if isinstance(first, Address) and isinstance(second, Address):
        assert first.owner is second.owner, "each round must use the same tensors"
        return (second.offset - first.offset) << BASE_BITS
    if isinstance(first, Routine | Address) or isinstance(second, Routine | Address):
        assert first == second, "each round must call the same routines"
        return 0
    return second - first
