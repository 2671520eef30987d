"""CpuAcc's part of a plan in an export: the same segment and dispatcher that Python runs, linked by a C function."""

import sys
from collections.abc import Callable

import numpy as np

from armnnpy.backends.contract import Part
from armnnpy.backends.cpu import words
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.backends.cpu.runtime.segment import Base, BaseKind, Segment
from armnnpy.backends.cpu.runtime.stream_memory import scratch_stride
from armnnpy.backends.cpu.runtime.threads import RUN_JOB, STOP, WORK
from armnnpy.backends.cpu.words import Job, Lane, Pool
from armnnpy.backends.export.image import ExportedFunction, ExportedPart, Exporter, Image, Place, Status, Workers
from armnnpy.compiler.llvm import I32, I64, Value
from armnnpy.system.base import Waiting, WaitKind

_CLOCK_MONOTONIC = 1
_LINUX_CALLS = {"wait": "syscall", "wake": "syscall", "yield_core": "sched_yield", "clock": "clock_gettime"}


class CpuExporter(Exporter):
    """Its signatures share one dispatcher and one pool."""

    def __init__(
        self,
        name: str,
        library: Library,
        threads: int,
        most_rounds: float,
        compile_part: Callable[[Part], tuple[Program, Segment]],
    ) -> None:
        super().__init__(Image(name, I64), library.target.machine, library.target.name)
        self._architecture, self._threads, self._compile = library.target.architecture, threads, compile_part
        self._most_rounds = int(min(most_rounds, sys.maxsize))
        images, alignment = library.dispatcher
        self._routines = [self.image.add_code(each, alignment) for each in images]
        self._pool = self._add_pool()
        self.workers = Workers(threads, self._work, self._stop) if threads > 1 else None

    def add(self, part: Part) -> ExportedPart:
        program, segment = self._compile(part)
        image, layout = self.image, program.layout
        arena = image.reserve(layout.arena_bytes)
        places = {
            tensor: image.reserve(tensor.info.nbytes) if port.offset is None else arena.after(port.offset)
            for tensor, port in zip(program.ports, layout.ports)
        }
        columns = [self._column(base, segment, arena, list(places.values())) for base in segment.bases]
        calls = image.add_data(segment.words)
        bounds = image.add_words([calls.after(position) for position in segment.bounds.tolist()])
        job: list[Place | int] = [0] * len(Job)
        job[Job.POOL], job[Job.MOST_ROUNDS] = self._pool, self._most_rounds
        job[Job.BASES] = image.add_words([address for row in zip(*columns) for address in row])
        job[Job.TASKS] = image.add_words([w for at, each in segment.table.tolist() for w in (bounds.after(at), each)])
        job[Job.BASES_PER_THREAD], job[Job.TASK_COUNT] = len(columns), len(segment.table)
        place, fault = image.add_words(job), arena.after(layout.fault_offset)
        return ExportedPart(places, lambda code: self._run(code, place, fault))

    def _column(self, base: Base, segment: Segment, arena: Place, ports: list[Place]) -> list[Place | int]:
        """Each thread's address for one base."""
        image, (kind, value) = self.image, base
        address: Place | int
        match kind:
            case BaseKind.SCRATCH:
                return [image.reserve(scratch_stride(value)) for _ in range(self._threads)]
            case BaseKind.CODE:
                address = image.add_code(value, segment.code_alignment)
            case BaseKind.CONSTANTS:
                address = image.add_data(value)
            case BaseKind.ARENA:
                address = arena.after(value)
            case BaseKind.DIRECT:
                address = ports[value]
            case BaseKind.STATE:
                address = image.place_of(value)
            case _:
                assert kind is BaseKind.ALIAS, "an export has no run-time sizes"
                address = 0
        return [address] * self._threads

    def _add_pool(self) -> Place:
        place, numbers = self.image.next_words(), np.zeros(words.pool_words(self._threads), np.int64)
        words.initialize_pool(numbers, 0, self._threads, Waiting(WaitKind.FUTEX, clock_setting=_CLOCK_MONOTONIC))
        pool = list[Place | int](numbers.tolist())
        for thread in range(self._threads):
            pool[words.lane_offset(thread) + Lane.POOL] = place
        for field, function in _LINUX_CALLS.items() if self._threads > 1 else ():  # a lone thread never waits
            pool[Pool.WAITER + Waiting._fields.index(field)] = Place(function)
        return self.image.add_words(pool)

    def _run(self, code: ExportedFunction, place: Place, fault_place: Place) -> None:
        job, fault = code.at(place, I64), code.at(fault_place, I32)
        job[Job.FIRST], fault[0] = 0, 0
        with code.forever() as leave_if:  # a job with loops pauses now and then
            code.call_void(code.at(self._routines[RUN_JOB]).address, job.address)
            code.fail_if(fault[0] > 0, Status.INDEX_OUT_OF_RANGE)
            code.fail_if(job[Job.OVERRAN] > 0, Status.TOO_MANY_ROUNDS)
            leave_if(job[Job.NEXT] >= job[Job.TASK_COUNT])
            job[Job.FIRST] = job[Job.NEXT]

    def _work(self, code: ExportedFunction, thread: Value) -> None:
        lane = code.at(self._pool, I64) + (words.lane_offset(0) + thread * words.LINE)
        callers_mode = self._architecture.float_mode(code)
        code.call_void(code.at(self._routines[WORK]).address, lane.address)
        self._architecture.set_float_mode(callers_mode)

    def _stop(self, code: ExportedFunction) -> None:
        pool = code.at(self._pool, I64)
        with code.when(pool[Pool.STOPPING].equals(0)):  # a second stop would wait for the first
            code.call_void(code.at(self._routines[STOP]).address, pool.address)
