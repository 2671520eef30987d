"""Copies between the caller's arrays and pinned memory. One thread is several times slower than the bus to a GPU."""

from collections.abc import Callable

import numpy as np

from armnnpy.backends import registry
from armnnpy.options import Options
from armnnpy.system import host
from armnnpy.tensor import Array

_BYTES_PER_THREAD = 192 << 10
_MOST_THREADS = 8


class Copier:
    """Borrows CpuAcc's threads: waking one of Python's takes about as long as copying 400 kB."""

    def __init__(self, options: Options, most_bytes: int) -> None:
        """`most_bytes` is the size of the largest copy, which decides how many threads are worth keeping awake."""
        threads = min(options.threads or host.fast_cores() // 2, most_bytes // _BYTES_PER_THREAD, _MOST_THREADS)
        self._parallel: Callable[[Array, Array], None] | None = None
        if threads > 1:
            self._parallel = registry.parallel_copy(Options(threads=threads, cache_dir=options.cache_dir))

    def copy(self, target: Array, source: Array) -> None:
        """Copies into a contiguous array of the same shape."""
        is_large = source.nbytes >= 2 * _BYTES_PER_THREAD
        if (
            self._parallel
            and is_large
            and source.flags.c_contiguous
            and (source.shape, source.dtype) == (target.shape, target.dtype)
        ):
            self._parallel(target, source)
        else:
            np.copyto(target, source)
