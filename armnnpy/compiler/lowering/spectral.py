"""The Hadamard rotation.

The Hadamard matrix of size `a * b` is the Kronecker product of those of sizes `a` and `b`. So a block is cut into
axes, and each is multiplied by a small matrix: the innermost as a dense layer, and the others as sums of whole rows.
"""

import functools
import operator
from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import along
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.compiler.lowering.products import Filters, pointwise
from armnnpy.layers.spectral import HadamardRotationDescriptor
from armnnpy.network import Tensor
from armnnpy.tensor import Array

_INNERMOST, _RADIX = 16, 4
"""The largest sizes of the innermost axis, which fills whole vectors, and of each of the others."""


@lowers(HadamardRotationDescriptor)
def hadamard_rotation(descriptor: HadamardRotationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    size = descriptor.size

    def result_after(done: int) -> View:
        return View.of(output) if done == size else View.temporary(output.shape, "float32")

    done = min(size, _INNERMOST)
    rows, result = x.info.size // done, result_after(done)
    weights = (_hadamard(done) / np.sqrt(size)).astype(np.float32)
    shape, filters = (1, 1, rows, done), Filters(weights[:, None, None])
    yield from filters.kernels(result.reshape(shape), View.of(x, shape), pointwise((1, rows)), lambda total: total)
    while done < size:
        radix = min(size // done, _RADIX)
        source, result = result, result_after(done * radix)
        groups = x.info.size // (radix * done), radix, done
        yield _butterflies(result.reshape(groups), source.reshape(groups))
        done *= radix


def _butterflies(target: View, source: View) -> Map:
    """The unscaled transform along the middle one of three axes."""
    shape = target.shape
    terms = [
        load(source.slice(1, row, 1).broadcast(shape)) * along(1, signs, np.float32, shape)
        for row, signs in enumerate(_hadamard(shape[1]))
    ]
    return Map(target, functools.reduce(operator.add, terms))


def _hadamard(size: int) -> Array:
    """Sylvester's matrix: an entry is negative where its two indices share an odd number of bits."""
    return np.array([[(-1.0) ** (row & column).bit_count() for column in range(size)] for row in range(size)])
