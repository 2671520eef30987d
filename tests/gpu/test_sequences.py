"""Short kernels as steps of one persistent kernel. NVIDIA's cards get this, and test_oclgrind.py runs it in CI."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from gpu.networks import convolve
from harness import ModelWriter, random_array

import armnnpy
from armnnpy import ArmnnWarning, ConcatDescriptor, Network, SoftmaxDescriptor, TensorInfo
from armnnpy.backends.cl.codegen import reduce_shape
from armnnpy.backends.cl.runtime import launches, sequences, split_sequences
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.runtime.queue import Queue


@pytest.fixture(autouse=True)
def capable_device(opencl_device):
    device = open_device(None)
    if not device.traits.sequences and "Oclgrind" not in device.name:
        pytest.skip(f"{device.name} does not run sequences")


@pytest.fixture
def queued(monkeypatch):
    """The name of each launch that runs will queue."""
    names, launch = [], Queue.launch
    monkeypatch.setattr(Queue, "launch", lambda self, each, *rest: names.append(each.name) or launch(self, each, *rest))
    return names


def branching_model(rng, dtype):
    w = ModelWriter(rng)
    x = w.input((1, 7, 6, 8), dtype)
    left, right = convolve(w, convolve(w, x, 24, (3, 3)), 8), convolve(w, x, 8, (3, 3), depthwise=True)
    total = w.op("ADD", [left, right], w.tensor(w.shape(x), dtype), "AddOptions")
    return w.finish(w.op("MEAN", [total, w.constant([1, 2], "int32")], w.tensor((1, 8), dtype), "ReducerOptions"))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_model_is_one_launch_run_after_run(on_gpu, pretend, any_variant, queued, rng, cases, dtype):
    for _ in cases:
        pretend(sequences=True, units=int(rng.choice([2, 5, 40])), max_group=32)
        on_gpu(branching_model(rng, dtype), *([random_array(rng, (1, 7, 6, 8), dtype)] for _ in range(4)))
    assert queued == ["sequence"] * len(cases)


@pytest.mark.parametrize("count", [4, 70], ids=["compared", "from a table"])
def test_steps_with_the_same_code_keep_their_own_weights(on_gpu, pretend, queued, rng, count):
    pretend(sequences=True, units=3, max_group=32)
    w = ModelWriter(rng)
    y = w.input((1, 5, 5, 8))
    for _ in range(count):
        y = convolve(w, y, 8)
    on_gpu(w.finish(y))
    assert queued == ["sequence"]


def test_products_of_one_tensor_share_the_units(on_gpu, pretend, rng, monkeypatch):
    pretend(sequences=True, units=12, max_group=32)
    tickets, program = [], sequences.sequence_program
    monkeypatch.setattr(
        sequences, "sequence_program", lambda steps, *rest: tickets.append(steps) or program(steps, *rest)
    )
    for is_shared in (False, True):
        w = ModelWriter(rng)
        first = w.input((1, 8, 8, 16))
        sources = [first, *(first if is_shared else w.input((1, 8, 8, 16)) for _ in range(2))]
        on_gpu(w.finish(*(convolve(w, x, 32) for x in sources)))
    apart, shared = (sum(step.tickets for step in steps) for steps in tickets)
    assert shared <= 12 < apart


def test_temporaries_share_a_few_arguments(on_gpu, pretend, queued, rng, monkeypatch):
    """Each softmax has temporaries of its own. With a buffer for each, they would not fit one launch."""
    monkeypatch.setattr(reduce_shape, "_SMALLEST_CHUNKED", 100)
    pretend(sequences=True, units=8, max_group=16, max_arguments=24)
    network = Network()
    y = network.add_input(TensorInfo((1, 3000)))
    for _ in range(16):
        y = network.add(SoftmaxDescriptor(beta=100.0), y)
    network.add_output(y)
    on_gpu(network, [random_array(rng, (1, 3000), "float32") / 100])
    assert queued == ["sequence"]


def test_steps_of_one_block_follow_each_other_without_tickets(on_gpu, pretend, rng, monkeypatch):
    pretend(sequences=True, units=3, max_group=32)
    tickets, program = [], sequences.sequence_program
    monkeypatch.setattr(
        sequences,
        "sequence_program",
        lambda steps, *rest: tickets.extend(s.tickets for s in steps) or program(steps, *rest),
    )
    network = Network()
    first = network.add(SoftmaxDescriptor(), network.add_input(TensorInfo((1, 20))))
    left, right = (network.add(SoftmaxDescriptor(beta=beta), first) for beta in (30.0, 50.0))
    network.add_output(network.add(ConcatDescriptor(0), left, right))
    on_gpu(network, *([random_array(rng, (1, 20), "float32")] for _ in range(3)))
    assert tickets[:3] == [1, 0, 1]


@pytest.mark.parametrize("builds", [True, False], ids=["the whole builds", "the whole fails"])
def test_a_long_sequence_starts_in_parts(pretend, queued, rng, monkeypatch, tmp_path, builds):
    pretend(sequences=True, units=3, max_group=32)
    monkeypatch.setattr(launches, "most_processes", lambda: 4)
    monkeypatch.setattr(split_sequences, "PART_CHARACTERS", 1000)
    monkeypatch.setattr(split_sequences, "RUNS_BEFORE_WHOLE", 2)
    if not builds:
        build = Compiler.kernel_in_background
        monkeypatch.setattr(Compiler, "kernel_in_background", lambda self, _, name: build(self, "not OpenCL", name))
    content, x = branching_model(rng, "int8"), random_array(rng, (1, 7, 6, 8), "int8")
    (expected,) = armnnpy.load(content, ["CpuRef"]).run(x)

    def launches_of(runs, **own):
        queued.clear()
        model = armnnpy.load(content, ["GpuAcc"], cache_dir=tmp_path, backend_options={"GpuAcc": own})
        for _ in range(runs):
            assert np.array_equal(model.run(x)[0], expected)
            for thread in threading.enumerate():
                if "GpuAcc builder" in thread.name:
                    thread.join()
        return len(queued)

    parts = launches_of(runs=1)
    assert parts > 2 and launches_of(runs=4) == parts + builds
    assert launches_of(runs=1) == (1 if builds else parts)
    assert launches_of(runs=1, quick_load=False) == 1


def test_steps_with_the_same_code_are_not_split(monkeypatch):
    monkeypatch.setattr(split_sequences, "PART_CHARACTERS", 1)
    steps = [SimpleNamespace(code=SimpleNamespace(text=text)) for text in "abcbdee"]
    parts = split_sequences.split_for_building(steps)
    assert ["".join(step.code.text for step in part) for part in parts] == ["a", "bcb", "d", "ee"]


def test_a_sequence_that_does_not_build_runs_as_single_kernels(on_gpu, pretend, queued, rng, monkeypatch):
    pretend(sequences=True, units=2, max_group=32)
    monkeypatch.setattr(sequences, "sequence_program", lambda *_: "not OpenCL")
    with pytest.warns(ArmnnWarning, match="cannot merge"):
        on_gpu(branching_model(rng, "float32"))
    assert len(queued) > 1 and "sequence" not in queued
