"""The words in memory through which Python and the dispatcher talk: a job, its instructions, and a pool of threads."""

from enum import IntEnum

from armnnpy.system.base import Waiting
from armnnpy.tensor import Array

LINE = 16  # words: two cache lines, since processors fetch them in pairs
MUTEX, CONDITION, WAITER_WORDS = 16, 32, 48
"""A waiter's words are the fields of a `Waiting`, then a mutex and a condition."""


class Opcode(IntEnum):
    """A counter is an int64, and `rows` counts steps from the instruction itself. The numbers are negative, which
    tells an instruction from a task in a command buffer's table."""

    CLEAR = -1
    """(counter): sets it to 0."""
    JUMP = -2
    """(rows)"""
    JUMP_IF_REACHED = -3
    """(rows, counter, bound): jumps unless the counter is below the bound."""
    JUMP_UNLESS = -4
    """(rows, counter, flag): jumps if the bool is false. Otherwise the job fails if the counter is at its limit."""
    NEXT_ROUND = -5
    """(rows, counter, work): adds 1 to the counter and jumps back. Once enough work is done, the job pauses."""
    POINT = -6
    """(alias, counter, first, step): makes the alias's base `first`, plus `step` bytes for each count."""


class Job(IntEnum):
    """The words of a job. A task is two words: the address of its chunks' bounds, and its chunks for each thread.

    That count is 0 for a task with a single chunk. A call is the base that is its routine, its size in words, and
    its arguments. Where a negative `Opcode` stands for the count, the one chunk is that instruction's arguments.

    A table with loops may pause: its caller copies NEXT to FIRST and calls again, until NEXT reaches TASK_COUNT.
    """

    POOL = 0
    BASES = 1
    BASES_PER_THREAD = 2
    TASKS = 3
    TASK_COUNT = 4
    MOST_ROUNDS = 5
    FIRST = 6
    NEXT = 7
    OVERRAN = 8
    """Whether it stopped because a WHILE loop wanted more than MOST_ROUNDS."""


class Pool(IntEnum):
    TICKETS = 0  # issued to each lane so far; workers sleep until it changes
    BOUNDS = 1
    CHUNKS = 2
    BASES = 3
    BASES_PER_THREAD = 4
    STOPPING = 5
    THREADS = LINE
    SLEEPERS = LINE + 1
    BUSY = 2 * LINE
    WAITER = 3 * LINE


class Lane(IntEnum):
    CLAIMED = 0
    DONE = 1
    POOL = 2
    THREAD = 3


def lane_offset(thread: int) -> int:
    return Pool.WAITER + WAITER_WORDS + thread * LINE


pool_words = lane_offset


def mutex_and_condition(pool: int) -> tuple[int, int]:
    """The addresses that a pool at this address has for them."""
    return pool + 8 * (Pool.WAITER + MUTEX), pool + 8 * (Pool.WAITER + CONDITION)


def initialize_pool(words: Array, address: int, threads: int, calls: Waiting) -> None:
    words[Pool.THREADS] = threads
    words[Pool.WAITER :][: len(calls)] = calls
    for thread in range(threads):
        words[[lane_offset(thread) + Lane.POOL, lane_offset(thread) + Lane.THREAD]] = address, thread


def forget_sleepers(words: Array) -> None:
    """For a forked child. It has no workers to wake, and one of its parent's may have held the mutex."""
    words[Pool.SLEEPERS] = 0
