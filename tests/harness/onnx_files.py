"""Small ONNX models, ONNX Runtime as their oracle, and the standard's own tests."""

import functools
import warnings

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

import armnnpy
from harness.compare import assert_same

_TYPES = {
    getattr(onnx.TensorProto, n) for n in ("FLOAT", "FLOAT16", "UINT8", "INT8", "INT16", "INT32", "INT64", "BOOL")
}
_TRAINING = ("test_sce", "test_nllloss", "test_training", "test_bernoulli")


def model_of(text, opset=20, functions="", **weights):
    """The bytes of a model, from a graph's signature and body in ONNX's text syntax."""
    imports = f'["": {opset}, "com.microsoft": 1, "local": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> graph {text} {functions}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model.SerializeToString()


def expected_of(data, arrays, optimizes=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(data, options)
    return session.run(None, {each.name: array for each, array in zip(session.get_inputs(), arrays)})


def check_onnx(data, *runs, backends=("CpuRef", "CpuAcc")):
    """Compares each backend with ONNX Runtime on each list of inputs. Returns the last backend's model."""
    for backend in backends:
        model = armnnpy.load(data, list(dict.fromkeys([backend, "CpuRef"])))
        for arrays in runs:
            assert_same(model.run(*arrays), expected_of(data, arrays), who=backend)
    return model


@functools.cache
def standard_cases():
    """The tests that the onnx package generates, for inference on tensors of armnnpy's types."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    return [case for case in cases if _is_plain(case.model.graph) and not case.name.startswith(_TRAINING)]


def _is_plain(graph):
    has_tensors = all(each.type.tensor_type.elem_type in _TYPES for each in (*graph.input, *graph.output))
    return has_tensors and all(node.domain in ("", "ai.onnx") for node in graph.node)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
