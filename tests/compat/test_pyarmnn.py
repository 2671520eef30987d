import copy
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ModelWriter

import armnnpy
import armnnpy.compat.pyarmnn as ann

DEBIAN_PYTHON = "/usr/bin/python3"
DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"


@pytest.fixture
def debian(require):
    """Runs a program on Debian's PyArmNN, and gives what it printed."""

    def run(program, *arguments):
        command = [DEBIAN_PYTHON, "-I", "-c", program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout

    require(Path("/usr/lib/python3/dist-packages/pyarmnn").is_dir(), "python3-pyarmnn is not installed")
    return run


def ours(program, capsys):
    exec(program.replace("import pyarmnn as ann", "import armnnpy.compat.pyarmnn as ann"), {})
    return capsys.readouterr().out


def test_layers_built_by_hand_give_the_originals_results(debian, capsys):
    program = (Path(__file__).parent / "programs" / "pyarmnn_layers.py").read_text()
    expected, got = json.loads(debian(program)), json.loads(ours(program, capsys))
    assert list(got) == list(expected)
    for title, outputs in expected.items():
        for a, b in zip(got[title], outputs, strict=True):
            assert (np.shape(a), np.asarray(a).dtype) == (np.shape(b), np.asarray(b).dtype), title
            np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5, err_msg=title)


def test_a_parsed_model_prints_what_the_original_prints(debian, rng, tmp_path, capsys, monkeypatch):
    writer, path = ModelWriter(rng), tmp_path / "model.tflite"
    writer.tensor((1,))
    x = writer.input((1, 12), "uint8")
    y = writer.op(
        "FULLY_CONNECTED", [x, *writer.parameters(x, (9, 12))], writer.like(x, (1, 9)), "FullyConnectedOptions"
    )
    path.write_bytes(writer.finish(y))
    program = (DIGITS.parent / "pyarmnn_program.py").read_text()
    monkeypatch.setattr("sys.argv", ["program", str(path)])
    printed = ours(program, capsys)
    assert printed.startswith("Input 256 TensorShape{Shape(1, 12)")
    assert printed == debian(program.replace("armnnpy.compat.pyarmnn", "pyarmnn"), str(path))


HELPERS = """
import numpy as np
import pyarmnn as ann

shape = ann.TensorShape((2, 3))
info = ann.TensorInfo(shape, ann.DataType_QAsymmU8, 0.1, 3)
print(shape, list(shape), info.GetNumBytes(), info.GetQuantizationScale(), info.IsTypeSpaceMatch(ann.TensorInfo(info)))
print(ann.Tensor(info), ann.Tensor(), ann.ConstTensor(info, np.zeros((3, 2), "uint8")).get_memory_area().shape)
print([ann.quantize(value, 0.5, 1, "int8") for value in (1.25, -1.25, 0.2, 1e3)], ann.dequantize(7, 0.1, 3, "uint8"))
strided = ann.StridedSliceDescriptor([-1, 5], [0, -9], [1, -1])
print([(strided.GetStartForAxis(shape, axis), strided.GetStopForAxis(shape, axis, 0)) for axis in (0, 1)])
print(ann.PermutationVector((1, 2, 0)).IsInverse(ann.PermutationVector((2, 0, 1))))
print(ann.MeanDescriptor([1], True) == ann.MeanDescriptor([1], True), ann.Pooling2dDescriptor().m_PaddingMethod)
network = ann.INetwork()
print(network.AddMeanLayer(meanDescriptor=ann.MeanDescriptor(), name="by keyword").GetName())
runtime = ann.IRuntime(ann.CreationOptions())
for mistake in (
    lambda: ann.TensorShape([1]),
    lambda: ann.TensorShape(()),
    lambda: shape[2],
    lambda: ann.ConstTensor(info, np.zeros(6, "int8")),
    lambda: ann.ConstTensor(info, np.zeros(5, "uint8")),
    lambda: ann.ConstTensor(info, np.zeros(12, "uint8")[::2]),
    lambda: ann.dequantize(300, 1.0, 0, "uint8"),
    lambda: ann.ITfLiteParser().CreateNetworkFromBinaryFile("absent.tflite"),
    lambda: ann.Optimize(ann.INetwork(), ["CpuRef"], runtime.GetDeviceSpec()),
    lambda: ann.Optimize(ann.INetwork(), [ann.BackendId("Nothing")], runtime.GetDeviceSpec()),
    lambda: runtime.UnloadNetwork(3),
    lambda: ann.ICaffeParser(),
    lambda: shape.__setitem__(0, -1),
    lambda: network.AddActivationLayer(ann.MeanDescriptor()),
    lambda: network.AddConvolution2dLayer(ann.Convolution2dDescriptor(), np.zeros(6)),
    lambda: network.AddFloorLayer().GetOutputSlot(0).SetTensorInfo(shape),
    lambda: network.AddFloorLayer().GetOutputSlot(0).Connect(3),
    lambda: runtime.LoadNetwork(ann.INetwork()),
):
    try:
        print(mistake())
    except Exception as error:
        print(type(error).__name__)
"""


