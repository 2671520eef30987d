import dataclasses

import pytest
from gpu.networks import arrays_of_size
from harness import assert_same

import armnnpy
from armnnpy.backends.cl import backend
from armnnpy.backends.cl.runtime import resizing
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Dot
from armnnpy.backends.cl.workloads.builder import Builder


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
    monkeypatch.setattr(Builder, "choose", lambda self, kernel, found, generate: found[rng.integers(len(found))])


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


@pytest.fixture
def built(monkeypatch):
    """The name of each kernel that has been asked of the driver or of a cache."""
    names, kernel = [], Compiler.kernel
    monkeypatch.setattr(Compiler, "kernel", lambda self, text, name: names.append(name) or kernel(self, text, name))
    return names


@pytest.fixture
def at_sizes(rng, built, monkeypatch):
    """`at_sizes(network, [(5, 9), (7, 2)])` compares with CpuRef at each, and checks that only the first one builds.

    Buffers get no room to spare, so that Oclgrind sees what overruns them.
    """
    monkeypatch.setattr(resizing, "spare_bytes", lambda need: 1)

    def at_sizes(network, requests, tolerance=None, **options):
        model, reference = armnnpy.load(network, ["GpuAcc"], **options), armnnpy.load(network, ["CpuRef"])
        counts = []
        for sizes in requests:
            arrays = list(arrays_of_size(rng, model, *sizes))
            assert_same(model.run(*arrays), reference.run(*arrays), tolerance, f"GpuAcc at {sizes}")
            counts.append(len(built))
        assert counts[0] == counts[-1], "a new size built a kernel"
        return model

    return at_sizes
