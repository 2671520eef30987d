"""Each case runs several times in a row, so the state that it keeps is checked too."""

import numpy as np
import pytest
from harness import ModelWriter, assert_same, random_array, single_operator

import armnnpy

KINDS = ["float32", "hybrid"]
TOLERANCE = {"float32": 1e-4, "hybrid": 5e-3}  # a hybrid layer quantizes its state, so one rounding can move a step


def matrix(w, kind, shape):
    if kind == "float32":
        return w.constant(w.rng.normal(0, shape[-1] ** -0.5, shape), "float32")
    return w.hybrid_weights(shape)


def vector(w, kind, size, integer_type="int32", scale=1e-4):
    if kind == "int8":
        return w.constant(w.rng.integers(-9000, 9000, size), integer_type, scale)
    return w.constant(w.rng.normal(0, 0.5, size), "float32")


def sequence(rng, time_major, depth, batch=None):
    """The input's shape, and its batch."""
    batch, times = batch or rng.integers(1, 4), rng.integers(1, 6)
    return (*((times, batch) if time_major else (batch, times)), depth), batch


def check_runs(check, w, model, kind):
    runs = [[random_array(w.rng, w.shape(x), w.dtype(x)) for x in w.table.inputs] for _ in range(3)]
    return check(model, *runs, tolerance=TOLERANCE.get(kind))


def lstm_parameters(w, kind, depth, units, width=None, coupled=False, peephole=False):
    """The 17 weights and biases. A `width` adds a projection."""

    def gates(make, count=4):
        return [-1 if coupled and gate == 0 else make() for gate in range(count)]

    def peep():
        return matrix(w, kind, (units,)) if kind != "int8" else vector(w, kind, units, "int16", 2e-5)

    return [
        *gates(lambda: matrix(w, kind, (units, depth))),
        *gates(lambda: matrix(w, kind, (units, width or units))),
        *(gates(peep, 3) if peephole else [-1] * 3),
        *gates(lambda: vector(w, kind, units)),
        *([matrix(w, kind, (width, units)), vector(w, kind, width)] if width else [-1, -1]),
    ]


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, "int8"])
@pytest.mark.parametrize("name", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
def test_lstm(check, rng, name, kind, norm):
    for case in range(10):
        w, (depth, units), integer = ModelWriter(rng), rng.integers(3, 20, 2), kind == "int8"
        coupled, peephole, projected, time_major = case % 3 == 1, case % 2 == 1, case % 4 in (1, 2), case % 5 < 2
        # LiteRT overruns a buffer if the projection widens, and its integer peephole takes that width for the cell's.
        width = (units if integer and peephole else rng.integers(2, units)) if projected else None
        shape, batch = sequence(rng, time_major, depth)
        dtype = "int8" if integer else "float32"
        x = w.input((batch, depth) if name == "LSTM" else shape, dtype)
        hidden = w.variable((batch, width or units), dtype, integer * rng.uniform(0.005, 0.01), rng.integers(-20, 20))
        cell = w.variable((batch, units), "int16" if integer else dtype, integer * 2.0 ** -rng.integers(9, 16))
        norms = [vector(w, kind, units, "int16") if norm and (gate or not coupled) else -1 for gate in range(4)]
        inputs = [x, *lstm_parameters(w, kind, depth, units, width, coupled, peephole), hidden, cell, *norms]
        options = {"fusedActivationFunction": 4 if integer else [4, 1, 3][case % 3], "cellClip": [0, 0.7, 10][case % 3]}
        options |= {"projClip": 0.5 * (case % 4 == 2), "asymmetricQuantizeInputs": case % 2 == 0}
        options |= {} if name == "LSTM" else {"timeMajor": time_major}
        table = "LSTMOptions" if name == "LSTM" else "UnidirectionalSequenceLSTMOptions"
        y = w.op(name, inputs, w.like(hidden, ()), table, **options)
        if integer:
            inner = w.tensor((0,), "int8", 0.008, rng.integers(-9, 9)) if projected else w.like(hidden, (0,))
            w.table.operators[0].intermediates = [*(w.tensor((0,), "int16") for _ in range(4)), inner]
        check_runs(check, w, w.finish(y), kind)


def test_lstm_with_diagonal_recurrent_weights(check, rng):
    w = ModelWriter(rng)
    inputs = [w.input((2, 3, 5)), *lstm_parameters(w, "float32", 5, 6), w.variable((2, 6)), w.variable((2, 6))]
    inputs[5:9] = [vector(w, "float32", 6) for _ in range(4)]
    options = {"fusedActivationFunction": 4, "diagonalRecurrentTensors": True}
    y = w.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, w.tensor(()), "UnidirectionalSequenceLSTMOptions", **options)
    check_runs(check, w, w.finish(y), "float32")


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_basic_lstm(check, rng, dtype):
    for _ in range(4):
        w, (batch, depth, units), integer = ModelWriter(rng), rng.integers(1, 12, 3), dtype == "uint8"
        x = w.input((batch, depth), dtype, integer / 128, 128)
        cell_type = ("int16", 2**-11) if integer else ("float32",)
        hidden, cell = w.input((batch, units), dtype, integer / 128, 128), w.input((batch, units), *cell_type)
        outputs = [w.like(hidden), w.like(cell), w.like(x), w.like(cell)]
        inputs = [x, hidden, *w.parameters(x, (4 * units, depth + units)), cell]
        w.op("LSTM", inputs, outputs, "LSTMOptions", kernelType=1, fusedActivationFunction=4)
        check_runs(check, w, w.finish(*outputs[:2]), dtype)


