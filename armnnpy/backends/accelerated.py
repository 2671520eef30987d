"""What backends that run lowered kernels have in common."""

import math
import weakref
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

from armnnpy.backends import registry
from armnnpy.backends.contract import Backend, Part, Workload
from armnnpy.backends.memory_plan import Block
from armnnpy.compiler.ir.control import leaves
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import DeclinedError, LoweredLayer, StateTensor
from armnnpy.compiler.passes.fusion import drop_reshapes, fuse_epilogues
from armnnpy.layers.control import InlinedLayer
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options
from armnnpy.sizes import blaming


class KernelWorkload(Workload):
    """A workload that runs its layer's kernels. `layer` is a LoweredLayer by the time it is configured."""

    layer: LoweredLayer
    prefix: ClassVar[str]
    """The backend's part of the names in a profile, as in `ClMeanWorkload`."""

    @classmethod
    def validate(cls, layer: Layer, backend: "KernelBackend") -> str | None:
        try:
            kernels = backend.lowered(layer).kernels
        except DeclinedError as reason:
            return str(reason)
        return next(filter(None, map(backend.decline, leaves(kernels))), None)

    @classmethod
    def event_name(cls, layer: Layer) -> str:
        return f"{cls.prefix}{layer.type}Workload"


class WorkloadTable(NamedTuple):
    """Which class runs a layer: that of its type if there is one, or else that of its main kernel's family."""

    by_layer: Mapping[str, type[KernelWorkload]]
    by_family: Mapping[type[Kernel], type[KernelWorkload]]

    def of_family(self, family: type[Kernel]) -> type[KernelWorkload]:
        """The family's class. A family without one gets that of maps, whose `validate` then gives the reason."""
        return self.by_family[family] if family in self.by_family else self.by_family[Map]


class KernelBackend(Backend):
    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        self._lowered = weakref.WeakKeyDictionary[Layer, LoweredLayer]()

    @property
    @abstractmethod
    def workloads(self) -> WorkloadTable: ...

    @abstractmethod
    def decline(self, kernel: Kernel) -> str | None:
        """Why this backend cannot generate the kernel, or None."""

    def accepts_fused(self, kernel: Kernel) -> bool:
        """Whether to run this kernel in place of the two that it merges."""
        return self.decline(kernel) is None

    def lowered(self, layer: Layer) -> LoweredLayer:
        if isinstance(layer, LoweredLayer):
            return layer
        if layer not in self._lowered:
            self._lowered[layer] = self._lower_whole(layer) if layer.descriptor.subnetworks else self._lower(layer)
        return self._lowered[layer]

    def _lower(self, layer: Layer) -> LoweredLayer:
        from armnnpy.compiler.lowering.families import legalize_families
        from armnnpy.compiler.lowering.lower import lower, need  # a stored model never needs the lowerings

        support = registry.create_backend(registry.REFERENCE).is_layer_supported(layer)
        need(support, support.reason)  # what the reference refuses has no meaning to match
        with blaming(layer):
            lowered = lower(layer, registry.evaluate)
            lowered.kernels = legalize_families(lowered.kernels, self.workloads.by_family)
        return lowered

    def _lower_whole(self, layer: Layer) -> LoweredLayer:
        """A loop or a branch, with all the layers inside it."""
        from armnnpy.compiler.lowering.subnetworks import lower_inlined

        if not isinstance(layer, InlinedLayer):
            raise DeclinedError("it takes loops and branches only at fixed shapes, and as the first backend")
        for inner in (each for network in layer.networks for each in network.layers):
            if not (support := self.is_layer_supported(inner)):
                raise DeclinedError(f"it declines the {inner.type} layer {inner.name!r} inside: {support.reason}")
        return lower_inlined(layer, self)

    def workload_type(self, layer: Layer) -> type[KernelWorkload] | None:
        is_control = self.takes_inlined_layers and layer.descriptor.subnetworks
        if not (isinstance(layer, LoweredLayer) or is_control or has_lowering(layer)):
            return None
        if layer.type in self.workloads.by_layer:
            return self.workloads.by_layer[layer.type]
        try:
            return self.workloads.of_family(self.lowered(layer).family)
        except DeclinedError:
            return self.workloads.by_family[Map]  # any class will give the lowering's reason

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        return list(self.optimized([self.lowered(layer) for layer in layers], needed))

    def optimized(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        return self.fuse(layers, needed) if self.options.passes else layers

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        return fuse_epilogues(drop_reshapes(layers, needed), needed, self.accepts_fused)


def has_lowering(layer: Layer) -> bool:
    from armnnpy.compiler.lowering.lower import lowering_for  # listing the backends needs no lowerings

    return lowering_for(layer.descriptor) is not None


def buffer_blocks(part: Part, slack: int = 0) -> dict[Tensor, Block]:
    """What a part needs from its arena, temporaries included, with `slack` spare bytes after each tensor."""
    # A step's number is when it starts, and what it reads or gives must outlast each of its temporaries.
    lifetimes: dict[Tensor, tuple[float, float]] = {
        tensor: (first, math.nextafter(last + 1, last)) for tensor, (first, last) in part.lifetimes.items()
    }
    for step, layer in part.layers.items():
        assert isinstance(layer, LoweredLayer)
        for tensor, (first, last) in zip(layer.targets, layer.target_lifetimes):
            if not isinstance(tensor, StateTensor):
                lifetimes.setdefault(tensor, (step + first, step + last))
    return {tensor: Block(tensor.info.nbytes + slack, *steps) for tensor, steps in lifetimes.items()}
