"""Exports are linked with ordinary toolchains, and give CpuRef's bits."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import random_array
from harness.prerequisites import missing
from harness.small_models import accumulator, lookup

import armnnpy
from armnnpy import Network, TensorInfo, tools

pytestmark = pytest.mark.backend("CpuAcc")

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"
LIBC = Path(__file__).with_name("tiny_libc")
HEXAGON = ["--target=hexagon-unknown-linux-musl", "-mv66", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld"]
TOOLCHAINS = {
    "host": ({"threads": 2}, ["cc", "-pthread", "-Wall", "-Wextra", "-Werror"], []),
    "aarch64": (
        {"cpu": "cortex-a53", "threads": 2},
        ["aarch64-linux-gnu-gcc", "-static", "-pthread"],
        ["qemu-aarch64", "-cpu", "cortex-a53"],
    ),
    "hexagon": ({"backend": "Hexagon"}, ["clang", *HEXAGON, f"-I{LIBC}", LIBC / "libc.c"], ["qemu-hexagon"]),
}


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            missing(f"{program} is not installed")


def run_exported(source, toolchain, folder, runs):
    """The bytes of each output, over all the runs."""
    options, compiler, emulator = TOOLCHAINS[toolchain]
    require(compiler[0], *emulator[:1], *["ld.lld"] * (toolchain == "hexagon"))
    done = tools.export(source, folder, **options)
    subprocess.run([*compiler, "-O1", "main.c", f"{done.name}.o", "-o", "program"], cwd=folder, check=True)
    inputs = [folder / f"input{position}" for position in range(len(runs[0]))]
    outputs = [folder / f"output{position}" for position, _ in enumerate(armnnpy.load(source, ["CpuRef"]).outputs)]
    for path, arrays in zip(inputs, zip(*runs)):
        path.write_bytes(b"".join(array.tobytes() for array in arrays))
    subprocess.run([*emulator, folder / "program", *inputs, *outputs], check=True, timeout=120)
    return [path.read_bytes() for path in outputs]


def check(source, toolchain, folder, rng, count=3):
    reference = armnnpy.load(source, ["CpuRef"])
    runs = [[random_array(rng, each.shape, each.dtype.name) for each in reference.inputs] for _ in range(count)]
    expected = [b"".join(array.tobytes() for array in arrays) for arrays in zip(*(reference.run(*run) for run in runs))]
    assert run_exported(source, toolchain, folder, runs) == expected


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_it_gives_the_bits_of_the_reference(toolchain, tmp_path, rng):
    check(DIGITS, toolchain, tmp_path, rng)


@pytest.mark.parametrize("toolchain", ["host", "aarch64"])
def test_state_carries_from_run_to_run(toolchain, tmp_path, rng):
    check(accumulator(), toolchain, tmp_path, rng)


@pytest.mark.parametrize("name", ["wakeword_okay_nabu_int8", "mnist_lstm_int8", "mlperf_vww_int8"])
def test_published_models_with_initializers_loops_and_threads(shared, name, tmp_path, rng):
    check(shared / "models" / f"{name}.tflite", "host", tmp_path, rng)


def test_an_input_or_a_constant_may_be_an_output(tmp_path, rng):
    network = Network()
    x, _unused = (network.add_input(TensorInfo((19,), "int32")) for _ in range(2))
    doubled = network.add(armnnpy.ElementwiseBinaryDescriptor("add"), x, x)
    for tensor in (x, network.add_constant(np.int16([1, 2, 3])), doubled):
        network.add_output(tensor)
    check(network, "host", tmp_path, rng)


def library_of(network, folder):
    require("cc")
    tools.export(network, folder, name="m")
    subprocess.run(["cc", "-shared", "-nostdlib", "-Wl,--no-undefined", "m.o", "-o", "m.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "m.so"))


def new_memory():
    block = np.full(1 << 20, 0xA5, np.uint8)
    return block[-block.ctypes.data % 128 :]


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


def call(function, memory, x, y):
    return function(pointer(memory), ctypes.byref(pointer(x)), ctypes.byref(pointer(y)))


def test_instances_are_independent_and_can_be_reset(tmp_path):
    library, first, second = library_of(accumulator(), tmp_path), new_memory(), new_memory()
    x, y, totals = np.ones(4, np.int32), np.zeros(4, np.int32), []
    assert library.m_init(pointer(first)) == library.m_init(pointer(second)) == 0
    for memory in (first, first, second, None, first):
        assert (library.m_reset(pointer(first)) if memory is None else call(library.m_run, memory, x, y)) == 0
        totals.append(y[0])
    assert totals == [1, 2, 1, 1, 1]


def test_mistakes_get_error_codes(tmp_path):
    library, memory, y = library_of(lookup(), tmp_path), new_memory(), np.zeros(1, np.float32)
    assert call(library.m_run, memory, np.int32([0]), y) == 2
    assert library.m_init(None) == library.m_init(pointer(memory[8:])) == 1
    assert library.m_init(pointer(memory)) == 0
    assert library.m_run(pointer(memory), None, None) == 1
    assert call(library.m_run, memory, np.int32([3]), y) == 3
    assert (call(library.m_run, memory, np.int32([2]), y), y[0]) == (0, 7)


def test_layers_that_need_the_reference_are_named(shared, tmp_path):
    with pytest.raises(armnnpy.UnsupportedError, match=r"need CpuRef:\n  DetectionPostProcess"):
        tools.export(shared / "models" / "ssd_mobilenet_v1_uint8.tflite", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"backend": "GpuAcc"}, "no machine code"), ({"name": "2 b"}, "model_2_b"), ({"cpu": "z80"}, "Unknown CpuAcc")],
)
def test_bad_options_are_explained(options, message, tmp_path):
    with pytest.raises(armnnpy.InvalidArgumentError, match=message):
        tools.export(DIGITS, tmp_path, **options)
