"""Depthwise convolution and pooling, which fold a window of each channel on its own."""

from collections.abc import Sequence

from armnnpy.backends.cl.codegen import window
from armnnpy.backends.cl.codegen.common import biased_epilogue
from armnnpy.backends.cl.codegen.layout import TEXEL
from armnnpy.backends.cl.codegen.source import KernelCode, Target
from armnnpy.backends.cl.codegen.window import WindowVariant
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.workloads.base import ClWorkload, too_large
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import Depthwise, Pool
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.sizes import modest


class ClDepthwiseConvolution2dWorkload(ClWorkload):
    """Sums each window times its channel's filter. The bias is added in the epilogue."""

    family = Depthwise

    @classmethod
    def decline(cls, kernel: Depthwise, traits: Traits) -> str | None:
        return too_large("its filters need", kernel.weights.nbytes, traits) or super().decline(kernel, traits)

    @classmethod
    def configure(cls, kernels: Sequence[Depthwise], builder: Builder) -> Built:
        (kernel,) = kernels
        return _build(kernel, biased_epilogue(kernel, kernel.bias), builder)


class ClPooling2dWorkload(ClWorkload):
    """Takes each window's sum or maximum. A window that covers the whole image lowers to a reduction instead."""

    family = Pool

    @classmethod
    def configure(cls, kernels: Sequence[Pool], builder: Builder) -> Built:
        (kernel,) = kernels
        return _build(kernel, legalize_rescales(kernel.epilogue, kernel.output.shape), builder)


def _build(kernel: Depthwise | Pool, epilogue: Expr, builder: Builder) -> Built:
    def generate(variant: WindowVariant) -> list[KernelCode]:
        return [window.generate(kernel, epilogue, variant, builder.target)]

    return builder.build(generate(builder.choose(kernel, _variants(kernel, builder.target), generate)))


def _variants(kernel: Depthwise | Pool, target: Target) -> list[WindowVariant]:
    """Longer runs share more loads, but leave fewer threads to fill the device."""
    traits = target.traits
    per_unit = modest(kernel.output.size) // TEXEL // traits.units
    room = traits.max_group if traits.in_sequence else 1024
    if not traits.is_gpu or per_unit <= room:
        best = 1
    elif per_unit <= 2 * room:
        best = 2
    else:
        best = 4
    width = modest(kernel.output.shape[2])
    runs = sorted((run for run in (1, 2, 4) if run <= width), key=lambda run: abs(run - best))
    return list(dict.fromkeys(WindowVariant(run, traits.group_near(size)) for size in (128, 64, 256) for run in runs))
