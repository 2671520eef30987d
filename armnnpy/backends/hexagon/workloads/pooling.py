"""Max and average pooling on Hexagon."""

import math
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.hexagon.passes.legalize import legalize
from armnnpy.backends.hexagon.passes.windows import pad_source, padded_shape, pool_as_reduction
from armnnpy.backends.hexagon.workloads.reduce import HexagonReduceWorkload
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Pool, Reduce


class HexagonPooling2dWorkload(HexagonReduceWorkload):
    """Pads the source, then reduces each window. Global pooling is lowered to a reduction already."""

    families = (Map, Reduce, Pool)

    @classmethod
    def largest_buffer(cls, kernel: Kernel) -> int:
        padded = math.prod(padded_shape(kernel)) if isinstance(kernel, Pool) else 0
        return max(padded, super().largest_buffer(kernel))

    @classmethod
    def prepare(cls, kernel: Kernel, hvx: bool) -> Iterator[Kernel]:
        if not isinstance(kernel, Pool):
            yield from super().prepare(kernel, hvx)
            return
        filler = np.iinfo(kernel.source.dtype).min if kernel.fold is Fold.MAX else 0
        source = yield from pad_source(kernel, filler)
        yield pool_as_reduction(legalize(kernel), source)
