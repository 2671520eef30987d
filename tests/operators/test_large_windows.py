"""CpuRef on windows as large as their image, whose millions of taps Python must not loop over."""

import sys

import numpy as np
import pytest
from harness import ModelWriter, random_array, single_operator

import armnnpy

VALID = {"padding": 1, "strideH": 1, "strideW": 1}
MOST_CALLS = 1000


def run_counting_calls(model, x):
    """The result, and how many functions the run called: a measure of Python's work that needs no clock."""
    loaded, events = armnnpy.load(model, ["CpuRef"]), []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        (result,) = loaded.run(x)
    finally:
        sys.setprofile(None)
    return result, events.count("call") + events.count("c_call")


@pytest.mark.parametrize(
    ("name", "statistic"),
    [("AVERAGE_POOL_2D", np.mean), ("MAX_POOL_2D", np.max), ("L2_POOL_2D", lambda x: np.sqrt(np.mean(x * x)))],
)
def test_global_pooling(rng, name, statistic):
    w, x = ModelWriter(rng), rng.random((1, 270, 480, 1), "float32")
    options = {"filterHeight": 270, "filterWidth": 480, **VALID}
    model = single_operator(w, name, [w.input(x.shape)], w.tensor(()), "Pool2DOptions", **options)
    result, calls = run_counting_calls(model, x)
    assert result.item() == pytest.approx(statistic(x.astype("float64")))
    assert calls < MOST_CALLS


@pytest.mark.parametrize(
    ("name", "table", "shape", "weights_shape", "more"),
    [
        ("CONV_2D", "Conv2DOptions", (1, 90, 80, 1), (1, 90, 80, 1), {}),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", (1, 90, 80, 1), (1, 90, 80, 1), {}),
        ("CONV_3D", "Conv3DOptions", (1, 9, 10, 80, 1), (9, 10, 80, 1, 1), {"strideD": 1}),
    ],
)
def test_a_filter_as_large_as_its_image(rng, name, table, shape, weights_shape, more):
    w, x, weights = ModelWriter(rng), rng.random(shape, "float32"), rng.random(weights_shape, "float32")
    model = single_operator(w, name, [w.input(shape), w.constant(weights)], w.tensor(()), table, **VALID, **more)
    result, calls = run_counting_calls(model, x)
    assert result.item() == pytest.approx(np.vdot(x.astype("float64"), weights), 1e-5)
    assert calls < MOST_CALLS


def test_one_pixel_spread_over_an_image(rng):
    w, weights = ModelWriter(rng), random_array(rng, (1, 90, 80, 1), "float32")
    inputs = [w.constant(weights.shape, "int32"), w.constant(weights), w.input((1, 1, 1, 1))]
    model = single_operator(w, "TRANSPOSE_CONV", inputs, w.tensor(()), "TransposeConvOptions", **VALID)
    result, calls = run_counting_calls(model, np.full((1, 1, 1, 1), 2, "float32"))
    assert (result == 2 * weights).all()
    assert calls < MOST_CALLS
