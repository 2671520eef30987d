"""A bad file is refused with its cause, and an odd but valid one runs."""

import functools
import gzip
import io
import os
import tarfile
import zipfile

import numpy as np
import pytest
from harness import ModelWriter, single_operator
from harness.writer import pack, table

import armnnpy


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.tflite", data)
    return file.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("model.tflite")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"", "empty"),
        (lambda data: data[:6], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: data[:-100], "truncated"),
        (lambda _: b"\n\n<!DOCTYPE html><html>", "web page"),
        (lambda _: b'{"error": "Not found"}', "JSON"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (lambda _: b"\x08\x07\x12\x07pytorch\x1a\x052.1.0:", "truncated"),
        (lambda _: b"\x89HDF\r\n\x1a\n" + bytes(50), "Keras"),
        (lambda _: b"\x89PNG\r\n\x1a\n" + bytes(50), "picture"),
        (zipped, "zip archive"),
        (tarred, "tar archive"),
        (gzip.compress, "gzip archive"),
        (lambda data: bytes(len(data)), "TFL3"),
    ],
)
def test_a_file_that_is_no_model_is_called_what_it_is(digits, tmp_path, spoil, cause):
    path = tmp_path / "model.tflite"
    path.write_bytes(spoil(digits.read_bytes()))
    for source in (path, path.read_bytes()):
        with pytest.raises(armnnpy.ParseError) as raised:
            armnnpy.load(source)
        assert cause in str(raised.value).removeprefix(str(path))


def test_an_endless_stream_is_refused_at_its_start():
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb", buffering=0) as still_open:
        still_open.write(bytes(16384))
        with pytest.raises(armnnpy.ParseError, match="TFL3"):
            armnnpy.load(f"/dev/fd/{reader}")


def convolution(rng, dtype="int8", **options):
    w = ModelWriter(rng)
    x = w.input((1, 6, 6, 4), dtype)
    options = {"strideH": 1, "strideW": 1} | options
    w.output(w.op("CONV_2D", [x, *w.parameters(x, (8, 3, 3, 4))], w.like(x, (1, 6, 6, 8)), "Conv2DOptions", **options))
    return w


@pytest.mark.parametrize(
    ("owner", "field", "value", "cause"),
    [
        ("model", "version", 4, "schema version is 4"),
        ("model", "subgraphs", [], "subgraph 0 is used, but there are 0"),
        ("operator", "opcodeIndex", 5, "code 5 of 1"),
        ("operator", "inputs", [0, 1, 99], "tensor 99 is used, but there are 4"),
        ("operator", "inputs", [3, 1, 2], "a cycle"),
        ("operator", "inputs", [0], "it takes the inputs"),
        ("operator", "outputs", [0], "written twice"),
        ("options", "strideW", 0, "at least 1"),
        ("options", "dilationHFactor", -1, "at least 1"),
        ("options", "dilationHFactor", 2**30, "over the limit"),
        ("options", "padding", 7, "neither SAME nor VALID"),
        ("input", "shape", [1, -6, 6, 4], "negative size"),
        ("input", "shape", [1, 6, 6, 3], "do not fit 3 channels"),
        ("input", "shape", [1] * 9, "rank = 9"),
        ("input", "quantization", table("QuantizationParameters", scale=[np.nan]), "finite"),
        ("input", "quantization", table("QuantizationParameters", scale=[1.0], zeroPoint=[300]), "outside the range"),
        ("weights", "buffer", 9, "buffer 9 of 3"),
        ("weights", "shape", [8, 3, 3, 5], "its buffer has 288 bytes"),
        ("weights", "shape", [4, 3, 3, 4], "8 scales"),
    ],
)
def test_a_wrong_field_is_named(rng, owner, field, value, cause):
    model = convolution(rng).tree()
    (operator,), tensors = model.subgraphs[0].operators, model.subgraphs[0].tensors
    owners = {"model": model, "operator": operator, "options": operator.builtinOptions}
    setattr((owners | {"input": tensors[0], "weights": tensors[1]})[owner], field, value)
    with pytest.raises(armnnpy.ArmnnError, match=cause):
        armnnpy.load(pack(model))


