"""The mean over any axes."""

from collections.abc import Sequence
from typing import Any

from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.backends.cl.workloads.reduction import ClReduceWorkload
from armnnpy.compiler.ir.kernels import Reduce
from armnnpy.compiler.ir.layer import DeclinedError
from armnnpy.network import Layer


class ClMeanWorkload(ClReduceWorkload):
    """A mean lowers to one `Reduce`: a sum, whose epilogue divides it or applies LiteRT's fixed-point rescale.

    The elementwise layers after it may have joined that epilogue. The kernel's text is in kernels/reduce.cl.
    """

    @classmethod
    def validate(cls, layer: Layer, backend: Any) -> str | None:
        try:
            (kernel,) = backend.lowered(layer).kernels
        except DeclinedError as reason:  # its types or its sizes
            return str(reason)
        return cls.decline(kernel, backend.traits)

    @classmethod
    def configure(cls, kernels: Sequence[Reduce], builder: Builder) -> Built:
        (kernel,), target = kernels, builder.target
        # A variant is a work group's size, and how much each of its threads loads at a time.
        variant = builder.choose(kernel, cls.variants(target), lambda each: cls.generate(kernel, each, target))
        # One launch, or two where a few long sums would leave most of the device idle.
        codes = cls.generate(kernel, variant, target)
        return builder.build(codes)
