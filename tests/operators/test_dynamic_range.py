"""How finely dynamic-range layers quantize their inputs, by default and with `reference_arithmetic`."""

import pickle

import numpy as np
import pytest
from harness import ModelWriter, assert_same, single_operator

import armnnpy
from armnnpy.compat import litert

STRIDES = {"strideH": 1, "strideW": 1}
LAYERS = {
    "dense": ("FULLY_CONNECTED", (16, 32), (16, 32), 0, "FullyConnectedOptions", {}),
    "matmul": ("BATCH_MATMUL", (16, 32), (32, 16), 1, "BatchMatMulOptions", {}),
    "padded": ("CONV_2D", (2, 6, 7, 8), (16, 3, 3, 8), 0, "Conv2DOptions", STRIDES),
    "pointwise": ("CONV_2D", (2, 6, 7, 32), (16, 1, 1, 32), 0, "Conv2DOptions", STRIDES),
    "strided": ("CONV_2D", (2, 6, 7, 32), (16, 1, 1, 32), 0, "Conv2DOptions", {"strideH": 2, "strideW": 2}),
}


def case(rng, kind):
    """A hybrid model, the same in float32, and an input that is mostly positive, with rows of many sizes."""
    name, input_shape, shape, axis, table, fields = LAYERS[kind]
    stored = rng.integers(-127, 128, shape)

    def model(weights, dtype, scale):
        w = ModelWriter(rng)
        inputs = [w.input(input_shape), w.constant(weights, dtype, scale)]
        bias = [] if name == "BATCH_MATMUL" else [w.constant(np.ones(shape[axis], "float32"))]
        return single_operator(w, name, inputs + bias, w.tensor(()), table, **fields)

    x = rng.uniform(-0.2, 3, input_shape) * rng.uniform(0.1, 1, (*input_shape[:-1], 1))
    return model(stored, "int8", 2**-7), model(stored * 2**-7, "float32", 0), x.astype("float32")


@pytest.mark.parametrize("kind", LAYERS)
def test_the_default_is_as_accurate_as_litert_default_kernels(oracle, rng, kind):
    hybrid, exact, x = case(rng, kind)
    (truth,) = armnnpy.load(exact, ["CpuRef"]).run(x)
    error = np.std(armnnpy.load(hybrid, ["CpuRef"]).run(x)[0] - truth)
    default, reference = (np.std(oracle.run(hybrid, [[x]], each)[0][0] - truth) for each in ("AUTO", "BUILTIN_REF"))
    assert error < 1.02 * default
    assert error < 0.7 * reference


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("kind", ["dense", "padded", "pointwise"])
def test_the_backends_agree_on_the_default(check, require, rng, backend, kind):
    require(backend)
    hybrid, _, x = case(rng, kind)
    spoilt = x.copy()
    spoilt.flat[5] = np.nan
    check.on(backend, hybrid, [x], [-x], [x * 0], [spoilt])


def test_the_reference_arithmetic_is_chosen_by_option_or_resolver(oracle, rng, tmp_path):
    hybrid, _, x = case(rng, "dense")
    (expected,) = oracle.run(hybrid, [[x]])
    default = armnnpy.load(hybrid, cache_dir=tmp_path).run(x)
    assert np.abs(default[0] - expected[0]).max() > 1e-3
    model = armnnpy.load(hybrid, cache_dir=tmp_path, reference_arithmetic=True)
    assert_same(model.run(x), expected)
    assert_same(pickle.loads(pickle.dumps(model)).run(x), expected)
    assert_same(armnnpy.load(hybrid, passes=False).run(x), default)
    for resolver, want in (("BUILTIN_REF", expected), ("AUTO", default)):
        facade = litert.Interpreter(model_content=hybrid, experimental_op_resolver_type=litert.OpResolverType[resolver])
        facade.allocate_tensors()
        facade.set_tensor(facade.get_input_details()[0]["index"], x)
        facade.invoke()
        assert_same([facade.get_tensor(facade.get_output_details()[0]["index"])], want)
