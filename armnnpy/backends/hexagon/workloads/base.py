"""What all of Hexagon's workloads do: check the DSP's limits, build and bind kernels, and run them."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from armnnpy.backends.accelerated import KernelBackend, KernelWorkload
from armnnpy.backends.hexagon.codegen.frame import arguments
from armnnpy.backends.hexagon.codegen.library import Emitter
from armnnpy.backends.hexagon.codegen.scalar import OPERATIONS
from armnnpy.backends.hexagon.factory import HexagonWorkloadFactory, MonitorCall
from armnnpy.backends.hexagon.passes.half import is_half_copy, is_half_sum
from armnnpy.backends.hexagon.passes.legalize import known_divisors, without_floats
from armnnpy.backends.hexagon.runtime.memory import TOTAL_BYTES
from armnnpy.backends.hexagon.runtime.monitor import COUNTERS, COUNTS_OFFSET, call_words
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import DeclinedError, LoweredLayer, StateTensor
from armnnpy.compiler.ir.view import View
from armnnpy.network import Layer
from armnnpy.profiling import Measurement

SLOWEST_TERMS_PER_SECOND = 1e6
"""The rate at which a slow host emulates scalar code. The default timeout allows for it."""

_LARGEST_TENSOR = TOTAL_BYTES // 4
_KNOWN_OPS = {*OPERATIONS, Op.CONST, Op.LOAD, Op.ACCUMULATOR, Op.CAST, Op.RESCALE, Op.RESCALE_EXACT}


class HexagonWorkload(KernelWorkload):
    """Runs a layer's kernels on the DSP. A subclass says how they are prepared, and which variant each gets."""

    prefix = "Hexagon"
    families: ClassVar[tuple[type[Kernel], ...]]
    """The lowered kernels that the class can prepare."""

    @classmethod
    def validate(cls, layer: Layer, backend: KernelBackend) -> str | None:
        try:
            kernels = backend.lowered(layer).kernels
        except DeclinedError as reason:
            return str(reason)
        return next(filter(None, map(cls.decline, kernels)), None)

    @classmethod
    def decline(cls, kernel: Kernel) -> str | None:
        """Why one lowered kernel cannot run, or None."""
        kernel = without_floats(kernel)
        half = is_half_copy(kernel) or is_half_sum(kernel)
        for view in (kernel.output, *kernel.sources):
            if reason := _decline_view(view, half):
                return reason
        if cls.largest_buffer(kernel) > _LARGEST_TENSOR:
            return f"its tensors hold {_LARGEST_TENSOR >> 20} MiB at most"
        if not isinstance(kernel, cls.families):
            return f"it has no {type(kernel).__name__} kernel"
        for node in nodes(kernel.expressions):
            if reason := _decline_node(node, half):
                return reason
        return None

    @classmethod
    def largest_buffer(cls, kernel: Kernel) -> int:
        """The bytes of the largest tensor that a lowered kernel needs, counting the copies that `prepare` adds."""
        return max(view.tensor.info.nbytes for view in (kernel.output, *kernel.sources))

    @classmethod
    @abstractmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        """Rewrites a lowered kernel as kernels that can be emitted.

        This runs once for a plan, before memory is planned, so streams share the packed weights.
        """

    @classmethod
    @abstractmethod
    def pick_variant(cls, kernel: Kernel, hvx: bool) -> Emitter:
        """The loops to emit for a prepared kernel."""

    @classmethod
    def slowest_seconds(cls, kernel: Kernel) -> float:
        """How long a slow host might take to emulate a prepared kernel."""
        return kernel.output.size / SLOWEST_TERMS_PER_SECOND

    def __init__(self, layer: LoweredLayer, factory: HexagonWorkloadFactory) -> None:
        super().__init__(layer, factory)
        self._device, library = factory.device, factory.library
        self.calls: list[MonitorCall] = []
        for number, kernel in enumerate(layer.kernels):
            emit = self.pick_variant(kernel, library.hvx)
            code = factory.place_code(library.build(kernel, emit))
            addresses = [factory.address(view.tensor) + view.offset * view.dtype.itemsize for view in arguments(kernel)]
            call = factory.place_words(call_words(code, addresses))
            self.calls.append(MonitorCall(call, self.slowest_seconds(kernel)))
            library.dump(f"{layer.guid}_{self.event_name(layer)}_{number}", kernel, emit)
        self._run = factory.round_trip(self.calls)

    def execute(self) -> None:
        self._run()

    def execute_measured(self) -> Sequence[Measurement]:
        self.execute()
        totals = np.zeros(len(COUNTERS), np.int64)
        for call in self.calls:
            totals += self._device.read(call.address + COUNTS_OFFSET, np.empty(len(COUNTERS), "<u4"))
        return [Measurement(f"Emulated {name}", total, "count") for name, total in zip(COUNTERS, totals.tolist())]


def _decline_view(view: View, half: bool) -> str | None:
    is_table = view.tensor.is_constant and view.dtype.kind in "iu"
    if not (half or is_table or view.dtype.name in ("uint8", "int8")):
        return f"it computes in uint8 and int8, and averages float16, but this layer needs {view.dtype} kernels"
    if isinstance(view.tensor, StateTensor):
        return "it keeps no state between runs"
    return None


def _decline_node(node: Expr, half: bool) -> str | None:
    if node.type is Type.FLOAT and not half:
        return "this layer computes in floats, which HVX v66 lacks"
    if node.op is Op.CHECKED:
        return "it takes no indices that must be checked during a run"
    if node.op not in _KNOWN_OPS:
        return f"it has no {node.op} operation"
    if node.op is Op.DIV and node.type is not Type.FLOAT and known_divisors(node.args[1]) is None:
        return "it divides only 32-bit values by positive constants"
    return None
