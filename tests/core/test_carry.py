import pickle

import numpy as np
import pytest
from harness import assert_same

import armnnpy
from armnnpy import (
    DynamicUpdateSliceDescriptor,
    ElementwiseBinaryDescriptor,
    InvalidArgumentError,
    Network,
    Quantization,
    TensorInfo,
)
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.ir.layer import StateTensor
from armnnpy.network import Signature
from armnnpy.optimizer.carry import with_carried_state

ADD, MUL = ElementwiseBinaryDescriptor("add"), ElementwiseBinaryDescriptor("mul")
CACHE = (2, 40, 24)
BACKENDS = ["CpuRef", "CpuAcc", pytest.param("GpuAcc", marks=pytest.mark.backend("GpuAcc"))]


def signature_of(network):
    inputs, outputs = ({t.name: n for n, t in enumerate(each)} for each in (network.inputs, network.outputs))
    return Signature(network, inputs, outputs)


def writer(rows, gives_result=True):
    """Writes rows into a cache, as a language model does."""
    network = Network()
    cache = network.add_input(TensorInfo(CACHE), "cache")
    update = network.add_input(TensorInfo((2, rows, 24)), "rows")
    start = network.add_input(TensorInfo((3,), "int32"), "start")
    updated = network.add(DynamicUpdateSliceDescriptor(), cache, update, start)
    network.add_output(updated, "cache")
    if gives_result:
        network.add_output(network.add(MUL, updated, updated), "squares")
    return network


def two_signatures():
    network = writer(8, gives_result=False)
    network.signatures = {"prefill": signature_of(network), "decode": signature_of(writer(1))}
    return network


def arguments(rng, rows, position):
    return {"rows": rng.normal(size=(2, rows, 24)).astype("float32"), "start": np.array([0, position, 0], "int32")}


@pytest.mark.parametrize("backend", BACKENDS)
def test_signatures_share_the_carried_state(rng, backend):
    carried, by_hand = armnnpy.load(two_signatures(), backend, carry=True), armnnpy.load(two_signatures(), "CpuRef")
    assert [each.name for each in carried.inputs] == ["rows", "start"]
    assert (carried.outputs, list(carried.signatures["decode"].outputs)) == ([], ["squares"])
    cache = np.zeros(CACHE, "float32")
    for key, rows, position in [("prefill", 8, 0), ("decode", 1, 8), ("prefill", 8, 99), ("decode", 1, -3)]:
        given = arguments(rng, rows, position)
        wanted = by_hand.signatures[key](cache=cache, **given)
        cache = wanted.pop("cache")
        found = carried.signatures[key](**given)
        assert found.keys() == wanted.keys()
        assert_same(list(found.values()), list(wanted.values()))


