"""One set of kernels for every input size, and for every round of a loop. test_oclgrind.py runs the persistent ones."""

import numpy as np
import pytest
from gpu.networks import arrays_of_size, network_of, open_attention, open_convolutions
from harness import ModelWriter, assert_same, random_array
from harness.loops import fused_lstm

import armnnpy
from armnnpy import Network, Quantization, TensorInfo, tools
from armnnpy.backends.cl.codegen import reduce_shape
from armnnpy.backends.cl.runtime import loops, memory, queue
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.layers.packed import PackedFullyConnectedDescriptor
from armnnpy.optimizer import Planner

AROUND_TILES = [(size,) for size in (2, 3, 4, 5, 15, 16, 17, 31, 33, 65, 8)]
NEGATED = network_of(armnnpy.ElementwiseUnaryDescriptor("neg"), TensorInfo((-1, 3)))


@pytest.fixture(params=["apart", "persistent"])
def gpu(request, pretend, any_variant, built, rng):
    """A small GPU, which gives each kernel a launch or merges them."""
    device, merges = open_device(None), request.param == "persistent"
    if merges and not device.traits.sequences and "Oclgrind" not in device.name:
        pytest.skip(f"{device.name} does not run sequences")
    pretend(sequences=merges, units=int(rng.choice([3, 6])), max_group=16)
    yield
    assert (built[-1] == "sequence") == merges


def test_windows(gpu, at_sizes, rng):
    at_sizes(open_convolutions(rng, rng.choice(["float32", "int8"])), [(3, 4), (5, 3), (7, 9), (4, 17), (6, 6)])


def test_attention_and_products(gpu, at_sizes):
    network = open_attention(5)
    [x, _], [attended] = network.inputs, network.outputs
    scores = network.add(armnnpy.BatchMatMulDescriptor(transpose_right=True), attended, x)
    network.add_output(network.add(armnnpy.BatchMatMulDescriptor(), scores, x))
    at_sizes(network, AROUND_TILES[:-2])


def test_reductions_and_maps(gpu, at_sizes, monkeypatch, rng):
    monkeypatch.setattr(reduce_shape, "_SMALLEST_CHUNKED", 2000)
    network = Network()
    x = network.add_input(TensorInfo((-1, 3)))
    joined = network.add(armnnpy.ConcatDescriptor(0), x, network.add(armnnpy.SoftmaxDescriptor(axis=0), x))
    steps = network.add(armnnpy.QuantizeDescriptor("int8", Quantization(0.02, 5)), x)
    network.add_output(joined)
    network.add_output(network.add(armnnpy.MeanDescriptor((0,)), steps, quantization=Quantization(0.01)))
    at_sizes(network, [*AROUND_TILES, (700,)])


def test_narrow_weights(gpu, at_sizes, rng):
    network, scales = Network(), rng.uniform(0.01, 0.05, (7, 2)).astype("float16")
    x, values = network.add_input(TensorInfo((-1, 64))), rng.integers(0, 256, (7, 32), "uint8")
    network.add_output(network.add(PackedFullyConnectedDescriptor(4), x, values, scales))
    network.add_output(network.add(armnnpy.ReduceDescriptor("variance", (1,)), x))
    at_sizes(network, AROUND_TILES[:7])


def test_a_recurrent_layer_takes_any_length(gpu, at_sizes, monkeypatch, rng):
    monkeypatch.setattr(loops, "PERSISTENT_ROUNDS", 3)
    network, (depth, units) = Network(), (3, int(rng.integers(4, 9)))
    x, hidden = network.add_input(TensorInfo((2, -1, depth))), network.add_input(TensorInfo((2, units)))
    weights = (random_array(rng, shape, "float32") / 3 for shape in ((units, depth), (units, units), (units,)))
    steps, last = network.add(armnnpy.RnnDescriptor(reverse=bool(rng.integers(2))), x, hidden, *weights)
    network.add_output(steps)
    network.add_output(network.add(armnnpy.SoftmaxDescriptor(), last))
    at_sizes(network, [(2,), (4,), (5,), (8,), (3,)])


