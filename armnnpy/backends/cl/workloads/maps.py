"""Elementwise layers, copies and gathers."""

from collections.abc import Sequence

from armnnpy.backends.cl.codegen import maps
from armnnpy.backends.cl.workloads.base import ClWorkload
from armnnpy.backends.cl.workloads.builder import Builder, Built
from armnnpy.compiler.ir.kernels import Map


class ClMapWorkload(ClWorkload):
    """Maps have no variants. Independent ones, such as the pieces of a concatenation, share one launch."""

    family = Map

    @classmethod
    def configure(cls, kernels: Sequence[Map], builder: Builder) -> Built:
        return builder.build([maps.generate(kernels, builder.target)])
