"""GpuAcc's workloads. A layer type that is not written out here gets an empty subclass of ClWorkload."""

import functools
from collections.abc import Sequence

from armnnpy.backends.accelerated import KernelWorkload
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.runtime.launches import Step
from armnnpy.backends.cl.runtime.queue import Launch
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.profiling import Measurement


class ClWorkload(KernelWorkload):
    """Validates by lowering its layer, configures by building the kernels, and executes by queueing them."""

    prefix = "Cl"

    def __init__(self, layer: LoweredLayer, factory: ClWorkloadFactory) -> None:
        super().__init__(layer, factory)
        self._factory, self._queue = factory, factory.queue
        self._steps = factory.steps(layer)
        exports = [factory.handle(tensor) for tensor in layer.outputs if tensor in factory.part.exports]
        self.downloads = [*factory.faults.downloads(layer), *(each for handle in exports for each in handle.downloads)]

    def take_steps(self) -> list[Launch | Step]:
        """Hands the kernels to a chain. A step holds its packed weights on the host, so none is kept here."""
        steps = self._steps or self._factory.steps(self.layer)
        self._steps = steps if all(isinstance(step, Launch) for step in steps) else []
        return steps

    @functools.cached_property
    def launches(self) -> list[Launch]:
        """One for each kernel, for running this workload on its own."""
        return [self._factory.alone(step) for step in self.take_steps()]

    def execute(self) -> None:
        commands = [*map(self._queue.launch, self.launches), *self.downloads]
        self._factory.with_variables(lambda: self._queue.run(commands), [self])()

    def execute_measured(self) -> Sequence[Measurement]:
        times = self._factory.with_variables(self._measure, [self])()
        grids = [f"{each.name} GWS[{each.groups * each.threads},1,1] LWS[{each.threads},1,1]" for each in self.launches]
        return [Measurement(f"OpenClKernelTimer/{n}: {grid}", time) for n, (grid, time) in enumerate(zip(grids, times))]

    def _measure(self) -> list[float]:
        action = f"run the {self.layer}"
        with self._queue.device.blame(action):
            times = self._queue.measure(self.launches)
        self._queue.run([*self.downloads, self._queue.finish(action)])
        return times


class ClMeanWorkload(ClWorkload):
    """The mean over any axes: a sum in `families/reduce.py`, then a division or LiteRT's fixed-point rescale."""


class ClConvolution2dWorkload(ClWorkload):
    """A tiled matrix product in `families/convolution.py`, on tensor cores where the types allow."""
