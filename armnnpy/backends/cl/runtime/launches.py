"""From generated code to launches: one for each kernel, or one persistent kernel for a sequence of short ones."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armnnpy.backends.cl.codegen.linking import SEQUENCE, single_program
from armnnpy.backends.cl.runtime.bound import BoundKernel, Configured, ConfiguredLoop
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.loops import Loop
from armnnpy.backends.cl.runtime.memory import Constants, Memory
from armnnpy.backends.cl.runtime.parallel_builds import most_processes
from armnnpy.backends.cl.runtime.programs import Compiler, new_kernel
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.backends.cl.runtime.sequences import PersistentKernel, cut_sequences
from armnnpy.backends.cl.runtime.split_sequences import SplitSequence, split_for_building
from armnnpy.backends.cl.traits import Traits
from armnnpy.errors import ArmnnWarning, ExecutionError
from armnnpy.tensor import Array
from armnnpy.utils.progress import Progress

_COUNTER_WORDS = 128


class GroupTooLargeError(ExecutionError):
    """The built kernel needs so many registers that the device cannot run work groups of its size."""


class _PersistentLoop(NamedTuple):
    body: PersistentKernel
    rounds: int


class _PersistentSections(NamedTuple):
    whole: PersistentKernel
    sections: list[PersistentKernel]


_Job: TypeAlias = Configured | ConfiguredLoop | PersistentKernel | _PersistentLoop | _PersistentSections
Runnable: TypeAlias = Launch | Loop | SplitSequence


class Launcher:
    """Builds programs and binds their arguments."""

    def __init__(self, device: Device, compiler: Compiler, traits: Traits, quick_load: bool) -> None:
        self._device, self._compiler, self._traits, self._quick_load = device, compiler, traits, quick_load
        self._constants = Constants(device)

    def merged(
        self, configured: Sequence[Configured | ConfiguredLoop], meanwhile: Callable[[], None]
    ) -> list[Runnable]:
        """The fewest launches that run these kernels in order.

        Their programs are built side by side. `meanwhile` is called first, while any helping processes start.
        """
        jobs = list(self._jobs(configured))
        launches: list[Runnable] = []
        with self._compiler.building([text for job in jobs for text in self._texts(job)]) as has_work:
            meanwhile()
            progress = Progress("Compiling for GpuAcc", len(jobs))
            if has_work:  # one program may be the whole wait
                progress.show()
            for job in jobs:
                with progress.step():
                    launches += self._built(job)
        return launches

    def alone(self, configured: Configured | ConfiguredLoop) -> Sequence[Launch | Loop]:
        """A launch for each kernel."""
        if isinstance(configured, Configured):
            return self._fitted(configured)
        launches = [launch for each in configured.body for launch in self._fitted(each)]
        return [Loop(launches, configured.count, is_persistent=False)]

    def single(self, step: BoundKernel) -> Launch:
        code = step.code
        kernel = self._compiler.kernel(single_program(code, self._traits), code.name)
        memories = list(map(self.on_device, step.arguments))
        if code.in_loop:  # tuning times the first round
            kernel.set_arg(len(memories), np.uint32(0))
        return self._bound(Launch(code.name, kernel, code.groups, code.threads, memories, str(step.layer)))

    def on_device(self, argument: Memory | Array) -> Memory:
        return argument if isinstance(argument, Memory) else self._constants[argument]

    def _fitted(self, configured: Configured) -> list[Launch]:
        """Only a built kernel tells how large its groups may be: they are halved to fit."""
        if not configured.launches:
            with self._device.blame(f"build the {configured.kernels[0].layer}"):
                try:
                    configured.launches = [self.single(kernel) for kernel in configured.kernels]
                except GroupTooLargeError:
                    configured.launches = self._fitted(configured.smaller())
        return configured.launches

    def _jobs(self, configured: Sequence[Configured | ConfiguredLoop]) -> Iterator[_Job]:
        def joins_neighbours(each: Configured | ConfiguredLoop) -> bool:
            return isinstance(each, Configured) and each.in_sequence

        for in_sequence, group in itertools.groupby(configured, joins_neighbours):
            run = list(group)
            steps = [step for each in run for step in each.kernels]
            if in_sequence and len(steps) > 1:
                yield from map(self._persistent_job, cut_sequences(steps, self._traits))
            else:
                yield from (each if isinstance(each, Configured) else self._loop_job(each) for each in run)

    def _persistent_job(self, steps: list[BoundKernel]) -> _Job:
        whole = PersistentKernel(steps, self._traits)
        sections = split_for_building(steps, most_processes()) if self._quick_load else [steps]
        if len(sections) == 1 or self._compiler.has(whole.text):
            return whole
        return _PersistentSections(whole, [PersistentKernel(each, self._traits, whole.constants) for each in sections])

    def _loop_job(self, loop: ConfiguredLoop) -> _Job:
        """A loop stays on the device if one persistent kernel can hold its body."""
        if loop.in_sequence and len(list(cut_sequences(loop.kernels, self._traits))) == 1:
            return _PersistentLoop(PersistentKernel(loop.kernels, self._traits), loop.count)
        return loop

    def _built(self, job: _Job) -> Sequence[Runnable]:
        if isinstance(job, _PersistentSections):
            launches = [launch for section in job.sections for launch in self._persistent_or_alone(section)]
            build, bind = functools.partial(self._compiler.build_in_background, job.whole.text), self._binder(job.whole)
            return [SplitSequence(launches, build, lambda program: bind(new_kernel(program, SEQUENCE)))]
        if isinstance(job, PersistentKernel):
            return self._persistent_or_alone(job)
        if isinstance(job, _PersistentLoop):
            launches = self._persistent_or_alone(job.body)
            return [Loop(launches, job.rounds, is_persistent=launches[0].name == SEQUENCE)]
        return self.alone(job)

    def _texts(self, job: _Job) -> list[str]:
        if isinstance(job, _PersistentSections):
            return [section.text for section in job.sections]
        if isinstance(job, _PersistentLoop):
            return [job.body.text]
        if isinstance(job, PersistentKernel):
            return [job.text]
        return [single_program(kernel.code, self._traits) for kernel in job.kernels]

    def _persistent_or_alone(self, sequence: PersistentKernel) -> list[Launch]:
        try:
            return [self._binder(sequence)(self._compiler.kernel(sequence.text, SEQUENCE))]
        except (opencl().Error, GroupTooLargeError) as error:
            cause = f"GpuAcc runs slower, because {self._device.name} cannot merge its launches: {error!s:.500}"
        launches = []
        for step in sequence.steps:
            with self._device.blame(f"build the {step.layer}"):  # this names the layer, if one is at fault
                launches.append(self.single(step))
        warnings.warn(cause, ArmnnWarning, stacklevel=1)
        return launches

    def _binder(self, sequence: PersistentKernel) -> Callable[[Any], Launch]:
        """A function that makes the launch from the built kernel. It does not keep the weights on the host."""
        counters = Memory.holding(self._device, np.zeros(_COUNTER_WORDS, np.uint32), writable=True)
        memories = [counters, self._constants.packed(sequence.constants), *sequence.slabs]
        owner = f"layers from the {sequence.steps[0].layer} to the {sequence.steps[-1].layer}"
        # More groups than a round has tickets could only wait.
        groups = min(self._traits.units, sequence.tickets) if sequence.steps[0].code.in_loop else self._traits.units
        return lambda kernel: self._bound(Launch(SEQUENCE, kernel, groups, self._traits.max_group, memories, owner))

    def _bound(self, launch: Launch) -> Launch:
        query: Any = opencl().kernel_work_group_info.WORK_GROUP_SIZE
        if launch.threads > max(launch.kernel.get_work_group_info(query, self._device.handle), 1):
            raise GroupTooLargeError(f"{self._device.name} has too few registers for the {launch.owner}.")
        for number, memory in enumerate(launch.memories):
            memory.bind(launch.kernel, number)
        Process.owners.add(launch)
        return launch
