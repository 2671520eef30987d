"""From generated code to launches: one for each kernel, or one persistent kernel for a sequence of short ones."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.backends.cl.codegen.linking import SEQUENCE, SequenceEntry, sequence_program, single_program
from armnnpy.backends.cl.codegen.source import KernelCode
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.memory import Constants, Memory, Pack
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.backends.cl.traits import Traits
from armnnpy.errors import ArmnnWarning, ExecutionError
from armnnpy.network import Layer
from armnnpy.tensor import Array

MOST_STEPS = 64

_COUNTER_WORDS = 128


class GroupTooLargeError(ExecutionError):
    """The built kernel needs so many registers that the device cannot run work groups of its size."""


@dataclass(eq=False)
class BoundKernel:
    """A kernel's code with its arguments: memory on the device, or a constant that is not there yet."""

    code: KernelCode
    arguments: list[Memory | Array]
    layer: Layer

    @functools.cached_property
    def touched(self) -> set[Memory]:
        return {each for each in self.arguments if isinstance(each, Memory)}

    @functools.cached_property
    def written(self) -> set[Memory]:
        pairs = zip(self.code.operands, self.arguments)
        return {memory for tensor, memory in pairs if tensor in self.code.written and isinstance(memory, Memory)}

    def must_follow(self, earlier: "BoundKernel") -> bool:
        return bool(self.written & earlier.touched or self.touched & earlier.written)


def _sequences(steps: Sequence[BoundKernel], traits: Traits) -> Iterator[list[BoundKernel]]:
    """Cuts the steps into sequences that fit the device."""
    launch: list[BoundKernel] = []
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

    def single(self, step: BoundKernel) -> Launch:
        code = step.code
        kernel = self._compiler.kernel(single_program(code, self._traits), code.name)
        memories = [each if isinstance(each, Memory) else self._constants[each] for each in step.arguments]
        return self._bound(Launch(code.name, kernel, code.groups, code.threads, memories, str(step.layer)))

    def alone(self, step: Launch | BoundKernel) -> Launch:
        """A launch of its own, for a kernel that was meant to join a sequence."""
        if isinstance(step, Launch):
            return step
        with self._device.blame(f"build the {step.layer}"):
            return self.single(step)

    def merged(self, steps: Sequence[BoundKernel]) -> Iterator[Launch]:
        """The fewest launches that run these kernels in order."""
        for sequence in _sequences(steps, self._traits):
            try:
                yield self._persistent(sequence) if len(sequence) > 1 else self.alone(sequence[0])
            except (opencl().Error, GroupTooLargeError) as error:
                yield from map(self.alone, sequence)  # this names the layer, if one is at fault
                cause = f"GpuAcc runs slower, because {self._device.name} cannot merge its launches: {error!s:.500}"
                warnings.warn(cause, ArmnnWarning, stacklevel=1)

    def _persistent(self, steps: Sequence[BoundKernel]) -> Launch:
        traits, waves, packed = self._traits, _waves(steps), Pack()
        buffers = list(dict.fromkeys(each for step in steps for each in step.arguments if isinstance(each, Memory)))

        def address(argument: Memory | Array) -> str:
            if isinstance(argument, Memory):
                return f"b{buffers.index(argument)}"
            return f"(constants + {packed.add(argument)})"

        calls = list[SequenceEntry]()
        for wave in waves:
            after = sum(call.tickets for call in calls)
            for step in wave:
                tickets = min(step.code.groups, traits.units)
                calls.append(SequenceEntry(step.code, list(map(address, step.arguments)), tickets, after))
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


def _waves(steps: Sequence[BoundKernel]) -> list[list[BoundKernel]]:
    """Groups the steps into waves, whose members may run side by side. Each step goes in the earliest that it can."""
    waves: list[list[BoundKernel]] = []
    for step in steps:
        first = len(waves)
        while first and not any(map(step.must_follow, waves[first - 1])):
            first -= 1
        if first == len(waves):
            waves.append([])
        waves[first].append(step)
    return waves
