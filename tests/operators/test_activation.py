import math

import numpy as np
import pytest
from harness.operators import QUANTIZED, Fixed

from armnnpy import ActivationDescriptor, Network, Quantization, TensorInfo

FLOAT_ONLY = ["SIN", "COS", "ROUND", "CEIL", "FLOOR", "SQUARE", "NEG", "SIGN"]
TYPES = {
    "RELU": QUANTIZED,
    "RELU6": QUANTIZED,
    "RELU_N1_TO_1": ["uint8", "int8"],
    "RELU_0_TO_1": ["uint8", "int8"],
    "LEAKY_RELU": QUANTIZED,
    "LOGISTIC": QUANTIZED,
    "TANH": QUANTIZED,
    "HARD_SWISH": ["uint8", "int8"],
    "ELU": ["int8"],
    "GELU": QUANTIZED,
    "ABS": ["int8", "int16"],
    "EXP": ["int8", "int16"],
    "LOG": ["int8", "int16"],
    "SQRT": ["int8", "int16"],
    "RSQRT": ["int8", "int16"],
}
FROM_THE_C_LIBRARY = {"ELU", "EXP", "GELU", "LOG", "LOGISTIC", "TANH"}


def options(name, rng, case):
    if name == "LEAKY_RELU":
        return {"options": "LeakyReluOptions", "alpha": [rng.uniform(0, 1), 0.25, 1.5, -0.5][case % 4]}
    return {"options": "GeluOptions", "approximate": bool(case % 2)} if name == "GELU" else {}


@pytest.mark.parametrize("name", [*TYPES, *FLOAT_ONLY])
def test_float(op, rng, name):
    halves = np.arange(-8, 9, dtype="float32") / 2
    for case, x in enumerate([np.append(op.array((101,)) * 4, halves), op.array(6), op.array(0), op.array((3, 0))]):
        op(name, np.abs(x) if name in ("LOG", "SQRT", "RSQRT") else x, **options(name, rng, case))


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "ELU", "GELU", "HARD_SWISH", "RELU6", "SIGN", "EXP"])
def test_float_far_from_zero(op, name):
    op(name, np.array([-1e30, -1000, -90, -20, -1e-20, 0, 1e-20, 20, 80, np.nan], "float32"))


def quantized_cases():
    reason = "LiteRT's table comes from the C library, whose last bit can move an entry that is near a tie"
    for name, types in TYPES.items():
        marks = [pytest.mark.fixed_seed(reason)] if name in FROM_THE_C_LIBRARY else []
        yield from (pytest.param(name, dtype, marks=marks) for dtype in types)


@pytest.mark.parametrize(("name", "dtype"), list(quantized_cases()))
def test_every_quantized_value(op, rng, name, dtype):
    limits = np.iinfo(dtype)
    for case in range(4 if dtype == "int16" else 12):
        source, target = op.scales(dtype, dtype, ties=case % 3 == 2)
        source = source[0] * (1, 4)[case % 2], source[1]
        if name in ("LOGISTIC", "TANH") and (dtype == "int16" or name == "LOGISTIC"):
            target = (2**-15, 0) if dtype == "int16" else (2**-8, limits.min)
        x = np.arange(source[1] if name in ("SQRT", "RSQRT") else limits.min, limits.max + 1).astype(dtype)
        op(name, x, scales=[source, target], **options(name, rng, case))


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_ties_of_a_negative_slope(op, dtype):
    zero = 128 if dtype == "uint8" else 0
    x = np.arange(zero - 20, zero + 20).astype(dtype)
    for alpha in (-0.25, -0.5, -1.5):
        op("LEAKY_RELU", x, scales=[(1 / 32, zero)] * 2, options="LeakyReluOptions", alpha=alpha)


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("power", [-13, -12, -11, -9])
def test_int16_curves_at_powers_of_two(op, name, power):
    op(name, np.arange(-32768, 32768).astype("int16"), scales=[(2.0**power, 0), (2**-15, 0)])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(name, "int32") for name in ("ABS", "NEG", "SIGN")],
        *[("NEG", dtype) for dtype in ("int64", "int16", "int8")],
        ("ABS", "int16"),
        ("LOGICAL_NOT", "bool"),
        *[(name, "float16") for name in ("LOGISTIC", "TANH", "GELU", "SIN", "COS", "ROUND", "FLOOR", "NEG")],
    ],
)
def test_other_types(op, name, dtype):
    op(name, op.array((7, 9), dtype), scales=[(0, 0)] * 2)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_neg_ignores_quantization(op, dtype):
    op("NEG", op.array((7, 9), dtype), scales=op.scales(dtype, dtype))


@pytest.mark.parametrize("name", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_complex_parts(op, name):
    op(name, op.array(3, "complex64"), outputs=["float32"])


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
def test_prelu(op, dtype):
    narrow = "int8" if dtype == "int16" else dtype
    for case, slope in enumerate([(19,), (1, 1, 19), (5, 7, 19), (), (5, 1, 1), (1, 7, 1)]):
        scales = op.scales(dtype, narrow, dtype, ties=case % 2)
        op("PRELU", op.array((2, 5, 7, 19), dtype), Fixed(op.array(slope, narrow), narrow), scales=scales)


@pytest.mark.parametrize(
    ("descriptor", "function"),
    [
        (ActivationDescriptor("linear", 2, -1), lambda x: 2 * x - 1),
        (ActivationDescriptor("tanh", 2, 0.5), lambda x: 2 * math.tanh(x / 2)),
        (ActivationDescriptor("soft_relu"), lambda x: math.log1p(math.exp(x))),
        (ActivationDescriptor("elu", 0.5), lambda x: x if x > 0 else math.expm1(x) / 2),
        (ActivationDescriptor("bounded_relu"), lambda x: min(max(x, 0), 6)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_forms_that_only_arm_nn_has(check, descriptor, function, dtype):
    network, steps = Network(), np.arange(-128, 128)
    quantization = Quantization(1 / 16) if dtype == "int8" else None
    x = network.add_input(TensorInfo(steps.shape, dtype, quantization))
    network.add_output(network.add(descriptor, x, quantization=quantization))
    (result,) = check(network, [(steps if quantization else steps / 16).astype(dtype)])
    expected = np.array([function(step / 16) for step in steps])
    if quantization:
        assert np.abs(result - np.clip(expected * 16, -128, 127)).max() <= 0.5001
    else:
        np.testing.assert_allclose(result, expected, atol=1e-6)