def test_tensors_helpers_and_exception_types_match_the_original(debian, capsys):
    assert ours(HELPERS, capsys).splitlines() == debian(HELPERS).splitlines()


def info_of(array):
    types = {"float32": ann.DataType_Float32, "int32": ann.DataType_Signed32, "bool": ann.DataType_Boolean}
    return ann.TensorInfo(ann.TensorShape(array.shape), types[array.dtype.name], 0.0, 0, True)


def network_of(add, x, *constants):
    """One layer in 23.08's style, whose other inputs are constant layers. Its output's info is left to inference."""
    network = ann.INetwork()
    layer, source = add(network), network.AddInputLayer(0)
    source.GetOutputSlot(0).SetTensorInfo(info_of(x))
    sources = [source, *(network.AddConstantLayer(ann.ConstTensor(info_of(each), each)) for each in constants)]
    for index, each in enumerate(sources):
        each.GetOutputSlot(0).Connect(layer.GetInputSlot(index))
    layer.GetOutputSlot(0).Connect(network.AddOutputLayer(0).GetInputSlot(0))
    return network


def load(network, backends=("CpuRef",), options=None, properties=None):
    runtime = ann.IRuntime(ann.CreationOptions())
    optimized, _ = ann.Optimize(network, [*map(ann.BackendId, backends)], runtime.GetDeviceSpec(), options)
    return runtime, runtime.LoadNetwork(optimized, properties)[0]


def run(runtime, number, x):
    outputs = ann.make_output_tensors([(0, runtime.GetOutputTensorInfo(number, 0))])
    runtime.EnqueueWorkload(number, ann.make_input_tensors([(0, info_of(x))], [x]), outputs)
    return ann.workload_tensors_to_ndarray(outputs)[0]


X = np.arange(24, dtype="float32").reshape(1, 2, 3, 4)
W = np.arange(8, dtype="float32").reshape(4, 2)
V = X[None]
NEWER_LAYERS = {
    "FullyConnected": (ann.FullyConnectedDescriptor(True), [X, W, W[0]], X.reshape(6, 4) @ W + W[0]),
    "Convolution2d": (ann.Convolution2dDescriptor(), [X, np.ones((1, 2, 1, 1), "f")], X.sum(1, keepdims=True)),
    "DepthwiseConvolution2d": (ann.DepthwiseConvolution2dDescriptor(), [X, W[1:2][None, None]], X * [[[2]], [[3]]]),
    "Convolution3d": (ann.Convolution3dDescriptor(), [V, W[None, None, None]], V @ W),
    "Pooling3d": (ann.Pooling3dDescriptor(), [V], V.max((2, 3, 4), keepdims=True)),
    "BatchMatMul": (ann.BatchMatMulDescriptor(False, True), [X, W.T.copy()], X @ W),
    "ElementwiseBinary": (ann.ElementwiseBinaryDescriptor(ann.BinaryOperation_SqDiff), [X, -X], 4 * X * X),
    "Comparison": (ann.ComparisonDescriptor(ann.ComparisonOperation_LessOrEqual), [X, X * 0 + 5], X <= 5),
    "LogicalBinary": (
        ann.LogicalBinaryDescriptor(ann.LogicalBinaryOperation_LogicalOr),
        [X < 2, X > 9],
        (X < 2) | (X > 9),
    ),
    "Reduce": (ann.ReduceDescriptor([1, 3], False, ann.ReduceOperation_Min), [X], X.min((1, 3))),
    "Transpose": (ann.TransposeDescriptor(ann.PermutationVector((0, 3, 1, 2))), [X], X.transpose(0, 3, 1, 2)),
    "ChannelShuffle": (ann.ChannelShuffleDescriptor(2, 3), [X], X[..., [0, 2, 1, 3]]),
    "Tile": (ann.TileDescriptor([1, 2]), [W], np.tile(W, (1, 2))),
    "ReverseV2": (None, [X, np.array([2], "int32")], X[:, :, ::-1]),
    "GatherNd": (None, [W, np.array([[3, 1]], "int32")], [7]),
    "Shape": (None, [X], X.shape),
    "Rank": (None, [X], [4]),
}


