"""ONNX files as users meet them: with external data, damaged, or needing what armnnpy lacks."""

import importlib.util
import pickle

import numpy as np
import onnx
import pytest
from harness.onnx_files import model_of
from stress.mutations import exercise
from stress.onnx_mutator import OnnxMutator

import armnnpy
from armnnpy import tools
from armnnpy.compat import pyarmnn as ann

WEIGHTS, X = np.arange(12, dtype="float32").reshape(3, 4), np.float32([[1, -2, 3]])
DENSE = model_of("(float[1, 3] x) => (float[1, 4] y) { h = MatMul(x, w)  y = Relu(h) }", w=WEIGHTS)


def with_external_data(folder, **entries):
    model = onnx.load_from_string(DENSE)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_and_a_pickle_needs_no_file(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8) + WEIGHTS.tobytes())
    path = with_external_data(tmp_path, location="weights", offset=8, length=48)
    stored = pickle.dumps(armnnpy.load(path, "CpuRef"))
    (tmp_path / "weights").unlink()
    np.testing.assert_array_equal(pickle.loads(stored).run(X)[0], X @ WEIGHTS)
    with pytest.raises(armnnpy.UnsupportedError, match="by its path"):
        armnnpy.load(path.read_bytes())


def test_external_data_never_leaves_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "outside"
    folder.mkdir()
    outside.write_bytes(WEIGHTS.tobytes())
    (folder / "link").symlink_to(outside)
    for location in ("../outside", outside, "link"):
        with pytest.raises(armnnpy.ParseError, match="outside the model's folder"):
            armnnpy.parse(with_external_data(folder, location=location))
    (folder / "short").write_bytes(bytes(47))
    for location, cause in (("absent", "not beside it"), ("", "not beside it"), ("short", "ends before")):
        with pytest.raises(armnnpy.ParseError, match=cause):
            armnnpy.parse(with_external_data(folder, location=location))


def test_every_missing_operator_is_named_in_one_error():
    graph = """(float[2, 2] x, bool c) => (float[] y) { a = com.microsoft.Mystery(x)
        y = If(c) <then_branch = t() => (float[] d) { d = Det(a) },
                   else_branch = e() => (float[] n) { n = Neg(a) }> }"""
    expected = r"Det \(ai.onnx, opset 20\), Mystery \(com.microsoft, opset 1\)"
    with pytest.raises(armnnpy.UnsupportedError, match=expected):
        armnnpy.parse(model_of(graph))


@pytest.mark.parametrize(
    ("node", "opset", "error", "cause"),
    [
        ("y = Add(x, z)", 20, armnnpy.ParseError, "'z' is used before"),
        ("y = Relu<slope=2.0>(x)", 20, armnnpy.ParseError, "Relu.*'slope'"),
        ("y = Not(x)", 20, armnnpy.ParseError, "cannot be float32"),
        ("y = IsNaN(x)", 20, armnnpy.ParseError, "declared as float32"),
        ("y = Cast<to=16>(x)", 20, armnnpy.UnsupportedError, r"Cast \(ai.onnx, opset 20\).*bfloat16"),
        ("y = Add(x, x)", 6, armnnpy.UnsupportedError, "opset 6"),
        ("y = Relu(x)", 999, armnnpy.UnsupportedError, "opset 999"),
    ],
)
def test_a_bad_node_is_explained(node, opset, error, cause):
    with pytest.raises(error, match=cause):
        armnnpy.parse(model_of(f"(float[2] x) => (float[2] y) {{ {node} }}", opset))


def test_limits_apply():
    function = '<domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) }'
    with pytest.raises(armnnpy.LimitError, match="nesting"):
        armnnpy.parse(model_of("(float[2] x) => (float[2] y) { y = local.Again(x) }", functions=function))
    with pytest.raises(armnnpy.LimitError, match="tensor_bytes"):
        armnnpy.load(model_of("() => (float[] y) { y = ConstantOfShape(s) }", s=np.int64([1 << 20, 1 << 20])))
    for limit, most in (("layers", 2), ("total_bytes", 47)):
        with pytest.raises(armnnpy.LimitError, match=limit):
            armnnpy.parse(DENSE, armnnpy.Limits(**{limit: most}))


def test_without_the_package_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(armnnpy.UnsupportedError, match=r"armnnpy\[onnx\]"):
        armnnpy.parse(DENSE)


def test_damaged_files_run_or_are_refused(rng):
    graph = """(float[1, 2, 5, 5] x) => (float[] y) { a = Conv<pads=[1, 1, 1, 1], strides=[2, 1]>(x, w)
        b = AveragePool<kernel_shape=[2, 2], ceil_mode=1>(a)  c = Resize<mode="linear">(b, "", s)
        d = Reshape(c, shape)  y = Gather<axis=1>(d, shape) }"""
    weights = {"w": np.ones((3, 2, 3, 3), "float32"), "s": np.float32([1, 1, 2, 2]), "shape": np.int64([0, -1])}
    mutator = OnnxMutator(model_of(graph, **weights))
    outcomes = {exercise(mutator.mutate(rng), ["CpuRef"], rng) for _ in range(300)}
    assert {"ran", "ParseError", "UnsupportedError"} <= outcomes


def test_onnx_runtime_is_the_peer_of_compare_and_bench():
    comparison = tools.compare(DENSE, "CpuRef,OnnxRuntime", inputs=[X])
    assert [each.tensor for each in comparison.layers] == ["h", "y"] and comparison.first_difference is None
    timings = tools.bench(DENSE, "CpuRef,OnnxRuntime", threads=1, seconds=0).timings
    assert [each.engine for each in timings if each.runs] == ["CpuRef", "OnnxRuntime"]
    with pytest.raises(armnnpy.InvalidArgumentError, match="Name OnnxRuntime"):
        tools.compare(DENSE, "CpuRef,LiteRT")


def test_pyarmnn_parser(tmp_path):
    (tmp_path / "model.onnx").write_bytes(DENSE)
    parser, runtime = ann.IOnnxParser(), ann.IRuntime(ann.CreationOptions())
    network = parser.CreateNetworkFromBinaryFile(str(tmp_path / "model.onnx"))
    optimized, _ = ann.Optimize(network, [ann.BackendId("CpuAcc")], runtime.GetDeviceSpec(), ann.OptimizerOptions())
    inputs = ann.make_input_tensors([parser.GetNetworkInputBindingInfo("x")], [X])
    outputs = ann.make_output_tensors([parser.GetNetworkOutputBindingInfo("y")])
    runtime.EnqueueWorkload(runtime.LoadNetwork(optimized)[0], inputs, outputs)
    np.testing.assert_array_equal(ann.workload_tensors_to_ndarray(outputs)[0], X @ WEIGHTS)
