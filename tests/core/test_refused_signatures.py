"""A signature that needs something that armnnpy lacks is refused when it is called. The others run."""

import pickle

import numpy as np
import pytest
from ai_edge_litert import interpreter as original
from ai_edge_litert.schema_py_generated import TensorType
from harness import ModelWriter
from harness.writer import table

import armnnpy
from armnnpy import tools
from armnnpy.compat import litert as facade

X = np.float32([-1, 2])


def flex(graph, x):
    return graph.op("FlexReluGrad", [x, x], graph.tensor((2,)))


def unknown_in_a_branch(graph, x):
    branch = graph.model.subgraph()
    branch.output(branch.op("Mystery", [branch.input((2,))], branch.tensor((2,))))
    branches = {"thenSubgraphIndex": branch.index, "elseSubgraphIndex": branch.index}
    return graph.op("IF", [graph.constant(True), x], graph.tensor((2,)), "IfOptions", **branches)


def tensor_list(graph, x):
    return graph.op("FlexTensorListFromTensor", [x], graph.tensor((), type=TensorType.VARIANT))


def unreadable_before_flex(graph, x):
    return flex(graph, graph.op("ADD", [x, x], graph.tensor((2,)), "AddOptions", fusedActivationFunction=5))


NEEDS = [
    (flex, "FlexReluGrad.*SELECT_TF_OPS"),
    (unknown_in_a_branch, "Mystery"),
    (tensor_list, "FlexTensorList"),
    (unreadable_before_flex, "FlexReluGrad"),
]


def trainable(rng, keys, training_step):
    w = ModelWriter(rng)
    for key, graph in zip(keys, [w, w.subgraph()]):
        x = graph.input((2,))
        y = training_step(graph, x) if key == "train" else graph.op("RELU", [x], graph.tensor((2,)))
        graph.output(y)
        inputs, outputs = [table("TensorMap", name="x", tensorIndex=x)], [table("TensorMap", name="y", tensorIndex=y)]
        fields = {"signatureKey": key, "subgraphIndex": graph.index, "inputs": inputs, "outputs": outputs}
        w.signatures.append(table("SignatureDef", **fields))
    return w.finish()


@pytest.fixture(params=[("infer", "train"), ("train", "infer")], ids="-".join)
def keys(request):
    return request.param


@pytest.mark.parametrize(("step", "message"), NEEDS)
def test_only_the_signature_that_needs_it_is_refused(rng, keys, step, message):
    loaded = armnnpy.load(trainable(rng, keys, step))
    for model in (loaded, loaded.stream(), pickle.loads(pickle.dumps(loaded))):
        assert list(model.signatures["train"].inputs) == ["x"]
        with pytest.raises(armnnpy.UnsupportedError, match=message):
            model.signatures["train"](x=X)
        assert model.signatures["infer"](x=X)["y"].tolist() == [0, 2]
    if keys[0] == "train":
        with pytest.raises(armnnpy.UnsupportedError, match=message):
            loaded.run(X)
    else:
        assert loaded.run(X)[0].tolist() == [0, 2]


@pytest.mark.parametrize(("step", "message"), NEEDS)
def test_the_facade_runs_the_signature_that_litert_runs(rng, keys, step, message):
    content = trainable(rng, keys, step)
    theirs = original.Interpreter(
        model_content=content, experimental_op_resolver_type=original.OpResolverType.BUILTIN_REF
    )
    ours = facade.Interpreter(model_content=content)
    ours.allocate_tensors()
    assert ours.get_signature_list() == theirs.get_signature_list()
    assert len(ours.get_tensor_details()) == len(theirs.get_tensor_details())
    train = ours.get_signature_runner("train")
    with pytest.raises(RuntimeError, match=message):
        train(x=X)
    np.testing.assert_equal(*(it.get_signature_runner("infer")(x=X) for it in (ours, theirs)))
    if keys[0] == "train":
        with pytest.raises(RuntimeError, match=message):
            ours.invoke()


def test_a_file_with_nothing_to_run_is_refused_at_load(rng):
    with pytest.raises(armnnpy.UnsupportedError, match="FlexReluGrad"):
        armnnpy.load(trainable(rng, ["train"], flex))


def test_inspect_and_compile_cover_the_other_signature(rng, keys, tmp_path):
    content = trainable(rng, keys, flex)
    with pytest.warns(armnnpy.ArmnnWarning, match="left out.*FlexReluGrad"):
        found = tools.inspect(content)
    assert ([layer.type for layer in found.layers], tuple(found.signatures)) == (["Activation"], keys)
    tools.precompile(content, cache_dir=tmp_path)
    assert any(tmp_path.rglob("*.kernel"))
