"""The worker threads: how many there are, when they sleep, and that they change no result."""

import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from harness.standalone import compiled

import armnnpy
from armnnpy import MeanDescriptor, Network, ReduceDescriptor, SoftmaxDescriptor, TensorInfo
from armnnpy.backends.cpu.processors import default_threads
from armnnpy.backends.cpu.targets import host_targets

pytestmark = pytest.mark.backend("CpuAcc")
watches_linux_threads = pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux about threads")


def load(descriptor, shape, threads):
    network = Network()
    network.add_output(network.add(descriptor, network.add_input(TensorInfo(shape, "float32"))))
    return armnnpy.load(network, ["CpuAcc"], threads=threads)


def tasks():
    return set(os.listdir("/proc/self/task"))


def status(task):
    """A thread's state, and how often it has given up its core."""
    facts = dict(line.split(":\t", 1) for line in Path(f"/proc/self/task/{task}/status").read_text().splitlines())
    return facts["State"][0], facts["voluntary_ctxt_switches"]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("descriptor", "shape", "expected"),
    [
        (MeanDescriptor(), (100_003,), np.mean),
        (MeanDescriptor(axis=(1, 2)), (2, 131, 157, 3), lambda x: x.mean((1, 2))),
        (ReduceDescriptor("variance", axis=(0, 2)), (3, 2, 20_001), lambda x: x.var((0, 2))),
        (SoftmaxDescriptor(), (2, 50_001), lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)),
    ],
)
def test_long_reductions_give_the_same_bits_on_any_number_of_threads(rng, descriptor, shape, expected):
    x = rng.random(shape, np.float32)
    alone, *others = (load(descriptor, shape, threads).run(x)[0] for threads in (1, 2, 19))
    np.testing.assert_allclose(alone, expected(x.astype("float64")), rtol=1e-6)
    assert all(np.array_equal(alone, other) for other in others)


@pytest.mark.parametrize(("rows", "chunks_per_thread"), [(4, 0), (2000, 4)])
def test_long_work_has_chunks_that_a_fast_core_can_take_over(rng, rows, chunks_per_thread):
    network = Network()
    x = network.add_input(TensorInfo((rows, 500)))
    network.add_output(network.add(SoftmaxDescriptor(), x))
    _, commands, _ = compiled(network, host_targets()[0], threads=2)
    assert commands.table[:, 1].max() == chunks_per_thread
    values = rng.random(x.shape, np.float32)
    np.testing.assert_array_equal(*(load(SoftmaxDescriptor(), x.shape, n).run(values)[0] for n in (1, 2)))


@watches_linux_threads
def test_workers_sleep_when_idle_and_end_with_the_model():
    x, before = np.ones((64, 4096), "float32"), tasks()
    model = load(SoftmaxDescriptor(), x.shape, 5)
    eventually(lambda: len(tasks() - before) == 4)  # the compiler's threads end
    workers = tasks() - before
    for _ in range(2):  # they must wake, and sleep again
        switches = {worker: status(worker)[1] for worker in workers}
        np.testing.assert_allclose(model.run(x)[0], 1 / 4096)
        eventually(lambda: all(status(worker)[0] == "S" for worker in workers))
        time.sleep(0.05)
        asleep = list(map(status, workers))
        time.sleep(0.05)
        assert list(map(status, workers)) == asleep
    assert any(status(worker)[1] != switches[worker] for worker in workers)
    del model
    eventually(lambda: not tasks() & workers)


@watches_linux_threads
def test_workers_hardly_spin_after_requests_that_come_far_apart():
    """It counts a worker's own processor time, which a busy machine does not add to. A full spin takes 1 ms."""
    x, before = np.ones((16, 4096), "float32"), tasks()
    model = load(SoftmaxDescriptor(), x.shape, 6)
    eventually(lambda: len(tasks() - before) == 5)
    worker, spent = min(tasks() - before), []
    for _ in range(20):
        model.run(x)
        time.sleep(0.01)
        spent.append(time.clock_gettime(~int(worker) << 3 | 6))  # Linux's clock for one thread
    assert 0 < np.median(np.diff(spent)) < 400e-6


def test_a_run_releases_the_gil():
    """With switching put off, the other thread can get its turn only during a call that lets go of the GIL."""
    x, asked, answered = np.ones(16, "float32"), threading.Event(), []
    model, interval = load(SoftmaxDescriptor(), x.shape, 1), sys.getswitchinterval()
    other = threading.Thread(target=lambda: answered.append(asked.wait()))
    other.start()
    sys.setswitchinterval(1000)
    try:
        asked.set()
        deadline = time.monotonic() + 60
        while not answered and time.monotonic() < deadline:
            model.run(x)
        assert answered
    finally:
        sys.setswitchinterval(interval)
        other.join()


@watches_linux_threads
def test_the_default_follows_the_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert default_threads() == 1
        assert armnnpy.backend_info("CpuAcc").devices[0]["threads"] == 1
    finally:
        os.sched_setaffinity(0, cores)
