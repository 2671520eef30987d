"""Choosing a device, what is said when one is absent or fails, and moving tensors to it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from gpu.networks import network_of

import armnnpy
from armnnpy import MeanDescriptor, Network, TensorInfo, TransposeDescriptor
from armnnpy.backends import registry
from armnnpy.backends.cl.runtime import launches, parallel_builds, programs, queue
from armnnpy.backends.cl.runtime.device import DEVICE_VARIABLE, open_device, opencl
from armnnpy.backends.cpu.runtime.parallel_copy import ParallelCopy
from armnnpy.system import host

OUT_OF_RESOURCES = -5
MEAN = network_of(MeanDescriptor((1,)), TensorInfo((2, 8)))


def load(network=MEAN, cache_dir=None, **own):
    return armnnpy.load(network, ["GpuAcc"], cache_dir=cache_dir, backend_options={"GpuAcc": own})


def names_layer_and_device(error):
    return "Mean layer" in str(error.value) and open_device(None).name in str(error.value)


def test_a_device_is_chosen_by_index_or_by_name():
    (chosen,) = [device for device in armnnpy.backend_info("GpuAcc").devices if device["chosen"]]
    for choice in (chosen["index"], str(chosen["index"]), chosen["name"][1:].upper()):
        assert open_device(choice).name == chosen["name"]


@pytest.mark.parametrize("choice", [99, -7, "abacus"])
def test_an_unknown_device_lists_the_real_ones(choice):
    with pytest.raises(armnnpy.ArmnnError, match=r"device option.*no OpenCL device. Choose from 0: "):
        load(device=choice)


def test_an_unknown_device_in_the_environment_is_blamed_on_the_variable(monkeypatch):
    monkeypatch.setenv(DEVICE_VARIABLE, "abacus")
    with pytest.raises(armnnpy.ArmnnError, match=DEVICE_VARIABLE):
        load()


def test_without_a_driver_the_rest_works_and_says_how_to_get_one(tmp_path):
    script = """
