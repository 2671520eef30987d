"""No value, however large, reaches a float output that does not depend on it."""

import shutil

import numpy as np
import pytest
from harness import ModelWriter, single_operator
from harness.standalone import emulator_for, run_standalone

import armnnpy
from armnnpy.backends.cpu.codegen.winograd import WinogradStage
from armnnpy.backends.cpu.targets import TARGETS, host_targets
from armnnpy.backends.cpu.workloads.sliding import CpuConvolution2dWorkload

OUTLIERS = [1e5, 1e9, -3.4e38, np.inf, np.nan]


def assert_contained(source, backend, x, place, outliers=OUTLIERS, **options):
    """The outputs that depend on x[place] are those that a NaN there reaches on CpuRef."""
    reference, model = armnnpy.load(source, "CpuRef"), armnnpy.load(source, backend, **options)
    (clean,), x = reference.run(x), x.copy()
    x[place] = np.nan
    is_independent = ~np.isnan(reference.run(x)[0])
    for outlier in outliers:
        x[place] = outlier
        (got,), (want,) = model.run(x), reference.run(x)
        np.testing.assert_allclose(got[is_independent], clean[is_independent], rtol=1e-3, atol=2e-5)
        if abs(outlier) < 1e10:
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5 * abs(outlier))


def force_winograd(monkeypatch, size):
    monkeypatch.setattr(CpuConvolution2dWorkload, "stage", staticmethod(lambda *both: WinogradStage(*both, size)))


def any_place(rng, x):
    return tuple(rng.integers(x.shape))


@pytest.mark.parametrize(("depth", "count"), [(12, 9), (32, 40)])
@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.backend("CpuAcc")
def test_winograd(rng, monkeypatch, size, depth, count):
    force_winograd(monkeypatch, size)
    for case, target in enumerate(host_targets()[::-2]):
        w = ModelWriter(rng)
        x = w.input((2, *rng.integers(5, 19, 2), depth))
        inputs, options = [x, *w.parameters(x, (count, 3, 3, depth))], {"strideH": 1, "strideW": 1, "padding": case % 2}
        source = single_operator(w, "CONV_2D", inputs, w.tensor((), "float32"), "Conv2DOptions", **options)
        array = rng.standard_normal(w.shape(x), np.float32)
        for place in [(0, 0, 0, 0), (1, -1, -1, -1), any_place(rng, array), any_place(rng, array)]:
            own = {"CpuAcc": {"target": target.name}}
            assert_contained(source, "CpuAcc", array, place, threads=1 + case, backend_options=own)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("height", [7, 8, 12])
@pytest.mark.backend("CpuAcc")
def test_winograd_tiles_that_reach_below_an_image_with_no_padding(rng, monkeypatch, height, threads):
    force_winograd(monkeypatch, 4)
    w = ModelWriter(rng)
    x = w.input((2, height, 18, 32))
    inputs, options = [x, *w.parameters(x, (40, 3, 3, 32))], {"strideH": 1, "strideW": 1, "padding": 1}
    source = single_operator(w, "CONV_2D", inputs, w.tensor((), "float32"), "Conv2DOptions", **options)
    assert_contained(source, "CpuAcc", rng.standard_normal(w.shape(x), np.float32), (0, 0, 0, 0), threads=threads)


@pytest.mark.parametrize("target", [TARGETS["neon"], *host_targets()[:1]], ids=str)
@pytest.mark.backend("CpuAcc")
def test_repaired_tiles_finish_their_epilogue_and_stay_within_their_tensors(rng, require, monkeypatch, target):
    require(emulator_for(target) is None or shutil.which(emulator_for(target)), "qemu is not installed")
    force_winograd(monkeypatch, 4)
    w = ModelWriter(rng)
    x = w.input((1, 9, 10, 11))
    y = w.op("CONV_2D", [x, *w.parameters(x, (11, 3, 3, 11))], w.like(x), "Conv2DOptions", strideH=1, strideW=1)
    source, array = w.finish(w.op("ADD", [y, x], w.like(x), "AddOptions")), rng.standard_normal(w.shape(x), np.float32)
    array[0, 0, 0, 0] = array[0, 7, 7, 10] = np.nan
    (want,) = armnnpy.load(source, "CpuRef").run(array)
    np.testing.assert_allclose(run_standalone(source, target, [array])[0], want, atol=2e-5)


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
@pytest.mark.parametrize(
    ("size", "stride", "count", "padding"),
    [((3, 3), (2, 2), 2, 0), ((4, 4), (2, 2), 3, 0), ((5, 2), (3, 3), 1, 1), ((1, 3), (2, 1), 9, 0)],
)
def test_transposed_convolution(rng, require, backend, size, stride, count, padding):
    require(backend)
    w = ModelWriter(rng)
    x = w.input((1, 5, 6, 3))
    extent = np.multiply((5, 6), stride) + padding * np.maximum(np.subtract(size, stride), 0)
    weights, bias = w.parameters(x, (count, *size, 3))
    inputs = [w.constant([1, *extent, count], "int32"), weights, x, bias]
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    source = single_operator(w, "TRANSPOSE_CONV", inputs, w.tensor((), "float32"), "TransposeConvOptions", **options)
    assert_contained(source, backend, rng.standard_normal(w.shape(x), np.float32), (0, 2, 3, 1))


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("kind", ["dilated", "grouped", "depthwise", "dense", "pool", "mean", "matmul"])
def test_channels_that_do_not_fill_a_vector(rng, require, backend, kind):
    require(backend)
    w = ModelWriter(rng)
    x, strides = w.input((2, 7, 7, 6)), {"strideH": 1, "strideW": 2}
    name, operands, table, options = {
        "dilated": ("CONV_2D", w.parameters(x, (5, 2, 3, 6)), "Conv2DOptions", strides | {"dilationHFactor": 2}),
        "grouped": ("CONV_2D", w.parameters(x, (6, 3, 3, 3)), "Conv2DOptions", strides),
        "depthwise": ("DEPTHWISE_CONV_2D", w.parameters(x, (1, 3, 3, 12), 3), "DepthwiseConv2DOptions", strides),
        "dense": ("FULLY_CONNECTED", w.parameters(x, (5, 6)), "FullyConnectedOptions", {}),
        "pool": ("AVERAGE_POOL_2D", [], "Pool2DOptions", strides | {"filterHeight": 3, "filterWidth": 3}),
        "mean": ("MEAN", [w.constant([3], "int32")], "ReducerOptions", {}),
        "matmul": ("BATCH_MATMUL", [x], "BatchMatMulOptions", {"adjY": True}),
    }[kind]
    source = single_operator(w, name, [x, *operands], w.tensor((), "float32"), table, **options)
    array = rng.standard_normal(w.shape(x), np.float32)
    for channel in (0, 5):
        assert_contained(source, backend, array, (1, 3, 4, channel), [np.inf, np.nan])
