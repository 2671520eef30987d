"""The life of the emulator's process."""

import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import armnnpy
from armnnpy.backends.hexagon.runtime.emulator import Emulator
from armnnpy.backends.hexagon.runtime.memory import Heap

hexagon = pytest.mark.backend("Hexagon")


def load(**options):
    """Two workloads, that give the largest value of each row."""
    network = armnnpy.Network()
    x = network.add_input(armnnpy.TensorInfo((-1, 2, 8), "uint8", armnnpy.Quantization(1, 0)))
    for _ in range(2):
        x = network.add(armnnpy.ReduceDescriptor("max", (-1,)), x)
    network.add_output(x)
    return armnnpy.load(network, ["Hexagon"], backend_options={"Hexagon": options})


def assert_runs(model, seed=0, rows=1):
    x = np.random.default_rng(seed).integers(0, 256, (rows, 2, 8), np.uint8)
    np.testing.assert_array_equal(model.run(x)[0], x.max((1, 2)))


@pytest.fixture
def started(monkeypatch):
    """Every emulator process that the test starts."""
    processes, spawn = [], Emulator._spawn

    def recording(self):
        spawn(self)
        processes.append(self._process)

    monkeypatch.setattr(Emulator, "_spawn", recording)
    return processes


@pytest.fixture
def waiting(monkeypatch):
    """Set whenever a run is about to wait for the emulator."""
    event, exchange = threading.Event(), Emulator._exchange

    def announcing(*arguments):
        event.set()
        exchange(*arguments)

    monkeypatch.setattr(Emulator, "_exchange", announcing)
    return event


@pytest.fixture
def interruptible():
    """Ctrl-C raises KeyboardInterrupt, even where the tests were started with it ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@hexagon
def test_one_process_from_first_use_to_the_last_close(started, monkeypatch):
    model = load()
    stream = model.stream()
    assert not started
    assert_runs(model)
    requests, request = [], Emulator.request
    monkeypatch.setattr(Emulator, "request", lambda *arguments: requests.append(request(*arguments)))
    model.close()
    assert_runs(stream, 1)
    assert len(requests) == len(started) == 1 and started[0].poll() is None
    stream.close()
    assert started[0].returncode is not None


@hexagon
def test_dropping_a_model_frees_its_process_and_files(started):
    assert_runs(load())
    files = set(os.listdir("/proc/self/fd"))
    assert_runs(load())
    assert [process.returncode for process in started] == [-signal.SIGKILL] * 2
    assert len(os.listdir("/proc/self/fd")) <= len(files)


@hexagon
def test_a_dead_emulator_is_an_error_once(started):
    with load() as model:
        assert_runs(model)
        started[0].kill()
        with pytest.raises(armnnpy.ExecutionError, match="signal 9"):
            assert_runs(model)
        assert_runs(model, 1)


@hexagon
def test_a_hung_emulator_is_an_error_once(started):
    with load(timeout=1.5) as model:
        assert_runs(model)
        started[0].send_signal(signal.SIGSTOP)
        with pytest.raises(armnnpy.ExecutionError, match="no answer"):
            assert_runs(model)
        assert started[0].returncode is not None
        assert_runs(model, 1)


@hexagon
def test_ctrl_c_leaves_the_model_usable(started, waiting, interruptible):
    def press():
        waiting.wait()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with load() as model:
        assert_runs(model)
        started[0].send_signal(signal.SIGSTOP)
        waiting.clear()
        threading.Thread(target=press).start()
        with pytest.raises(KeyboardInterrupt):
            assert_runs(model, 1)
        assert started[0].returncode is not None
        for seed in range(2, 5):
            assert_runs(model, seed)


@hexagon
def test_threads_share_it_and_it_outlasts_the_one_that_started_it(started):
    with load() as model:
        first = threading.Thread(target=assert_runs, args=[model])
        first.start()
        first.join()
        runners = [model, model, model.stream(), model.stream()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: assert_runs(runners[seed % 4], seed), range(200)))
        assert len(started) == 1


@hexagon
def test_new_code_at_a_used_address_is_what_runs():
    with load() as model:
        for rows in range(1, 14):  # more shapes than a model keeps plans for
            assert_runs(model, rows, rows)


@hexagon
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error_or_its_own_emulator(started, waiting):
    with load() as model, ThreadPoolExecutor(1) as pool:
        assert_runs(model)
        # Another thread is in the middle of a run, and holds the device's lock, when the process forks.
        started[0].send_signal(signal.SIGSTOP)
        waiting.clear()
        running = pool.submit(assert_runs, model.stream())
        waiting.wait()
        if not (child := os.fork()):
            status = 1
            try:
                signal.alarm(120)
                with pytest.raises(armnnpy.ExecutionError, match="forked"):
                    assert_runs(model)
                with model.stream() as stream:
                    assert_runs(stream, 1)
                model.close()
                status = 0
            finally:
                os._exit(status)
        started[0].send_signal(signal.SIGCONT)
        running.result()
        assert os.waitpid(child, 0)[1] == 0
        assert_runs(model, 2)
        assert len(started) == 1


@hexagon
def test_even_a_stopped_emulator_ends_with_its_parent():
    script = f"""
import runpy
test = runpy.run_path({__file__!r})
model = test["load"]()
test["assert_runs"](model)
print(model._optimized.planner.backends[0]._device._emulator._process.pid, flush=True)
input()
"""
    root = Path(armnnpy.__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, cwd=root) as parent:
        emulator = int(parent.stdout.readline())
        handle = os.pidfd_open(emulator)
        os.kill(emulator, signal.SIGSTOP)
        parent.kill()
    ended = select.select([handle], [], [], 30)[0]
    os.close(handle)
    assert ended


@hexagon
def test_it_runs_where_python_lacks_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert_runs(load())


def test_without_the_emulator_the_message_names_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(armnnpy.BackendUnavailableError, match="qemu-user"):
        load()


@hexagon
def test_a_broken_emulator_is_quoted(monkeypatch, tmp_path):
    (tmp_path / "qemu-hexagon").write_text("#!/bin/sh\necho no such machine >&2\nexit 3\n")
    (tmp_path / "qemu-hexagon").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(armnnpy.ExecutionError, match=r"status 3 \(no such machine\)"):
        assert_runs(load())


def test_dropped_memory_is_used_again():
    heap = Heap(0, 1024)
    regions = [heap.allocate(200) for _ in range(4)]
    with pytest.raises(armnnpy.LimitError):
        heap.allocate(1)
    del regions[1:3]
    heap.reclaim()
    assert heap.allocate(512).address == 256
