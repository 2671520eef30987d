import functools
import os
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness.census import Census
from harness.compare import Checker
from harness.oracle import Oracle
from harness.prerequisites import missing, published_material
from harness.sampling import Coverage, commit_seed, is_drawn

import armnnpy
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cpu.targets import target_named
from armnnpy.backends.registry import backend_ids
from armnnpy.runtime.storage.model_cache import CacheSlot

GPU_STORAGES = ("buffer", "image")
SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--all-cases", action="store_true", help="run every layer case on every backend")
    parser.addoption("--backends", help="the accelerated backends to test, with commas; the default is all")
    parser.addoption("--cpu-target", action="append", default=[], help="also run layer cases as this guarded code")
    parser.addoption("--gpu-storage", choices=GPU_STORAGES, help="the default gives each kind half of the tests")
    parser.addoption("--save-models", type=Path, help="a folder for each test's first model, for stress.mutations")
    parser.addoption("--every-operator", action="store_true", help="fail if LiteRT judges no test of some operator")
    parser.addoption("--seed", type=int, default=commit_seed(), help="the random cases; each commit has its own")


def pytest_configure(config):
    config.addinivalue_line("markers", "backend(*ids): the test needs these backends")
    config.addinivalue_line("markers", "fixed_seed(reason): some random values would fail it, through no fault")
    if config.getoption("--every-operator"):
        config.pluginmanager.register(Census())


def pytest_report_header(config):
    seed = config.getoption("--seed")
    return f"seed: {seed}. To repeat these random cases: make test ARGS=--seed={seed}"


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    if exitstatus == pytest.ExitCode.TESTS_FAILED:
        terminalreporter.line(pytest_report_header(config))


def pytest_runtest_setup(item):
    for marker in item.iter_markers("backend"):
        for backend in marker.args:
            require_backend(item.config, backend)


@functools.cache
def why_absent(backend):
    info = armnnpy.backend_info(backend)
    return "" if info.available else f"{backend} is not available: {info.cause}. {info.remedy}"


def chosen_backends(config):
    listed = config.getoption("--backends")
    return [name for name in backend_ids() if name != "CpuRef" and (listed is None or name in listed.split(","))]


def require_backend(config, backend):
    if backend != "CpuRef" and backend not in chosen_backends(config):
        pytest.skip(f"{backend} is not among --backends")
    if why_absent(backend):
        missing(why_absent(backend))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder, store = tmp_path_factory.mktemp("cache"), Compiler._store
        patch.setenv("ARMNNPY_CACHE_DIR", str(folder))
        # Whether a test's model is planned must not depend on the tests before it, so only routines are shared.
        slot_of = CacheSlot.of
        patch.setattr(
            CacheSlot, "of", lambda *given: None if DiskCache(given[-1]).folder == folder else slot_of(*given)
        )
        # Asking PoCL for a binary makes it compile again, and nothing would read those in this folder.
        patch.setattr(Compiler, "_store", lambda self, *rest: self._cache.folder == folder or store(self, *rest))
        yield


@pytest.fixture(scope="session")
def oracle():
    oracle = Oracle()
    yield oracle
    oracle.close()


@pytest.fixture(scope="session")
def coverage_by_backend():
    return {name: Coverage(name) for name in backend_ids()}


@pytest.fixture
def rng(request):
    """Seeded by `--seed` and the test's name, so that a test has the same cases when it runs alone."""
    seed = 0 if request.node.get_closest_marker("fixed_seed") else request.config.getoption("--seed")
    return np.random.default_rng([zlib.crc32(request.node.name.encode()), seed])


def is_sampled(request, backend):
    """Building kernels is slow, so by default a backend draws a share of the tests that do not name it."""
    option, named = request.config.getoption, [marker.args for marker in request.node.iter_markers("backend")]
    if option("--all-cases") or option("--backends") or any(backend in each for each in named):
        return True
    return is_drawn(request.node.name, backend, option("--seed"), "op" in request.fixturenames)


@pytest.fixture
def check(request, rng, oracle, coverage_by_backend):
    backends = [name for name in chosen_backends(request.config) if os.environ.get("CI") or not why_absent(name)]
    for backend in backends:
        require_backend(request.config, backend)
    coverage = {name: coverage_by_backend[name] for name in backends}
    backends = [name for name in backends if is_sampled(request, name)]
    targets = list(map(target_named, request.config.getoption("--cpu-target")))
    storage = request.config.getoption("--gpu-storage") or GPU_STORAGES[zlib.crc32(request.node.name.encode()) % 2]
    folder = request.config.getoption("--save-models")
    saved = folder and folder / (re.sub(r"\W+", "_", request.node.name) + ".tflite")
    return Checker(rng, oracle, backends, coverage, request.config.getoption("--all-cases"), targets, storage, saved)


@pytest.fixture
def require(request):
    """`require("GpuAcc")` for a backend that is a parameter; `require(found, reason)` for a system tool."""

    def require(thing, reason=None):
        if reason is None:
            require_backend(request.config, thing)
        elif not thing:
            missing(reason)

    return require


@pytest.fixture
def shared():
    return published_material(SHARED)
