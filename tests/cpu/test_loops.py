"""Loops and branches that run inside one native call."""

import signal

import numpy as np
import pytest
from harness import ModelWriter, assert_same
from harness.loops import binary, branch, fused_lstm, gru_as_while, loop, set_item
from harness.standalone import compiled, run_standalone

import armnnpy
from armnnpy.backends.cpu.runtime.dispatch import Job
from armnnpy.backends.cpu.targets import target_named
from armnnpy.compiler.ir.control import While
from armnnpy.runtime.storage.restored import RestoredOrigin

pytestmark = pytest.mark.backend("CpuAcc")
INDEX = (), "int32"


def adding_loop(rng, amount=1):
    w = ModelWriter(rng)
    limit, x = w.input(*INDEX), w.input((2,))
    return w.finish(*loop(w, [x], lambda g, _, __, y: [binary(g, "ADD", y, g.constant(amount, "float32"))], limit))


def test_a_gru_is_one_call_that_names_its_inner_layers(check, rng):
    source = gru_as_while(ModelWriter(rng), 7, 5, 9)
    check(source)
    model = check.on("CpuAcc", source, profile=True)
    inner = [record.layer for record in model.placement if record.type == "FullyConnected"]
    assert len(inner) == 2
    assert {"While", "SetItem"} < {record.type for record in model.placement}
    assert all(name in model.profiler.as_json() for name in inner)
    x = check.random_inputs(model)
    assert_same(run_standalone(source, target_named(None), x, 2), model.run(*x))


def test_a_round_writes_only_its_item_of_a_list(rng):
    ((layer, backend),) = armnnpy.optimize(armnnpy.parse(gru_as_while(ModelWriter(rng), 500, 5, 9))).plan.assigned
    (kernel,) = (kernel for kernel in backend.lowered(layer).kernels if isinstance(kernel, While))
    assert max(view.size for view in kernel.targets) == 3 * 9


def test_a_list_that_a_round_also_reads_keeps_its_old_and_new_values(check, rng):
    def body(g, index, following, first, second, third, item):
        old, new = (set_item(g, items, index, following, item) for items in (first, second))
        top = g.op("GATHER", [new, g.constant([0], "int32")], g.like(item), "GatherOptions")
        return [old, new, first, binary(g, "ADD", item, top)]

    w = ModelWriter(rng)
    values = [w.input(shape) for shape in ((4, 3), (4, 3), (4, 3), (1, 3))]
    check.on("CpuAcc", w.finish(*loop(w, values, body, w.constant(3, "int32"))))


def test_branches_within_loops_within_loops(check, rng):
    def inner(g, index, _, x):
        branches = [branch(w, (4,), lambda h, y, name=name: binary(h, name, y, y)) for name in ("ADD", "MUL")]
        branches.append(branch(w, (4,), lambda h, y: y))
        return [g.op("STABLEHLO_CASE", [index, x], g.like(x), "StablehloCaseOptions", branchSubgraphIndices=branches)]

    w = ModelWriter(rng)
    limit, x = w.input(*INDEX), rng.random(4, "float32")
    source = w.finish(*loop(w, [w.input((4,))], lambda g, index, _, y: loop(g, [y], inner, index), limit))
    check.on("CpuAcc", source, *([np.int32(count), x] for count in (5, 0, 2)))


def test_weights_that_are_passed_into_a_loop_are_constants_there(check, rng):
    def body(g, _, __, x, weights):
        return [g.op("FULLY_CONNECTED", [x, weights, -1], g.like(x), "FullyConnectedOptions"), weights]

    w = ModelWriter(rng)
    values = [w.input((3, 8)), w.constant(rng.normal(0, 0.4, (8, 8)), "float32")]
    model = check.on("CpuAcc", w.finish(loop(w, values, body, w.constant(3, "int32"))[0]))
    ((layer, _),) = model._optimized.plan.assigned
    (dense,) = (each for each in layer.networks[1].layers if each.type == "FullyConnected")
    assert dense.inputs[1].is_constant


@pytest.mark.parametrize("threads", [1, 2])
def test_an_lstm_takes_any_number_of_steps(check, rng, threads):
    steps, units = (5000, 4) if threads == 1 else (6, 400)  # wide enough for the threads to share each step
    check.on("CpuAcc", fused_lstm(ModelWriter(rng), steps, 3, units), threads=threads, tolerance=1e-4)


def test_a_command_buffer_does_not_grow_with_the_steps(rng):
    short, long = (compiled(fused_lstm(ModelWriter(rng), steps, 3, 4), target_named(None))[1] for steps in (9, 9000))
    assert len(short.table) == len(long.table)


def test_a_long_loop_resumes_after_its_pauses_and_stops_at_the_limit(rng):
    rounds, zeros = 5_000_000, np.zeros(2, "float32")
    model = armnnpy.load(adding_loop(rng), ["CpuAcc"], limits=armnnpy.Limits(loop_rounds=rounds))
    with pytest.raises(armnnpy.LimitError, match=r"While layer.*loop_rounds"):
        model.run(np.int32(rounds + 1), zeros)
    assert model.run(np.int32(rounds), zeros)[0][0] == rounds


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs an interval timer")
def test_ctrl_c_ends_a_loop(rng):
    model = armnnpy.load(adding_loop(rng), ["CpuAcc"], limits=armnnpy.Limits(loop_rounds=1 << 40))
    zeros = np.zeros(2, "float32")
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt) as caught:
            model.run(np.int32(2**31 - 1), zeros)
    finally:
        signal.signal(signal.SIGVTALRM, usual)
    call = next(entry.locals["self"] for entry in caught.traceback if "job" in entry.locals)
    assert call._words[Job.NEXT] < call._rows, "the loop had not ended"
    assert model.run(np.int32(3), zeros)[0][0] == 3


def test_the_cache_keeps_loops_and_tells_their_bodies_apart(check, rng, tmp_path):
    gru, arrays = gru_as_while(ModelWriter(rng), 3, 2, 4), [np.int32(3), np.zeros(2, "float32")]
    for is_cached in (False, True):
        for source, runs in ((gru, []), (adding_loop(rng, 1), [arrays]), (adding_loop(rng, 2), [arrays])):
            model = check.on("CpuAcc", source, *runs, cache_dir=tmp_path)
            assert isinstance(model._open().origin, RestoredOrigin) == is_cached


def test_a_loop_with_a_layer_that_cpuacc_declines_is_steered_from_python(rng):
    w = ModelWriter(rng)
    x = w.input((2,), "complex64")
    source = w.finish(*loop(w, [x], lambda g, _, __, y: [binary(g, "MUL", y, y)], w.constant(2, "int32")))
    model = armnnpy.load(source)
    assert model.run(np.array([1j, 2], "complex64"))[0].tolist() == [1, 16]
    (record,) = (record for record in model.placement if record.type == "While")
    assert record.backend == "CpuRef"
    assert "inside: it has no complex64 kernels" in record.declined["CpuAcc"]


def test_the_tensors_of_a_round_share_memory(check, rng):
    def body(g, _, __, x, kept):
        for _ in range(20):
            x = binary(g, "ADD", g.op("SOFTMAX", [x], g.like(x), "SoftmaxOptions", beta=1.0), kept)
        return [x, kept]

    w = ModelWriter(rng)
    source = w.finish(loop(w, [w.input((256, 256)) for _ in range(2)], body, w.constant(3, "int32"))[0])
    check.on("CpuAcc", source, limits=armnnpy.Limits(total_bytes=10 * 256 * 256 * 4))
