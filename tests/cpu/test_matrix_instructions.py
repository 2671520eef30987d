"""The bfloat16 instructions and those that multiply blocks of pixels: when they are chosen, and what they give."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from harness import ModelWriter, assert_same
from harness.standalone import emulator_for, run_standalone

import armnnpy
from armnnpy.backends.cpu.codegen import bfloat16
from armnnpy.backends.cpu.codegen.winograd import WinogradStage
from armnnpy.backends.cpu.targets import TARGETS, host_targets
from armnnpy.backends.cpu.workloads import sliding

pytestmark = pytest.mark.backend("CpuAcc")

# The source's shape, the output's channels, the window, the stride and the dilation.
LAYERS = [
    ((1, 1, 1, 100), 70, (1, 1), 1, 1),
    ((1, 3, 1, 24), 8, (1, 1), 1, 1),
    ((2, 7, 5, 44), 35, (1, 1), 1, 1),
    ((1, 9, 7, 4), 19, (3, 3), 2, 1),
    ((1, 6, 11, 12), 9, (2, 3), 1, 2),
]


@pytest.fixture(params=[target for target in TARGETS.values() if target.bfloat16_instruction], ids=repr)
def target(request, require):
    emulator = emulator_for(request.param)
    if emulator != "qemu-aarch64" and request.param not in host_targets():
        pytest.skip(f"nothing here runs {request.param}")
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    return replace(request.param, fast_math=True)


def rounded(values):
    return (bfloat16.round_array(values).astype(np.int32) << 16).view(np.float32)


def convolve(w, x, channels, size=(1, 1), stride=1, dilation=1, parameters=None):
    images, height, width, depth = w.shape(x)
    y = w.tensor((images, -(-height // stride), -(-width // stride), channels), w.dtype(x))
    options = {"strideH": stride, "strideW": stride, "dilationHFactor": dilation, "dilationWFactor": dilation}
    inputs = [x, *(parameters or w.parameters(x, (channels, *size, depth)))]
    return w.op("CONV_2D", inputs, y, "Conv2DOptions", **options)


def float_layers(layers, change=lambda values: values):
    """A model of separate convolutions, and its inputs. `change` is applied to both factors."""
    rng = np.random.default_rng(0)
    w, outputs, arrays = ModelWriter(rng), [], []
    for shape, channels, size, *steps in layers:
        source, weights = (
            change(rng.standard_normal(each, "float32")) for each in (shape, (channels, *size, shape[3]))
        )
        parameters = w.constant(weights, "float32"), w.constant(rng.standard_normal(channels), "float32")
        outputs.append(convolve(w, w.input(shape), channels, size, *steps, parameters))
        arrays.append(source)
    return w.finish(*outputs), arrays


def reference(content, arrays):
    return armnnpy.load(content, ["CpuRef"]).run(*arrays)


def test_rounding_is_to_nearest_even_and_keeps_what_is_not_finite():
    step = 2.0**-7
    given = np.float32([1 + step / 2, 1 + 3 * step / 2, -1 - step * 0.51, -0.0, 3.4e38, -np.inf, np.nan, np.nan])
    given.view(np.uint32)[-2:] = 0x7F80_0001, 0xFFFF_FFFF
    np.testing.assert_array_equal(rounded(given), [1, 1 + 2 * step, -1 - step, 0, np.inf, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize("at_end", [True, False])
def test_fast_math_rounds_the_factors_and_nothing_else(target, at_end):
    content, arrays = float_layers(LAYERS)
    assert_same(run_standalone(content, target, arrays, 2, at_end), reference(*float_layers(LAYERS, rounded)))


def test_nothing_is_rounded_without_fast_math(target):
    content, arrays = float_layers(LAYERS[:3])
    assert_same(run_standalone(content, TARGETS[target.name], arrays), reference(content, arrays))


def test_partial_words_and_small_layers_keep_float32(target):
    content, arrays = float_layers([((1, 5, 5, 3), 16, (3, 3), 2, 1), ((1, 5, 5, 32), 2, (1, 1), 1, 1)])
    assert_same(run_standalone(content, target, arrays), reference(content, arrays))


@pytest.mark.parametrize("depth", [8, 12, 36])
def test_small_winograd_tiles_use_bfloat16(target, monkeypatch, depth):
    forced = staticmethod(lambda kernel, target: WinogradStage(kernel, target, 2))
    monkeypatch.setattr(sliding.CpuConvolution2dWorkload, "stage", forced)
    content, arrays = float_layers([((1, 7, 9, depth), 21, (3, 3), 1, 1)])
    (got,), (want,) = run_standalone(content, target, arrays), reference(content, arrays)
    assert 1e-4 < np.abs(got - want).max() / np.abs(want).max() < 1e-2


def test_a_chain_hands_on_bfloat16(check, rng, target):
    w = ModelWriter(rng)
    x = convolve(w, convolve(w, w.input((1, 21, 19, 3)), 20, (3, 3), 2), 36)
    inputs = [x, *w.parameters(x, (1, 3, 3, 36), axis=3)]
    x = w.op("DEPTHWISE_CONV_2D", inputs, w.like(x), "DepthwiseConv2DOptions", depthMultiplier=1, strideH=1, strideW=1)
    content = w.finish(convolve(w, x, 17))
    arrays = check.random_inputs(armnnpy.load(content, ["CpuRef"]))
    assert_same(run_standalone(content, target, arrays), reference(content, arrays), 2e-2)


def test_the_cache_tells_fast_math_apart(tmp_path):
    if not host_targets()[0].bfloat16_instruction:
        pytest.skip("this processor has no bfloat16 instruction")
    content, arrays = float_layers(LAYERS[:1])
    wanted = {False: reference(content, arrays), True: reference(*float_layers(LAYERS[:1], rounded))}
    for fast_math in (True, False, True, False):
        assert_same(armnnpy.load(content, fast_math=fast_math, cache_dir=tmp_path).run(*arrays), wanted[fast_math])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integers_stay_exact(check, rng, target, dtype):
    w = ModelWriter(rng)
    layers = [*LAYERS, ((1, 9, 9, 3), 33, (3, 3), 2, 1), ((1, 5, 3, 41), 3, (1, 1), 1, 1)]
    content = w.finish(*(convolve(w, w.input(shape, dtype), *rest) for shape, *rest in layers))
    arrays = check.random_inputs(armnnpy.load(content, ["CpuRef"]))
    assert_same(run_standalone(content, target, arrays), reference(content, arrays))
