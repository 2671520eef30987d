"""GpuAcc's side of the backend contract."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar

from armnnpy.backends.accelerated import KernelBackend, WorkloadTable
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.passes.layout import Layouts
from armnnpy.backends.cl.passes.separable import fuse_separable
from armnnpy.backends.cl.runtime.device import DEVICE_VARIABLE, describe, find_devices, open_device
from armnnpy.backends.cl.runtime.handles import Copier
from armnnpy.backends.cl.runtime.launches import Launcher
from armnnpy.backends.cl.runtime.probe import probed_traits
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.tuning import VARIANTS_BY_LEVEL, Tuner
from armnnpy.backends.cl.workloads import ClWorkload
from armnnpy.backends.contract import Capability, LoadContext, Option, Part
from armnnpy.compiler.ir.expr import Op, nodes
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.errors import InvalidArgumentError
from armnnpy.network import Tensor
from armnnpy.options import Options

_UNOPENED = Traits(max_allocation=1 << 62, max_arguments=128)
"""What validation assumes until a device is open."""

_ARRAYS: dict[str, int] = {Op.RESCALE: 4, Op.RESCALE_EXACT: 3}
"""The constant arrays that these operations become."""
_OWN_ARGUMENTS = 8
"""Room for what a family adds, such as weights and partial results."""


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
        "tuning_level": Option(0, "0 reads the tuning file; 1 to 3 time more variants", tuple(VARIANTS_BY_LEVEL)),
        "tuning_file": Option(None, "Where tuning results are kept. The default is in the cache folder"),
    }
    workloads = WorkloadTable({}, defaultdict(lambda: ClWorkload))

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        if not isinstance(self.own_options["tuning_file"], str | os.PathLike | None):
            raise InvalidArgumentError(f"GpuAcc's tuning_file must be a path, not {self.own_options['tuning_file']!r}.")
        self.traits, self.copier = _UNOPENED, Copier()

    def open(self) -> None:
        own, cache = self.own_options, DiskCache(self.options)
        self.device = device = open_device(own["device"])
        self.compiler = Compiler(device, cache)
        self.traits = dataclasses.replace(device.traits, dot=None, tensor_cores=False, sequences=False)
        if own["vendor_paths"]:
            self.traits = probed_traits(device, self.compiler)
        self.launcher = Launcher(device, self.compiler, self.traits)
        self.uses_images = self.traits.prefers_images if own["storage"] == "auto" else own["storage"] == "image"
        if self.uses_images and not self.traits.max_images:
            raise InvalidArgumentError(f"{device.name} has no images. Set GpuAcc's storage to 'buffer'.")
        path = Path(own["tuning_file"]) if own["tuning_file"] else cache.folder and cache.folder / "gpu-tuning.json"
        self.tuner = Tuner(path, bool(own["tuning_file"]), own["tuning_level"], device.identity)

    def close(self) -> None:
        self.copier.close()

    def devices(self) -> list[dict[str, Any]]:
        return [
            describe(handle) | {"index": index, "chosen": handle == self.device.handle}
            for index, handle in enumerate(find_devices())
        ]

    def decline(self, kernel: Kernel) -> str | None:
        tensors = {view.tensor for view in (kernel.output, *kernel.sources)}
        weights = getattr(kernel, "weights", None)
        sizes = [tensor.info.nbytes for tensor in tensors] + ([] if weights is None else [weights.nbytes])
        if max(sizes) > self.traits.max_allocation:
            return f"it needs {max(sizes):,} bytes at once, and the device allows {self.traits.max_allocation:,}"
        arrays = sum(_ARRAYS.get(node.op, 0) for node in nodes(kernel.expressions))
        if len(tensors) + arrays + _OWN_ARGUMENTS > self.traits.max_arguments:
            return f"it needs more than the device's {self.traits.max_arguments} kernel arguments"
        return None

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        layers = super().fuse(layers, needed)
        if not self.traits.is_gpu:  # barriers are slow on a CPU
            return layers
        return fuse_separable(
            layers, needed, Target(self.traits, Layouts(), self.options.fast_math), self.accepts_fused
        )

    def create_factory(self, part: Part, context: LoadContext) -> ClWorkloadFactory:
        return ClWorkloadFactory(self, part, context)
