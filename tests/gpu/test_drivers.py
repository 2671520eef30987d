"""Drivers that list what they lack, or that miscompile."""

import re
from pathlib import Path

import numpy as np
import pytest
from gpu.networks import convolve, network_of
from harness import ModelWriter

import armnnpy
from armnnpy import MeanDescriptor, TensorInfo
from armnnpy.backends.cl import backend, known_answers
from armnnpy.backends.cl.codegen import source
from armnnpy.backends.cl.runtime import launches
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Dot

MEAN = network_of(MeanDescriptor((1,)), TensorInfo((1, 4)))


@pytest.fixture
def first_use(opencl_device, monkeypatch, tmp_path):
    """Loads a model as a new process would, with a cache folder that starts empty."""
    monkeypatch.setattr(backend, "check_driver", known_answers.check_driver)
    monkeypatch.setattr(Compiler, "_store", lambda *_: None)

    def load(*backends):
        monkeypatch.setattr(known_answers, "_verdicts", {})
        return armnnpy.load(MEAN, backends, cache_dir=tmp_path, backend_options={"GpuAcc": {"vendor_paths": False}})

    return load


def miscompile(patch, right, wrong):
    program = launches.single_program
    patch.setattr(launches, "single_program", lambda *args: program(*args).replace(right, wrong))


@pytest.mark.parametrize(
    ("right", "wrong", "layer"),
    [
        ("< IN_W);", "< IN_W - 1);", "Convolution2d layer in float32"),
        ("wins ? value : *total", "wins ? NAN : *total", "Softmax layer in float32"),
    ],
)
def test_a_driver_that_breaks_a_kernel_is_declined_from_then_on(first_use, monkeypatch, right, wrong, layer):
    with monkeypatch.context() as patch:
        miscompile(patch, right, wrong)
        with pytest.raises(armnnpy.BackendUnavailableError, match=f"wrong answers for a {layer}.*Update the driver"):
            first_use("GpuAcc")
    with pytest.warns(armnnpy.ArmnnWarning, match=re.escape(open_device(None).name)):
        model = first_use("GpuAcc", "CpuRef")
    assert layer in model.placement[0].declined["GpuAcc"]
    assert model.run(np.float32([[1, 2, 3, 6]]))[0] == 3


def test_an_error_is_no_verdict_and_a_pass_is_kept(first_use, monkeypatch):
    with monkeypatch.context() as patch:
        miscompile(patch, "#define INLINE", "#error no room\n#define INLINE")
        with pytest.raises(armnnpy.BackendUnavailableError, match=r"(?s)did not run.*no room"):
            first_use("GpuAcc")
    first_use("GpuAcc")
    monkeypatch.setattr(known_answers, "_judge", lambda *_: pytest.fail("it was checked again"))
    assert first_use("GpuAcc").placement[0].backend == "GpuAcc"


@pytest.mark.parametrize("others", [[], [Dot.PLAIN]])
def test_a_dot_product_that_does_not_work_gives_way_to_the_next(on_gpu, monkeypatch, rng, others):
    device, texts, build = open_device(None), [], Compiler.kernel
    monkeypatch.setattr(device, "dots", [Dot.PTX if Dot.ARM in device.dots else Dot.ARM, *others])
    monkeypatch.setattr(Compiler, "kernel", lambda self, text, name: texts.append(text) or build(self, text, name))
    w = ModelWriter(rng)
    on_gpu(w.finish(convolve(w, w.input((1, 2, 2, 8), "int8"), 4)))
    assert re.findall(r"#define DOT_(\w+)", texts[-1]) == [dot.name for dot in others]


def test_no_kernel_passes_a_struct_by_value():
    """Mesa's rusticl miscompiles it."""
    text = "".join(path.read_text() for path in Path(source.__file__).with_name("kernels").glob("*.cl"))
    structs = re.findall(r"^} (\w+);", text, re.MULTILINE)
    assert structs and not re.findall(rf"[(,] ?(?:const )?(?:{'|'.join(structs)}) \w+", text)
