"""Elementwise layers, tables and copies on Hexagon."""

from collections.abc import Iterator
from typing import ClassVar

from armnnpy.backends.hexagon.codegen.library import Emitter
from armnnpy.backends.hexagon.codegen.maps import emit_scalar_map, emit_vector_map
from armnnpy.backends.hexagon.codegen.vector import has_vector_epilogue
from armnnpy.backends.hexagon.passes.lanes import arrange_map
from armnnpy.backends.hexagon.passes.legalize import legalize
from armnnpy.backends.hexagon.workloads.base import HexagonWorkload
from armnnpy.compiler.ir.kernels import Kernel, Map


class HexagonMapWorkload(HexagonWorkload):
    """Runs maps. The other classes extend this one, since any layer may copy or pad around its main kernel."""

    families: ClassVar[tuple[type[Kernel], ...]] = (Map,)

    @classmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        assert isinstance(kernel, Map)
        yield arrange_map(legalize(kernel))

    @classmethod
    def pick_variant(cls, kernel: Kernel, hvx: bool) -> Emitter:
        last = len(kernel.output.shape) - 1
        return emit_vector_map if hvx and has_vector_epilogue(kernel, last) else emit_scalar_map
