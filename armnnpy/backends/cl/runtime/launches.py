"""From generated code to launches: one for each kernel, or one for a whole sequence of brief kernels.

Queueing a launch takes NVIDIA's driver longer than most kernels run at batch 1. See kernels/sequence.cl.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.linking import SEQUENCE, Call, sequence_program, single_program
from armnnpy.backends.cl.codegen.source import Code, Target
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.memory import Constants, Memory, Pack
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.kernels import Convolution, Kernel, MatMul
from armnnpy.errors import ExecutionError
from armnnpy.network import Layer
from armnnpy.tensor import Array

MOST_STEPS = 64

_COUNTER_WORDS = 128
_REGISTERS = 255
"""A sequence has one work group on each compute unit, which leaves each thread all that it can address."""
# What one compute unit gets through in about the time of a launch.
_BRIEF_BYTES, _BRIEF_PRODUCTS, _BRIEF_NARROW_PRODUCTS = 150_000, 1_000_000, 4_000_000


class GroupTooLargeError(ExecutionError):
    """The built kernel needs so many registers that the device cannot run work groups of its size."""


@dataclass(eq=False)
class Step:
    """A kernel's code with its arguments: memory on the device, or a constant that is not there yet."""

    code: Code
    arguments: list[Memory | Array]
    layer: Layer

    @functools.cached_property
    def touched(self) -> set[Memory]:
        return {each for each in self.arguments if isinstance(each, Memory)}

    @functools.cached_property
    def written(self) -> set[Memory]:
        pairs = zip(self.code.operands, self.arguments)
        return {memory for tensor, memory in pairs if tensor in self.code.written and isinstance(memory, Memory)}

    def must_follow(self, earlier: "Step") -> bool:
        return bool(self.written & earlier.touched or self.touched & earlier.written)


def persistent_kernel_target(kernels: Sequence[Kernel], target: Target) -> Target | None:
    """What to generate these kernels for, if they are to join a sequence."""
    traits, layouts = target.traits, target.layouts
    views = {view for kernel in kernels for view in (kernel.output, *kernel.sources)}
    if not traits.sequences or any(layouts[view.tensor].image for view in views):
        return None
    moved = sum(min(view.size, view.tensor.info.size) * layouts[view.tensor].dtype.itemsize for view in views)
    work = sum(_product_work(kernel, target) for kernel in kernels)
    if max(moved / _BRIEF_BYTES, work) > traits.units:
        return None
    return dataclasses.replace(target, traits=dataclasses.replace(traits, in_sequence=True, registers=_REGISTERS))


def _product_work(kernel: Kernel, target: Target) -> float:
    if isinstance(kernel, MatMul):
        return kernel.output.size * kernel.left.shape[-1] / _BRIEF_PRODUCTS
    if not isinstance(kernel, Convolution):
        return 0
    is_narrow = target.traits.tensor_cores and (kernel.source.dtype.itemsize == 1 or target.fast_math)
    terms = math.prod(kernel.weights.shape[1:])
    return kernel.output.size * terms / (_BRIEF_NARROW_PRODUCTS if is_narrow else _BRIEF_PRODUCTS)


def gather(steps: Sequence[Step], traits: Traits) -> Iterator[list[Step]]:
    """Cuts the steps into sequences that fit the device."""
    launch: list[Step] = []
    buffers, constants = set[Memory](), 0
    for step in steps:
        own = sum(each.nbytes for each in step.arguments if not isinstance(each, Memory))
        buffers, constants = buffers | step.touched, constants + own
        fits = len(buffers) + 2 <= traits.max_arguments and constants < min(traits.max_allocation, 2**31) // 2
        if launch and not (fits and len(launch) < MOST_STEPS):
            yield launch
            launch, buffers, constants = [], step.touched, own
        launch.append(step)
    if launch:
        yield launch


class Launcher:
    """Builds programs and binds their arguments."""

    def __init__(self, device: Device, compiler: Compiler, traits: Traits) -> None:
        self._device, self._compiler, self._traits = device, compiler, traits
        self._constants = Constants(device)

    def single(self, step: Step) -> Launch:
        code = step.code
        kernel = self._compiler.kernel(single_program(code, self._traits), code.name)
        memories = [each if isinstance(each, Memory) else self._constants[each] for each in step.arguments]
        return self._bound(Launch(code.name, kernel, code.groups, code.threads, memories, str(step.layer)))

    def sequence(self, steps: Sequence[Step]) -> Launch:
        traits, waves, packed = self._traits, _waves(steps), Pack()
        buffers = list(dict.fromkeys(each for step in steps for each in step.arguments if isinstance(each, Memory)))

        def address(argument: Memory | Array) -> str:
            if isinstance(argument, Memory):
                return f"b{buffers.index(argument)}"
            return f"(constants + {packed.add(argument)})"

        calls = list[Call]()
        for wave in waves:
            after = sum(call.tickets for call in calls)
            for step in wave:
                tickets = min(step.code.groups, traits.units)
                calls.append(Call(step.code, list(map(address, step.arguments)), tickets, after))
        kernel = self._compiler.kernel(sequence_program(calls, len(buffers), traits), SEQUENCE)
        counters = Memory.holding(self._device, np.zeros(_COUNTER_WORDS, np.uint32), writable=True)
        memories = [counters, self._constants[packed.joined()], *buffers]
        owner = f"layers from the {steps[0].layer} to the {steps[-1].layer}"
        return self._bound(Launch(SEQUENCE, kernel, traits.units, traits.max_group, memories, owner))

    def _bound(self, launch: Launch) -> Launch:
        query: Any = opencl().kernel_work_group_info.WORK_GROUP_SIZE
        if launch.threads > max(launch.kernel.get_work_group_info(query, self._device.handle), 1):
            raise GroupTooLargeError(f"{self._device.name} has too few registers for the {launch.owner}.")
        for number, memory in enumerate(launch.memories):
            launch.kernel.set_arg(number, memory.handle)
        Process.owners.add(launch)
        return launch


def _waves(steps: Sequence[Step]) -> list[list[Step]]:
    """Each step in the first wave after all that it must follow. The steps of a wave run side by side."""
    waves: list[list[Step]] = []
    for step in steps:
        first = len(waves)
        while first and not any(map(step.must_follow, waves[first - 1])):
            first -= 1
        if first == len(waves):
            waves.append([])
        waves[first].append(step)
    return waves
