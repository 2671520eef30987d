"""Reductions, softmax and normalization."""

import dataclasses
import functools
from collections.abc import Sequence

from armnnpy.backends.cl.codegen import maps, reduce
from armnnpy.backends.cl.codegen.indexing import power_at_most
from armnnpy.backends.cl.codegen.reduce_chunks import fold_chunks, fold_pair_in_chunks, fold_totals
from armnnpy.backends.cl.codegen.reduce_pairs import StagePair
from armnnpy.backends.cl.codegen.reduce_shape import ReduceVariant, plan_threads
from armnnpy.backends.cl.codegen.source import KernelCode, Target
from armnnpy.backends.cl.workloads.base import ClWorkload
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.kernels import Kernel, Reduce, Stage
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.compiler.passes.split_reduction import SplitReduction, split_reduction


class ClReduceWorkload(ClWorkload):
    """Reductions with one result for each set of terms: sums, extremes, variances and the position of an extreme."""

    family = Reduce

    @classmethod
    def builds(cls, kernel: Kernel) -> bool:
        return isinstance(kernel, Reduce) and not kernel.keeps_shape

    @classmethod
    def configure(cls, kernels: Sequence[Reduce], builder: Builder) -> Built:
        (kernel,) = kernels
        generate = functools.partial(cls.generate, kernel, target=builder.target)
        variants = cls.variants(builder.target)
        if StagePair.of(kernel):  # merging pairs is dear, so fewer threads take longer batches
            variants.sort(key=lambda variant: (variant.load, variant.batch) != (512, 8))
        return builder.build(generate(builder.choose(kernel, variants, generate)))

    @staticmethod
    def variants(target: Target) -> list[ReduceVariant]:
        """The best guess comes first."""
        largest = power_at_most(target.traits.max_group)
        if not target.traits.is_gpu:
            return [ReduceVariant(min(32, largest), batch, 0) for batch in (4, 2, 8)]
        loads = (largest, 1024) if target.traits.in_sequence else (1024, 4096, 16384, 512)
        sizes = dict.fromkeys(power_at_most(target.traits.group_near(size)) for size in (256, 128, 64))
        return [ReduceVariant(size, batch, load) for load in loads for size in sizes for batch in (4, 8, 2)]

    @classmethod
    def generate(cls, kernel: Reduce, variant: ReduceVariant, target: Target) -> list[KernelCode]:
        """One launch where there are results enough to fill the device, and otherwise two for each pass."""
        stages = tuple(Stage(fold, legalize_rescales(term, kernel.shape)) for fold, term in kernel.stages)
        epilogue = legalize_rescales(kernel.epilogue, kernel.output.shape)
        kernel = dataclasses.replace(kernel, stages=stages, epilogue=epilogue).simplified()
        plan = plan_threads(kernel, variant, target, may_chunk=True)
        if plan.chunks == 1:
            return [reduce.generate(kernel, plan, target)]
        if pair := StagePair.of(kernel):
            return fold_pair_in_chunks(kernel, pair, variant, target)
        split = split_reduction(kernel, lambda stage: fold_chunks(stage, variant, target))
        return cls.generate_split(split, variant, target)

    @staticmethod
    def generate_split(split: SplitReduction[KernelCode], variant: ReduceVariant, target: Target) -> list[KernelCode]:
        """The launch that finishes the last stage also stores the output."""
        return _two_launches_each(split.with_epilogue_merged(), variant, target)


class ClSoftmaxWorkload(ClReduceWorkload):
    """Reductions with an output for each term: softmax, and the normalizations of other layers."""

    @classmethod
    def builds(cls, kernel: Kernel) -> bool:
        return isinstance(kernel, Reduce) and kernel.keeps_shape

    @staticmethod
    def generate_split(split: SplitReduction[KernelCode], variant: ReduceVariant, target: Target) -> list[KernelCode]:
        """Once a long row's peak and sum are known, a map over the whole device writes its outputs."""
        return [*_two_launches_each(split.stages, variant, target), maps.generate([split.epilogue], target)]


def _two_launches_each(
    stages: Sequence[tuple[Sequence[KernelCode], Reduce]], variant: ReduceVariant, target: Target
) -> list[KernelCode]:
    return [code for chunks, totals in stages for code in (*chunks, fold_totals(totals, variant, target))]