def test_tables_that_share_their_data_cannot_unfold_without_end(rng):
    w = ModelWriter(rng)
    for _ in range(100):
        w.input((1,))
    shared = table("Tensor", shape=[1], name="n" * 100_000)
    shared.Pack = functools.cache(shared.Pack)  # it is written once
    w.table.tensors = [shared] * 100
    source = w.finish(0)
    assert len(source) < 110_000
    with pytest.raises(armnnpy.ParseError, match="over and over"):
        armnnpy.load(source)


def test_a_variable_starts_at_each_channel_s_own_zero(rng):
    w = ModelWriter(rng)
    variable = w.variable((2, 3), "int8", [0.5, 0.25], zero=[3, -7])
    assert not armnnpy.load(single_operator(w, "DEQUANTIZE", [variable], w.tensor((2, 3))), "CpuRef").run()[0].any()


def test_minus_one_in_an_input_s_shape_is_an_open_size(rng):
    w = ModelWriter(rng)
    model = armnnpy.load(single_operator(w, "NEG", [w.input((-1, 3))], w.tensor((-1, 3))), "CpuRef")
    assert (model.inputs[0].shape, model.inputs[0].dynamic_axes) == ((1, 3), (0,))
    assert model.run(np.ones((2, 3), "float32"))[0].tolist() == [[-1] * 3] * 2


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_stride_far_beyond_the_input_takes_one_step(check, rng, dtype):
    huge, plain = (convolution(np.random.default_rng(0), dtype, strideH=stride).finish() for stride in (2**31 - 1, 6))
    inputs = check.random_inputs(armnnpy.load(plain, "CpuRef"))
    np.testing.assert_array_equal(check(huge, inputs, litert=False), check(plain, inputs))


@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_a_window_far_beyond_the_input_pools_all_of_it(check, rng, name):
    w, x = ModelWriter(rng), rng.random((1, 5, 4, 3), "float32")
    options = {"strideH": 2, "strideW": 1, "filterHeight": 2**30, "filterWidth": 2**30}
    model = single_operator(w, name, [w.input(x.shape)], w.tensor(()), "Pool2DOptions", **options)
    whole = (np.max if name == "MAX_POOL_2D" else np.mean)(x, (1, 2))
    np.testing.assert_allclose(check(model, [x], litert=False)[0], np.broadcast_to(whole, (1, 3, 4, 3)), rtol=1e-6)


def test_names_reach_neither_source_nor_paths(check, rng, tmp_path, monkeypatch):
    """The name would break a build if it were in the source, and would show in the cache if it were in a path."""
    name, cache = '../odd "name" */ #error {0} %s \\\n@x', tmp_path / "inner" / "cache"
    w = convolution(rng)
    for each in (w.table, *w.table.tensors):
        each.name = name
    monkeypatch.setenv("ARMNNPY_CACHE_DIR", str(cache))
    check(w.finish())
    assert all(path.parent == cache and "odd" not in path.name for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.backend("CpuAcc")
def test_mutations_give_a_result_or_an_armnn_error(isolated, digits):
    assert "200 trials, 0 faults" in isolated("-m", "stress.mutations", digits, "--count", 200)


@pytest.mark.backend("CpuAcc")
def test_mutations_of_published_models(isolated, shared):
    models = [shared / "models" / f"{name}_int8.tflite" for name in ("hello_world", "micro_speech", "mnist_lstm")]
    assert "400 trials, 0 faults" in isolated("-m", "stress.mutations", shared / "cases", *models, "--count", 400)


def test_the_supervisor_notices_exceptions_exits_and_hangs(isolated):
    script = """if True:
        import itertools, os
        from stress.supervisor import supervise
        trials = [lambda: 1 / 0, lambda: os._exit(3), lambda: all(itertools.repeat(1)), lambda: "fine"]
        print(dict(supervise(lambda number: trials[number](), range(4), 0.2)))"""
    printed = isolated("-c", script)
    assert all(part in printed for part in ("ZeroDivisionError", "status 3", "a hang", "{'FAULT': 3, 'fine': 1}"))
