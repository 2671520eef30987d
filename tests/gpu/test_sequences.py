"""Short kernels as steps of one persistent kernel. NVIDIA's cards get this, and test_oclgrind.py runs it in CI."""

import gc
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from gpu.networks import convolve
from harness import ModelWriter, random_array
from harness.loops import fused_lstm

import armnnpy
from armnnpy import ArmnnWarning, ConcatDescriptor, Network, SoftmaxDescriptor, TensorInfo
from armnnpy.backends.cl.codegen import reduce_shape
from armnnpy.backends.cl.runtime import arena, launches, loops, sequences, split_sequences
from armnnpy.backends.cl.runtime.device import Process, open_device
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.parallel_builds import Worker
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


@pytest.fixture
def linked(monkeypatch):
    """The steps of each persistent kernel that has been generated."""
    found, program = [], sequences.sequence_program
    monkeypatch.setattr(
        sequences, "sequence_program", lambda steps, *rest: found.append(steps) or program(steps, *rest)
    )
    return found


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


def test_products_of_one_tensor_share_the_units(on_gpu, pretend, linked, rng):
    pretend(sequences=True, units=12, max_group=32)
    for is_shared in (False, True):
        w = ModelWriter(rng)
        first = w.input((1, 8, 8, 16))
        sources = [first, *(first if is_shared else w.input((1, 8, 8, 16)) for _ in range(2))]
        on_gpu(w.finish(*(convolve(w, x, 32) for x in sources)))
    apart, shared = (sum(step.tickets for step in steps) for steps in linked)
    assert shared <= 12 < apart


def test_temporaries_share_a_few_arguments(on_gpu, pretend, queued, rng, monkeypatch):
    """Each softmax has temporaries of its own. With a buffer for each, they would not fit one launch."""
    monkeypatch.setattr(reduce_shape, "_SMALLEST_CHUNKED", 100)
    monkeypatch.setattr(arena, "_FIRST_SLAB_BYTES", 1024)  # so that they fill several
    pretend(sequences=True, units=8, max_group=16, max_arguments=24)
    network = Network()
    y = network.add_input(TensorInfo((1, 3000)))
    for _ in range(16):
        y = network.add(SoftmaxDescriptor(beta=100.0), y)
    network.add_output(y)
    on_gpu(network, [random_array(rng, (1, 3000), "float32") / 100])
    assert queued == ["sequence"]


def test_steps_of_one_block_follow_each_other_without_tickets(on_gpu, pretend, linked, rng):
    pretend(sequences=True, units=3, max_group=32)
    network = Network()
    first = network.add(SoftmaxDescriptor(), network.add_input(TensorInfo((1, 20))))
    left, right = (network.add(SoftmaxDescriptor(beta=beta), first) for beta in (30.0, 50.0))
    network.add_output(network.add(ConcatDescriptor(0), left, right))
    on_gpu(network, *([random_array(rng, (1, 20), "float32")] for _ in range(3)))
    tickets = [step.tickets for steps in linked for step in steps]
    assert tickets[:3] == [1, 0, 1]


@pytest.fixture
def in_sections(pretend, monkeypatch, tmp_path):
    """Loads a model whose first load is split. A background build waits for `finish_builds`, and then may fail."""
    pretend(sequences=True, units=3, max_group=32)
    monkeypatch.setattr(launches, "most_processes", lambda: 4)
    monkeypatch.setattr(split_sequences, "SECTION_CHARACTERS", 1000)
    monkeypatch.setattr(split_sequences, "RUNS_BEFORE_WHOLE", 2)
    released, binary = threading.Event(), Worker.binary
    control = SimpleNamespace(builds=0, works=True)

    def held_back(worker, text):
        if threading.current_thread() is not threading.main_thread():
            control.builds += 1
            released.wait(60)
        return binary(worker, text) if control.works else None

    def finish_builds():
        released.set()
        for thread in threading.enumerate():
            if "GpuAcc builder" in thread.name:
                thread.join()

    monkeypatch.setattr(Worker, "binary", held_back)
    control.finish_builds = finish_builds
    control.load = lambda source, **own: armnnpy.load(
        source, ["GpuAcc"], cache_dir=tmp_path, backend_options={"GpuAcc": own}
    )
    yield control
    finish_builds()


