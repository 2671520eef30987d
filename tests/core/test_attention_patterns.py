"""Attention becomes one layer however a converter spells it, and what only resembles it keeps its meaning."""

import numpy as np
import pytest
from harness import ModelWriter, assert_same, random_array

import armnnpy as nn


class Writer:
    """Adds layers to a network by short names."""

    def __init__(self):
        self.network = nn.Network()
        self.add = self.network.add

    def input(self, *shape, dtype="float32"):
        return self.network.add_input(nn.TensorInfo(shape, dtype))

    def __call__(self, operation, *operands, **fields):
        tensors = [np.float32(x) if isinstance(x, float) else x for x in operands]
        if operation == "where":
            return self.add(nn.SelectDescriptor(), *tensors)
        return self.add(nn.ElementwiseBinaryDescriptor(operation, **fields), *tensors)

    def reshape(self, x, *shape):
        return self.add(nn.ReshapeDescriptor(shape), x)

    def transpose(self, x, *order):
        return self.add(nn.TransposeDescriptor(order), x)

    def product(self, a, b, **fields):
        return self.add(nn.BatchMatMulDescriptor(**fields), a, b)

    def softmax(self, x, **fields):
        return self.add(nn.SoftmaxDescriptor(**fields), x)

    def scores(self):
        return self.product(self.input(2, 4, 6, 8), self.input(2, 4, 6, 8), transpose_right=True)

    def attend(self, scores, **fields):
        return self.product(self.softmax(scores, **fields), self.input(2, 4, 6, 5))


def flattened_heads(w):
    scores = w("add", w.reshape(w.product(w.input(8, 6, 3), w.input(8, 3, 7)), 2, 4, 6, 7), w.input(2, 1, 1, 7))
    return w.product(w.reshape(w.softmax(scores), 8, 6, 7), w.input(8, 7, 5))


def stacked_groups(w):
    query, mask = w.reshape(w("mul", w.input(1, 6, 5, 8), 0.3), 1, 2, 15, 8), w.input(1, 1, 5, 9)
    scores = w.product(query, w.input(1, 2, 9, 8), transpose_right=True)
    weights = w.softmax(w("add", scores, w.add(nn.ConcatDescriptor(2), mask, mask, mask)))
    return w.product(weights, w.input(1, 2, 8, 9), transpose_right=True)


def groups_on_an_axis(w):
    scores = w.reshape(w.product(w.input(2, 15, 8), w.input(2, 8, 9)), 2, 3, 5, 9)
    return w.product(w.reshape(w.softmax(w("add", scores, w.input(5, 9))), 2, 15, 9), w.input(2, 9, 8))


def repeated_heads(w):
    def repeated():
        heads = w.reshape(w.transpose(w.input(2, 7, 2, 8), 0, 2, 1, 3), 2, 2, 1, 7, 8)
        return w.reshape(w.add(nn.BroadcastToDescriptor((2, 2, 3, 7, 8)), heads), 2, 6, 7, 8)

    key = w("mul", w.transpose(repeated(), 0, 1, 3, 2), 0.5)
    return w.product(w.softmax(w.product(w("mul", w.input(2, 6, 5, 8), 0.5), key)), repeated())


def capped(w, cap=3.0):
    return w("mul", w.add(nn.ActivationDescriptor("tanh"), w("div", w.scores(), 3.0)), cap)


def zeros_for_nan(w):
    weights = w.softmax(w("where", w.input(6, 1, dtype="bool"), w.scores(), -np.inf))
    is_nan = w.add(nn.ComparisonDescriptor("not_equal"), weights, weights)
    return w.product(w("where", is_nan, 0.0, weights), w.input(2, 4, 6, 5))


def weights_are_an_output(w):
    weights = w.softmax(w.scores())
    w.network.add_output(weights)
    return w.product(weights, w.input(2, 4, 6, 5))


SPELLINGS = {
    "plain": lambda w: w.attend(w.scores(), beta=0.2),
    "scaled and masked": lambda w: w.attend(w("add", w.input(6, 6), w("div", w.scores(), 2.0))),
    "soft cap": lambda w: w.attend(w("add", capped(w), w.input(2, 1, 6, 6))),
    "where": lambda w: w.attend(w("where", w.input(6, 6, dtype="bool"), w.scores(), -1e4)),
    "masked fill": lambda w: w.attend(w("where", w.input(6, 6, dtype="bool"), -1e9, w.scores())),
    "einsum": lambda w: w.attend(w.transpose(w.product(w.input(2, 4, 6, 8), w.input(2, 4, 8, 3)), 0, 1, 3, 2)),
    "one shared head": lambda w: w.attend(w.product(w.input(2, 4, 3, 8), w.input(2, 1, 8, 6))),
    "flattened heads": flattened_heads,
    "stacked groups": stacked_groups,
    "groups on an axis": groups_on_an_axis,
    "repeated heads": repeated_heads,
    "zeros for NaN": zeros_for_nan,
}

