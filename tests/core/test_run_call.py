"""The run call's other forms: names, foreign arrays, `out=`, `outputs=` and futures, and the advice in its refusals."""

import array
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same, random_array
from PIL import Image

import armnnpy
from armnnpy import Binding, ElementwiseBinaryDescriptor, InvalidArgumentError, Network, Quantization, TensorInfo
from armnnpy.runtime.arguments import accept

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"
X = np.arange(6, dtype="float32").reshape(2, 3)


def difference(shape=(2, 3)):
    """It gives `a - b`, then `a`."""
    network = Network()
    a, b = (network.add_input(TensorInfo(shape), name) for name in ("a", "in/b:0"))
    network.add_output(network.add(ElementwiseBinaryDescriptor("sub"), a, b))
    network.add_output(a)
    return network


def running_total():
    network, total = Network(), armnnpy.Variable("total", TensorInfo((1,)))
    before = network.add(armnnpy.ReadVariableDescriptor(total))
    after = network.add(ElementwiseBinaryDescriptor("add"), before, network.add_input(TensorInfo((1,))))
    network.add(armnnpy.AssignVariableDescriptor(total), after)
    network.add_output(after)
    return network


class Dlpack:
    """Another library's array, which speaks only DLPack."""

    def __init__(self, values):
        self._values = values

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._values.__dlpack_device__()


class NeedsGradient:
    requires_grad = True


