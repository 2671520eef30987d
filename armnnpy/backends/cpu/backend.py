"""CpuAcc's side of the backend contract."""

import functools
import platform
import weakref
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from armnnpy.backends.accelerated import KernelBackend, WorkloadTable
from armnnpy.backends.cache import WHOLE_PACKAGE, DiskCache, source_digest
from armnnpy.backends.contract import Capability, LoadContext, Option, Part, Support, WorkloadFactory
from armnnpy.backends.cpu.aot import CompilingFactory, RequiredCache
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.factory import CpuWorkloadFactory
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.backends.cpu.runtime.program_cache import ScriptCache
from armnnpy.backends.cpu.runtime.threads import DISPATCH, ThreadPool, default_threads, shared_pool
from armnnpy.backends.cpu.targets import TARGETS, processor_facts, require_runnable, target_named
from armnnpy.backends.cpu.workloads import CpuWorkload
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.errors import InvalidArgumentError
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options

_MOST_THREADS = 256


class CpuBackend(KernelBackend):
    id = "CpuAcc"
    summary = "Machine code generated for each layer's shape and for this processor"
    capabilities = frozenset(
        {
            Capability.NON_CONST_WEIGHTS,
            Capability.CONSTANT_TENSORS_AS_INPUTS,
            Capability.ASYNC_EXECUTION,
            Capability.PRE_IMPORT_IO_TENSORS,
            Capability.MULTI_AXIS_PACKING,
            Capability.SINGLE_AXIS_PACKING,
            Capability.HAS_FP16,
        }
    )
    known_options = {  # noqa: RUF012
        "target": Option(None, f"One of {', '.join(TARGETS)}, or a processor's name. The default is this one's best."),
        "compile_only": Option(False, "Only fill the cache, for any target. The model cannot run.", (False, True)),
    }
    workloads = WorkloadTable({}, defaultdict(lambda: CpuWorkload))

    pool: ThreadPool
    library: Library
    _scripts: ScriptCache

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        if (options.threads or 1) > _MOST_THREADS:
            raise InvalidArgumentError(f"CpuAcc takes at most {_MOST_THREADS} threads, not {options.threads}.")
        self.target = target_named(self.own_options["target"])
        self._compile_only = self.own_options["compile_only"]
        self.threads = 1
        self._programs = weakref.WeakKeyDictionary[Layer, Program]()

    def open(self) -> None:
        if not self._compile_only:
            require_runnable(self.target)
        self.threads = int(self.options.threads or default_threads())
        options = self.options
        cache = RequiredCache(options) if self._compile_only else DiskCache(options)
        self.library = Library(self.target, cache)
        context = source_digest(WHOLE_PACKAGE), self.library.identity, self.threads, options.fast_math, options.passes
        # A profile should show what each step of loading costs.
        self._scripts = ScriptCache(None if options.profile else cache, f"{self.id} {context}")
        if self._compile_only:
            self.library.images(DISPATCH)
        else:
            self.pool = shared_pool(self.threads, self.library.load)

    def close(self) -> None:
        self._programs.clear()
        vars(self).pop("pool", None)

    def devices(self) -> list[dict[str, Any]]:
        name = processor_facts().get("model name", platform.machine())
        return [{"name": name, "target": self.target.name, "threads": self.threads}]

    def decline(self, kernel: Kernel) -> str | None:
        from armnnpy.backends.cpu.codegen import (
            families as kernels,  # a program from the cache needs none of the generators
        )

        return kernels.decline(kernel)

    def accepts_fused(self, kernel: Kernel) -> bool:
        from armnnpy.backends.cpu.codegen import families as kernels

        return self.decline(kernel) is None and kernels.has_fast_epilogue(kernel)

    def support_for(self, layers: Sequence[Layer]) -> list[Support]:
        return self._scripts.support(layers, functools.partial(super().support_for, layers))

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        return self._scripts.rewrite(layers, needed, functools.partial(super().rewrite, layers, needed))

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        from armnnpy.backends.cpu.codegen import families as kernels
        from armnnpy.backends.cpu.codegen.chain import form_chains
        from armnnpy.backends.cpu.passes.partials import with_partial_results
        from armnnpy.compiler.passes.copies import elide_copies

        layers = elide_copies(super().fuse(layers, needed), needed, kernels.has_fast_epilogue)
        layers = [with_partial_results(layer) for layer in layers]
        return form_chains(layers, needed, self.target, self.threads)

    def create_factory(self, part: Part, context: LoadContext) -> WorkloadFactory:
        key = next(iter(part.layers.values()))  # it lives as long as its plan does
        if key not in self._programs:
            new_scheduler = functools.partial(Scheduler, self.target, self.threads, self.options.fast_math)
            self._programs[key] = Program(part, new_scheduler, self.library, self._scripts)
        factory = CompilingFactory if self._compile_only else CpuWorkloadFactory
        return factory(self, part, context, self._programs[key])
