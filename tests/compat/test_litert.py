"""Each program runs on the facade and on LiteRT itself, and the two must agree."""

import numpy as np
import pytest
from ai_edge_litert import compiled_model as original_compiled
from ai_edge_litert import interpreter as original
from harness import ModelWriter, assert_same, random_array
from harness.writer import table

from armnnpy.compat import litert as facade
from armnnpy.compat.litert import compiled_model as compiled_facade


def signature(key, graph, inputs, outputs):
    def entries(named):
        return [table("TensorMap", name=name, tensorIndex=index) for name, index in named.items()]

    return table(
        "SignatureDef", signatureKey=key, subgraphIndex=graph.index, inputs=entries(inputs), outputs=entries(outputs)
    )


@pytest.fixture
def content(rng):
    """Tensors 1 (the input), 4 (inner) and 5 (the output), and a second signature on its own subgraph."""
    writer = ModelWriter(rng)
    writer.tensor((3,), name="unused")
    x = writer.input((1, 4), "int8", shapeSignature=[-1, 4])
    inner = writer.op("FULLY_CONNECTED", [x, *writer.parameters(x, (6, 4))], writer.like(x, (1, 6)))
    y = writer.op("RELU", [inner], writer.like(inner))
    other = writer.subgraph()
    a, b = other.input((2,)), other.input((2,))
    other.output(other.op("SUB", [a, b], other.like(a)))
    writer.signatures += [
        signature("main", writer, {"x": x}, {"y": y}),
        signature("subtract", other, {"right": b, "left": a}, {"difference": 2}),
    ]
    return writer.finish(y)


def both(program, content, **options):
    """What the program gives on LiteRT's reference kernels, once the facade has given the same."""
    reference = original.OpResolverType.BUILTIN_REF
    expected = program(original.Interpreter(model_content=content, experimental_op_resolver_type=reference, **options))
    np.testing.assert_equal(program(facade.Interpreter(model_content=content, **options)), expected)
    return expected


def run(interpreter, x):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_details_print_alike(content):
    def program(it):
        parts = it.get_input_details(), it.get_output_details(), it.get_tensor_details(), it.get_tensor_details(1)
        signatures = it.get_signature_list(), it._get_full_signature_list()
        return repr((parts, signatures, it._get_ops_details(), it.num_subgraphs()))

    assert "'index': 1" in both(program, content)


def test_results_constants_and_preserved_tensors(content, rng):
    x = random_array(rng, (1, 4), "int8")

    def program(it):
        it.allocate_tensors()
        first = run(it, x)
        return first, run(it, -x), [it.get_tensor(index) for index in range(1, 6)]

    first, second, _ = both(program, content, experimental_preserve_all_tensors=True)
    assert not np.array_equal(first, second)


def test_writing_through_tensor(content, rng):
    rows = random_array(rng, (3, 4), "int8")

    def program(it):
        it.allocate_tensors()
        source, target, results = it.tensor(1), it.tensor(5), []
        for row in rows:
            source()[0] = row
            it.invoke()
            results.append(target().copy())
        return results

    both(program, content)


