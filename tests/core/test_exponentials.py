"""Functions spelled with `exp` and `log` give their true values where those steps overflow or round to zero."""

import numpy as np
import pytest
from harness import ModelWriter

import armnnpy

X = np.array([[-150, -70, -20, -3.3, -3.1, -0.5], [0, 0.5, 15, 89, 150, 1e30]], "float32")
WIDE = X.astype("float64")


def softmax(x):
    return np.exp(x - np.logaddexp.reduce(x, 1, keepdims=True))


def normalized(f, powers, axis=1, keep=True):
    return f("DIV", powers, f("SUM", powers, np.array([axis], "int32"), options="ReducerOptions", keepDims=keep))


SPELLINGS = {
    "softplus": (lambda f, x: f("LOG", f("ADD", f("EXP", x), 1.0)), np.logaddexp(WIDE, 0)),
    "softplus, reversed": (lambda f, x: f("LOG", f("ADD", [1.0] * 6, f("EXP", x))), np.logaddexp(WIDE, 0)),
    "another constant": (lambda f, x: f("LOG", f("ADD", f("EXP", x), 3.0)), np.logaddexp(WIDE, np.log(3))),
    "two powers": (lambda f, x: f("LOG", f("ADD", f("EXP", x), f("EXP", f("NEG", x)))), np.logaddexp(WIDE, -WIDE)),
    "sigmoid": (lambda f, x: f("DIV", (e := f("EXP", x)), f("ADD", e, 1.0)), np.exp(-np.logaddexp(-WIDE, 0))),
    "log sigmoid": (lambda f, x: f("LOG", f("LOGISTIC", x)), -np.logaddexp(-WIDE, 0)),
    "softmax": (lambda f, x: normalized(f, f("EXP", x)), softmax(WIDE)),
    "log softmax": (
        lambda f, x: f("LOG", normalized(f, f("EXP", x))),
        WIDE - np.logaddexp.reduce(WIDE, 1, keepdims=True),
    ),
}

NEAR_MISSES = {
    "a negative constant": lambda f, x: f("LOG", f("ADD", f("EXP", x), -0.01)),
    "a clamped sum": lambda f, x: f("LOG", f("ADD", f("EXP", x), 1.0, options="AddOptions", fusedActivationFunction=3)),
    "ones that broadcast": lambda f, x: f("LOG", f("ADD", f("EXP", x), np.ones((2, 1, 1), "float32"))),
    "another denominator": lambda f, x: f("DIV", f("EXP", x), f("ADD", f("EXP", f("NEG", x)), 1.0)),
    "sums that land on other rows": lambda f, x: normalized(f, f("EXP", x), keep=False),
}


def spelled(rng, formula, shape):
    w = ModelWriter(rng)

    def call(name, *operands, options=None, **fields):
        inputs = [x if isinstance(x, int) else w.constant(x, getattr(x, "dtype", "float32")) for x in operands]
        return w.op(name, inputs, w.tensor(()), options, **fields)

    return w.finish(formula(call, w.input(shape)))


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_the_true_value_at_any_size(require, rng, name, backend):
    require(backend)
    formula, truth = SPELLINGS[name]
    (result,) = armnnpy.load(spelled(rng, formula, X.shape), [backend]).run(X)
    np.testing.assert_allclose(result, truth, rtol=2e-5, atol=1e-37)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_keep_their_meaning(check, rng, name):
    check(spelled(rng, NEAR_MISSES[name], (6, 6)))
