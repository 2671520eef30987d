"""Writes loops and branches, and recurrent layers as TensorFlow exports them."""

import numpy as np


def binary(g, name, a, b, dtype=None):
    return g.op(name, [a, b], g.tensor(g.shape(a), dtype or g.dtype(a)))


def join(g, *parts):
    return g.op("CONCATENATION", parts, g.like(parts[0]), "ConcatenationOptions", axis=0)


def branch(w, shape, make):
    g = w.subgraph()
    g.output(make(g, g.input(shape)))
    return g.index


def loop(w, values, body, limit):
    """`values = body(graph, i, i + 1, *values)` for each i below the limit. Returns the last values."""
    given = [w.constant(0, "int32"), limit, *values]
    graphs = test, step = w.model.subgraph(), w.model.subgraph()
    for g in graphs:
        g.table.inputs = [g.tensor(w.shape(value), w.dtype(value)) for value in given]
    test.output(binary(test, "LESS", *test.table.inputs[:2], "bool"))
    index, stop, *inner = step.table.inputs
    following = binary(step, "ADD", index, step.constant(1, "int32"))
    step.output(following, stop, *body(step, index, following, *inner))
    outputs = [w.like(value) for value in given]
    return w.op("WHILE", given, outputs, "WhileOptions", condSubgraphIndex=test.index, bodySubgraphIndex=step.index)[2:]


def set_item(g, items, index, following, item):
    """`items[index] = item` for a matrix, as two slices and a concatenation. `following` is `index + 1`."""

    def cut(number, rest):
        listed = g.op("RESHAPE", [number, g.constant([1], "int32")], g.tensor((1,), "int32"))
        return join(g, listed, g.constant([rest], "int32"))

    width = g.shape(item)[1]
    head, tail = (g.tensor((1, width), shapeSignature=[-1, width]) for _ in range(2))
    g.op("SLICE", [items, g.constant([0, 0], "int32"), cut(index, -1)], head)
    g.op("SLICE", [items, cut(following, 0), g.constant([-1, -1], "int32")], tail)
    return join(g, head, item, tail)


def gru_as_while(w, steps, depth, units):
    """A model that gives every step's value."""

    def dense_thirds(g, x):
        sums = g.op(
            "FULLY_CONNECTED",
            [x, *g.parameters(x, (3 * units, g.shape(x)[1]))],
            g.tensor((1, 3 * units)),
            "FullyConnectedOptions",
        )
        thirds = [g.tensor((1, units)) for _ in range(3)]
        return g.op("SPLIT", [g.constant(1, "int32"), sums], thirds, "SplitOptions", numSplits=3)

    def body(g, index, following, results, hidden, xs):
        x = g.op("GATHER", [xs, index], g.tensor((1, depth)), "GatherOptions")
        given, kept = dense_thirds(g, x), dense_thirds(g, hidden)
        update, reset = (g.op("LOGISTIC", [binary(g, "ADD", given[n], kept[n])], g.like(hidden)) for n in (0, 1))
        new = g.op("TANH", [binary(g, "ADD", given[2], binary(g, "MUL", reset, kept[2]))], g.like(hidden))
        rest = binary(g, "SUB", g.constant(np.ones((1, units), "float32")), update)
        hidden = binary(g, "ADD", binary(g, "MUL", update, hidden), binary(g, "MUL", rest, new))
        return [set_item(g, results, index, following, hidden), hidden, xs]

    zeros = [w.constant(np.zeros((rows, units), "float32")) for rows in (steps, 1)]
    return w.finish(loop(w, [*zeros, w.input((steps, 1, depth))], body, w.constant(steps, "int32"))[0])


def fused_lstm(w, steps, depth, units):
    shapes = [*[(units, depth)] * 4, *[(units, units)] * 4, *[(units,)] * 4]
    arrays = [w.constant(w.rng.normal(0, shape[-1] ** -0.5, shape), "float32") for shape in shapes]
    state = [w.variable((1, units)) for _ in range(2)]
    inputs = [w.input((1, steps, depth)), *arrays[:8], -1, -1, -1, *arrays[8:], -1, -1, *state]
    options = {"options": "UnidirectionalSequenceLSTMOptions", "fusedActivationFunction": 4}
    return w.finish(w.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, w.tensor((1, steps, units)), **options))
