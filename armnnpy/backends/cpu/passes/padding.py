"""Takes the padding out of windows over images of run-time size, by giving them a padded source."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.cpu.codegen.stage import NO_PADS
from armnnpy.backends.cpu.workloads.sliding import has_open_extent
from armnnpy.compiler.ir.kernels import Fold, Kernel, Pool, Sliding, Weighted
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import padded
from armnnpy.sizes import upper_bound


def with_padded_sources(layer: LoweredLayer) -> LoweredLayer:
    return dataclasses.replace(layer, kernels=[piece for kernel in layer.kernels for piece in _unpadded(kernel)])


def _unpadded(kernel: Kernel) -> Iterator[Kernel]:
    if not isinstance(kernel, Sliding) or kernel.window.pads == NO_PADS or not has_open_extent(kernel):
        yield kernel
        return
    # SAME padding changes with the size, so the copy has the most that it can be and the window skips the excess.
    most = [(upper_bound(before), upper_bound(after)) for before, after in kernel.window.pads]
    pads = (0, 0), *most, (0, 0)
    whole = View.temporary([size + sum(pair) for size, pair in zip(kernel.source.shape, pads)], kernel.source.dtype)
    yield from (piece for piece in padded(whole, kernel.source, pads, _neutral(kernel)) if piece.output.size != 0)
    for axis, (before, after) in enumerate(kernel.window.pads, 1):
        whole = whole.slice(axis, pads[axis][0] - before, kernel.source.shape[axis] + before + after)
    yield dataclasses.replace(kernel, source=whole, window=dataclasses.replace(kernel.window, pads=NO_PADS))


def _neutral(kernel: Sliding) -> float:
    """The value that contributes nothing to the kernel's result."""
    if isinstance(kernel, Pool) and kernel.fold is Fold.MAX:
        return -math.inf if kernel.source.dtype.kind == "f" else np.iinfo(kernel.source.dtype).min
    return kernel.source_zero if isinstance(kernel, Weighted) else 0
