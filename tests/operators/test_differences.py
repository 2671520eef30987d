"""Cases in which armnnpy follows an operator's definition and LiteRT does not. docs/models.md lists them."""

import numpy as np
import pytest
from harness import ModelWriter, random_array, single_operator

import armnnpy

NAN, INF = np.nan, np.inf


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc"])
def run(request, require):
    require(request.param)
    return lambda model, *arrays: armnnpy.load(model, [request.param, "CpuRef"]).run(*arrays)[0]


def floats(*values):
    return np.array(values, "float32")


def test_nan_passes_through_max_pooling(run, rng):
    w, options = ModelWriter(rng), {"filterHeight": 1, "filterWidth": 2, "strideH": 1, "strideW": 2}
    model = single_operator(w, "MAX_POOL_2D", [w.input((1, 1, 6, 1))], w.tensor(()), "Pool2DOptions", **options)
    np.testing.assert_array_equal(run(model, floats(NAN, 1, 2, NAN, 3, 4).reshape(1, 1, 6, 1)).ravel(), [NAN, NAN, 4])


@pytest.mark.parametrize(("name", "last"), [("MAXIMUM", 3), ("MINIMUM", 2)])
def test_nan_on_either_side_wins(run, rng, name, last):
    w = ModelWriter(rng)
    model = single_operator(w, name, [w.input((3,)), w.input((3,))], w.tensor(()))
    np.testing.assert_array_equal(run(model, floats(NAN, 1, 2), floats(1, NAN, 3)), [NAN, NAN, last])


@pytest.mark.parametrize(("name", "positions"), [("ARG_MAX", [3, 1, 1, 0]), ("ARG_MIN", [1, 2, 0, 0])])
@pytest.mark.parametrize("axis", [0, 1])
def test_arg_max_and_arg_min_pass_over_nan(run, rng, name, positions, axis):
    w, rows = ModelWriter(rng), floats([NAN, 1, 2, 5, 3], [2, 5, 1, 3, NAN], [1, 5, NAN, 2, 3], [NAN] * 5)
    x = rows if axis else rows.T
    inputs, table = [w.input(x.shape), w.constant(axis, "int32")], f"Arg{name[4:].title()}Options"
    model = single_operator(w, name, inputs, w.tensor((), "int32"), table, outputType=2)
    assert run(model, x).tolist() == positions


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV"])
def test_floats_divided_by_zero(run, rng, name):
    w = ModelWriter(rng)
    model = single_operator(w, name, [w.input((3,)), w.input((3,))], w.tensor(()))
    np.testing.assert_array_equal(run(model, floats(1, -1, 0), floats(0, 0, 0)), [INF, -INF, NAN])


def test_a_softmax_row_that_is_wholly_masked(run, rng):
    w = ModelWriter(rng)
    masked = w.op("ADD", [w.input((3, 2)), w.constant(floats([-INF, -INF], [-1e9, -1e9], [0, -INF]))], w.tensor((3, 2)))
    model = single_operator(w, "SOFTMAX", [masked], w.tensor(()), "SoftmaxOptions", beta=1)
    np.testing.assert_array_equal(run(model, np.ones((3, 2), "float32")), [[NAN, NAN], [0.5, 0.5], [1, 0]])


def test_quantize_saturates_far_outside_its_range(run, rng):
    w = ModelWriter(rng)
    model = single_operator(w, "QUANTIZE", [w.input((4,))], w.tensor((), "int8", 0.02, -7))
    assert run(model, floats(-1e9, 1e9, -INF, 0)).tolist() == [-128, 127, -128, -7]


@pytest.mark.parametrize("zeros", [[6, 6, 6], [6, -3, 0]])
def test_dense_weights_with_a_scale_for_each_row_lose_their_zero_points(run, rng, zeros):
    w, scales = ModelWriter(rng), np.array([0.004, 0.005, 0.003], "float32")
    x, weights = random_array(rng, (4, 24), "int8"), random_array(rng, (3, 24), "int8")
    inputs = [w.input(x.shape, "int8", 0.02, -70), w.constant(weights, scale=scales, zero=zeros), -1]
    model = single_operator(w, "FULLY_CONNECTED", inputs, w.tensor((), "int8", 0.16), "FullyConnectedOptions")
    real = (x + 70.0) * 0.02 @ ((weights.T - np.array(zeros)) * scales)
    np.testing.assert_allclose(run(model, x), (real / 0.16).clip(-128, 127), atol=0.51)


def test_a_16x8_product_with_a_scale_for_each_column(run, rng):
    w, scales = ModelWriter(rng), np.array([0.002, 0.003, 0.005], "float32")
    x, weights = random_array(rng, (4, 12), "int16"), random_array(rng, (12, 3), "int8")
    inputs = [w.input(x.shape, "int16", 3e-5), w.constant(weights, scale=scales, axis=1)]
    model = single_operator(w, "BATCH_MATMUL", inputs, w.tensor((), "int16", 3e-4), "BatchMatMulOptions")
    np.testing.assert_allclose(run(model, x), x * 3e-5 @ (weights * scales) / 3e-4, atol=1)


@pytest.mark.parametrize("scale", [7.0, 30.0])
def test_int16_logistic_at_a_large_input_scale(run, rng, scale):
    w, x = ModelWriter(rng), np.array([-32768, -20000, -3000, -1, 0, 1, 3000, 20000, 32767], "int16")
    model = single_operator(w, "LOGISTIC", [w.input(x.shape, "int16", scale)], w.tensor((), "int16", 2**-15))
    np.testing.assert_allclose(run(model, x), np.exp(-np.logaddexp(x * -scale, 0)) * 2**15, atol=3)