def test_a_long_lstm_has_as_many_kernels_as_a_short_one(built, rng):
    counts = []
    for steps in (6, 5000):
        built.clear()
        source = fused_lstm(ModelWriter(rng), steps, 4, 4)
        model = armnnpy.load(
            source, ["GpuAcc"], profile=steps == 6, backend_options={"GpuAcc": {"vendor_paths": False}}
        )
        counts.append(len([name for name in built if name != "pause"]))
        if steps == 6:
            x = random_array(rng, model.inputs[0].shape, "float32")
            assert_same(model.run(x), armnnpy.load(source, ["CpuRef"]).run(x))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("shares_memory", [False, True])
def test_new_sizes_plan_nothing_and_seldom_allocate(pretend, built, monkeypatch, rng, shares_memory):
    pretend(shares_memory=shares_memory)
    model, grown, grow = armnnpy.load(NEGATED, ["GpuAcc", "CpuRef"]), [], memory.GrowingMemory.grow

    def check(rows):
        [x], out = arrays_of_size(rng, model, rows), np.empty((rows, 3), "float32")
        model.run(x[::-1], out=[out])
        assert np.array_equal(model.run(x)[0], -x) and np.array_equal(out, -x[::-1])

    for rows in (0, 1, 2):
        check(rows)
    built.clear()
    monkeypatch.setattr(Planner, "make_plan", lambda *_: pytest.fail("it planned again"))
    monkeypatch.setattr(memory.GrowingMemory, "grow", lambda *given: grown.append(given[-1]) or grow(*given))
    for rows in (*range(3, 40), 200_000, 1, 0, 41, 210_000):
        check(rows)
    assert not built and len(grown) == 2


def test_padding_that_vanishes_at_some_sizes_queues_no_empty_grid(at_sizes, monkeypatch):
    """OpenCL 1.2 refuses one, though PoCL and Oclgrind do not."""
    function = queue._function

    def strict_launch(*arguments):
        assert arguments[4]._obj.value, "the global size is 0"
        return function("clEnqueueNDRangeKernel")(*arguments)

    monkeypatch.setattr(queue, "_function", lambda name: strict_launch if "NDRange" in name else function(name))
    network = network_of(armnnpy.Pooling3dDescriptor("max", 2, 2, "same"), TensorInfo((1, 2, 2, -1, 1)))
    at_sizes(network, [(5,), (6,), (7,)], backend_options={"GpuAcc": {"vendor_paths": False}})


def test_memory_keeps_within_the_limits(pretend, monkeypatch):
    pretend(max_allocation=12_000)
    grown, grow = [], memory.GrowingMemory.grow
    monkeypatch.setattr(memory.GrowingMemory, "grow", lambda *given: grown.append(given[-1]) or grow(*given))
    model = armnnpy.load(NEGATED, ["GpuAcc"], limits=armnnpy.Limits(total_bytes=20_000))
    model.run(np.ones((500, 3), "float32"))
    assert 2 * 6000 < sum(grown[:2]) <= 20_000
    with pytest.raises(armnnpy.LimitError, match="total_bytes"):
        model.run(np.ones((900, 3), "float32"))
    model = armnnpy.load(NEGATED, ["GpuAcc", "CpuRef"])
    for rows, backend in ((1000, "GpuAcc"), (1001, "CpuRef"), (999, "GpuAcc")):
        assert model.run(np.ones((rows, 3), "float32"))[0].sum() == -3 * rows
        assert [record.backend for record in model.placement] == [backend]
    assert max(grown) == 12_000


def test_inspect_names_the_layer_that_needs_a_fixed_size(rng):
    network = Network()
    x, filters = network.add_input(TensorInfo((-1, -1, 3, 3, 4)), "x"), random_array(rng, (2, 2, 2, 4, 3), "float32")
    network.add_output(network.add(armnnpy.Convolution3dDescriptor(), x, filters, name="clip"))
    [(axis, reason)] = tools.inspect(network, ["GpuAcc", "CpuRef"]).planned_per_size.items()
    assert axis == "x[1]" and "Convolution3d layer 'clip'" in reason
