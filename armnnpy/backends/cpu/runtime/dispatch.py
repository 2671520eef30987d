"""The native code that runs tasks: a leader, which is the calling thread, and workers that help it.

Each thread has a lane of tickets, one for each of its chunks of the current task. It claims its own first and
then any that others have left, so a worker that is asleep, descheduled or lost in a fork delays nothing.
Ticket numbers only grow, which makes a claim by a worker that saw an earlier task fail.
"""

from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.runtime.instructions import Interpreter
from armnnpy.backends.cpu.runtime.waiting import Waiter, atomic_load
from armnnpy.backends.cpu.words import LINE, Job, Lane, Pool, lane_offset
from armnnpy.compiler.llvm import BOOL, I64, PTR, Pointer, Value, Variable

_SHORTEST_SPIN_NS, _LONGEST_SPIN_NS = 20_000, 1_000_000
_SPINS_BETWEEN_CLOCKS = 1 << 6
_SPINS_BETWEEN_YIELDS = 1 << 9


@dataclass(frozen=True)
class RunJob(Routine):
    def emit(self, code: RoutineBuilder) -> None:
        job = code.parameters[0].pointing_to(I64)
        pool, bases, tasks = (job[word].pointing_to(I64) for word in (Job.POOL, Job.BASES, Job.TASKS))
        threads = pool[Pool.THREADS]
        callers_mode = code.target.architecture.flush_denormals(code)
        leads = Variable(code.constant(BOOL, 0))
        with code.when(threads > 1):
            leads.set(_exchange(pool + Pool.BUSY, code.as_index(0), code.as_index(1)))

        def set_base(number: Value, address: Value) -> None:
            with code.loop(0, threads, never_empty=True) as thread:
                bases[thread * job[Job.BASES_PER_THREAD] + number] = address

        state = Interpreter(code, job[Job.FIRST], job[Job.MOST_ROUNDS], bases)
        with code.forever() as leave_if:
            row = state.row.get()
            leave_if((row >= job[Job.TASK_COUNT]) | state.must_stop())
            bounds, chunks = tasks[2 * row], tasks[2 * row + 1]
            state.row.set(row + 1)
            with code.when(chunks < 0):
                state.carry_out(chunks, row, bounds.pointing_to(I64)[0].pointing_to(I64), set_base)
            shared = leads.get() & (chunks > 0)
            with code.when(~shared & (chunks >= 0)):
                _make_calls(code, bounds.pointing_to(I64), (chunks * threads).max(1), bases)
            with code.when(shared):
                pool[Pool.BOUNDS], pool[Pool.CHUNKS] = bounds, chunks
                pool[Pool.BASES], pool[Pool.BASES_PER_THREAD] = job[Job.BASES], job[Job.BASES_PER_THREAD]
                tickets = _issue(code, pool, chunks)
                _claim_chunks(code, pool, code.as_index(0), tickets)
                _await_lanes(code, pool, tickets)
        job[Job.NEXT], job[Job.OVERRAN] = state.row.get(), state.overran.get()
        with code.when(leads.get()):
            _atomic_add(pool + Pool.BUSY, code.as_index(-1))
        code.target.architecture.set_float_mode(callers_mode)


@dataclass(frozen=True)
class Work(Routine):
    """A worker thread's whole life. It takes the address of its lane.

    Between jobs it spins only as long as its last sleep suggests is worth while: for twice a short one, and hardly
    at all after a long one.
    """

    def emit(self, code: RoutineBuilder) -> None:
        lane = code.parameters[0].pointing_to(I64)
        pool, thread = lane[Lane.POOL].pointing_to(I64), lane[Lane.THREAD]
        code.target.architecture.flush_denormals(code)
        seen, spins = Variable(code.as_index(0)), Variable(code.as_index(0))
        idle_since, timeout = Variable(_waiter(code, pool).nanoseconds()), Variable(code.as_index(_SHORTEST_SPIN_NS))
        with code.forever() as leave_if:
            tickets = atomic_load(pool + Pool.TICKETS)
            leave_if(atomic_load(pool + Pool.STOPPING) > 0)
            with code.when(tickets > seen.get()):
                _claim_chunks(code, pool, thread, tickets)
                seen.set(tickets)
                spins.set(code.as_index(0))
                idle_since.set(_waiter(code, pool).nanoseconds())
            _spin(code, pool, spins)
            with code.when((spins.get() % _SPINS_BETWEEN_CLOCKS).equals(0)):
                _sleep_when_due(code, pool, tickets, idle_since.get(), timeout)


@dataclass(frozen=True)
class Stop(Routine):
    """Tells the workers to end, once no job has them. It takes the pool's address."""

    def emit(self, code: RoutineBuilder) -> None:
        pool, spins = code.parameters[0].pointing_to(I64), Variable(code.as_index(0))
        with code.forever() as leave_if:
            leave_if(_exchange(pool + Pool.BUSY, code.as_index(0), code.as_index(1)))
            _spin(code, pool, spins)
        _atomic_add(pool + Pool.STOPPING, code.as_index(1))
        _issue(code, pool, code.as_index(1))