@pytest.mark.parametrize("backend", BACKENDS)
def test_reset_streams_and_pickles_start_from_zero(rng, backend):
    model = armnnpy.load(two_signatures(), backend, carry=True)
    given = arguments(rng, 1, 20)
    first = model.signatures["decode"](**given)["squares"]
    model.run(**arguments(rng, 8, 0))
    for fresh in (model.stream(), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(fresh.signatures["decode"](**given)["squares"], first)
    assert model.signatures["decode"](**given)["squares"][:, :8].all()
    model.reset()
    np.testing.assert_array_equal(model.signatures["decode"](**given)["squares"], first)


def test_cpu_acc_neither_copies_the_state_nor_writes_beyond_the_slice():
    network, _ = with_carried_state(writer(1), True, {})
    optimized = armnnpy.optimize(network, "CpuAcc", armnnpy.Options(profile=True))  # a profile bypasses the cache
    kernels = [kernel for step in optimized.plan.steps for kernel in step.layer.kernels]
    assert [kernel.output.shape for kernel in kernels if isinstance(kernel, Map)] == [(), (2, 1, 24), CACHE]
    assert all(isinstance(view.tensor, StateTensor) for view in kernels[-1].sources)


def hazards(case):
    """Networks in which updating the cache in place too early, or reading it too late, would show."""
    network = Network()
    cache, other = (network.add_input(TensorInfo(CACHE), name) for name in ("cache", "other"))
    update = network.add_input(TensorInfo((2, 3, 24)), "rows")
    start = network.add_input(TensorInfo((3,), "int32"), "start")
    before = network.add(MUL, cache, other)
    if case == "from itself":
        update = network.add(armnnpy.SliceDescriptor((0, 1, 0), (2, 3, 24)), cache)
    updated = middle = network.add(DynamicUpdateSliceDescriptor(), other if case == "crossed" else cache, update, start)
    if case in ("twice", "between"):
        moved = network.add(ADD, start, np.array([0, 2, 0], "int32"))
        updated = network.add(DynamicUpdateSliceDescriptor(), middle, network.add(MUL, update, update), moved)
    late = {"old": cache, "between": middle, "fused": before}.get(case, updated)
    result = network.add(ADD, late, updated)
    following = cache if case in ("shifted", "crossed") else network.add(ADD, other, np.float32([1]))
    network.outputs += [result, network.add(ADD, updated, other) if case == "from itself" else updated, following]
    network.outputs += {"returned": [cache], "both": [updated]}.get(case, [])
    network.signatures = {"step": Signature(network, signature_of(network).inputs, {"a": 1, "b": 2})}
    return network


@pytest.mark.parametrize(
    "case", ["plain", "old", "twice", "between", "fused", "shifted", "crossed", "returned", "both", "from itself"]
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_every_reader_sees_the_value_that_it_would_by_hand(rng, backend, case):
    carried = armnnpy.load(hazards(case), backend, carry={"cache": "a", "other": "b"})
    by_hand = armnnpy.load(hazards(case), "CpuRef")
    cache = other = np.zeros(CACHE, "float32")
    for position in (0, 2, 1, 38):
        given = arguments(rng, 3, position)
        result, cache, other, *rest = by_hand.run(cache=cache, other=other, **given)
        assert_same(carried.run(**given), [result, *rest])


def test_state_is_requantized_for_its_input():
    network = Network()
    total = network.add_input(TensorInfo((1,), "int8", Quantization(1, 5)), "total")
    x = network.add_input(TensorInfo((1,), "int8", Quantization(1)), "x")
    network.add_output(network.add(ADD, total, x, quantization=Quantization(0.5, -20)), "total")
    network.add_output(network.add(ADD, total, x, quantization=Quantization(1)), "y")
    model = armnnpy.load(network, carry=True)
    assert [model.run(np.int8([3]))[0].item() for _ in range(3)] == [3, 6, 9]


def test_input_shapes_give_the_state_its_shape():
    network = Network()
    total, x = (network.add_input(TensorInfo((-1, 2)), name) for name in ("total", "x"))
    network.add_output(network.add(ADD, total, x), "total")
    network.add_output(network.add(MUL, total, x), "y")
    model = armnnpy.load(network, carry=True, input_shapes={"total": (3, 2), "x": (3, 2)})
    x = np.arange(6, dtype="float32").reshape(3, 2)
    model.run(x)
    np.testing.assert_array_equal(model.run(x)[0], x * x)


@pytest.mark.parametrize(
    ("carry", "message"),
    [
        ({"cash": "cache"}, "cash"),
        ({"cache": "cash"}, "cash"),
        ({"rows": "cache"}, "cannot feed"),
        (["cache"], "carry must be"),
        ("cache", "carry must be"),
    ],
)
def test_wrong_pairs_are_refused(carry, message):
    with pytest.raises(InvalidArgumentError, match=message):
        armnnpy.load(writer(1), carry=carry)


def test_carrying_nothing_is_refused():
    network = Network()
    x = network.add_input(TensorInfo((2,)), "x")
    network.add_output(network.add(ADD, x, x), "y")
    with pytest.raises(InvalidArgumentError, match="Name the pairs"):
        armnnpy.load(network, carry=True)


def test_a_published_model_carries_its_state(rng, shared):
    path = shared / "models" / "dtln_2_hybrid.tflite"
    by_hand = armnnpy.load(path)
    [given], [made] = ([each for each in ends if len(each.shape) == 4] for ends in (by_hand.inputs, by_hand.outputs))
    carried = armnnpy.load(path, carry={given.name: made.name})
    assert len(carried.metadata.inputs) == len(carried.metadata.outputs) == 1
    state = np.zeros(given.shape, "float32")
    for _ in range(3):
        frame = {carried.inputs[0].name: rng.normal(size=carried.inputs[0].shape).astype("float32")}
        results = dict(zip([each.name for each in by_hand.outputs], by_hand.run({given.name: state, **frame})))
        state = results.pop(made.name)
        assert_same(carried.run(frame), list(results.values()))
