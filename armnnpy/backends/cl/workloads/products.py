"""Convolutions and matrix products. Their variants are tilings, in the order of a cost model's estimates."""

from collections.abc import Sequence

from armnnpy.backends.cl.codegen import convolution, matmul, multistage
from armnnpy.backends.cl.codegen.costs import ranked
from armnnpy.backends.cl.codegen.multistage import MultistageTiling
from armnnpy.backends.cl.codegen.source import KernelCode, Target
from armnnpy.backends.cl.codegen.tiling import Tiling
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.workloads.base import ClWorkload, too_large
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.kernels import Convolution, MatMul

# `costs` was fitted to short kernels whose operands are in the cache. In a launch of its own within a large network, a
# kernel that reads straight from memory takes this many microseconds more, and this many times as long.
_DIRECT_START, _DIRECT_FACTOR = 2.5, 1.15


class ClConvolution2dWorkload(ClWorkload):
    """A product of pixels and constant filters, on tensor cores where the types allow."""

    family = Convolution

    @classmethod
    def decline(cls, kernel: Convolution, traits: Traits) -> str | None:
        return too_large("its filters need", kernel.weights.nbytes, traits) or super().decline(kernel, traits)

    @classmethod
    def configure(cls, kernels: Sequence[Convolution], builder: Builder) -> Built:
        (kernel,), target = kernels, builder.target

        def generate(tiling: Tiling | MultistageTiling) -> list[KernelCode]:
            if isinstance(tiling, MultistageTiling):
                return [multistage.generate(kernel, tiling, target)]
            return [convolution.generate(kernel, tiling, target)]

        return builder.build(generate(builder.choose(kernel, _tilings(kernel, target), generate)))


def _tilings(kernel: Convolution, target: Target) -> list[Tiling | MultistageTiling]:
    """Those of both kernels, the quickest by estimate first."""
    product = convolution.product_of(kernel, target)
    direct = ranked(product, target.traits)
    if not multistage.suits(kernel, target):
        return list(direct)
    timed: list[tuple[Tiling | MultistageTiling, float]] = [
        *((tiling, _DIRECT_START + _DIRECT_FACTOR * time) for tiling, time in direct.items()),
        *multistage.ranked(product, target.traits).items(),
    ]
    return [tiling for tiling, _ in sorted(timed, key=lambda pair: pair[1])]


class ClFullyConnectedWorkload(ClConvolution2dWorkload):
    """A 1x1 convolution over the rows. Its matrix is often a model's largest tensor, and must fit one buffer."""

    @classmethod
    def decline(cls, kernel: Convolution, traits: Traits) -> str | None:
        outputs, _, _, inputs = kernel.weights.shape
        subject = f"its matrix of {outputs:,} by {inputs:,} needs"
        return too_large(subject, kernel.weights.nbytes, traits) or super().decline(kernel, traits)


class ClBatchMatMulWorkload(ClWorkload):
    """A product of two computed matrices. One with a constant side lowers to a convolution instead."""

    family = MatMul

    @classmethod
    def configure(cls, kernels: Sequence[MatMul], builder: Builder) -> Built:
        (kernel,), target = kernels, builder.target
        tilings = list(ranked(matmul.product_of(kernel), target.traits))
        tiling = builder.choose(kernel, tilings, lambda each: [matmul.generate(kernel, each, target)])
        return builder.build([matmul.generate(kernel, tiling, target)])
