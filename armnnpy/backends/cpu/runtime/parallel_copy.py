"""Copying memory on the worker threads. Other backends get this through the registry, to reach their devices."""

import ctypes
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.memory import ALIGNMENT, MappedCode, address_of
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.threads import ThreadPool
from armnnpy.backends.cpu.words import Job
from armnnpy.compiler.llvm import I8, I64
from armnnpy.system import host
from armnnpy.system.base import function_address
from armnnpy.tensor import Array

_CHUNKS_PER_THREAD = 2
"""More than one, so that the others can make up for a thread that wakes late."""


@dataclass(frozen=True)
class _CopyChunk(Routine):
    """Copies one of `count` equal chunks. The request is three words: the target, the source and the bytes."""

    has_win64_calls: bool

    def emit(self, code: RoutineBuilder) -> None:
        memmove, request, chunk, count = code.number(), code.number().pointing_to(I64), code.number(), code.number()
        target, source, nbytes = request[0], request[1], request[2]
        share = (nbytes / count + ALIGNMENT) & -ALIGNMENT
        start = (chunk * share).min(nbytes)
        places = ((address + start).pointing_to(I8).address for address in (target, source))
        convention = code.target.architecture.windows_convention if self.has_win64_calls else ""
        code.call_void(memmove.pointing_to(I8).address, *places, share.min(nbytes - start), convention=convention)


class ParallelCopy:
    """A job of one task, in the form that `words.Job` describes. One thread at a time may call it."""

    def __init__(self, library: Library, pool: ThreadPool) -> None:
        (image,) = library.images([_CopyChunk(host.has_win64_calls)]).values()
        code = MappedCode([image], library.target.architecture.code_alignment)
        bases, request = np.array(code.addresses, np.int64), np.zeros(3, np.int64)
        count, memmove = pool.threads * _CHUNKS_PER_THREAD, function_address(ctypes.memmove)
        arguments = [(memmove, address_of(request), chunk, count) for chunk in range(count)]
        # Each chunk is one call: the number of its routine's base, its own size in words, and its arguments.
        calls = np.array([(0, 2 + len(own), *own) for own in arguments], np.int64)
        bounds = address_of(calls) + calls.strides[0] * np.arange(count + 1, dtype=np.int64)
        task = np.array([address_of(bounds), _CHUNKS_PER_THREAD], np.int64)
        job = np.zeros(len(Job), np.int64)
        job[[Job.POOL, Job.BASES, Job.TASKS, Job.TASK_COUNT]] = pool.address, address_of(bases), address_of(task), 1
        self._kept = pool, code, calls, bounds, task, bases, job  # the job holds only their addresses
        self._request, self._run = request.data, pool.runner(address_of(job))
        pool.start()

    def __call__(self, target: Array, source: Array) -> None:
        """Copies between contiguous arrays of the same type and size, which do not overlap."""
        request = self._request
        request[0], request[1], request[2] = address_of(target), address_of(source), source.nbytes
        self._run()