import armnnpy, armnnpy.cli
network = armnnpy.Network()
network.add_output(network.add(armnnpy.MeanDescriptor(), network.add_input(armnnpy.TensorInfo((2,)))))
print(armnnpy.load(network, ["GpuAcc", "CpuRef"]).run([1, 2])[0])
armnnpy.cli.main()
"""
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "COLUMNS": "300"}
    environment.pop("OCL_ICD_FILENAMES", None)
    result = subprocess.run([sys.executable, "-c", script, "backends"], env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.startswith("1.5")
    assert "pocl-opencl-icd" in result.stdout and "no OpenCL driver" in result.stderr


def test_a_failed_build_names_the_layer_and_the_device(monkeypatch):
    monkeypatch.setattr(launches, "single_program", lambda *_: "#error no room")
    with pytest.raises(armnnpy.ArmnnError, match=r"(?s)could not build.*no room") as error:
        load()
    assert names_layer_and_device(error)


def test_a_failed_allocation_names_the_layer_and_the_device(monkeypatch):
    buffer = opencl().Buffer
    monkeypatch.setattr(opencl(), "Buffer", lambda context, flags, *_, **__: buffer(context, flags, 0))
    with pytest.raises(armnnpy.ArmnnError, match="INVALID_BUFFER_SIZE") as error:
        load(vendor_paths=False)
    assert names_layer_and_device(error)


def test_a_lost_device_names_the_layer_and_the_device(monkeypatch):
    real = queue._function
    monkeypatch.setattr(
        queue, "_function", lambda name: (lambda *_: OUT_OF_RESOURCES) if "Kernel" in name else real(name)
    )
    with pytest.raises(armnnpy.ArmnnError, match=r"could not run.*OUT_OF_RESOURCES") as error:
        load().run(np.zeros((2, 8), np.float32))
    assert names_layer_and_device(error)


def test_a_tensor_beyond_the_device_s_limit_is_declined(pretend):
    pretend(max_allocation=60)
    (record,) = armnnpy.load(MEAN, ["GpuAcc", "CpuRef"]).placement
    assert record.backend == "CpuRef" and "the device allows 60" in str(record.declined)


def test_a_second_process_builds_nothing(tmp_path, monkeypatch):
    load(cache_dir=tmp_path)
    programs._recent.programs.clear()
    monkeypatch.setattr(programs.Compiler, "_compile", lambda *_: pytest.fail("it was built again"))
    x = np.arange(16, dtype=np.float32).reshape(2, 8)
    assert load(cache_dir=tmp_path).run(x)[0].tolist() == [3.5, 11.5]


@pytest.mark.parametrize("works", [True, False], ids=["a worker", "a worker that fails"])
def test_another_process_builds_its_share_of_the_programs(monkeypatch, tmp_path, works):
    monkeypatch.setattr(host, "cores", lambda: 4)
    monkeypatch.setattr(parallel_builds, "LEAST_SHARE", 1)
    (tmp_path / "sitecustomize.py").write_text("print('Not a binary', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    if not works:
        monkeypatch.setattr(parallel_builds.build_worker, "__file__", str(tmp_path / "missing.py"))
    built, compile_here = [], programs.Compiler._compile
    monkeypatch.setattr(programs.Compiler, "_compile", lambda *args: built.append(args) or compile_here(*args))
    network = Network()
    turned = network.add(TransposeDescriptor((1, 0)), network.add_input(TensorInfo((2, 8))))
    network.add_output(turned)
    network.add_output(network.add(MeanDescriptor((1,)), turned))
    x = np.arange(16, dtype=np.float32).reshape(2, 8)
    transposed, mean = load(network, cache_dir=tmp_path, vendor_paths=False).run(x)
    assert np.array_equal(transposed, x.T) and np.array_equal(mean, x.mean(0))
    assert len(built) == (1 if works else 2)


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [([9], []), ([9, 1], [[1]]), ([1, 2, 9, 5, 4], [[9], [5], [4]]), ([2, 2, 2, 2], [[2], [2], [2]])],
)
def test_the_caller_keeps_the_first_programs(monkeypatch, sizes, shares):
    monkeypatch.setattr(host, "cores", lambda: 8)
    found = parallel_builds.shares_for_workers(["x" * size * parallel_builds.LEAST_SHARE for size in sizes])
    assert [[len(text) // parallel_builds.LEAST_SHARE for text in share] for share in found] == shares


@pytest.mark.parametrize(("threads", "pools"), [(None, [3]), (1, [])])
def test_large_tensors_arrive_whole_in_any_order_of_memory(pretend, monkeypatch, rng, threads, pools):
    monkeypatch.setattr(host, "fast_cores", lambda: 6)
    used, copy = set(), ParallelCopy.__call__
    monkeypatch.setattr(ParallelCopy, "__call__", lambda self, *arrays: used.add(self) or copy(self, *arrays))
    asked, make = [], registry.parallel_copy
    monkeypatch.setattr(registry, "parallel_copy", lambda count, options: asked.append(count) or make(count, options))
    pretend()
    x = rng.random((1031, 1031), np.float32)
    model = armnnpy.load(network_of(TransposeDescriptor((1, 0)), TensorInfo(x.shape)), ["GpuAcc"], threads=threads)
    (first,), (second,) = model.run(x), model.run(x.T)
    assert np.array_equal(first, x.T) and np.array_equal(second, x)
    assert asked == pools and len(used) == len(pools)


def test_an_inputs_copy_threads_start_before_the_wait_for_programs(pretend, built, monkeypatch):
    monkeypatch.setattr(host, "fast_cores", lambda: 4)
    monkeypatch.setattr(registry, "parallel_copy", lambda *_: built.append("copy threads"))
    pretend()
    armnnpy.load(network_of(MeanDescriptor((1,)), TensorInfo((512, 512))), ["GpuAcc"])
    assert built[0] == "copy threads" and len(built) > 1


def test_a_size_that_fits_the_pinned_memory_starts_no_threads(pretend, monkeypatch, rng):
    monkeypatch.setattr(host, "fast_cores", lambda: 16)
    asked, make = [], registry.parallel_copy
    monkeypatch.setattr(registry, "parallel_copy", lambda count, options: asked.append(count) or make(count, options))
    pretend()
    model, counts = load(network_of(TransposeDescriptor((1, 0)), TensorInfo((-1, 256)))), []
    for rows in (120, 400, 800, 1600):
        x = rng.random((rows, 256), np.float32)
        assert np.array_equal(model.run(x)[0], x.T)
        counts.append(len(asked))
    assert 0 < counts[0] == counts[-1]
