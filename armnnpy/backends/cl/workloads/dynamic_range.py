"""Float rows times narrow integer weights, as in a language model."""

from collections.abc import Sequence

from armnnpy.backends.cl.codegen import dynamic_range
from armnnpy.backends.cl.codegen.dynamic_range import PackedShape
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.workloads.base import ClWorkload, too_large
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.kernels import DynamicRangeProduct


class ClDynamicRangeWorkload(ClWorkload):
    """One kernel quantizes the rows and multiplies them by the weights, which stay as narrow as the file has them."""

    family = DynamicRangeProduct

    @classmethod
    def decline(cls, kernel: DynamicRangeProduct, traits: Traits) -> str | None:
        return too_large("its weights need", kernel.weights.values.nbytes, traits) or super().decline(kernel, traits)

    @classmethod
    def configure(cls, kernels: Sequence[DynamicRangeProduct], builder: Builder) -> Built:
        (kernel,), target = kernels, builder.target
        tilings = dynamic_range.tilings(PackedShape.of(kernel), target.traits)
        tiling = builder.choose(kernel, tilings, lambda each: [dynamic_range.generate(kernel, each, target)])
        return builder.build([dynamic_range.generate(kernel, tiling, target)])
