"""Runs CpuAcc's code for a network as a small Linux program: directly, or under qemu for another architecture.

Each tensor lies against a page that may not be touched. Whatever a routine should not read is poisoned: tensors
before they are written, and the scratch memory before each task.
"""

import functools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import armnnpy
from armnnpy.backends.cpu.codegen.calls import FAULT, Scratch
from armnnpy.backends.cpu.runtime import dispatch
from armnnpy.backends.cpu.words import Job, initialize_pool, pool_words
from armnnpy.compiler.ir.layer import StateTensor
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.compiler.llvm import I8, I64, PTR, Function
from armnnpy.compiler.llvm.compiler import compile_object
from armnnpy.compiler.llvm.linker import link
from armnnpy.optimizer import Planner
from armnnpy.optimizer.open_plans import OpenPlans
from armnnpy.runtime.parts import partition
from armnnpy.sizes import binder
from armnnpy.system import host
from armnnpy.system.base import Waiting, WaitKind

START, PAGE, POISON = 0x1000_0000, 1 << 16, 0xFF
ALLOWED_OVERREAD = 64

# The ELF machine; the numbers of write, mprotect and exit; and a function `syscall(number, a, b, c)`.
ARCHITECTURES = {
    "x86_64": (62, (1, 10, 60), "4889f8 4889f7 4889d6 4889ca 0f05 c3"),
    "aarch64": (183, (64, 226, 93), "e80300aa e00301aa e10302aa e20303aa 010000d4 c0035fd6"),
}


def emulator_for(target):
    return None if target.architecture.name == host.architecture else f"qemu-{target.architecture.name}"


class Image:
    """The memory of the program, which begins with its ELF header."""

    def __init__(self):
        self.content, self.guards = bytearray(128), []

    def add(self, data, alignment=64):
        self.content += bytes([POISON]) * (-len(self.content) % alignment)
        self.content += data
        return START + len(self.content) - len(data)

    def add_numbers(self, numbers):
        return self.add(np.asarray(numbers, np.int64).tobytes())

    def add_guarded(self, data, at_end):
        spare = bytes([POISON]) * (-len(data) % PAGE)
        self.guards.append(self.add(bytes(PAGE), PAGE))
        address = self.add(spare + data, 1) + len(spare) if at_end else self.add(data + spare, 1)
        self.guards.append(self.add(bytes(PAGE), PAGE))
        return address

    def elf(self, machine, entry):
        size = len(self.content)
        header = struct.pack("<7s9xHHIQQQIHHH6x", b"\x7fELF\2\1\1", 2, machine, 1, entry, 64, 0, 0, 64, 56, 1)
        segment = struct.pack("<IIQQQQQQ", 1, 7, 0, START, START, size, size, PAGE)
        return header + segment + self.content[len(header + segment) :]


def can_run(model):
    """Whether a loaded model is one native call that needs no other run before it."""
    steps, network = model._optimized.plan.steps, model._optimized.network
    return steps and all(step.backend.id == "CpuAcc" for step in steps) and not network.initializers


def compiled(source, target, threads=1):
    """The plan, the command buffer and the backend of a network that CpuAcc takes whole."""
    network = source if isinstance(source, armnnpy.Network) else armnnpy.parse(source)
    plan = armnnpy.optimize(network, ["CpuAcc"], _options(target, threads)).plan
    return plan, *_recorded(plan)


def _options(target, threads):
    own = {"CpuAcc": {"target": target.name, "compile_only": True}}
    return armnnpy.Options(threads=threads, fast_math=target.fast_math, backend_options=own, reference_arithmetic=True)


def _recorded(plan):
    ((backend, part),) = partition(plan).parts.items()
    factory, layers = backend.create_factory(part, None), list(part.layers.values())
    for layer in layers:
        factory.create_workload(layer)
    return factory.program.commands(layers)[0], backend


class OpenProgram:
    """A network's plan with run-time sizes, made at these shapes."""

    def __init__(self, network, target, threads, shapes):
        planner = Planner(["CpuAcc"], _options(target, threads))
        plans = OpenPlans(network, tuple((0,) * len(shape) for shape in shapes))
        made = plans.make(shapes, functools.partial(planner.make_plan, network), _recorded)
        assert made and not plans.reasons, plans.reasons
        (self._shapes, self._plan), self._recording = made
        self._planner, self._target, self._threads = planner, target, threads

    def run(self, arrays, at_end):
        """The outputs, or None if the plan does not serve these shapes."""
        axes = self._shapes.match(tuple(array.shape for array in arrays))
        if axes is None:
            return None
        return _run(self._plan, *self._recording, self._target, arrays, self._threads, at_end, axes)


def run_standalone(source, target, arrays, threads=1, at_end=True):
    """The outputs of a first run. `at_end` puts the guard after each tensor, rather than before it."""
    return _run(*compiled(source, target, threads), target, arrays, threads, at_end)


