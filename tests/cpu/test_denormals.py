"""CpuAcc takes float32 denormals as zero during a run, and only then."""

import shutil

import numpy as np
import pytest
from harness import ModelWriter
from harness.standalone import emulator_for, run_standalone

import armnnpy
from armnnpy.backends.cpu.targets import TARGETS

pytestmark = pytest.mark.backend("CpuAcc")

DENORMAL = np.float32(1e-40)


def product(rng, size):
    w = ModelWriter(rng)
    a, b = w.input((size,)), w.input((size,))
    return w.finish(w.op("MUL", [a, b], w.like(a), "MulOptions"))


def factors(size):
    """Half of the products have a denormal operand, and the others a denormal result."""
    return [np.resize(np.float32(pair), size) for pair in ([DENORMAL, 1e-20], [1e30, 1e-20])]


@pytest.mark.parametrize("threads", [1, 3])
def test_every_thread_flushes_and_the_caller_gets_its_mode_back(rng, threads):
    size = 1 << 21
    model, arrays = armnnpy.load(product(rng, size), "CpuAcc", threads=threads), factors(size)
    for _ in range(20):
        assert not model.run(*arrays)[0].view("int32").any()
    assert (arrays[0] * arrays[1]).view("int32").all()


def test_aarch64_flushes_too_but_keeps_float16_subnormals(rng, require):
    target = TARGETS["neon"]
    require(emulator_for(target) is None or shutil.which(emulator_for(target)), "qemu-aarch64 is not installed")
    assert not run_standalone(product(rng, 64), target, factors(64))[0].view("int32").any()
    w, halves = ModelWriter(rng), np.arange(1024, dtype="uint16").view("float16")
    wide = w.op("CAST", [w.input(halves.shape, "float16")], w.tensor(halves.shape, "float32"))
    doubled = w.op("ADD", [wide, wide], w.like(wide), "AddOptions")
    source = w.finish(w.op("CAST", [doubled], w.tensor(halves.shape, "float16")))
    np.testing.assert_array_equal(run_standalone(source, target, [halves])[0], 2 * halves)
