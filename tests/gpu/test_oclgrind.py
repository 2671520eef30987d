"""The kernels' tests again, on a simulated device that checks every access."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from armnnpy.backends.cl.runtime.device import DEVICE_VARIABLE

OUT_OF_BOUNDS = """
import pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 8)
source = "kernel void k(global int *p) { p[0] = get_global_id(0); p[2] = 0; }"
cl.Program(context, source).build().k(queue, (2,), (1,), buffer).wait()
"""


@pytest.fixture
def oclgrind(require, tmp_path):
    """Runs Python with these arguments, and returns what the simulator found."""
    require(shutil.which("oclgrind"), "oclgrind is not installed")

    def oclgrind(*arguments, races=True):
        log = tmp_path / "oclgrind.log"
        command = ["oclgrind", *["--data-races"] * races, "--check-api", "--log", log, sys.executable, *arguments]
        environment = os.environ | {DEVICE_VARIABLE: "oclgrind", "PYOPENCL_NO_CACHE": "1"}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
        assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr
        return log.read_text()

    return oclgrind


def test_the_simulator_finds_faults(oclgrind):
    found = oclgrind("-c", OUT_OF_BOUNDS)
    assert "Invalid write" in found and "data race" in found


@pytest.fixture
def pytest_on(request):
    option = request.config.getoption
    flags = ["-q", "-p", "no:cacheprovider", f"--seed={option('--seed') + 1}", *["--all-cases"] * option("--all-cases")]
    return lambda name: ("-m", "pytest", *flags, Path(__file__).with_name(name))


@pytest.mark.parametrize("name", ["test_kernels.py", "test_tensor_cores.py"])
def test_kernels_have_no_invalid_access_or_race(oclgrind, pytest_on, name):
    assert oclgrind(*pytest_on(name)) == ""


def test_sequences_have_no_invalid_access(oclgrind, pytest_on):
    """The race detector does not know that counters order work groups."""
    assert oclgrind(*pytest_on("test_sequences.py"), races=False) == ""


def test_run_time_sizes_and_loops_have_no_invalid_access(oclgrind, pytest_on):
    assert oclgrind(*pytest_on("test_run_time_sizes.py"), "-k", "persistent", races=False) == ""