def _run(plan, commands, backend, target, arrays, threads, at_end, axes=()):
    def bound(value):
        return binder(value)(*axes)

    image, (machine, numbers, syscall) = Image(), ARCHITECTURES[target.architecture.name]
    given, places = dict(zip(plan.inputs, arrays)), {}

    def address(owner):
        if isinstance(owner, bytes):
            return image.add(owner, 4096)
        if isinstance(owner, np.ndarray):
            return image.add_guarded(owner.tobytes() + bytes([POISON]) * ALLOWED_OVERREAD, True)
        if isinstance(owner, Scratch):
            return image.add_guarded(bytes(scratch_bytes), at_end)
        if isinstance(owner, SizeTable):
            return image.add_guarded(np.asarray(owner.compute(*bound(owner.sizes)), owner.dtype).tobytes(), at_end)
        key = owner.variable if isinstance(owner, StateTensor) else owner
        if key not in places:
            places[key] = image.add_guarded(_first_bytes(owner, given, bound(owner.info.nbytes)), at_end)
        return places[key]

    scratch_bytes = -(-bound(commands.owners[0].info.nbytes) // 64) * 64 + ALLOWED_OVERREAD
    bases = [address(owner) for owner in commands.owners]
    results = [(address(tensor), bound(tensor.info.nbytes)) for tensor in (*plan.outputs, FAULT)]
    system = image.add(bytes.fromhex(syscall))
    # No worker is started, so the caller claims every chunk, and never sleeps or yields.
    pool, pool_address = np.zeros(pool_words(threads), np.int64), image.add(b"", 128)
    initialize_pool(pool, pool_address, threads, Waiting(WaitKind.FUTEX))
    image.add_numbers(pool)
    words = commands.words.copy()
    words[list(commands.open_words)] = bound(tuple(commands.open_words.values()))
    bounds = image.add_numbers(commands.bounds + image.add_numbers(words))
    table = image.add_numbers(commands.table + np.array([bounds, 0]))
    job = image.add_numbers([pool_address, image.add_numbers(bases), 0, table, 1, 1 << 62, 0, 0, 0])
    (run_job,) = backend.library.images([dispatch.RunJob()]).values()
    write, protect, leave = numbers
    before = [(protect, guard, PAGE, 0) for guard in image.guards]
    after = [*((write, 1, start, size) for start, size in results), (leave, 0, 0, 0)]
    orders = [system, image.add(run_job, 4096), job, len(commands.table), bases[0], scratch_bytes]
    orders += [image.add_numbers(before), len(before), image.add_numbers(after), len(after)]
    image.content[120:128] = struct.pack("<q", image.add_numbers(orders))
    output = _execute(image.elf(machine, image.add(_main(target), 4096)), target)
    *pieces, fault = np.split(np.frombuffer(output, np.uint8), np.cumsum([size for _, size in results[:-1]]))
    assert not fault.any(), "an index was out of range"
    return [piece.view(tensor.dtype).reshape(bound(tensor.shape)) for piece, tensor in zip(pieces, plan.outputs)]


def _first_bytes(tensor, given, size):
    if isinstance(tensor, StateTensor) or tensor is FAULT:
        return np.full(tensor.shape, tensor.info.zero_point, tensor.dtype).tobytes()
    value = given.get(tensor, tensor.data)
    return bytes([POISON]) * size if value is None else value.tobytes()


def _execute(elf, target):
    if sys.platform != "linux":
        pytest.skip("the guarded program is a Linux executable")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        program.write_bytes(elf)
        program.chmod(0o700)
        # An older processor shows up any instruction that its target may not use.
        processor = {"neon": "cortex-a53", "neondot": "cortex-a76"}.get(target.name, "max")
        command = [emulator_for(target), "-cpu", processor, program] if emulator_for(target) else [program]
        done = subprocess.run(command, capture_output=True, timeout=600, cwd=folder, check=False)
    assert done.returncode == 0, f"the {target} code ended with status {done.returncode}: {done.stderr[-200:]}"
    return done.stdout


@functools.cache
def _main(target):
    """Makes system calls from one list, runs the tasks one by one, and makes those from another."""
    code = Function("main", [])
    orders = code.as_index(START + 120).pointing_to(I64)[0].pointing_to(I64)
    job, scratch = orders[2].pointing_to(I64), orders[4].pointing_to(I8)

    def system_calls(position):
        with code.loop(0, orders[position + 1]) as index:
            words = orders[position].pointing_to(I64) + 4 * index
            code.call_void(orders.cast(PTR)[0], *(words[word] for word in range(4)))

    system_calls(6)
    with code.forever() as leave_if:
        leave_if(job[Job.FIRST] >= orders[3])
        job[Job.TASK_COUNT] = job[Job.FIRST] + 1
        with code.loop(0, orders[5], 16) as offset:
            scratch[offset] = code.constant(I8.vector(16), POISON)
        code.call_void(orders.cast(PTR)[1], job.address)
        job[Job.FIRST] = job[Job.NEXT]
    system_calls(8)
    machine = target.machine._replace(attributes=f'{target.machine.attributes} "stackrealign"')
    return link(compile_object([code], machine))
