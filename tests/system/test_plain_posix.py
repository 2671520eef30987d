"""The path for macOS and other POSIX systems, run on Linux with everything that is Linux's own denied."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from armnnpy.backends.cpu.targets import host_targets

pytestmark = [pytest.mark.backend("CpuAcc"), pytest.mark.skipif(sys.platform != "linux", reason="it imitates on Linux")]

ROOT = Path(__file__).resolve().parents[2]

# As sitecustomize, so that it holds in child processes too.
DENY_LINUX = """
import os, sys, sysconfig
sysconfig.get_config_vars()
def deny(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc", "/sys")):
        os.abort()
    if event == "ctypes.dlsym" and arguments[1] in ("syscall", "memfd_create", "getauxval"):
        os.abort()
import numpy.testing
sys.addaudithook(deny)
sys.platform = "plainposix"
del os.memfd_create, os.sched_getaffinity
"""

LOAD = """
import os, subprocess, time, warnings, numpy as np, armnnpy
network = armnnpy.Network()
network.add_output(network.add(armnnpy.SoftmaxDescriptor(), network.add_input(armnnpy.TensorInfo((64, 4096)))))
def check():
    np.testing.assert_allclose(model.run(np.ones((64, 4096), "float32"))[0], 1 / 4096)
"""


def run(tmp_path, program, damage=""):
    (tmp_path / "sitecustomize.py").write_text(DENY_LINUX + damage)
    variables = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", "ARMNNPY_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", LOAD + program]
    done = subprocess.run(command, env=os.environ | variables, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_workers_sleep_wake_and_end_and_a_pass_is_remembered(tmp_path):
    program = """
model = armnnpy.load(network, ["CpuAcc"], threads=3)
for _ in range(5):
    check()
    time.sleep(0.02)
while True:  # until the workers are asleep
    before = time.process_time()
    time.sleep(0.1)
    if time.process_time() - before < 0.005:
        break
if not (child := os.fork()):
    check()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
del model
print(type(armnnpy.system.host).__name__, armnnpy.backend_info("CpuAcc").devices[0]["target"])
"""
    assert run(tmp_path, program).split() == ["Posix", host_targets()[0].name]
    run(tmp_path, "subprocess.run = None; model = armnnpy.load(network, ['CpuAcc']); check()")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("os._exit(3)", "ended with status 3"),
        ("numpy.array_equal = lambda *_: False", "its answers were wrong"),
    ],
)
def test_a_failed_check_falls_back(tmp_path, damage, cause):
    program = """
with warnings.catch_warnings(record=True) as caught:
    model = armnnpy.load(network)
check()
print(model.placement[0].backend, caught[0].message)
"""
    printed = run(tmp_path, program, f"if '-m' in sys.orig_argv: {damage}")
    assert printed.startswith("CpuRef CpuAcc is not available") and cause in printed
