"""Runs CpuAcc's kernels without a network around them."""

import ctypes
import functools
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import BASE_BITS, FAULT, Address, Routine, Scratch
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.memory import MappedCode, address_of
from armnnpy.backends.cpu.runtime.library import generate
from armnnpy.backends.cpu.workloads.table import WORKLOADS
from armnnpy.compiler.llvm import PTR
from armnnpy.compiler.llvm.compiler import compile_object
from armnnpy.compiler.llvm.linker import link
from armnnpy.system import host


@dataclass(frozen=True)
class FromHost(Routine):
    """Calls a routine in its own convention. It takes the addresses of the routine and its arguments, and the bases."""

    def emit(self, code):
        code.convention = code.target.architecture.windows_convention if host.has_win64_calls else ""
        call = code.parameters[0].pointing_to(PTR)
        code.call_void(call[0], call[1], code.parameters[1])


@functools.cache
def mapped(routine, target):
    return MappedCode([link(compile_object([generate(routine, target)], target.machine))], 4096)


def run_kernels(kernels, target, threads=1):
    """The tensor that the last kernel writes."""
    scheduler, memory, scratch = Scheduler(target, threads), {}, np.full(1 << 24, 255, np.uint8)

    def address(owner):
        if isinstance(owner, Scratch):
            return address_of(scratch) + owner.position
        if isinstance(owner, np.ndarray) or owner.data is not None:
            return address_of(owner if isinstance(owner, np.ndarray) else owner.data)
        return address_of(memory.setdefault(owner, np.zeros(owner.shape, owner.dtype)))

    def encoded(word, owners):
        if isinstance(word, Routine):
            return owners.setdefault(mapped(word, target).addresses[0], len(owners))
        if isinstance(word, Address):
            return word.offset << BASE_BITS | owners.setdefault(address(word.owner), len(owners))
        return word

    for kernel in kernels:
        tasks = WORKLOADS.by_family[type(kernel)].schedule(kernel, scheduler)
        for call in (call for task in tasks for chunk in task for call in chunk):
            routine, _, *arguments = call.words
            owners = {}

            words = np.array([encoded(word, owners) for word in arguments])
            bases = np.array(list(owners))
            entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 2)(mapped(FromHost(), target).addresses[0])
            call = np.array([mapped(routine, target).addresses[0], address_of(words)])
            entry(address_of(call), address_of(bases))
    assert not memory.get(FAULT, np.zeros(1)).any()
    return memory[kernels[-1].output.tensor]
