"""Shapes that the caller chooses, and shapes that the data decides."""

import pickle

import numpy as np
import pytest
from harness import TYPES, ModelWriter, assert_same, random_array
from harness.writer import table

import armnnpy
from armnnpy.runtime import stream
from armnnpy.runtime.loaded import LoadedPlan

STRIDES = {"strideH": 1, "strideW": 1}


def flattening(rng, dtype="float32", signature=(-1, 5, 4, 2)):
    """A classifier that works out its batch from its input's shape, as Keras exports it."""
    w = ModelWriter(rng)
    x = w.input((1, 5, 4, 2), dtype, name="image", shapeSignature=list(signature))
    y = w.op("CONV_2D", [x, *w.parameters(x, (3, 3, 3, 2))], w.like(x, ()), "Conv2DOptions", **STRIDES)
    sizes = w.op("SHAPE", [y], w.tensor((4,), "int32"), "ShapeOptions", outType=2)
    bounds = [w.constant([bound], "int32") for bound in (0, 1, 1)]
    batch = w.op("STRIDED_SLICE", [sizes, *bounds], w.tensor((), "int32"), "StridedSliceOptions", shrinkAxisMask=1)
    shape = w.op("PACK", [batch, w.constant(60, "int32")], w.tensor((2,), "int32"), "PackOptions", valuesCount=2)
    y = w.op("RESHAPE", [y, shape], w.like(x, (1, 60)))
    return w.finish(w.op("FULLY_CONNECTED", [y, *w.parameters(y, (7, 60))], w.like(x, ()), "FullyConnectedOptions"))


def images(rng, *batches, dtype="float32"):
    return [[random_array(rng, (batch, 5, 4, 2), dtype)] for batch in batches]


@pytest.mark.parametrize("dtype", TYPES)
def test_a_dynamic_batch(check, rng, dtype):
    check(flattening(rng, dtype), *images(rng, 1, 3, 1, dtype=dtype))


def test_shape_arithmetic_is_folded(rng):
    placement = armnnpy.load(flattening(rng)).placement
    assert [record.type for record in placement] == ["Convolution2d", "Reshape", "FullyConnected"]


def test_a_recent_size_is_not_loaded_again(rng, monkeypatch):
    model, loaded = armnnpy.load(flattening(rng)), []
    monkeypatch.setattr(stream, "LoadedPlan", lambda plan, *rest: loaded.append(plan) or LoadedPlan(plan, *rest))
    for arrays in images(rng, 1, 3, 1, 3, 1):
        model.run(*arrays)
    assert len(loaded) == 1


def test_more_sizes_than_plans_are_kept(oracle, rng):
    source, runs = flattening(rng), images(rng, *range(1, 12), 1, 2)
    model = armnnpy.load(source)
    for arrays, expected in zip(runs, oracle.run(source, runs)):
        assert_same(model.run(*arrays), expected)


def test_an_empty_batch(check, rng):
    assert check(flattening(rng), *images(rng, 2, 0), litert=False)[0].shape == (0, 7)


def test_input_shapes_resizes_a_fixed_model(oracle, rng):
    source, runs = flattening(rng, signature=()), images(rng, 4)
    with pytest.raises(armnnpy.InvalidArgumentError, match="input_shapes"):
        armnnpy.load(source).run(*runs[0])
    model = armnnpy.load(source, input_shapes={"image": (4, 5, 4, 2)})
    assert (model.inputs[0].shape, model.outputs[0].shape) == ((4, 5, 4, 2), (4, 7))
    assert_same(model.run(*runs[0]), oracle.run(source, runs)[0])


def test_a_shape_that_a_layer_cannot_take_names_the_layer(rng):
    with pytest.raises(armnnpy.LayerValidationError, match="Reshape layer"):
        armnnpy.load(flattening(rng), input_shapes={"image": (1, 6, 4, 2)})


def test_placeholder_sizes_may_be_too_small_for_the_layers(check, rng):
    w = ModelWriter(rng)
    x = w.input((1, 1, 1, 2), shapeSignature=[1, -1, -1, 2])
    y = w.op("CONV_2D", [x, *w.parameters(x, (3, 3, 3, 2))], w.tensor(()), "Conv2DOptions", padding=1, **STRIDES)
    check(w.finish(y), *([random_array(rng, (1, *extent, 2), "float32")] for extent in [(7, 4), (3, 9), (7, 4)]))


def test_a_shape_that_depends_on_data(check, rng):
    w = ModelWriter(rng)
    x = w.input((12,))
    positive = w.op("GREATER", [x, w.constant(0, "float32")], w.tensor((12,), "bool"))
    where = w.op("WHERE", [positive], w.tensor((1, 1), "int64", shapeSignature=[-1, 1]))
    picked = w.op("GATHER_ND", [x, where], w.tensor((1,), shapeSignature=[-1]))
    source = w.finish(w.op("SQRT", [picked], w.tensor((1,), shapeSignature=[-1])))
    values = np.arange(12, dtype="float32")
    check(source, [values - 3], [values - 20], [values + 1])
    assert armnnpy.load(source).outputs[0].shape == (-1,)


@pytest.mark.parametrize("rank", range(7))
def test_every_rank(check, rng, rank):
    w, shape = ModelWriter(rng), rng.integers(1, 4, rank)
    y = w.op("RESHAPE", [w.input((shape.prod(),)), w.constant(shape, "int32")], w.tensor(shape))
    y = w.op("ADD", [y, w.constant(rng.random(shape[-1:]), "float32")], w.tensor(shape), "AddOptions")
    if rank:
        y = w.op("TRANSPOSE", [y, w.constant(rng.permutation(rank), "int32")], w.tensor(()))
        y = w.op("MEAN", [y, w.constant([rank // 2], "int32")], w.tensor(()), "ReducerOptions", keepDims=True)
    assert check(w.finish(y))[0].ndim == rank


def test_input_shapes_reach_every_signature(rng):
    w = ModelWriter(rng)
    for key, g in (("first", w), ("second", w.subgraph())):
        x, y = g.input((1,)), g.input((1,))
        g.output(g.op("ADD", [x, y], g.tensor((1,))))
        inputs = [table("TensorMap", name=name, tensorIndex=index) for name, index in (("x", x), (f"{key}_y", y))]
        outputs = [table("TensorMap", name="sum", tensorIndex=g.table.outputs[0])]
        signature = table("SignatureDef", inputs=inputs, outputs=outputs, signatureKey=key, subgraphIndex=g.index)
        w.signatures.append(signature)
    loaded = armnnpy.load(w.finish(), "CpuRef", input_shapes={"x": (2,), "second_y": (3,)})
    for model in (loaded, loaded.stream(), pickle.loads(pickle.dumps(loaded))):
        assert model.signatures["first"](x=[1, 2], first_y=[10])["sum"].tolist() == [11, 12]
        assert model.signatures["second"](x=[10], second_y=[1, 2, 3])["sum"].tolist() == [11, 12, 13]