def test_inputs_go_by_name_without_a_signature():
    model = armnnpy.load(difference(), "ref")
    for results in (model.run({"in/b:0": X, "a": 3 * X}), model.run(3 * X, **{"in/b:0": X})):
        assert_same(results, [2 * X, 3 * X])
    for arrays, named, message in [
        ([X], {"a": X}, "'a' is given twice"),
        ([X, X], {"a": X}, "'a' is given twice"),
        ([], {"a": X}, "also needs 'in/b:0'"),
        ([X], {"b:0": X}, "Did you mean 'in/b:0'"),
        ([X, {"a": X}], {}, "pass the dict as the only argument"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            model.run(*arrays, **named)


def test_dlpack_and_buffer_objects_are_not_copied():
    binding, flat = Binding("x", X.shape, X.dtype, None), array.array("f", X.ravel())
    for value, memory in ((Dlpack(X), X), (memoryview(X), X), (flat, np.frombuffer(flat, "float32"))):
        taken = accept(binding, value)
        assert np.shares_memory(taken, memory)
        assert_same([taken], [X])
    assert accept(Binding("x", (1, 2), np.dtype("uint8"), None), b"\1\xff").tolist() == [[1, 255]]


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("shape", [(2, 3), (100, 101)])
def test_out_is_filled_and_returned_however_it_lies_in_memory(backend, shape, require, rng):
    require(backend)
    model = armnnpy.load(difference(shape), backend)
    a, b = random_array(rng, (2, *shape), "float32")
    unaligned = np.frombuffer(bytearray(a.nbytes + 1), "float32", offset=1).reshape(shape)
    for first in (np.empty_like(a), np.empty_like(a, order="F"), unaligned):
        out = [first, np.empty_like(a)]
        assert all(given is returned for given, returned in zip(out, model.run(a, b, out=out), strict=True))
        model.run(b, a)  # a later run must leave them alone
        assert_same(out, [a - b, a])
    foreign = Dlpack if np.from_dlpack(a).flags.writeable else memoryview  # older numpy only reads through DLPack
    model.run(a, b, out=[foreign(out[1]), memoryview(out[0])])
    assert_same(out, [a, a - b])
    inputs = [a.copy(), b.copy()]
    assert_same(model.run(*inputs, out=inputs), [a - b, a])


def test_out_works_while_profiling_and_at_new_shapes():
    model, out = armnnpy.load(difference((-1, 3)), profile=True), [np.empty_like(X), np.empty_like(X)]
    assert_same(model.run(3 * X, X, out=out), [2 * X, 3 * X])
    assert len(model.profiler.report().run_times) == 1


def test_a_wrong_out_is_refused_before_the_state_moves():
    model, one = armnnpy.load(running_total()), np.ones(1, "float32")
    for out, message in [
        (one, "must be a list"),
        ([np.empty(2, "float32")], r"must be float32\[1\]"),
        ([np.empty(1)], "not float64"),
        ([np.frombuffer(bytes(4), "float32")], "read-only"),
        ([[0.0]], "not list"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            model.run(one, out=out)
    assert model.run(one)[0] == 1
    with pytest.raises(InvalidArgumentError, match="overlaps"):
        armnnpy.load(difference()).run(X, X, out=[np.empty_like(X)] * 2)


def test_outputs_names_inner_tensors_and_drops_what_they_do_not_need(rng):
    network, x = armnnpy.parse(DIGITS), random_array(rng, (1, 28, 28, 1), "int8")
    inner = network.layers[0].outputs[0]
    network.add_output(inner)
    scores, features = armnnpy.load(network, "ref").run(x)
    both = armnnpy.load(DIGITS, outputs=[inner.name, "scores"])
    for model in (both, pickle.loads(pickle.dumps(both))):
        assert_same(model.run(x), [features, scores])
        assert list(model.signatures["serving_default"](image=x)) == [inner.name, "scores"]
    assert both.metadata.outputs == (armnnpy.TensorMetadata(), *armnnpy.load(DIGITS).metadata.outputs)
    assert len(armnnpy.load(DIGITS, outputs=[inner.name]).placement) == 1
    for names, message in ((["score"], "Did you mean 'scores'"), ("scores", "must be a list"), ([], "must be a list")):
        with pytest.raises(InvalidArgumentError, match=message):
            armnnpy.load(DIGITS, outputs=names)


def test_futures_keep_their_order_and_carry_errors():
    with armnnpy.load(running_total()) as model:
        futures = [model.run_async([float(step)]) for step in range(1, 6)]
        wrong = model.run_async(X)
    assert [future.result(0)[0].item() for future in futures] == [1, 3, 6, 10, 15]
    assert isinstance(wrong.exception(0), InvalidArgumentError)
    assert not any(thread.name.startswith("armnnpy-run") for thread in threading.enumerate())
    with pytest.raises(armnnpy.ExecutionError, match="closed"):
        model.run_async([1.0])


def test_a_binding_quantizes_and_dequantizes():
    binding = Binding("x", (5,), np.dtype("int8"), Quantization(0.5, 3))
    assert binding.quantize([-1000, -0.25, 0.25, 1, np.inf]).tolist() == [-128, 2, 4, 5, 127]
    assert binding.dequantize(np.array([-128, 3, 127], "int8")).tolist() == [-65.5, 0, 62]
    wide = Binding("ids", (2,), np.dtype("int32"), None)
    assert wide.quantize([2**24 + 1, 1e20]).tolist() == [2**24 + 1, 2**31 - 1]
    with pytest.raises(InvalidArgumentError, match="NaN"):
        binding.quantize([np.nan])


@pytest.mark.parametrize(
    ("dtype", "quantization", "value", "advice"),
    [
        ("int8", Quantization(1, -1), np.full((1, 4, 6, 3), 200, "uint8"), "read_input"),
        ("int8", Quantization(1, -1), np.full((1, 4, 6, 3), 20, "uint8"), "read_input"),
        ("int8", Quantization(1, -1), np.zeros((1, 4, 6, 3), "float32"), r"\.quantize"),
        ("int8", None, np.full((1, 4, 6, 3), 20, "uint8"), "read_input"),
        ("int32", None, np.full((1, 4, 6, 3), 2**40), "may change its values"),
        ("float16", None, np.full((1, 4, 6, 3), 1e6), "may change its values"),
        ("int8", None, bytes(72), "frombuffer"),
        ("float32", None, bytes(288), "frombuffer"),
        ("float32", None, Image.new("RGB", (6, 4)), "read_input"),
        ("float32", None, np.zeros((1, 3, 4, 6), "float32"), "transpose"),
        ("float32", None, NeedsGradient(), r"\.detach\(\)"),
        ("float32", None, "cat.jpg", "from a file"),
    ],
)
def test_advice_never_leads_to_a_wrong_answer(dtype, quantization, value, advice):
    with pytest.raises(InvalidArgumentError, match=advice) as refusal:
        accept(Binding("x", (1, 4, 6, 3), np.dtype(dtype), quantization), value)
    assert "astype" not in str(refusal.value)
    assert "Reshape it" not in str(refusal.value)
