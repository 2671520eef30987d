"""Chains of float operators that run as one workload, and near misses that must not."""

import numpy as np
import pytest
from harness import ModelWriter, random_array

import armnnpy

SHAPE = (3, 6, 6)


class Formula:
    """Writes a model as calls: `f.MUL(x, 0.5)`. Numbers and arrays become constants."""

    def __init__(self, rng, axes=(2,)):
        self.writer, self.axes = ModelWriter(rng), axes
        self.x = self.writer.input(SHAPE)
        self.gamma, self.beta = (random_array(rng, SHAPE[-1:], "float32") for _ in range(2))
        self.kept = [1 if axis in axes else size for axis, size in enumerate(SHAPE)]
        self.count = float(np.prod([SHAPE[axis] for axis in axes]))

    def __getattr__(self, name):
        def call(*operands, dtype="float32", options=None, **fields):
            inputs = [each if isinstance(each, int) else self.writer.constant(each, "float32") for each in operands]
            return self.writer.op(name, inputs, self.writer.tensor((), dtype), options, **fields)

        return call

    def reduce(self, name, x, keep=True, axes=None):
        axes = self.writer.constant(axes or self.axes, "int32")
        return getattr(self, name)(x, axes, options="ReducerOptions", keepDims=keep)

    def mean(self, x, **arguments):
        return self.reduce("MEAN", x, **arguments)

    def restore(self, x):
        return self.RESHAPE(x, self.writer.constant(self.kept, "int32"))

    def torch_mean(self, x):
        return self.restore(self.MUL(self.reduce("SUM", x, keep=False), 1 / self.count))

    def variance(self, keep=True):
        return self.mean(self.SQUARED_DIFFERENCE(self.x, self.mean(self.x)), keep=keep)

    def gain(self):
        return self.RSQRT(self.ADD(self.variance(), 1e-3))

    def deviation(self):
        return self.SUB(self.x, self.mean(self.x))


def torch_variance(f):
    deviation = f.SUB(f.x, f.torch_mean(f.x))
    return f.DIV(f.reduce("SUM", f.MUL(deviation, deviation), keep=False), f.count)


def moments_variance(f):
    return f.MAXIMUM(0.0, f.SUB(f.mean(f.SQUARE(f.x)), f.SQUARE(f.mean(f.x))))


def logsumexp(f, guard=lambda f, peak: peak):
    peak = guard(f, f.reduce("REDUCE_MAX", f.x))
    logarithm = f.LOG(f.reduce("SUM", f.EXP(f.SUB(f.x, peak)), keep=False))
    dropped = [size for axis, size in enumerate(SHAPE) if axis not in f.axes]
    return f.ADD(logarithm, f.RESHAPE(peak, f.writer.constant(dropped, "int32")))


def tensorflow_guard(f, peak):
    return f.SELECT(f.EQUAL(f.SUB(peak, peak), 0.0, dtype="bool"), peak, f.ZEROS_LIKE(peak))


def jax_guard(f, peak):
    return f.SELECT_V2(f.LESS(f.ABS(peak), np.inf, dtype="bool"), peak, 0.0)


def keras_norm(f, **last):
    gain = f.MUL(f.gain(), f.gamma)
    return f.ADD(f.MUL(f.x, gain), f.SUB(f.beta, f.MUL(f.mean(f.x), gain)), **last)


def bare_keras_norm(f):
    gain = f.gain()
    return f.ADD(f.MUL(f.x, gain), f.MUL(f.NEG(f.mean(f.x)), gain))


def torch_norm(f):
    gain = f.restore(f.RSQRT(f.ADD(torch_variance(f), 1e-5)))
    return f.ADD(f.MUL(f.MUL(f.SUB(f.x, f.torch_mean(f.x)), gain), f.gamma), f.beta)


def flat_norm(f, start=0.0):
    gain = f.RSQRT(f.ADD(f.variance(keep=False), 1e-5))
    shift = f.SUB(start, f.MUL(gain, f.mean(f.x, keep=False)))
    return f.ADD(f.MUL(f.x, f.restore(gain)), f.restore(shift))