NEAR_MISSES = {
    "softmax over the rows": lambda w: w.attend(w.scores(), axis=2),
    "weights are an output": weights_are_an_output,
    "scores used twice": lambda w: w.attend(w("add", (scores := w.scores()), scores)),
    "weights are the values too": lambda w: w.product((weights := w.softmax(w.scores())), weights),
    "weights transposed": lambda w: w.product(w.softmax(w.scores()), w.input(2, 4, 6, 5), transpose_left=True),
    "a clamped mask": lambda w: w.attend(w("add", w.scores(), w.input(6, 6), activation=nn.Clamp(0))),
    "a mask that multiplies": lambda w: w.attend(w("mul", w.scores(), w.input(6, 6))),
    "a scaled mask": lambda w: w.attend(w("add", w.scores(), w.input(6, 6)), beta=0.5),
    "a mask that adds an axis": lambda w: w.attend(w("add", w.scores(), w.input(3, 1, 1, 6, 6))),
    "a positive fill": lambda w: w.attend(w("where", w.input(6, 6, dtype="bool"), w.scores(), 1.0)),
    "a negative cap": lambda w: w.attend(capped(w, -3.0)),
    "rows cut in two": lambda w: w.product(w.softmax(w.reshape(w.scores(), 2, 4, 12, 3)), w.input(2, 4, 3, 5)),
    "heads swapped": lambda w: w.attend(w.reshape(w.transpose(w.scores(), 1, 0, 2, 3), 2, 4, 6, 6)),
    "other batches": lambda w: w.product(w.reshape(w.softmax(w.scores()), 2, 2, 12, 6), w.input(2, 2, 6, 5)),
}


def planned(rng, write):
    """The layers of the plan, once its results are known to be those of the layers as written."""
    w = Writer()
    w.network.add_output(write(w))
    arrays = [random_array(rng, tensor.shape, tensor.dtype) for tensor in w.network.inputs]
    want = nn.load(w.network, ["CpuRef"], passes=False).run(*arrays)
    for backend in ("CpuRef", "CpuAcc"):
        assert_same(nn.load(w.network, [backend]).run(*arrays), want, who=backend)
    return [step.layer for step in nn.optimize(w.network, ["CpuRef"]).plan.steps]


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_becomes_one_layer(rng, name):
    types = [layer.type for layer in planned(rng, SPELLINGS[name])]
    assert types.count("Attention") == 1
    assert not {"BatchMatMul", "Softmax", "ElementwiseBinary", "Select", "Concat"} & set(types)


@pytest.mark.parametrize("write", [stacked_groups, repeated_heads])
def test_grouped_heads_are_not_repeated(rng, write):
    [layer] = [layer for layer in planned(rng, write) if layer.type == "Attention"]
    assert [tensor.shape[1] for tensor in layer.operands[:3]] == [6, 2, 2]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_left_alone(rng, name):
    assert "Attention" not in [layer.type for layer in planned(rng, NEAR_MISSES[name])]


def test_an_odml_composite_is_one_workload(check, rng):
    w = ModelWriter(rng)
    inner, shapes = w.subgraph(), [(1, 5, 4, 8), (1, 9, 2, 8), (1, 9, 2, 8), (1, 1, 5, 9)]

    def op(name, *operands, options=None, **fields):
        inputs = [inner.constant(x, "int32") if isinstance(x, tuple) else x for x in operands]
        return inner.op(name, inputs, inner.tensor(()), options, **fields)

    def repeated(x):
        return op("RESHAPE", op("BROADCAST_TO", op("RESHAPE", x, (1, 2, 1, 9, 8)), (1, 2, 2, 9, 8)), (1, 4, 9, 8))

    *operands, mask = map(inner.input, shapes)
    query, key, value = (op("TRANSPOSE", x, (0, 2, 1, 3)) for x in operands)
    query = op("MUL", query, inner.constant(0.35, "float32"))
    scores = op("BATCH_MATMUL", query, repeated(key), options="BatchMatMulOptions", adjY=True)
    weights = op("SOFTMAX", op("ADD", scores, mask), options="SoftmaxOptions", beta=1.0)
    inner.output(
        op("TRANSPOSE", op("BATCH_MATMUL", weights, repeated(value), options="BatchMatMulOptions"), (0, 2, 1, 3))
    )
    options = {"name": "odml.scaled_dot_product_attention", "decompositionSubgraphIndex": inner.index}
    inputs = list(map(w.input, shapes))
    model = w.finish(w.op("STABLEHLO_COMPOSITE", inputs, w.tensor(shapes[0]), "StableHLOCompositeOptions", **options))
    arrays = [random_array(rng, shape, "float32") for shape in shapes]
    assert_same(check(model, arrays, litert=False), nn.load(model, ["CpuRef"], passes=False).run(*arrays))
    assert [step.layer.type for step in nn.optimize(nn.parse(model), ["CpuAcc"]).plan.steps] == ["Attention"]


def self_attention(length):
    w = Writer()
    x = w.input(2, length, 4)
    w.network.add_output(w.product(w.softmax(w.product(x, x, transpose_right=True)), x))
    return w.network


def test_limits_do_not_count_scores_that_are_never_stored():
    limits = nn.Limits(tensor_bytes=1 << 16, total_bytes=1 << 20)
    [result] = nn.load(self_attention(1500), ["CpuAcc"], limits=limits).run(np.ones((2, 1500, 4), "float32"))
    np.testing.assert_allclose(result, 1, rtol=1e-5)
    with pytest.raises(nn.LimitError, match="tensor_bytes"):
        nn.load(self_attention(1500), ["CpuAcc"], limits=limits, passes=False)
