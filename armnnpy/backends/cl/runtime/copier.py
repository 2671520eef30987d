"""Copies between the caller's arrays and pinned memory. One thread is several times slower than the bus to a GPU."""

from collections.abc import Callable

import numpy as np

from armnnpy.backends import registry
from armnnpy.backends.cl.codegen.indexing import power_at_least
from armnnpy.options import Options
from armnnpy.system import host
from armnnpy.tensor import Array

_BYTES_PER_THREAD = 192 << 10
_MOST_THREADS = 8


class Copier:
    """Copies large arrays on native threads, since waking one of Python's takes about as long as copying 400 kB."""

    def __init__(self, options: Options) -> None:
        self._options, self._most_threads = options, min(options.threads or host.fast_cores() // 2, _MOST_THREADS)
        self._threads = 1
        self._parallel: Callable[[Array, Array], None] | None = None

    def expect(self, nbytes: int) -> None:
        """Starts as many threads as a copy of this size is worth. Models with the same count share theirs."""
        threads = min(power_at_least(nbytes // _BYTES_PER_THREAD), self._most_threads)
        if threads > self._threads:
            self._parallel, self._threads = registry.parallel_copy(threads, self._options), threads

    def copy(self, target: Array, source: Array) -> None:
        if self._parallel and source.nbytes >= 2 * _BYTES_PER_THREAD and _are_laid_out_alike(target, source):
            self._parallel(target, source)
        else:
            np.copyto(target, source)


def _are_laid_out_alike(first: Array, second: Array) -> bool:
    are_contiguous = first.flags.c_contiguous and second.flags.c_contiguous
    return are_contiguous and (first.shape, first.dtype) == (second.shape, second.dtype)