RELU = {"options": "AddOptions", "fusedActivationFunction": 1}
CHAINS = {
    "mean": ("Mean", lambda f: f.DIV(f.reduce("SUM", f.x), f.count)),
    "variance": ("Reduce", lambda f: f.variance(keep=False)),
    "squared deviation": ("Reduce", lambda f: f.mean(f.SQUARE(f.deviation()))),
    "torch variance": ("Reduce", torch_variance),
    "moments": ("Reduce", moments_variance),
    "std": ("Reduce", lambda f: f.SQRT(f.variance())),
    "euclidean norm": ("Reduce", lambda f: f.SQRT(f.reduce("SUM", f.MUL(f.x, f.x), keep=False))),
    "norm by powers": ("Reduce", lambda f: f.POW(f.reduce("SUM", f.POW(f.x, 2.0)), 0.5)),
    "logsumexp": ("Reduce", logsumexp),
    "tensorflow logsumexp": ("Reduce", lambda f: logsumexp(f, tensorflow_guard)),
    "jax logsumexp": ("Reduce", lambda f: logsumexp(f, jax_guard)),
    "naive logsumexp": ("Reduce", lambda f: f.LOG(f.reduce("SUM", f.EXP(f.x)))),
    "keras": ("LayerNormalization", keras_norm),
    "keras with relu": ("LayerNormalization", lambda f: keras_norm(f, **RELU)),
    "bare keras": ("LayerNormalization", bare_keras_norm),
    "torch": ("LayerNormalization", torch_norm),
    "flat": ("LayerNormalization", flat_norm),
    "flat, affine": ("LayerNormalization", lambda f: f.ADD(f.MUL(flat_norm(f), f.gamma), f.beta)),
    "onnx": ("LayerNormalization", lambda f: f.DIV(f.deviation(), f.SQRT(f.ADD(f.variance(), 1e-5)))),
    "flax": (
        "LayerNormalization",
        lambda f: f.MUL(f.deviation(), f.MUL(f.RSQRT(f.ADD(moments_variance(f), 1e-6)), f.gamma)),
    ),
    "rms": ("LayerNormalization", lambda f: f.MUL(f.gamma, f.MUL(f.x, f.RSQRT(f.ADD(f.mean(f.SQUARE(f.x)), 1e-6))))),
    "reciprocal rms": ("LayerNormalization", lambda f: f.MUL(f.x, f.DIV(1.0, f.SQRT(f.torch_mean(f.MUL(f.x, f.x)))))),
}
NEAR_MISSES = {
    "a mean that broadcasts along another axis": lambda f: f.mean(
        f.SQUARE(f.SUB(f.x, f.mean(f.x, axes=[0, 2], keep=False))), axes=[0, 2]
    ),
    "two sets of axes": lambda f: f.mean(f.SQUARE(f.deviation()), axes=[1]),
    "the mean of another tensor": lambda f: f.mean(f.SQUARE(f.SUB(f.x, f.mean(f.ABS(f.x))))),
    "a sum over one less than its count": lambda f: f.DIV(f.reduce("SUM", f.x), f.count - 1),
    "a count over a sum": lambda f: f.DIV(f.count, f.reduce("SUM", f.ABS(f.x))),
    "a clamp inside": lambda f: f.mean(
        f.SQUARE(f.SUB(f.x, f.mean(f.x), options="SubOptions", fusedActivationFunction=1))
    ),
    "a flat shift from 1": lambda f: flat_norm(f, 1.0),
    "no centring": lambda f: f.MUL(f.x, f.gain()),
    "the wrong sign": lambda f: f.MUL(f.SUB(f.mean(f.x), f.x), f.gain()),
    "dividing by the gain": lambda f: f.DIV(f.deviation(), f.gain()),
    "dividing by gamma": lambda f: f.DIV(f.MUL(f.deviation(), f.gain()), f.gamma),
    "a gamma that grows the shape": lambda f: f.MUL(f.MUL(f.deviation(), f.gain()), np.arange(2.0).reshape(2, 1, 1, 1)),
    "a peak that is not added back": lambda f: f.ADD(
        f.LOG(f.reduce("SUM", f.EXP(f.deviation()))), f.reduce("REDUCE_MAX", f.x)
    ),
}


def workloads(model):
    return [step.layer.type for step in armnnpy.optimize(armnnpy.parse(model), ["CpuRef"]).plan.steps]


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_workload(check, rng, name):
    kind, write = CHAINS[name]
    for axes in [(2,), (0, 2)]:
        f = Formula(rng, axes)
        model = f.writer.finish(write(f))
        check(model)
        assert workloads(model) == [kind]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_keeps_its_meaning(check, rng, name):
    f = Formula(rng)
    model = f.writer.finish(NEAR_MISSES[name](f))
    check(model)
    assert len(workloads(model)) > 1


def test_a_step_that_is_read_elsewhere_stays(check, rng):
    f = Formula(rng)
    mean = f.mean(f.x)
    model = f.writer.finish(f.mean(f.SQUARED_DIFFERENCE(f.x, mean)), mean)
    check(model)
    assert workloads(model) == ["Mean", "Reduce"]


def test_the_input_of_a_norm_may_be_a_product(check, rng):
    f = Formula(rng)
    f.x = f.MUL(f.x, f.beta)
    model = f.writer.finish(CHAINS["rms"][1](f))
    check(model)
    assert workloads(model) == ["ElementwiseBinary", "LayerNormalization"]


def test_the_placement_still_names_every_operator(rng):
    f = Formula(rng)
    model = armnnpy.load(f.writer.finish(f.SQRT(f.variance())), ["CpuRef"])
    types = [record.type for record in model.placement]
    assert types == ["Mean", "ElementwiseBinary", "Mean", "ElementwiseUnary", "Reduce"]


def test_quantized_chains_are_left_alone(check, rng):
    w = ModelWriter(rng)
    x, axes = w.input(SHAPE, "int8"), w.constant([2], "int32")
    mean = w.op("MEAN", [x, axes], w.tensor((), "int8"), "ReducerOptions", keepDims=True)
    squares = w.op("SQUARED_DIFFERENCE", [x, mean], w.tensor((), "int8"))
    model = w.finish(w.op("MEAN", [squares, axes], w.tensor((), "int8"), "ReducerOptions"))
    check(model)
    assert workloads(model) == ["Mean", "ElementwiseBinary", "Mean"]
