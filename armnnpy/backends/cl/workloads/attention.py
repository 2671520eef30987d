"""Attention, in one kernel that keeps its scores in registers and local memory."""

from collections.abc import Sequence

from armnnpy.backends.cl.codegen import attention, attention_tensor_cores, maps
from armnnpy.backends.cl.codegen.attention import AttentionShape, AttentionTiling
from armnnpy.backends.cl.codegen.attention_tensor_cores import WarpTiling
from armnnpy.backends.cl.codegen.source import KernelCode
from armnnpy.backends.cl.workloads.base import ClWorkload
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.backends.cl.workloads.reduction import ClReduceWorkload
from armnnpy.compiler.ir.kernels import Attention


class ClAttentionWorkload(ClWorkload):
    """A few rows, as in decoding, are spread over the device by their keys, and a reduction then merges the parts."""

    family = Attention

    @classmethod
    def configure(cls, kernels: Sequence[Attention], builder: Builder) -> Built:
        (kernel,), target = kernels, builder.target
        if target.fast_math and attention_tensor_cores.suits(kernel, target.traits):
            return _on_tensor_cores(kernel, builder)

        def generate(tiling: AttentionTiling) -> list[KernelCode]:
            code, merge = attention.generate(kernel, tiling, target)
            if merge is None:
                return [code]
            # There are few chunks, so a thread or two for each result is quickest.
            variant = ClReduceWorkload.variants(target)[0]._replace(batch=8, load=64)
            return [code, *ClReduceWorkload.generate(merge, variant, target)]

        tilings = attention.tilings(AttentionShape.of(kernel), target.traits)
        return builder.build(generate(builder.choose(kernel, tilings, generate)))


def _on_tensor_cores(kernel: Attention, builder: Builder) -> Built:
    target = builder.target
    copies, narrowed = attention_tensor_cores.with_float16_operands(kernel, target)

    def generate(tiling: WarpTiling) -> list[KernelCode]:
        first = [maps.generate(copies, target)] if copies else []
        return [*first, attention_tensor_cores.generate(narrowed, tiling, target)]

    tilings = attention_tensor_cores.tilings(AttentionShape.of(kernel), target.traits)
    return builder.build(generate(builder.choose(kernel, tilings, generate)))
