import dataclasses

import pytest

from armnnpy.backends.cl import backend
from armnnpy.backends.cl.traits import Dot
from armnnpy.backends.cl.tuning import Tuner


@pytest.fixture(autouse=True)
def opencl_device(request, require, monkeypatch):
    """The real device has passed its check. Pretended ones and planted faults are not checked again."""
    request.applymarker(pytest.mark.backend("GpuAcc"))
    require("GpuAcc")
    monkeypatch.setattr(backend, "check_driver", lambda *_: None)


@pytest.fixture
def pretend(monkeypatch):
    """`pretend(units=2)` generates code as for a separate GPU with these traits, whatever device then runs it."""

    def pretend(**changes):
        def traits(device, cache):
            own = {"is_gpu": True, "shares_memory": False, "dot": device.traits.dot or Dot.PLAIN, "local_bytes": 32768}
            return dataclasses.replace(device.traits, **own | changes)

        monkeypatch.setattr(backend, "probed_traits", traits)

    return pretend


@pytest.fixture
def any_variant(monkeypatch, rng):
    """Kernels take a random one of their variants, as tuning might."""
    monkeypatch.setattr(Tuner, "choose", lambda self, kernel, target, found, time: found[rng.integers(len(found))])


@pytest.fixture
def cases(request):
    """The indices of a test's random cases."""
    return range(12 if request.config.getoption("--all-cases") else 1)


@pytest.fixture
def on_gpu(check):
    """`on_gpu(model, storage="image")` compares GpuAcc, with these options of its own, with CpuRef."""

    def on_gpu(model, *runs, tolerance=None, fast_math=False, profile=False, **own):
        options = {"fast_math": fast_math, "profile": profile, "backend_options": {"GpuAcc": own}}
        return check.on("GpuAcc", model, *runs, tolerance=tolerance, **options)

    return on_gpu
