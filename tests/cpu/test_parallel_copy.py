"""The copy on worker threads that CpuAcc lends to other backends."""

import numpy as np
import pytest

from armnnpy.backends import registry
from armnnpy.backends.cpu.backend import CpuBackend
from armnnpy.errors import BackendUnavailableError
from armnnpy.options import Options


@pytest.mark.parametrize("threads", [2, 3])
def test_every_byte_arrives_and_no_other_changes(rng, threads):
    copy = registry.parallel_copy(threads, Options())
    for size in (1, 63, 64, 64 * 2 * threads, 1000, int(rng.integers(1 << 20, 2 << 20))):
        source, target = rng.integers(1, 256, size, np.uint8), np.zeros(size + 130, np.uint8)
        source.flags.writeable = False
        copy(target[1:-129], source)
        assert np.array_equal(target, np.pad(source, (1, 129)))


def test_there_is_none_where_code_cannot_run(monkeypatch):
    def refuse(self):
        raise BackendUnavailableError("no code may be mapped", "Allow it.")

    monkeypatch.setattr(CpuBackend, "open", refuse)
    assert registry.parallel_copy(2, Options()) is None