@dataclass(frozen=True)
class EnterFromWindows(Routine):
    """Calls a routine for a caller with Windows' convention. It takes two words: the routine, and its argument."""

    def emit(self, code: RoutineBuilder) -> None:
        code.convention = code.target.architecture.windows_convention
        call = code.parameters[0].pointing_to(PTR)
        code.call_void(call[0], call[1])


ROUTINES: list[Routine] = [RunJob(), Work(), Stop(), EnterFromWindows()]
"""In the order that `threads` numbers them."""


def _make_calls(code: RoutineBuilder, bounds: Pointer, chunks: Value, bases: Pointer) -> None:
    call, end = Variable(bounds[0]), bounds[chunks]
    with code.forever() as leave_if:
        leave_if(call.get() >= end)
        words = call.get().pointing_to(I64)
        call.set(call.get() + 8 * words[1])
        code.call_void(bases.cast(PTR)[words[0]], (words + 2).address, bases.address)


def _issue(code: RoutineBuilder, pool: Pointer, count: Value) -> Value:
    tickets = _atomic_add(pool + Pool.TICKETS, count) + count
    with code.when(atomic_load(pool + Pool.SLEEPERS) > 0):
        _waiter(code, pool).wake()
    return tickets


def _claim_chunks(code: RoutineBuilder, pool: Pointer, thread: Value, tickets: Value) -> None:
    threads = pool[Pool.THREADS]
    with code.loop(thread, thread + threads) as turn:
        owner = (turn < threads).select(turn, turn - threads)
        lane = pool + (owner * LINE + lane_offset(0))
        with code.forever() as leave_if:
            ticket = atomic_load(lane + Lane.CLAIMED)
            leave_if(ticket >= tickets)
            with code.when(_exchange(lane + Lane.CLAIMED, ticket, ticket + 1)):
                # The leader waits for this chunk, so the task's words stay as they are until it is done.
                chunk = (owner + 1) * pool[Pool.CHUNKS] + (ticket - tickets)
                bases = pool[Pool.BASES].pointing_to(I64) + thread * pool[Pool.BASES_PER_THREAD]
                _make_calls(code, pool[Pool.BOUNDS].pointing_to(I64) + chunk, code.as_index(1), bases)
                _atomic_add(lane + Lane.DONE, code.as_index(1))


def _await_lanes(code: RoutineBuilder, pool: Pointer, tickets: Value) -> None:
    spins = Variable(code.as_index(0))
    with code.loop(0, pool[Pool.THREADS]) as thread, code.forever() as leave_if:
        leave_if(atomic_load(pool + (thread * LINE + lane_offset(0) + Lane.DONE)) >= tickets)
        _spin(code, pool, spins)


def _spin(code: RoutineBuilder, pool: Pointer, spins: Variable) -> None:
    """One short wait. Now and then it yields, in case the awaited thread needs this core."""
    code.target.architecture.pause(code)
    spins.set(spins.get() + 1)
    with code.when((spins.get() & (_SPINS_BETWEEN_YIELDS - 1)).equals(0)):
        _waiter(code, pool).yield_core()


def _sleep_when_due(code: RoutineBuilder, pool: Pointer, tickets: Value, idle_since: Value, timeout: Variable) -> None:
    """Sleeps until more tickets are issued, if the worker has spun for long enough, and then adapts its timeout."""
    idle = _waiter(code, pool).nanoseconds() - idle_since
    with code.when(idle > timeout.get()):
        is_between_jobs = atomic_load(pool + Pool.BUSY).equals(0)
        with code.when(is_between_jobs | (idle > _LONGEST_SPIN_NS)):
            _atomic_add(pool + Pool.SLEEPERS, code.as_index(1))
            _waiter(code, pool).sleep(tickets)
            _atomic_add(pool + Pool.SLEEPERS, code.as_index(-1))
            gap = _waiter(code, pool).nanoseconds() - idle_since
            timeout.set((gap < _LONGEST_SPIN_NS).select((2 * gap).min(_LONGEST_SPIN_NS), _SHORTEST_SPIN_NS))


def _waiter(code: RoutineBuilder, pool: Pointer) -> Waiter:
    return Waiter(code, pool + Pool.WAITER, pool + Pool.TICKETS)


def _atomic_add(word: Pointer, amount: Value) -> Value:
    return amount.function.emit(I64, f"atomicrmw add {word.address}, {amount} seq_cst")


def _exchange(word: Pointer, expected: Value, new: Value) -> Value:
    """Whether the word held `expected`, and now holds `new`."""
    pair = new.function.emit(I64, f"cmpxchg {word.address}, {expected}, {new} seq_cst seq_cst")
    return new.function.emit(BOOL, f"extractvalue {{i64, i1}} {pair.text}, 1")