@pytest.mark.parametrize("works", [True, False], ids=["the whole builds", "its worker fails"])
def test_a_long_sequence_starts_in_sections(in_sections, queued, rng, works):
    content, x = branching_model(rng, "int8"), random_array(rng, (1, 7, 6, 8), "int8")
    (expected,) = armnnpy.load(content, ["CpuRef"]).run(x)
    model = in_sections.load(content)
    sections, in_sections.works = len(queued), works
    other = model.stream()
    for each in [model, other] * 3:
        assert np.array_equal(each.run(x)[0], expected)
    other.close()
    assert sections > 2 and len(queued) == 2 * sections

    in_sections.finish_builds()
    assert np.array_equal(model.run(x)[0], expected)
    assert len(queued) == 2 * sections + works and in_sections.builds == 1
    queued.clear()
    in_sections.load(content)
    assert len(queued) == (1 if works else sections)


def test_without_quick_load_the_first_load_builds_the_whole(in_sections, queued, rng):
    in_sections.load(branching_model(rng, "float32"), quick_load=False)
    assert queued == ["sequence"]


def test_closing_frees_the_memory_during_a_background_build(in_sections, rng):
    def buffers():
        gc.collect()
        return sum(isinstance(each, Memory) for each in Process.owners)

    before = buffers()
    with in_sections.load(branching_model(rng, "float32")) as model:
        for _ in range(3):
            model.run(random_array(rng, (1, 7, 6, 8), "float32"))
        assert buffers() > before
    assert buffers() == before


@pytest.mark.parametrize(
    ("texts", "processes", "sections"),
    [
        pytest.param("abcdefgh", 8, ["ab", "cd", "ef", "gh"], id="even"),
        pytest.param("abcdefgh", 2, ["abcd", "efgh"], id="one for each process"),
        pytest.param("abcdefgh", 1, ["abcdefgh"], id="no helpers"),
        pytest.param("aabbbcdefgh", 8, ["aabbb", "cd", "ef", "gh"], id="shared code counts once"),
        pytest.param("abcdefgha", 8, ["abc", "def", "gha"], id="some code is built twice"),
        pytest.param("abcdefgh" * 2, 2, ["abcdefgh" * 2], id="each process would build everything"),
        pytest.param(["long", *"abcd"], 8, ["long", "abcd"], id="a long step sets the size"),
        pytest.param("abcd", 8, ["abcd"], id="short"),
    ],
)
def test_the_largest_section_has_the_least_code(monkeypatch, texts, processes, sections):
    monkeypatch.setattr(split_sequences, "SECTION_CHARACTERS", 2)
    steps = [SimpleNamespace(code=SimpleNamespace(text=text)) for text in texts]
    found = split_sequences.split_for_building(steps, processes)
    assert ["".join(step.code.text for step in each) for each in found] == sections


@pytest.mark.parametrize("units", [4, 48], ids=["one ticket a round", "several"])
def test_a_loop_goes_on_from_launch_to_launch(on_gpu, pretend, linked, rng, monkeypatch, units):
    pretend(sequences=True, units=3, max_group=32)
    monkeypatch.setattr(loops, "PERSISTENT_ROUNDS", 3)
    on_gpu(fused_lstm(ModelWriter(rng), 7, 4, units), *([random_array(rng, (1, 7, 4), "float32")] for _ in range(2)))
    tickets = [step.tickets for steps in linked for step in steps if step.code.in_loop]
    assert tickets and (sum(tickets) == 1) == (units == 4)


def test_a_sequence_that_does_not_build_runs_as_single_kernels(on_gpu, pretend, queued, rng, monkeypatch):
    pretend(sequences=True, units=2, max_group=32)
    monkeypatch.setattr(sequences, "sequence_program", lambda *_: "not OpenCL")
    with pytest.warns(ArmnnWarning, match="cannot merge"):
        on_gpu(branching_model(rng, "float32"))
    assert len(queued) > 1 and "sequence" not in queued