def both_ways(w, case, depth, time_major, batch=None):
    """The input, the auxiliary input or -1, the batch and the options."""
    shape, batch = sequence(w.rng, time_major, depth, batch)
    options = {"timeMajor": time_major, "mergeOutputs": case % 4 < 2, "asymmetricQuantizeInputs": case % 3 == 0}
    return w.input(shape), w.input(shape) if case >= 4 else -1, batch, options | {"fusedActivationFunction": 4}


@pytest.mark.parametrize("kind", KINDS)
def test_bidirectional_lstm(check, rng, kind):
    for case in range(10):
        w, (depth, units) = ModelWriter(rng), rng.integers(5, 12, 2)
        # With merged outputs and the batch first, LiteRT finds the state of only the first sequence.
        x, auxiliary, batch, options = both_ways(w, case, depth, case % 2 == 0, 1 if case % 4 == 1 else None)
        width = 5 if case % 3 == 1 else None
        ways = [lstm_parameters(w, kind, depth, units, width, peephole=case % 2 == 1) for _ in range(2)]
        states = [w.variable((batch, size)) for size in (width or units, units) * 2]
        extra = [matrix(w, kind, (units, depth)) if case >= 7 else -1 for _ in range(8)]
        outputs = [w.tensor(()) for _ in range(2 - options["mergeOutputs"])]
        inputs, table = [x, *ways[0], *ways[1], *states, auxiliary, *extra], "BidirectionalSequenceLSTMOptions"
        check_runs(check, w, single_operator(w, "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, table, **options), kind)


def test_a_bidirectional_lstm_without_options_has_its_batch_first(oracle, rng):
    def model(*table, **options):
        w = ModelWriter(np.random.default_rng(0))
        ways = [tensor for _ in range(2) for tensor in lstm_parameters(w, "float32", 5, 4)]
        inputs = [w.input((3, 3, 5)), *ways, *(w.variable((3, 4)) for _ in range(4)), *[-1] * 9]
        outputs = [w.tensor(()), w.tensor(())]
        return single_operator(w, "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, *table, **options)

    x, bare = rng.random((3, 3, 5), "float32"), model()
    stated = model("BidirectionalSequenceLSTMOptions", timeMajor=False)
    # Each engine is compared with itself, since they disagree on an LSTM that has no activation.
    np.testing.assert_array_equal(*(oracle.run(each, [[x]])[0] for each in (bare, stated)))
    np.testing.assert_array_equal(*(armnnpy.load(each, ["CpuRef"]).run(x) for each in (bare, stated)))


def rnn_parameters(w, kind, batch, depth, units):
    return [
        matrix(w, kind, (units, depth)),
        matrix(w, kind, (units, units)),
        vector(w, kind, units),
        w.variable((batch, units)),
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"])
def test_rnn(check, rng, name, kind):
    for case in range(6):
        w, (depth, units) = ModelWriter(rng), rng.integers(1, 20, 2)
        shape, batch = sequence(rng, case % 2, depth)
        inputs = [w.input((batch, depth) if name == "RNN" else shape), *rnn_parameters(w, kind, batch, depth, units)]
        options = {"fusedActivationFunction": (4 - case) % 5, "asymmetricQuantizeInputs": case % 3 == 0}
        table, more = ("RNNOptions", {}) if name == "RNN" else ("SequenceRNNOptions", {"timeMajor": case % 2})
        check_runs(check, w, single_operator(w, name, inputs, w.tensor(()), table, **options, **more), kind)


@pytest.mark.parametrize(
    ("kind", "time_major", "cases"),
    # LiteRT cannot judge the rest. With the batch first it ignores an auxiliary input that has no weights (cases 4
    # to 6), and with time first its hybrid kernel goes through the sequence once for each step.
    [("float32", True, range(10)), *((kind, False, [0, 1, 2, 3, 7, 8, 9]) for kind in KINDS)],
)
def test_bidirectional_rnn(check, rng, kind, time_major, cases):
    for case in cases:
        w, (depth, *units) = ModelWriter(rng), rng.integers(2, 12, 3)
        x, auxiliary, batch, options = both_ways(w, case, depth, time_major)
        ways = [tensor for count in units for tensor in rnn_parameters(w, kind, batch, depth, count)]
        extra = [matrix(w, kind, (count, depth)) if case >= 7 else -1 for count in units]
        outputs = [w.tensor(()) for _ in range(2 - options["mergeOutputs"])]
        inputs, table = [x, *ways, auxiliary, *extra], "BidirectionalSequenceRNNOptions"
        check_runs(check, w, single_operator(w, "BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, table, **options), kind)


def rnn_step(x, state, weights, recurrent, bias):
    return [np.tanh(weights(x) + recurrent(state[0]) + bias)]


def lstm_step(x, state, *parameters):
    weights, recurrent, biases = parameters[:4], parameters[4:8], parameters[8:]
    sums = [a(x) + b(state[0]) + bias for a, b, bias in zip(weights, recurrent, biases)]
    admit, keep, _, emit = 1 / (1 + np.exp(-np.array(sums)))
    cell = keep * state[1] + admit * np.tanh(sums[2])
    return [emit * np.tanh(cell), cell]


def parameter(w, tensor):
    """A bias, or a function that multiplies rows by a matrix. A hybrid one first rounds each row to 255 levels."""
    values, (scale, _) = w.stored(tensor), w.quantization(tensor)

    def hybrid(x):
        step = np.abs(x).max(1, keepdims=True, initial=1e-30) / 127
        return np.round(x / step) * step @ values.T * scale

    return values if values.ndim == 1 else hybrid if scale else lambda x: x @ values.T


def check_by_definition(check, w, model, step, ways, units, time_major, kind):
    """Runs twice, with merged outputs. The backward direction reads the model's last input."""
    runs = [[random_array(w.rng, w.shape(x), "float32") for x in w.table.inputs] for _ in range(2)]
    axis, halves = 0 if time_major else 1, []
    for way, source, order in zip(ways, (0, -1), (1, -1)):
        parameters = [parameter(w, tensor) for tensor in way if tensor != -1]
        state = [np.zeros((runs[0][0].shape[1 - axis], units))] * 2
        for arrays in runs:
            hidden = []
            for x in arrays[source].swapaxes(0, axis)[::order]:
                state = step(x, state, *parameters)
                hidden.append(state[0])
        halves.append(np.stack(hidden[::order], axis))
    got = check(model, *runs, litert=False, tolerance=TOLERANCE[kind])
    assert_same(got, [np.concatenate(halves, 2).astype("float32")], TOLERANCE[kind])


@pytest.mark.parametrize(("kind", "time_major", "sources"), [("float32", False, 2), ("hybrid", True, 1)])
def test_the_bidirectional_rnns_that_litert_cannot_judge(check, rng, kind, time_major, sources):
    w, options = ModelWriter(rng), {"timeMajor": time_major, "mergeOutputs": True, "fusedActivationFunction": 4}
    x, auxiliary = w.input((3, 4, 5)), w.input((3, 4, 5)) if sources == 2 else -1
    ways = [rnn_parameters(w, kind, 4 if time_major else 3, 5, 6) for _ in range(2)]
    inputs, table = [x, *ways[0], *ways[1], auxiliary, -1, -1], "BidirectionalSequenceRNNOptions"
    model = single_operator(w, "BIDIRECTIONAL_SEQUENCE_RNN", inputs, w.tensor(()), table, **options)
    check_by_definition(check, w, model, rnn_step, [way[:3] for way in ways], 6, time_major, kind)


def test_the_bidirectional_lstm_that_litert_cannot_judge(check, rng):
    w, options = ModelWriter(rng), {"timeMajor": False, "mergeOutputs": True, "fusedActivationFunction": 4}
    ways, states = [lstm_parameters(w, "float32", 5, 6) for _ in range(2)], [w.variable((3, 6)) for _ in range(4)]
    inputs, table = [w.input((3, 4, 5)), *ways[0], *ways[1], *states, *[-1] * 9], "BidirectionalSequenceLSTMOptions"
    model = single_operator(w, "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, w.tensor(()), table, **options)
    check_by_definition(check, w, model, lstm_step, ways, 6, False, "float32")


@pytest.mark.parametrize("kind", [*KINDS, "int8"])
def test_svdf(check, rng, kind):
    for case in range(6):
        w, (batch, rank, length), (depth, units) = ModelWriter(rng), rng.integers(1, 5, 3), rng.integers(1, 20, 2)
        integer, shape = kind == "int8", (units * rank, length)
        x = w.input((batch, depth), "int8" if integer else "float32")
        times = vector(w, kind, shape, "int16") if integer else matrix(w, kind, shape)
        memory = w.variable((batch, shape[0] * length), "int16" if integer else "float32", 4e-4 * integer)
        inputs = [x, matrix(w, kind, (shape[0], depth)), times, -1 if case == 2 else vector(w, kind, units), memory]
        options = {
            "rank": rank,
            "fusedActivationFunction": 1 if integer else case % 5,
            "asymmetricQuantizeInputs": case % 2,
        }
        check_runs(
            check, w, single_operator(w, "SVDF", inputs, w.tensor((), w.dtype(x)), "SVDFOptions", **options), kind
        )


def test_state_fixes_the_batch(rng):
    w = ModelWriter(rng)
    inputs = [w.input((1, 3), name="x"), *rnn_parameters(w, "float32", 1, 3, 4)]
    model = single_operator(w, "RNN", inputs, w.tensor(()), "RNNOptions")
    with pytest.raises(armnnpy.ArmnnError, match=r"state is fixed as \(1, 4\).*stream"):
        armnnpy.load(model, input_shapes={"x": (2, 3)})
    assert np.shape(armnnpy.load(model, "CpuRef").run(np.ones((1, 3), "float32"))) == (1, 1, 4)
