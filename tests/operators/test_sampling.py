"""The random operators. With seeds they repeat LiteRT's values, run after run."""

import pickle

import numpy as np
import pytest
from ai_edge_litert import interpreter as original
from harness import ModelWriter, assert_same, single_operator

import armnnpy
from armnnpy.compat import litert as facade

DISTRIBUTIONS = ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]


def noisy(rng, name, seed, seed2):
    """A dense layer plus two draws with the same seeds, each of the shape that its batch gives."""
    w = ModelWriter(rng)
    x = w.input((1, 4), shapeSignature=[-1, 4])
    y = w.op("FULLY_CONNECTED", [x, *w.parameters(x, (7, 4))], w.tensor((1, 7)))
    shape = w.op("SHAPE", [y], w.tensor((2,), "int32"), "ShapeOptions", outType=2)
    for _ in range(2):
        noise = w.op(name, [shape], w.like(y), "RandomOptions", seed=seed, seed2=seed2)
        y = w.op("ADD", [y, noise], w.like(y), "AddOptions")
    return w.finish(y)


X = np.ones((1, 4), "float32")


@pytest.mark.parametrize("seeds", [(7, 11), (0, 3), (-5, -(2**31)), (2**40 + 9, 2**31 + 1)])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_seeded_noise_goes_on_from_run_to_run(check, rng, name, seeds):
    check(noisy(rng, name, *seeds), [X], [X], [X])


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_shape_that_is_an_input(check, rng, name):
    w = ModelWriter(rng)
    model = single_operator(w, name, [w.input((2,), "int32")], w.tensor((1, 1)), "RandomOptions", seed=1, seed2=2)
    check(model, *([np.int32(shape)] for shape in [(3, 2), (50, 41), (1, 1)]))
    loaded = armnnpy.load(model, ["CpuRef"])
    with pytest.raises(armnnpy.LimitError):
        loaded.run([2**20, 2**20])
    with pytest.raises(armnnpy.LayerValidationError, match="not a valid shape"):
        loaded.run([-2, 1])


@pytest.mark.parametrize(("samples", "dtype"), [(1, "int32"), (5, "int64"), (300, "int64")])
def test_multinomial(check, rng, samples, dtype):
    w = ModelWriter(rng)
    inputs = [w.input((3, 9)), w.constant(samples, "int32")]
    model = single_operator(w, "MULTINOMIAL", inputs, w.tensor((), dtype), "RandomOptions", seed=4, seed2=5)
    logits = rng.normal(0, 2, (3, 3, 9)).astype("float32")
    logits[1, 0, [0, 4, 8]], logits[1, 1] = [-np.inf, np.nan, np.inf], -np.inf
    check(model, *([each] for each in logits))


@pytest.mark.parametrize("dtype", ["uint32", "int32", "uint64", "int64"])
@pytest.mark.parametrize(("algorithm", "words"), [(0, 2), (1, 2), (1, 3), (2, 2)])
def test_bit_generator(check, rng, algorithm, words, dtype):
    w = ModelWriter(rng)
    outputs = [w.tensor((words,), "uint64"), w.tensor((3, 5), dtype)]
    name, options = "STABLEHLO_RNG_BIT_GENERATOR", "StablehloRngBitGeneratorOptions"
    model = single_operator(w, name, [w.input((words,), "uint64")], outputs, options, algorithm=algorithm)
    check(model, [rng.integers(0, 2**64, words, "uint64")], [np.full(words, 2**64 - 2, "uint64")])


def test_reset_streams_and_pickles_start_the_sequence_again(rng):
    model = armnnpy.load(noisy(rng, "RANDOM_UNIFORM", 1, 2))
    first, second = model.run(X), model.run(X)
    assert not np.allclose(first, second)
    assert {record.backend for record in model.placement if record.type != "Random"} == {"CpuAcc"}
    others = model.stream(), pickle.loads(pickle.dumps(model))
    model.reset()
    for each in (model, *others):
        assert_same(each.run(X) + each.run(X), first + second)


def test_another_input_shape_does_not_repeat_the_noise(rng):
    model = armnnpy.load(noisy(rng, "RANDOM_UNIFORM", 1, 2), ["CpuRef"])
    assert not np.allclose(model.run(X)[0], model.run(X.repeat(2, 0))[0][:1])


def test_unseeded_noise_never_repeats(rng):
    model = armnnpy.load(noisy(rng, "RANDOM_STANDARD_NORMAL", 0, 0), ["CpuRef"])
    draws = [model.run(X), model.run(X), model.stream().run(X), model.stream().run(X)]
    model.reset()
    assert len({y.tobytes() for (y,) in [*draws, model.run(X)]}) == 5


def test_the_facade_seeds_again_only_when_litert_does(rng):
    w = ModelWriter(rng)
    x = w.input((3,))
    noise = w.op("RANDOM_UNIFORM", [w.constant([1], "int32")], w.tensor((1,)), "RandomOptions", seed=1, seed2=2)
    shifted = w.op("ADD", [noise, w.variable((1,))], w.tensor((1,)), "AddOptions")
    content = w.finish(w.op("ADD", [x, shifted], w.like(x), "AddOptions"))

    def program(it):
        for size, resets in [(3, False), (3, False), (3, True), (5, False), (5, False)]:
            it.resize_tensor_input(x, [size])
            it.allocate_tensors()
            if resets:
                it.reset_all_variables()
            it.set_tensor(x, np.zeros(size, "float32"))
            it.invoke()
            yield it.get_tensor(it.get_output_details()[0]["index"])

    reference = original.OpResolverType.BUILTIN_REF
    expected = list(program(original.Interpreter(model_content=content, experimental_op_resolver_type=reference)))
    assert_same(list(program(facade.Interpreter(model_content=content))), expected)
