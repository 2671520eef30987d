"""The forms that exporters give a file, and the files that cannot run."""

import numpy as np
import pytest
from harness import TYPES, ModelWriter, assert_same, single_operator
from harness.writer import pack

import armnnpy


def classifier(rng, dtype="float32"):
    w = ModelWriter(rng)
    x = w.input((1, 6, 5, 3), dtype)
    y = w.op("CONV_2D", [x, *w.parameters(x, (4, 3, 3, 3))], w.like(x, ()), "Conv2DOptions", strideH=1, strideW=1)
    y = w.op("MEAN", [y, w.constant([1, 2], "int32")], w.like(x, ()), "ReducerOptions")
    w.output(w.op("FULLY_CONNECTED", [y, *w.parameters(y, (5, 4))], w.like(x, ()), "FullyConnectedOptions"))
    return w


def with_buffers_outside(tree, alignment):
    """The form of files over 2 GB: each buffer is an offset and a size, and its bytes follow the flatbuffer."""
    moved = [(buffer, buffer.data.tobytes()) for buffer in tree.buffers if buffer.data is not None]
    for buffer, data in moved:
        buffer.data, buffer.offset, buffer.size = None, 2, len(data)
    start, tail = len(pack(tree)), b""
    for buffer, data in moved:
        tail += bytes(1 + -(start + len(tail) + 1) % alignment)
        buffer.offset = start + len(tail)
        tail += data
    return pack(tree) + tail


@pytest.mark.parametrize("dtype", TYPES)
def test_buffers_outside_the_flatbuffer(check, rng, tmp_path, dtype):
    w = classifier(rng, dtype)
    inside = armnnpy.load(w.finish(), "CpuRef")
    arrays, path = check.random_inputs(inside), tmp_path / "outside.tflite"
    path.write_bytes(with_buffers_outside(w.tree(), 16))
    assert_same(check(path.read_bytes(), arrays), inside.run(*arrays))
    assert_same(armnnpy.load(path).run(*arrays), inside.run(*arrays))


def test_outside_buffers_need_no_alignment(check, rng):
    w = classifier(rng)
    inside = armnnpy.load(w.finish(), "CpuRef")
    arrays = check.random_inputs(inside)
    assert_same(check(with_buffers_outside(w.tree(), 1), arrays, litert=False), inside.run(*arrays))


def test_a_buffer_beyond_the_end_is_refused(rng):
    with pytest.raises(armnnpy.ParseError, match="truncated"):
        armnnpy.load(with_buffers_outside(classifier(rng).tree(), 16)[:-1])


@pytest.mark.parametrize("empty_field", ["builtinCode", "deprecatedBuiltinCode"])
def test_operator_codes_in_only_one_field(check, rng, empty_field):
    tree = classifier(rng).tree()
    for code in tree.operatorCodes:
        setattr(code, empty_field, 0)
    check(pack(tree))


@pytest.mark.parametrize("narrow_field", [127, 0])
@pytest.mark.parametrize("name", ["GELU", "SIGN", "RELU_0_TO_1"])
def test_operator_codes_above_127(check, rng, name, narrow_field):
    w = ModelWriter(rng)
    w.output(w.op(name, [w.input((3, 7))], w.tensor(()), "GeluOptions" if name == "GELU" else None))
    tree = w.tree()
    assert tree.operatorCodes[0].builtinCode > 127
    tree.operatorCodes[0].deprecatedBuiltinCode = narrow_field
    check(pack(tree))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("FlexErf", "without SELECT_TF_OPS"),
        ("edgetpu-custom-op", "before edgetpu_compiler"),
        ("ethos-u", "before Vela"),
        ("NobodyRegisteredThis", "register_operator"),
        ("CONCAT_EMBEDDINGS", "armnnpy operators"),
    ],
)
def test_what_cannot_run_says_how_to_export_again(rng, name, remedy):
    w = ModelWriter(rng)
    with pytest.raises(armnnpy.UnsupportedError, match=f"{name}.*{remedy}"):
        armnnpy.load(single_operator(w, name, [w.input((2,))], w.tensor((2,))))


def test_every_missing_operator_is_named_at_once(rng):
    w = ModelWriter(rng)
    x, inner = w.input((2,)), w.subgraph()
    inner.output(inner.op("FlexSin", [inner.input((2,))], inner.tensor((2,))))
    with pytest.raises(armnnpy.UnsupportedError, match="'FlexErf', 'FlexSin'"):
        armnnpy.load(single_operator(w, "FlexErf", [x], w.tensor((2,))))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_tensor_can_also_be_an_output(check, rng, dtype):
    """No fusion, view or reuse of memory may change an output that a later layer reads."""
    for case in range(4):
        w = ModelWriter(rng)
        x = w.input((1, 6, 7, 4), dtype)
        padded = w.op("PAD", [x, w.constant([[0, 0], [1, 1], [1, 1], [0, 0]], "int32")], w.like(x, ()))
        inputs, strides = [padded, *w.parameters(x, (4, 3, 3, 4))], {"strideH": 1, "strideW": 1}
        y = w.op("CONV_2D", inputs, w.like(x), "Conv2DOptions", padding=1, **strides)
        positive = w.op("RELU", [y], w.like(x))
        total = w.op("ADD", [positive, x], w.like(x), "AddOptions")
        flat = w.op("RESHAPE", [total, w.constant([-1], "int32")], w.like(x, ()))
        inner = [x, padded, y, positive, total]
        check(w.finish(*rng.permutation(inner)[: 5 if case == 0 else 2].tolist(), flat))


def test_outputs_that_are_inputs_constants_or_repeated(check, rng):
    w = ModelWriter(rng)
    x, _ = w.input((2, 3)), w.input((4,), "int32")
    y = w.op("RELU", [x], w.like(x))
    source = w.finish(x, w.constant([1, 2, 3], "int32"), y, y)
    check(source)
    for backend in ["CpuRef", *check.backends]:
        model = armnnpy.load(source, [backend, "CpuRef"])
        arrays = check.random_inputs(model)
        first, second = model.run(*arrays), model.run(*arrays)
        held = [*arrays, *first, *second]
        assert not any(np.shares_memory(a, b) for index, a in enumerate(held) for b in held[:index])
        assert all(array.flags.writeable for array in first)