@pytest.mark.parametrize("kind", NEWER_LAYERS)
def test_layers_in_the_style_of_23_08(kind):
    descriptor, inputs, expected = NEWER_LAYERS[kind]
    arguments = [descriptor, "name"] if descriptor else ["name"]
    network = network_of(lambda network: getattr(network, f"Add{kind}Layer")(*arguments), *inputs)
    assert run(*load(network), inputs[0]).tolist() == np.asarray(expected).tolist()


def test_a_cast_gives_the_type_of_its_slot():
    def add_cast(network):
        layer = network.AddCastLayer()
        layer.GetOutputSlot(0).SetTensorInfo(info_of(W.astype("int32")))
        return layer

    np.testing.assert_array_equal(run(*load(network_of(add_cast, W)), W + 0.75), W.astype("int32"), strict=True)


def test_the_quantized_lstm_follows_the_float_equations(rng):
    def tensor(values, data_type, scale, offset=0):
        return ann.ConstTensor(ann.TensorInfo(ann.TensorShape(values.shape), data_type, scale, offset), values)

    stored, cell = rng.integers(0, 256, (2, 1, 4), "uint8"), rng.integers(-2048, 2048, (1, 4), "int16")
    (x, hidden), params, sums = stored / 128 - 1, ann.QuantizedLstmInputParams(), {}
    for gate in ("Input", "Forget", "Cell", "Output"):
        weights, bias = rng.integers(0, 256, (2, 4, 4), "uint8"), rng.integers(-9000, 9000, 4, "int32")
        for source, values in zip(("Input", "Recurrent"), weights):
            setattr(params, f"m_{source}To{gate}Weights", tensor(values, ann.DataType_QAsymmU8, 2**-7, 128))
        setattr(params, f"m_{gate}{'Gate' * (gate != 'Cell')}Bias", tensor(bias, ann.DataType_Signed32, 2**-14))
        sums[gate] = x @ (weights[0] / 128 - 1).T + hidden @ (weights[1] / 128 - 1).T + bias * 2**-14
    inputs = [tensor(each, ann.DataType_QAsymmU8, 2**-7, 128) for each in stored]
    inputs.insert(1, tensor(cell, ann.DataType_QSymmS16, 2**-11))
    network = ann.INetwork()
    layer = network.AddQuantizedLstmLayer(params)
    for index, each in enumerate(inputs):
        source = network.AddInputLayer(index).GetOutputSlot(0)
        source.SetTensorInfo(each.GetInfo())
        source.Connect(layer.GetInputSlot(index))
    layer.GetOutputSlot(1).Connect(network.AddOutputLayer(0).GetInputSlot(0))
    (runtime, number), output = load(network), ann.Tensor(inputs[0].GetInfo())
    runtime.EnqueueWorkload(number, list(enumerate(inputs)), [(0, output)])
    opened = {gate: 1 / (1 + np.exp(-total)) for gate, total in sums.items()}
    new_cell = opened["Forget"] * cell / 2048 + opened["Input"] * np.tanh(sums["Cell"])
    np.testing.assert_allclose(output.get_memory_area() / 128 - 1, (opened["Output"] * np.tanh(new_cell))[0], atol=0.02)