@pytest.mark.parametrize(("shape", "strict"), [((3, 4), True), ((2, 8), False), ((2, 3, 4), False)])
def test_resizing(content, rng, shape, strict):
    x = random_array(rng, shape, "int8")

    def program(it):
        it.allocate_tensors()
        it.resize_tensor_input(1, shape, strict=strict)
        before = it.get_input_details()[0]["shape"]
        it.allocate_tensors()
        return before, [detail["shape"] for detail in it.get_tensor_details()[:6]], run(it, x)

    assert both(program, content)[2].shape == (x.size // 4, 6)


def test_signature_runners(content, rng):
    x, left = random_array(rng, (5, 4), "int8"), np.arange(3, dtype="float32")

    def program(it):
        main, subtract = it.get_signature_runner("main"), it.get_signature_runner("subtract")
        results = main(x=x), subtract(left=left, right=2 * left), main(x=x[:1])
        return results, main.get_input_details(), subtract.get_output_details()["difference"]["shape"]

    assert both(program, content)[0][1]["difference"].tolist() == [0, -1, -2]


MISTAKES = {
    "invoke before allocating": lambda it: it.invoke(),
    "set before allocating": lambda it: it.set_tensor(1, np.zeros((1, 4), "int8")),
    "get before allocating": lambda it: it.get_tensor(5),
    "wrong type": lambda it: (it.allocate_tensors(), it.set_tensor(1, np.zeros((1, 4), "float32"))),
    "wrong rank": lambda it: (it.allocate_tensors(), it.set_tensor(1, np.zeros(4, "int8"))),
    "wrong size": lambda it: (it.allocate_tensors(), it.set_tensor(1, np.zeros((2, 4), "int8"))),
    "wrong index": lambda it: it.get_tensor(-1),
    "strict resize": lambda it: it.resize_tensor_input(1, (1, 8), strict=True),
    "impossible shape": lambda it: (it.resize_tensor_input(1, (-2, 4)), it.allocate_tensors()),
    "invoke after resizing": lambda it: (it.allocate_tensors(), it.resize_tensor_input(1, (2, 4)), it.invoke()),
    "no signature key": lambda it: it.get_signature_runner(),
    "unknown signature": lambda it: it.get_signature_runner("other"),
    "unknown signature input": lambda it: it.get_signature_runner("main")(z=np.zeros((1, 4), "int8")),
    "wrong signature type": lambda it: it.get_signature_runner("main")(x=np.zeros((1, 4))),
    "no model": lambda it: type(it)(),
    "missing file": lambda it: type(it)("absent.tflite"),
    "not a model": lambda it: type(it)(model_content=b"not a model at all"),
    "no threads": lambda it: type(it)("absent.tflite", num_threads=0),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_exception_types(content, mistake):
    def program(it):
        with pytest.raises((ValueError, RuntimeError)) as caught:
            MISTAKES[mistake](it)
        return caught.type.__name__

    both(program, content)


def test_an_unknown_operator_fails_when_allocating(rng):
    writer = ModelWriter(rng)
    content = writer.finish(writer.op("Mystery", [writer.input((2,))], writer.tensor((2,))))
    interpreter = facade.Interpreter(model_content=content)
    assert interpreter.get_input_details()[0]["shape"].tolist() == [2]
    with pytest.raises(RuntimeError, match="Mystery"):
        interpreter.allocate_tensors()


@pytest.mark.parametrize("listed", [[], [4]])
def test_an_inner_tensor_is_read_on_request(content, rng, listed):
    keeping_all = facade.Interpreter(model_content=content, experimental_preserve_all_tensors=True)
    interpreter = facade.Interpreter(model_content=content, preserve_tensors=listed)
    for each in (keeping_all, interpreter):
        each.allocate_tensors()
    for x in random_array(rng, (2, 1, 4), "int8"):
        assert_same(run(interpreter, x), run(keeping_all, x))
        assert_same(*([each.get_tensor(index) for index in (4, 5, 1)] for each in (interpreter, keeping_all)))


def test_an_inner_tensor_is_refused_when_the_last_run_cannot_be_repeated(content, rng, shared):
    interpreter = facade.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    run(interpreter, random_array(rng, (1, 4), "int8"))
    interpreter.set_tensor(1, np.zeros((1, 4), "int8"))
    with pytest.raises(ValueError, match=r"preserve_tensors=\[4\]"):
        interpreter.get_tensor(4)
    stateful = facade.Interpreter(shared / "models" / "mnist_lstm_f32.tflite")
    stateful.allocate_tensors()
    stateful.invoke()
    with pytest.raises(ValueError, match="cannot be repeated"):
        stateful.get_tensor(stateful._get_ops_details()[0]["outputs"][0])


@pytest.mark.parametrize("name", ["mnist_lstm_int8", "wakeword_okay_nabu_int8"])
def test_state_lasts_and_resets_alike(shared, rng, name):
    content = (shared / "models" / f"{name}.tflite").read_bytes()
    detail = facade.Interpreter(model_content=content).get_input_details()[0]
    x = random_array(rng, detail["shape"], detail["dtype"])

    def program(it):
        it.allocate_tensors()
        results = [run(it, x), run(it, x)]
        it.allocate_tensors()
        results.append(run(it, x))
        it.reset_all_variables()
        return [*results, run(it, x)]

    both(program, content)


def test_recurrent_state_is_read_and_put_back(shared, rng):
    first, second = random_array(rng, (2, 1, 28, 28), "int8")

    def program(it):
        it.allocate_tensors()
        lstm = it._get_ops_details()[0]
        run(it, first)
        saved = {index: it.get_tensor(index) for index in lstm["inputs"][18:20]}
        run(it, second)
        after = [it.get_tensor(index) for index in saved]
        for index, value in saved.items():
            it.set_tensor(index, value)
        restored = [it.get_tensor(index) for index in saved]
        run(it, second)
        return after, [it.get_tensor(index) for index in saved], restored

    after, again, restored = both(program, (shared / "models" / "mnist_lstm_int8.tflite").read_bytes())
    np.testing.assert_equal(again, after)
    assert not np.array_equal(restored[1], after[1])


def test_sparsity_parameters(shared):
    def program(it):
        return [detail["sparsity_parameters"] for detail in it.get_tensor_details()[:40]]

    assert any(both(program, (shared / "models" / "face_detection_full_sparse_f16.tflite").read_bytes()))


def test_the_delegate_chooses_backends_and_options(content, rng, capsys):
    options = {"backends": "CpuRef", "enable-fast-math": "true", "logging-severity": "info", "number-of-threads": 2}
    delegate = facade.load_delegate("/usr/lib/libarmnnDelegate.so.29", options)
    assert (delegate.options.fast_math, delegate.options.threads) == (True, 2)
    chosen = facade.Interpreter(model_content=content, experimental_delegates=[delegate])
    usual = facade.Interpreter(model_content=content)
    assert {record.backend for record in chosen.model.placement} == {"CpuRef"}
    assert {record.backend for record in usual.model.placement} == {"CpuAcc"}
    assert "2 layers run on CpuRef" in capsys.readouterr().err
    x = random_array(rng, (1, 4), "int8")
    chosen.allocate_tensors()
    usual.allocate_tensors()
    assert_same([run(chosen, x)], [run(usual, x)])


@pytest.mark.parametrize(
    ("library", "options", "message"),
    [
        ("libedgetpu.so.1", {}, "for no other"),
        ("libarmnnDelegate.so", {"backend": "CpuAcc"}, "Did you mean 'backends'"),
        ("libarmnnDelegate.so", {"backends": "GpuAc"}, "Did you mean 'GpuAcc'"),
        ("libarmnnDelegate.so", {"reduce-fp32-to-fp16": "maybe"}, "true or false"),
    ],
)
def test_other_delegates_and_options_are_refused(library, options, message):
    with pytest.raises(ValueError, match=message):
        facade.load_delegate(library, options)


def test_a_tensor_without_axes_is_a_numpy_scalar(rng):
    writer = ModelWriter(rng)
    model = writer.finish(writer.op("NEG", [writer.input(())], writer.tensor(())))

    def program(it):
        it.allocate_tensors()
        return repr(run(it, np.float32(2))), type(it.tensor(1)())

    assert both(program, model)[1] is np.float32


def test_blockwise_weights_report_their_blocks(rng):
    w = ModelWriter(rng)
    weights, scales = w.hybrid_weights((2, 64)), w.constant(rng.uniform(0.01, 0.05, (2, 2)), "float16")
    details = table("BlockwiseQuantization", scales=scales, zeroPoints=-1, blockSize=32)
    w.table.tensors[weights].quantization = table("QuantizationParameters", details=details, detailsType=2)
    model = w.finish(w.op("EMBEDDING_LOOKUP", [w.input((4,), "int32"), weights], w.tensor((4, 64))))
    assert "'block_size': 32" in both(lambda it: repr(it._get_tensor_details(weights, 0)), model)


def both_compiled(program, content):
    """The same for a program that takes a `compiled_model` module and a CompiledModel."""

    def outcome(module):
        options = module.Options(cpu_options=module.CpuOptions(kernel_mode=module.CpuKernelMode.REFERENCE))
        with module.CompiledModel.from_buffer(content, options=options) as model:
            return program(module, model)

    expected = outcome(original_compiled)
    np.testing.assert_equal(outcome(compiled_facade), expected)
    return expected


def test_a_compiled_model_describes_itself_alike(content):
    def program(_, model):
        signatures = model.get_signature_list(), model.get_signature_by_index(1), model.get_num_signatures()
        details = [(model.get_input_tensor_details(key), model.get_output_tensor_details(key)) for key in signatures[0]]
        buffers = [buffer.get_tensor_details() for buffer in model.create_output_buffers(1)]
        sizes = model.get_output_buffer_requirements(0)["buffer_size"]
        return signatures, details, buffers, sizes, [*map(model.get_signature_index, ["subtract", "", "absent"])]

    assert both_compiled(program, content)[-1] == [1, 0, -1]


def test_a_compiled_model_runs_on_buffers(content, rng):
    x = rng.integers(-128, 128, (3, 4), "int8")

    def program(module, model):
        model.resize_input_tensor(0, [3, 4])
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(x)
        model.run_by_index(0, inputs, outputs)
        pair = {name: model.create_input_buffer_by_name("subtract", name) for name in ("left", "right")}
        pair["left"].write(np.float32([5, 7]))
        pair["right"] = module.TensorBuffer.create_from_host_memory(np.float32([1, 2]))
        difference = model.create_output_buffer_by_name("subtract", "difference")
        model.run_by_name("subtract", pair, {"difference": difference})
        return outputs[0].read(18, np.int8), difference.read(2, np.float32)

    assert both_compiled(program, content)[1].tolist() == [4, 5]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda model: model.run_by_index(0, [], model.create_output_buffers(0)),
        lambda model: model.resize_input_tensor(0, [1, 5]),
        lambda model: model.create_input_buffers(0)[0].write(np.zeros(999, "int8")),
        lambda model: model.create_input_buffers(0)[0].write([1, 2]),
        lambda model: model.create_output_buffers(0)[0].read(999, "int8"),
        lambda model: model.from_buffer(b"not a model" * 9),
    ],
)
def test_a_compiled_model_raises_the_same_types(content, mistake):
    def program(_, model):
        with pytest.raises((RuntimeError, ValueError)) as raised:
            mistake(model)
        return raised.type

    both_compiled(program, content)


@pytest.mark.backend("GpuAcc")
def test_the_gpu_accelerator_is_gpuacc(rng):
    writer = ModelWriter(rng)
    content = writer.finish(writer.op("NEG", [writer.input((2,))], writer.tensor((2,))))
    model = facade.CompiledModel.from_buffer(content, facade.HardwareAccelerator.GPU)
    result, x = np.zeros(2, "float32"), np.float32([1, 2])
    model.run_by_index(0, *([facade.TensorBuffer.create_from_host_memory(array)] for array in (x, result)))
    assert model.is_fully_accelerated() and result.tolist() == [-1, -2]
    assert not facade.CompiledModel.from_buffer(content).is_fully_accelerated()
