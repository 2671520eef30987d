"""The 16-bit float instructions and those that multiply blocks of pixels: when they are chosen, and what they give."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from harness import ModelWriter, assert_same
from harness.networks import single_layer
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


def targets(*names):
    """Runs a test with `fast_math` on each of these."""
    return pytest.mark.parametrize("target", names, indirect=True)


on_bfloat16, on_float16 = targets("avx512bf16", "neoni8mm"), targets("neondot")
on_both = targets("avx512bf16", "neoni8mm", "neondot")


@pytest.fixture
def target(request, require):
    named = TARGETS[request.param]
    emulator = emulator_for(named)
    if emulator != "qemu-aarch64" and named not in host_targets():
        pytest.skip(f"nothing here runs {named}")
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    return replace(named, fast_math=True)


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


def dense(weights, rows=1):
    """A 1x1 convolution with these [channel, depth] weights and no bias."""
    w, (channels, depth) = ModelWriter(np.random.default_rng(0)), weights.shape
    parameters = w.constant(weights.reshape(channels, 1, 1, depth), "float32"), w.constant([0] * channels, "float32")
    return w.finish(convolve(w, w.input((1, rows, 1, depth)), channels, parameters=parameters))


def test_rounding_is_to_nearest_even_and_keeps_what_is_not_finite():
    step = 2.0**-7
    given = np.float32([1 + step / 2, 1 + 3 * step / 2, -1 - step * 0.51, -0.0, 3.4e38, -np.inf, np.nan, np.nan])
    given.view(np.uint32)[-2:] = 0x7F80_0001, 0xFFFF_FFFF
    np.testing.assert_array_equal(rounded(given), [1, 1 + 2 * step, -1 - step, 0, np.inf, -np.inf, np.nan, np.nan])


@on_bfloat16
@pytest.mark.parametrize("at_end", [True, False])
def test_fast_math_rounds_the_factors_and_nothing_else(target, at_end):
    content, arrays = float_layers(LAYERS)
    assert_same(run_standalone(content, target, arrays, 2, at_end), reference(*float_layers(LAYERS, rounded)))


@on_both
def test_nothing_is_rounded_without_fast_math(target):
    content, arrays = float_layers(LAYERS[:3])
    assert_same(run_standalone(content, TARGETS[target.name], arrays), reference(content, arrays))


@on_bfloat16
def test_partial_words_and_small_layers_keep_float32(target):
    content, arrays = float_layers([((1, 5, 5, 3), 16, (3, 3), 2, 1), ((1, 5, 5, 32), 2, (1, 1), 1, 1)])
    assert_same(run_standalone(content, target, arrays), reference(content, arrays))


@on_float16
@pytest.mark.parametrize("at_end", [True, False])
def test_float16_sums_miss_no_product(target, at_end):
    """Small integers sum exactly. These depths end spans inside a run, after each run, and after several runs."""
    deep = [((1, 2, 3, 299), 9, (1, 1), 1, 1), ((1, 5, 5, 75), 17, (2, 2), 2, 1), ((1, 7, 7, 20), 8, (3, 3), 1, 2)]
    content, arrays = float_layers([*LAYERS[::2], *deep], np.round)
    assert_same(run_standalone(content, target, arrays, 2, at_end), reference(content, arrays))


@on_float16
def test_a_long_float16_sum_neither_stalls_nor_overflows(target):
    ones = np.ones((8, 4096), "float32")
    (got,) = run_standalone(dense(ones), target, [np.full((1, 1, 1, 4096), 32.01, "float32")])
    np.testing.assert_array_equal(got, 32 * 4096)  # the source is rounded, and the sum is not


@on_float16
@pytest.mark.parametrize("scale", [1e5, 1e-7])
def test_weights_outside_the_range_of_float16_keep_float32(target, rng, scale):
    weights, x = rng.standard_normal((8, 16), "float32") * scale, rng.standard_normal((1, 3, 1, 16), "float32") / scale
    assert_same(run_standalone(dense(weights, 3), target, [x]), [x @ weights.T])


@on_float16
def test_a_float16_overflow_gives_nan_in_its_own_pixel(target):
    x = np.float32([1, 7e4, -5e3, 4e3]).repeat(16).reshape(1, 4, 1, 16)  # too large an input, and too large a sum
    (got,) = run_standalone(dense(np.ones((8, 16)), 4), target, [x])
    np.testing.assert_array_equal(got[0, :, 0].T, [[16, np.nan, np.nan, 64000]] * 8)


@on_float16
def test_float16_keeps_a_known_answer(shared, target):
    model, digit = shared / "models" / "mnist_lstm_f32.tflite", np.load(shared / "inputs" / "digit3_f32.npy")
    assert run_standalone(model.read_bytes(), target, [digit])[0].argmax() == 3


@targets("sse2", "avx2", "avx512", "neon")
def test_only_a_memory_bound_layer_rounds_its_weights(target, rng):
    for rows, channels, is_rounded in [(1, 101, True), (7, 101, True), (12, 101, False), (1, 9, False)]:
        weights, x = rng.standard_normal((channels, 99), "float32"), rng.standard_normal((1, rows, 1, 99), "float32")
        wanted = x @ (rounded(weights) if is_rounded else weights).T
        assert_same(run_standalone(dense(weights, rows), target, [x]), [wanted])


@on_both
@pytest.mark.parametrize("depth", [8, 12, 36])
def test_small_winograd_tiles_use_16_bits(target, monkeypatch, depth):
    forced = staticmethod(lambda kernel, target: WinogradStage(kernel, target, 2))
    monkeypatch.setattr(sliding.CpuConvolution2dWorkload, "stage", forced)
    content, arrays = float_layers([((1, 7, 9, depth), 21, (3, 3), 1, 1)])
    (got,), (want,) = run_standalone(content, target, arrays), reference(content, arrays)
    assert 1e-4 < np.abs(got - want).max() / np.abs(want).max() < 1e-2


@on_both
def test_a_chain_hands_on_16_bits(check, rng, target):
    w = ModelWriter(rng)
    x = convolve(w, convolve(w, w.input((1, 21, 19, 3)), 20, (3, 3), 2), 36)
    inputs = [x, *w.parameters(x, (1, 3, 3, 36), axis=3)]
    x = w.op("DEPTHWISE_CONV_2D", inputs, w.like(x), "DepthwiseConv2DOptions", depthMultiplier=1, strideH=1, strideW=1)
    content = w.finish(convolve(w, x, 17))
    arrays = check.random_inputs(armnnpy.load(content, ["CpuRef"]))
    assert_same(run_standalone(content, target, arrays), reference(content, arrays), 2e-2)


def test_the_cache_tells_fast_math_apart(tmp_path):
    if not getattr(host_targets()[0].fast_math_instruction, "is_bfloat16", False):
        pytest.skip("this processor has no bfloat16 instruction")
    content, arrays = float_layers(LAYERS[:1])
    wanted = {False: reference(content, arrays), True: reference(*float_layers(LAYERS[:1], rounded))}
    for fast_math in (True, False, True, False):
        assert_same(armnnpy.load(content, fast_math=fast_math, cache_dir=tmp_path).run(*arrays), wanted[fast_math])


@on_bfloat16
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integers_stay_exact(check, rng, target, dtype):
    w = ModelWriter(rng)
    layers = [*LAYERS, ((1, 9, 9, 3), 33, (3, 3), 2, 1), ((1, 5, 3, 41), 3, (1, 1), 1, 1)]
    content = w.finish(*(convolve(w, w.input(shape, dtype), *rest) for shape, *rest in layers))
    arrays = check.random_inputs(armnnpy.load(content, ["CpuRef"]))
    assert_same(run_standalone(content, target, arrays), reference(content, arrays))


@targets("avx512bf16")
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(("rows", "keys", "depth", "width"), [(70, 301, 37, 19), (16, 130, 64, 32), (9, 1, 1, 1)])
def test_attention_multiplies_in_bfloat16(target, rng, is_transposed, rows, keys, depth, width):
    """Inputs that bfloat16 holds leave only the weights to be rounded, each by at most 2^-8 of itself."""
    descriptor = armnnpy.AttentionDescriptor(0.25, transpose_key=is_transposed, transpose_value=is_transposed)
    shapes = (2, rows, depth), (2, keys, depth), (2, keys, width)
    query, *others = (rounded(rng.standard_normal(shape, "float32")) for shape in shapes)
    mask = np.where(np.arange(keys) <= 3 * np.arange(rows)[:, None], 0, -np.inf).astype("float32")
    arrays = [query, *(each.swapaxes(1, 2).copy() if is_transposed else each for each in others), mask]
    network = single_layer(descriptor, *(armnnpy.TensorInfo(array.shape) for array in arrays))
    [got], [want] = run_standalone(network, target, arrays, threads=2), reference(network, arrays)
    error = np.abs(got - want).max()
    assert error <= 2**-8 * np.abs(others[1]).max()
    assert error > 1e-5 or keys == 1, "nothing was rounded"
