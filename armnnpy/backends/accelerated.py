"""What backends that run lowered kernels have in common."""

import weakref
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from armnnpy.backends import registry
from armnnpy.backends.contract import Backend, Part, Workload
from armnnpy.backends.memory_plan import Block
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import DeclinedError, LoweredLayer, StateTensor
from armnnpy.compiler.passes.fusion import drop_reshapes, fuse_epilogues
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options


class KernelWorkload(Workload):
    """A workload that is its layer's kernels. `layer` is a LoweredLayer by the time it is configured."""

    layer: LoweredLayer

    @classmethod
    def validate(cls, layer: Layer, backend: "KernelBackend") -> str | None:
        try:
            kernels = backend.lowered(layer).kernels
        except DeclinedError as reason:
            return str(reason)
        return next(filter(None, map(backend.decline, kernels)), None)


class KernelBackend(Backend):
    workload_prefix: ClassVar[str]
    workload_base: ClassVar[type[KernelWorkload]]
    """A layer of type T runs as the subclass named `<prefix>TWorkload`. Where none is written, it is an empty one."""

    _derived: ClassVar[dict[str, type[KernelWorkload]]] = {}

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        self._lowered = weakref.WeakKeyDictionary[Layer, LoweredLayer]()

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
            from armnnpy.compiler.lowering.lower import lower, need  # a cached program never needs the lowerings

            support = registry.create_backend(registry.REFERENCE).is_layer_supported(layer)
            need(support, support.reason)  # what the reference refuses has no meaning to match
            self._lowered[layer] = lower(layer, registry.evaluate)
        return self._lowered[layer]

    def workload_type(self, layer: Layer) -> type[KernelWorkload] | None:
        if not isinstance(layer, LoweredLayer) and not has_lowering(layer):
            return None
        name = f"{self.workload_prefix}{layer.type}Workload"
        if name not in self._derived:
            written = (kind for kind in self.workload_base.__subclasses__() if kind.__name__ == name)
            self._derived[name] = next(written, None) or type(name, (self.workload_base,), {})
        return self._derived[name]

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        lowered = [self.lowered(layer) for layer in layers]
        return list(self.fuse(lowered, needed) if self.options.passes else lowered)

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        return fuse_epilogues(drop_reshapes(layers, needed), needed, self.accepts_fused)


def has_lowering(layer: Layer) -> bool:
    from armnnpy.compiler.lowering.lower import lowering_for  # a cached program never needs the lowerings

    return lowering_for(layer.descriptor) is not None


def buffer_blocks(part: Part, slack: int = 0) -> dict[Tensor, Block]:
    """What a part needs from its arena, temporaries included, with `slack` spare bytes after each tensor."""
    lifetimes = dict(part.lifetimes)
    for step, layer in part.layers.items():
        assert isinstance(layer, LoweredLayer)
        for tensor in layer.targets:
            if not isinstance(tensor, StateTensor):
                lifetimes.setdefault(tensor, (step, step))
    return {tensor: Block(tensor.info.nbytes + slack, *steps) for tensor, steps in lifetimes.items()}
