"""Every kernel family at odd shapes, between guard pages: on each x86 level of this host, and on AArch64.

`pytest tests/operators --cpu-target neondot` does the same with every layer's cases.
"""

import platform
import shutil

import numpy as np
import pytest
from harness import TYPES, ModelWriter, assert_same
from harness.standalone import emulator_for, run_standalone

import armnnpy
from armnnpy.backends.cpu.codegen import map as maps
from armnnpy.backends.cpu.targets import TARGETS, host_targets

pytestmark = pytest.mark.backend("CpuAcc")

FOREIGN = [target for target in TARGETS.values() if target.architecture.name == "aarch64" != platform.machine()]


def windows(w, x):
    images, height, width, depth = w.shape(x)
    channels, steps = int(w.rng.choice([5, 19, 35])), {"strideH": 1, "strideW": 1}
    y = w.tensor((images, height, width, channels), w.dtype(x))
    w.op("CONV_2D", [x, *w.parameters(x, (channels, 3, 3, depth))], y, "Conv2DOptions", **steps)
    z = w.tensor(w.shape(x), w.dtype(x))
    inputs = [x, *w.parameters(x, (1, 3, 3, depth), axis=3)]
    w.op("DEPTHWISE_CONV_2D", inputs, z, "DepthwiseConv2DOptions", depthMultiplier=1, **steps)
    pointwise = w.tensor(w.shape(y), w.dtype(x))
    w.op("CONV_2D", [x, *w.parameters(x, (channels, 1, 1, depth))], pointwise, "Conv2DOptions", **steps)
    pooled = w.op("MAX_POOL_2D", [x], w.like(x), "Pool2DOptions", filterHeight=3, filterWidth=2, **steps)
    return [y, z, pointwise, pooled]


def maps_and_reductions(w, x):
    images, height, width, depth = shape = w.shape(x)
    dtype = w.dtype(x)
    shares = () if dtype.kind == "f" else (1 / 256, np.iinfo(dtype).min)
    order, size = w.constant([0, 3, 1, 2], "int32"), (2 * height + 1, width + 2)
    larger = w.like(x, (images, *size, depth))
    return [
        w.op("ADD", [x, w.input((depth,), dtype)], w.tensor(shape, dtype), "AddOptions"),
        w.op("LOGISTIC", [x], w.tensor(shape, dtype, *shares)),
        w.op("SOFTMAX", [x], w.tensor(shape, dtype, *shares), "SoftmaxOptions", beta=1.0),
        w.op("TRANSPOSE", [x, order], w.like(x, (images, depth, height, width))),
        w.op("RESIZE_BILINEAR", [x, w.constant(size, "int32")], larger, "ResizeBilinearOptions"),
        w.op("MEAN", [x, w.constant([1, 2], "int32")], w.tensor((images, depth), dtype), "ReducerOptions"),
    ]


def matrix_product(w, x):
    width, depth = w.shape(x)[2:]
    right, result = (w.shape(x)[:2] + sizes for sizes in ((depth, 37), (width, 37)))
    y = w.tensor(result, w.dtype(x), None if w.dtype(x).kind == "f" else 0.1 * np.sqrt(depth))
    return [w.op("BATCH_MATMUL", [x, w.input(right, w.dtype(x))], y, "BatchMatMulOptions")]


def check_guarded(check, rng, target, dtype):
    w = ModelWriter(rng)
    x = w.input((rng.integers(1, 3), *rng.choice([5, 7, 11, 13], 2), rng.choice([3, 7, 17, 21, 36])), dtype)
    content = w.finish(*windows(w, x), *maps_and_reductions(w, x), *(matrix_product(w, x) if dtype != "uint8" else ()))
    reference, threads = armnnpy.load(content, ["CpuRef"]), int(rng.integers(1, 4))
    arrays = check.random_inputs(reference)
    for at_end in (True, False):
        assert_same(run_standalone(content, target, arrays, threads, at_end), reference.run(*arrays))


@pytest.mark.parametrize("target", [*host_targets(), *FOREIGN], ids=repr)
def test_families_keep_to_their_own_memory(check, require, rng, target):
    emulator = emulator_for(target)
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    for dtype in TYPES * 4 if check.all_cases else ["float32", rng.choice(["int8", "uint8"])]:
        check_guarded(check, rng, target, dtype)


@pytest.mark.parametrize("target", [*host_targets(), *FOREIGN], ids=repr)
def test_rgb_images_are_quantized_and_resized_to_the_references_bits(require, rng, target):
    emulator = emulator_for(target)
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    w, shape = ModelWriter(rng), (1, 15, 17, 3)
    image = w.op("QUANTIZE", [w.input(shape)], w.tensor(shape, "int8", 0.0237, -3))
    inputs = [image, w.constant([19, 22], "int32")]
    content = w.finish(image, w.op("RESIZE_BILINEAR", inputs, w.like(image, (1, 19, 22, 3)), "ResizeBilinearOptions"))
    ties = np.float32((rng.integers(-140, 140, shape) + 0.5) * np.float32(0.0237))
    x = (ties.view("int32") + rng.integers(-1, 2, shape, "int32")).view("float32")
    x.flat[:4] = np.nan, np.inf, -np.inf, -3e38
    for found, wanted in zip(run_standalone(content, target, [x]), armnnpy.load(content, ["CpuRef"]).run(x)):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("target", [*host_targets()[:1], *FOREIGN[:1]], ids=repr)
def test_a_stray_read_is_caught(monkeypatch, require, rng, target, tmp_path):
    emulator = emulator_for(target)
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    monkeypatch.setenv("ARMNNPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(maps, "pulled_back", lambda start, size, width: start)
    w = ModelWriter(rng)
    content = w.finish(w.op("NEG", [w.input((1001,))], w.tensor((1001,))))
    with pytest.raises(AssertionError, match="ended with status"):
        run_standalone(content, target, [np.zeros(1001, "float32")])


def test_a_target_that_the_processor_lacks_is_declined_with_the_remedy():
    other = next(target for target in TARGETS.values() if target not in host_targets())
    with pytest.raises(armnnpy.BackendUnavailableError, match=f"cannot run {other}.*choose one of"):
        armnnpy.load(armnnpy.Network(), ["CpuAcc"], backend_options={"CpuAcc": {"target": other.name}})