def test_mistakes_in_a_network_name_the_layer():
    network = network_of(lambda network: network.AddAdditionLayer("sum"), X)
    with pytest.raises(RuntimeError, match="slot 1 of layer 'sum' is not connected"):
        load(network)
    network = network_of(lambda network: network.AddFloorLayer("floor"), X)
    network._layers[0].GetOutputSlot(0).SetTensorInfo(info_of(W))
    with pytest.raises(RuntimeError, match=r"'floor'.*float32\[1,2,3,4\].*float32\[4,2\]"):
        load(network)
    with pytest.raises(RuntimeError, match="Merge"):
        load(network_of(lambda network: network.AddMergeLayer(), X, X))
    with pytest.raises(AttributeError):
        ann.Convolution2dDescriptor().m_Stride = 2


def test_a_layer_keeps_the_descriptor_and_weights_that_it_was_given():
    descriptor, weights = ann.FullyConnectedDescriptor(), W.copy()
    network = network_of(lambda network: network.AddFullyConnectedLayer(descriptor), X, weights)
    descriptor.m_TransposeWeightMatrix, weights[...] = True, 0
    assert run(*load(network), X).tolist() == (X.reshape(6, 4) @ W).tolist()


def test_a_star_import_does_not_shadow_a_programs_variables():
    assert {"Optimize", "DataType_Float32", "make_input_tensors"} <= set(ann.__all__)
    assert not {"network", "options", "parser", "runtime"} & set(ann.__all__)


def test_copies_of_a_tensor_share_its_memory():
    tensor = ann.Tensor(info_of(W))
    copy.copy(tensor).get_memory_area()[0] = 5
    assert ann.ConstTensor(tensor).get_memory_area()[0] == 5


def test_profiling_data_has_each_run_and_the_true_backend():
    network = network_of(lambda network: network.AddMeanLayer(ann.MeanDescriptor([1]), "neon_cl"), X)
    runtime, number = load(network)
    profiler = runtime.GetProfiler(number)
    run(runtime, number, X)
    with pytest.raises(RuntimeError, match="EnableProfiling"):
        ann.get_profiling_data(profiler)
    profiler.EnableProfiling(True)
    for _ in range(2):
        run(runtime, number, X)
    inference, workloads = ann.get_profiling_data(profiler)
    [mean] = [times for key, times in workloads.items() if key.startswith("neon_cl_RefMeanWorkload_Execute_#")]
    assert (mean["backend"], mean["time_unit"], len(inference["execution_time"])) == ("CpuRef", "us", 2)
    assert "RefMeanWorkload" in profiler.event_log()
    runtime, number = load(network, properties=ann.INetworkProperties(False, 0, 0, True))
    assert runtime.GetProfiler(number).IsProfilingEnabled()


def test_backend_options_and_skipped_backends(tmp_path):
    network, runtime = ann.ITfLiteParser().CreateNetworkFromBinaryFile(DIGITS), ann.IRuntime()
    cpu = ann.BackendOptions(ann.BackendId("CpuAcc"))
    cpu.AddOption(ann.BackendOption("NumberOfThreads", 3))
    cpu.AddOption(ann.BackendOption("FastMathEnabled", True))
    options = ann.OptimizerOptions(False, False, False, ann.ShapeInferenceMethod_ValidateOnly, False, [cpu])
    backends = [ann.BackendId("EthosNAcc"), ann.BackendId("CpuAcc"), ann.BackendId("CpuRef")]
    with pytest.warns(armnnpy.ArmnnWarning, match="EthosNAcc"):
        optimized, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), options)
    assert optimized._optimized.planner.options == armnnpy.Options(threads=3, fast_math=True)
    optimized.SerializeToDot(tmp_path / "graph.dot")
    assert "CpuAcc" in (tmp_path / "graph.dot").read_text()
    cpu.AddOption(ann.BackendOption("NumberOfThread", 1))
    with pytest.raises(RuntimeError, match="Did you mean 'NumberOfThreads'"):
        ann.Optimize(network, backends[1:], runtime.GetDeviceSpec(), options)
