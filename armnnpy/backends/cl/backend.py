"""GpuAcc's side of the backend contract."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelBackend, KernelWorkload
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.codegen import attention, dynamic_range
from armnnpy.backends.cl.codegen.layout import Layouts
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.backends.cl.context import ClContext
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.known_answers import check_driver
from armnnpy.backends.cl.passes.loops import with_indexed_loops
from armnnpy.backends.cl.passes.prologues import fuse_prologues
from armnnpy.backends.cl.passes.separable import fuse_separable
from armnnpy.backends.cl.passes.slice_updates import with_shifted_maps
from armnnpy.backends.cl.runtime.device import DEVICE_VARIABLE, describe, find_devices, open_device
from armnnpy.backends.cl.runtime.launches import Launcher
from armnnpy.backends.cl.runtime.probe import probed_traits
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.tuning import VARIANTS_BY_LEVEL, Tuner
from armnnpy.backends.cl.workloads.base import ClWorkload
from armnnpy.backends.cl.workloads.table import WORKLOADS
from armnnpy.backends.contract import Capability, LoadContext, Option, Part
from armnnpy.compiler.ir.control import leaves
from armnnpy.compiler.ir.kernels import Attention, DynamicRangeProduct, Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.lowering.dynamic_range import as_convolution
from armnnpy.compiler.passes.copies import elide_copies
from armnnpy.compiler.passes.expand_attention import expand_attention
from armnnpy.compiler.passes.state import forward_reads, update_in_place
from armnnpy.errors import InvalidArgumentError
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options

_UNOPENED = Traits(max_allocation=1 << 62, max_arguments=128)
"""What validation assumes until a device is open."""


class ClBackend(KernelBackend):
    id = "GpuAcc"
    summary = "OpenCL kernels, on a GPU or any other OpenCL 1.2 device"
    capabilities = frozenset(
        {
            Capability.NON_CONST_WEIGHTS,
            Capability.CONSTANT_TENSORS_AS_INPUTS,
            Capability.ASYNC_EXECUTION,
            Capability.HAS_FP16,
        }
    )
    known_options: ClassVar[Mapping[str, Option]] = {
        "device": Option(None, f"A device's index, or part of its name. The default is {DEVICE_VARIABLE}, or a GPU"),
        "storage": Option("auto", "Where tensors are kept. auto means images on Adreno", ("auto", "buffer", "image")),
        "vendor_paths": Option(True, "Whether to use dot products, tensor cores and merged launches", (True, False)),
        "quick_load": Option(True, "Whether a first load may leave some building for later", (True, False)),
        "tuning_level": Option(0, "0 reads the tuning file; 1 to 3 time more variants", tuple(VARIANTS_BY_LEVEL)),
        "tuning_file": Option(None, "Where tuning results are kept. The default is in the cache folder"),
    }
    takes_run_time_sizes = True
    workloads = WORKLOADS

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        if not isinstance(self.own_options["tuning_file"], str | os.PathLike | None):
            raise InvalidArgumentError(f"GpuAcc's tuning_file must be a path, not {self.own_options['tuning_file']!r}.")
        self.traits = _UNOPENED

    def open(self) -> None:
        own, cache = self.own_options, DiskCache(self.options)
        device = open_device(own["device"])
        if own["vendor_paths"]:
            traits = probed_traits(device, cache)
        else:
            traits = dataclasses.replace(device.traits, dot=None, tensor_cores=False, sequences=False)
        uses_images = traits.prefers_images if own["storage"] == "auto" else own["storage"] == "image"
        if uses_images and not traits.max_images:
            raise InvalidArgumentError(f"{device.name} has no images. Set GpuAcc's storage to 'buffer'.")
        path = Path(own["tuning_file"]) if own["tuning_file"] else cache.folder and cache.folder / "gpu-tuning.json"
        tuner = Tuner(path, bool(own["tuning_file"]), own["tuning_level"], device.identity)
        compiler = Compiler(device, cache, traits.dot)
        launcher = Launcher(device, compiler, traits, own["quick_load"])
        self.traits = traits
        self._context = ClContext(device, traits, uses_images, compiler, launcher, tuner)
        check_driver(ClBackend(Options(), {}), self._context, cache)

    def devices(self) -> list[dict[str, Any]]:
        return [
            describe(handle) | {"index": index, "chosen": handle == self._context.device.handle}
            for index, handle in enumerate(find_devices())
        ]

    def workload_type(self, layer: Layer) -> type[KernelWorkload] | None:
        if isinstance(layer, LoweredLayer) and issubclass(layer.family, DynamicRangeProduct):
            return WORKLOADS.by_family[DynamicRangeProduct]  # not the class for the other layers of its type
        return super().workload_type(layer)

    def decline(self, kernel: Kernel) -> str | None:
        reasons = (ClWorkload.class_for(each, WORKLOADS).decline(each, self.traits) for each in leaves([kernel]))
        return next(filter(None, reasons), None)

    def optimized(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        return list(map(with_indexed_loops, super().optimized(layers, needed)))

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        layers = super().fuse(update_in_place(layers, needed), needed)
        if any(layer.family is Attention for layer in layers):  # its heads are split and merged in place
            layers = elide_copies(layers, needed, self._takes_any_view)
        layers = list(map(with_shifted_maps, forward_reads(layers, needed)))
        if not self.traits.is_gpu:  # barriers are slow on a CPU
            return layers
        target = Target(self.traits, Layouts(), self.options.fast_math)
        layers = fuse_separable(layers, needed, target, self.accepts_fused)
        return fuse_prologues(layers, needed, self.accepts_fused)

    def _takes_any_view(self, kernel: Kernel) -> bool:
        """The other families have tilings that were fitted, and perhaps tuned, to dense tensors."""
        return isinstance(kernel, Attention | Map) and self.accepts_fused(kernel)

    def _lower(self, layer: Layer) -> LoweredLayer:
        lowered = super()._lower(layer)
        lowered.kernels = [part for kernel in lowered.kernels for part in self._in_best_family(kernel)]
        return lowered

    def _in_best_family(self, kernel: Kernel) -> Iterable[Kernel]:
        """The kernel, or others with the same result where its own family cannot take it or is slower."""
        if isinstance(kernel, Attention) and not attention.fits(attention.AttentionShape.of(kernel), self.traits):
            return expand_attention(kernel)
        if isinstance(kernel, DynamicRangeProduct) and not dynamic_range.suits(kernel, self.traits):
            return as_convolution(kernel)
        return [kernel]

    def create_factory(self, part: Part, context: LoadContext) -> ClWorkloadFactory:
        return ClWorkloadFactory(self, self._context, part, context)
