"""What `run` takes and gives, and models in other processes."""

import multiprocessing
import operator
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same, random_array

import armnnpy
from armnnpy import ElementwiseBinaryDescriptor, Network, TensorInfo

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"
X = np.arange(6, dtype="float32").reshape(2, 3)


def doubling(shape=(2, 3)):
    network = Network()
    x = network.add_input(TensorInfo(shape), "x")
    network.add_output(network.add(ElementwiseBinaryDescriptor("add"), x, x))
    network.add_output(x)
    return network


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc"])
def model(request, require):
    require(request.param)
    return armnnpy.load(doubling(), request.param)


def test_any_array_with_the_right_values_works(model):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), "float32", offset=1).reshape(2, 3)  # read-only too
    strided, backwards = np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]
    for x in (unaligned, strided, backwards, np.asfortranarray(X), X.astype(">f4"), X.astype("int8"), X.tolist()):
        assert_same(model.run(x), [2 * X, X])


def test_results_belong_to_the_caller(model):
    x = X.copy()
    first = model.run(x)
    x[...] = 7
    model.run(x)
    assert_same(first, [2 * X, X])
    assert all(array.flags.writeable for array in first)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([X.T], r"'x' must have the shape \(2, 3\), not \(3, 2\)"),
        ([X.astype("float64")], r"must be float32, not float64. Convert it with \.astype"),
        ([], r"takes 1 inputs \(x float32\[2,3\]\), not 0"),
        (["text"], "must be float32, not a str"),
    ],
)
def test_a_wrong_input_is_refused_with_what_was_expected(arrays, message):
    with pytest.raises(armnnpy.InvalidArgumentError, match=message):
        armnnpy.load(doubling(), "ref").run(*arrays)


def test_an_open_axis_takes_any_size_however_many_plans_that_makes():
    model = armnnpy.load(doubling((-1, 3)), "ref")
    for rows in (*range(12), 1):
        assert model.run(np.ones((rows, 3), "float32"))[0].tolist() == [[2, 2, 2]] * rows


def test_a_closed_model_refuses_to_run_and_its_streams_go_on():
    with armnnpy.load(doubling()) as model:
        stream = model.stream()
    with pytest.raises(armnnpy.ExecutionError, match="closed"):
        model.run(X)
    assert_same(stream.run(X), [2 * X, X])


def test_a_pickle_keeps_the_options_and_needs_no_file(tmp_path, rng):
    path = shutil.copy(DIGITS, tmp_path)
    model = armnnpy.load(path, "ref", input_shapes={"image": (2, 28, 28, 1)}, profile=True)
    x = random_array(rng, (2, 28, 28, 1), "int8")
    expected, stored = model.run(x), pickle.dumps(model)
    Path(path).unlink()
    copy = pickle.loads(stored)
    assert (copy.inputs, copy.placement) == (model.inputs, model.placement)
    assert (copy.profiler.enabled, copy.profiler.report().run_times) == (True, [])
    assert_same(copy.run(x), expected)


def test_a_pickle_has_fresh_state(shared, rng):
    model = armnnpy.load(shared / "models" / "mnist_lstm_f32.tflite", "ref")
    x = random_array(rng, model.inputs[0].shape, "float32") / 8
    first, second = model.run(x), model.run(x)
    assert not np.array_equal(first, second)
    assert_same(pickle.loads(pickle.dumps(model)).run(x), first)


def test_a_network_built_by_hand_runs_in_another_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(operator.methodcaller("run", X), armnnpy.load(doubling())).result(300)
    assert_same(result, [2 * X, X])
