"""Closing, dropping and interrupting a model."""

import gc
import itertools
import linecache
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
from harness import assert_same
from harness.networks import busy_convolution, countdown, single_layer

import armnnpy
from armnnpy import TensorInfo


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("how", ["close", "drop"])
def test_the_last_stream_frees_backends_and_weights_at_once(backends, rng, no_collector, how):
    optimized = armnnpy.optimize(busy_convolution(rng), backends)
    held = [weakref.ref(each) for each in (*optimized.planner.backends, optimized.network.layers[0].inputs[1].data)]
    streams = [armnnpy.Runtime().load(optimized)]
    streams.append(streams[0].stream())
    del optimized
    for index in range(2):
        assert all(each() is not None for each in held)
        streams[index].run(np.ones((1, 32, 32, 16), "float32"))
        if how == "close":
            streams[index].close()
        else:
            streams[index] = None
    assert [each() for each in held] == [None] * len(held)


def test_an_optimized_network_outlives_the_models_loaded_from_it(backends, rng):
    optimized, x = armnnpy.optimize(busy_convolution(rng), backends), rng.random((1, 32, 32, 16), "float32")
    with armnnpy.Runtime().load(optimized) as first:
        expected = first.run(x)
    assert_same(armnnpy.Runtime().load(optimized).run(x), expected)


def test_a_closed_model_keeps_its_description_and_refuses_the_rest(digits):
    with armnnpy.load(digits, "CpuRef") as model:
        placement = model.placement
    model.close()
    assert model.placement == placement != []
    for use in (model.run, model.reset, model.stream, lambda: model.signatures):
        with pytest.raises(armnnpy.ExecutionError, match="closed"):
            use()


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
def test_runs_and_loads_leak_nothing_and_threads_agree(require, isolated, digits, backend):
    require(backend)
    printed = isolated("-m", "stress.endurance", digits, backend, "--runs", 2000, "--loads", 20, "--calls", 30)
    assert printed.count(": 0 wrong") == 2


@pytest.mark.backend("GpuAcc")
def test_kernels_leave_no_generated_python_behind():
    """It is a few kB for each, which only hundreds of loads would show."""
    network = single_layer(armnnpy.ElementwiseUnaryDescriptor("neg"), TensorInfo((4,)))
    armnnpy.load(network, "GpuAcc").close()
    before = set(linecache.cache)
    armnnpy.load(network, "GpuAcc").close()
    assert set(linecache.cache) <= before


def test_a_leak_would_be_noticed(isolated):
    script = "from stress.endurance import growth; kept = []; print(growth(lambda: kept.append({}), 20).is_flat)"
    assert [isolated("-c", script.format(leak)).strip() for leak in ("b'x' * 10**6", "open('/dev/null')")] == [
        "False"
    ] * 2


def test_ctrl_c_stops_an_endless_loop(backends):
    model = armnnpy.load(countdown(), backends, limits=armnnpy.Limits(loop_rounds=1 << 40))
    assert model.run(np.int32(-3)) == [0]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            model.run(np.int32(1))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.run(np.int32(-3)) == [0]


def is_interrupted(step, function, *arguments):
    """Raises KeyboardInterrupt as the function's `step`th call begins or ends, which is where Python looks for it."""
    steps, failure = itertools.count(), armnnpy.ExecutionError  # the first look-up of a name is a call too

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and "armnnpy" in frame.f_code.co_filename and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        return True
    except failure:
        pass
    finally:
        sys.setprofile(None)
    return next(steps) > step


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # some steps are in finalizers
@pytest.mark.parametrize("loads_a_plan", [False, True])
def test_ctrl_c_at_any_point_of_a_run_leaves_the_model_usable(backends, rng, loads_a_plan):
    """The interrupted run also has an index out of range, which must not be blamed on the next one."""
    table = rng.random((5, 8), "float32")
    network = single_layer(armnnpy.GatherDescriptor(), table, TensorInfo((-1,), "int32"))
    good = np.array([4, 0, 2], "int32")[: 3 if loads_a_plan else 1]
    for step in itertools.count(0, 13 if loads_a_plan else 1):
        with armnnpy.load(network, backends) as model:
            if not is_interrupted(step, model.run, good + 5):
                break
            for indices in (good, good[:1]):
                assert_same(model.run(indices), [table[indices]])
    assert step > 3
