"""CpuAcc's side of the backend contract."""

import functools
import weakref
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from armnnpy.backends.accelerated import KernelBackend, KernelWorkload, WorkloadTable
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import Capability, LoadContext, Option, Part, WorkloadFactory
from armnnpy.backends.cpu import processors
from armnnpy.backends.cpu.aot import CompilingFactory
from armnnpy.backends.cpu.codegen.scheduler import Packings, Scheduler
from armnnpy.backends.cpu.factory import CpuWorkloadFactory
from armnnpy.backends.cpu.known_answers import check_in_child
from armnnpy.backends.cpu.runtime.library import Library
from armnnpy.backends.cpu.runtime.parallel_copy import ParallelCopy
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.backends.cpu.runtime.segment import Segment
from armnnpy.backends.cpu.runtime.threads import ThreadPool, shared_pool
from armnnpy.backends.cpu.targets import TARGETS, require_runnable, target_named
from armnnpy.backends.export.image import Exporter
from armnnpy.backends.state import State
from armnnpy.compiler.ir.expr import Op, nodes, views_in
from armnnpy.compiler.ir.kernels import Attention, DynamicRangeProduct, Kernel, Scan, Sliding
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.layers.shapes import has_open_sizes
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options
from armnnpy.system import host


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
    takes_inlined_layers = True
    takes_run_time_sizes = True
    known_options = {  # noqa: RUF012
        "target": Option(None, f"One of {', '.join(TARGETS)}, or a processor's name. The default is this one's best."),
        "compile_only": Option(False, "Only fill the cache, for any target. The model cannot run.", (False, True)),
        "check_first": Option(True, "On an untested system, check answers in a child process.", (False, True)),
    }

    pool: ThreadPool
    library: Library

    def __init__(self, options: Options, own_options: Mapping[str, Any]) -> None:
        super().__init__(options, own_options)
        processors.check_threads(options.threads)
        self.target = replace(target_named(self.own_options["target"]), fast_math=bool(options.fast_math))
        self._compile_only = self.own_options["compile_only"]
        self.threads = 1
        self._programs = weakref.WeakKeyDictionary[Layer, Program]()
        self._packings = Packings()

    def open(self) -> None:
        if not self._compile_only:
            require_runnable(self.target)
        self.threads = processors.thread_count(self.options.threads)
        cache = DiskCache(self.options)
        if cache_bytes := processors.host_cache_bytes(self.own_options, cache):
            self.target = replace(self.target, cache_bytes=cache_bytes)
        self.library = Library(self.target, cache)
        if not host.is_tested and self.own_options["check_first"] and not self._compile_only:
            check_in_child(self.target, self.library.identity, cache)
        dispatcher = self.library.dispatcher  # compiling it shows whether LLVM is there
        if not self._compile_only:
            self.pool = shared_pool(self.threads, dispatcher)

    def close(self) -> None:
        self._programs.clear()
        vars(self).pop("pool", None)

    def devices(self) -> list[dict[str, Any]]:
        return [processors.describe(self.target.name, self.threads)]

    def parallel_copy(self) -> ParallelCopy:
        return ParallelCopy(self.library, self.pool)

    # The methods that need the generators import them, so that listing the backends is quick.

    @property
    def workloads(self) -> WorkloadTable:
        from armnnpy.backends.cpu.workloads.table import WORKLOADS

        return WORKLOADS

    def workload_type(self, layer: Layer) -> type[KernelWorkload] | None:
        if isinstance(layer, LoweredLayer) and issubclass(layer.family, DynamicRangeProduct):
            return self.workloads.by_family[DynamicRangeProduct]  # rather than the class of its type's other layers
        return super().workload_type(layer)

    def decline(self, kernel: Kernel) -> str | None:
        from armnnpy.backends.cpu.codegen.emit_expr import SUPPORTED_OPS

        if type(kernel) not in self.workloads.by_family:
            return f"it has no {type(kernel).__name__} kernel"
        if isinstance(kernel, Attention) and (kernel.epilogue.op, kernel.output.dtype) != (Op.ACCUMULATOR, "float32"):
            return "its attention gives float32, with no epilogue"
        missing = {node.op for node in nodes(kernel.expressions)} - SUPPORTED_OPS
        return f"it cannot compute {', '.join(sorted(missing))}" if missing else None

    def accepts_fused(self, kernel: Kernel) -> bool:
        return self.decline(kernel) is None and _has_fast_epilogue(kernel)

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor]) -> list[Layer]:
        from armnnpy.backends.cpu.passes.padding import with_padded_sources

        rewritten = super().rewrite(layers, needed)
        if not any(map(has_open_sizes, layers)):
            return rewritten
        return [with_padded_sources(self.lowered(layer)) for layer in rewritten]

    def fuse(self, layers: list[LoweredLayer], needed: Collection[Tensor]) -> list[LoweredLayer]:
        from armnnpy.backends.cpu.passes.chains import form_chains
        from armnnpy.backends.cpu.passes.partials import with_partial_results
        from armnnpy.backends.cpu.passes.projections import join_projections
        from armnnpy.compiler.passes.copies import elide_copies
        from armnnpy.compiler.passes.state import forward_reads, update_in_place

        layers = super().fuse(update_in_place(layers, needed), needed)
        layers = forward_reads(elide_copies(layers, needed, _has_fast_epilogue), needed)
        layers = [with_partial_results(layer) for layer in join_projections(layers)]
        return form_chains(layers, needed, self.target, self.threads)

    def create_factory(self, part: Part, context: LoadContext) -> WorkloadFactory:
        key = next(iter(part.layers.values()))  # it lives as long as its plan does
        if key not in self._programs:
            new_scheduler = functools.partial(Scheduler, self.target, self.threads, self._packings)
            self._programs[key] = Program(part, new_scheduler, self.library)
        if self._compile_only:
            return CompilingFactory(self, part, context, self._programs[key])
        return CpuWorkloadFactory(self, part, context, self._programs[key], self.pool)

    def _exporter(self, name: str) -> Exporter:
        from armnnpy.backends.cpu.export import CpuExporter

        return CpuExporter(name, self.library, self.threads, self.options.limits.loop_rounds, self._compile_part)

    def _compile_part(self, part: Part) -> tuple[Program, Segment]:
        factory: Any = self.create_factory(part, LoadContext(State(), _no_subnetworks))
        layers = [factory.create_workload(layer).layer for layer in part.layers.values()]
        return factory.program, factory.program.segment(layers)


def _no_subnetworks(network: object) -> NoReturn:
    raise AssertionError("CpuAcc compiles its loops and branches")


def _has_fast_epilogue(kernel: Kernel) -> bool:
    """Whether the kernel's vectors run along memory in its output and in its epilogue's operands."""
    if isinstance(kernel, Scan) and kernel.output.shape[2] == 1:  # it makes one result at a time
        return not kernel.epilogue.args
    if isinstance(kernel, DynamicRangeProduct) and kernel.source.strides[1] != 1:
        return False
    if not isinstance(kernel, Sliding | DynamicRangeProduct) or kernel.output.shape[-1] == 1:
        return True
    return kernel.output.strides[-1] == 1 and all(view.strides[-1] in (0, 1) for view in views_in([kernel.epilogue]))
