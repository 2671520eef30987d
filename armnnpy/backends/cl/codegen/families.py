"""Code for each kernel family. A family offers variants, its best guess first, and generates the one chosen."""

from collections.abc import Sequence
from typing import Any, Protocol

from armnnpy.backends.cl.codegen import convolution, matmul, reduce, window
from armnnpy.backends.cl.codegen.source import Code, Target
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel, MatMul, Pool, Reduce


class Family(Protocol):
    def variants(self, kernel: Any, target: Target, /) -> Sequence[Any]: ...

    def generate(self, kernel: Any, variant: Any, target: Target, /) -> list[Code]: ...


FAMILIES: dict[type[Kernel], Family] = {
    Convolution: convolution,
    convolution.Separable: convolution,
    Depthwise: window,
    Pool: window,
    MatMul: matmul,
    Reduce: reduce,
}
"""Maps are not here: they have no variants, and `maps` merges several into one kernel."""
