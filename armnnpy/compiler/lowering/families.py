"""Rewrites the kernels of a family that a backend lacks as kernels of those that it has."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import numpy as np

from armnnpy.compiler.ir.control import For
from armnnpy.compiler.ir.expr import load, map_views, select
from armnnpy.compiler.ir.kernels import Attention, DynamicRangeProduct, Fold, Kernel, Reduce, Scan, Stage, TopK
from armnnpy.compiler.ir.layer import DeclinedError
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import computed_along
from armnnpy.compiler.lowering.dynamic_range import as_convolution
from armnnpy.compiler.passes.expand_attention import expand_attention
from armnnpy.compiler.passes.unroll import unroll
from armnnpy.tensor import Array

_LONGEST_SCAN = 256
"""As a reduction, each sum is computed on its own, so the work grows with the square of the length."""


def legalize_families(kernels: Sequence[Kernel], families: Container[type[Kernel]]) -> list[Kernel]:
    """One layer's kernels, for a backend with these families. Raises DeclinedError if they have no other form."""
    if TopK not in families and any(isinstance(kernel, TopK) for kernel in kernels):
        raise DeclinedError("it has no TopK kernel")
    expansions: dict[type[Kernel], Callable[[Any], Iterable[Kernel]]] = {
        Attention: expand_attention,
        DynamicRangeProduct: as_convolution,
        Scan: lambda scan: [_as_reduction(scan)],
    }
    lacking = {family: expand for family, expand in expansions.items() if family not in families}
    kernels = [part for each in kernels for part in (lacking[type(each)](each) if type(each) in lacking else [each])]
    return list(kernels) if For in families else unroll(kernels)


def _order(length: int, step: int, start: int) -> Array:
    return np.arange(length) * step + start


def _as_reduction(scan: Scan) -> Reduce:
    outer, length, inner = scan.output.shape
    if length > _LONGEST_SCAN:
        raise DeclinedError(f"its running sums are at most {_LONGEST_SCAN} long")
    shape, step = (outer, length, length, inner), -1 if scan.reverse else 1
    term_order = computed_along(2, _order, (length, step, scan.exclusive), np.int32, shape)
    sum_order = computed_along(1, _order, (length, step, 0), np.int32, shape)
    term = select(term_order <= sum_order, load(scan.source.reshape((outer, 1, length, inner)).broadcast(shape)), 0)

    def kept(view: View) -> View:
        return view.reshape((outer, length, 1, inner))

    return Reduce(kept(scan.output), map_views(scan.epilogue, kept), shape, (2,), (Stage(Fold.SUM, term),))
