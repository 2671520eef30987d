"""Short kernels as steps of one persistent kernel. NVIDIA's cards get this, and test_oclgrind.py runs it in CI."""

import pytest
from gpu.networks import convolve
from harness import ModelWriter, random_array

from armnnpy import ArmnnWarning, ConcatDescriptor, Network, SoftmaxDescriptor, TensorInfo
from armnnpy.backends.cl.runtime import sequences
from armnnpy.backends.cl.runtime.device import open_device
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


def test_a_sequence_that_does_not_build_runs_as_single_kernels(on_gpu, pretend, queued, rng, monkeypatch):
    pretend(sequences=True, units=2, max_group=32)
    monkeypatch.setattr(sequences, "sequence_program", lambda *_: "not OpenCL")
    with pytest.warns(ArmnnWarning, match="cannot merge"):
        on_gpu(branching_model(rng, "float32"))
    assert len(queued) > 1 and "sequence" not in queued
