"""The inline float functions, against float64."""

import math

import numpy as np
import pytest
from harness.native import run_kernels

from armnnpy.backends.cpu.codegen.float_rescale import float_rescale
from armnnpy.backends.cpu.codegen.quantize import split_reciprocal
from armnnpy.backends.cpu.targets import host_targets
from armnnpy.compiler.ir.arithmetic import quantize, rescale_exactly
from armnnpy.compiler.ir.expr import Op, Rescale, Type, load
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.ir.view import View
from armnnpy.quantization import fixed_point
from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Quantization, TensorInfo

pytestmark = pytest.mark.backend("CpuAcc")

EDGES = [0, 1.2e-38, 1e-20, 0.5, 1, 1.5, 2, 2.5, 3, 88.7, 88.8, 2**23 - 0.5, 2**24, 3e38, np.inf, np.nan]
EXACT = {Op.FLOOR: np.floor, Op.CEIL: np.ceil, Op.TRUNC: np.trunc, Op.ROUND_EVEN: np.rint, Op.SQRT: np.sqrt}
CLOSE = {
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.TANH: np.tanh,
    Op.ERF: np.vectorize(math.erf),
    Op.SIN: np.sin,
    Op.COS: np.cos,
}


def samples(rng):
    sizes = np.concatenate([EDGES, rng.uniform(0, 5, 2000), rng.uniform(0, 90, 500), 10 ** rng.uniform(-30, 38, 1500)])
    return np.concatenate([sizes, -sizes]).astype("float32")


def computed(target, function, *arrays, dtype="float32"):
    output = View.temporary(arrays[0].shape, dtype)
    return run_kernels([Map(output, function(*(load(View.constant(array)) for array in arrays)))], target)


def assert_within(got, want, units):
    with np.errstate(all="ignore"):
        want = want.astype("float32")
    np.testing.assert_allclose(got, want, rtol=units * 2.0**-24, atol=2.0**-125 if units else 0)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("target", host_targets(), ids=repr)
@pytest.mark.parametrize("op", [*EXACT, *CLOSE])
def test_function_of_one_value(rng, op, target):
    x = samples(rng)
    with np.errstate(all="ignore"):
        want = (EXACT | CLOSE)[op](x.astype("float64"))
    units = 0 if op in EXACT else {Op.EXP: 8}.get(op, 6)
    assert_within(computed(target, lambda value: value.apply(op), x), want, units)


@pytest.mark.parametrize("target", host_targets(), ids=repr)
def test_gelu(rng, target):
    x = samples(rng)
    with np.errstate(all="ignore"):
        want = x * np.vectorize(math.erfc)(x.astype("float64") / -math.sqrt(2)) / 2
    got = computed(target, lambda value: value.apply(Op.GELU), x)
    np.testing.assert_allclose(got, want, rtol=2e-7, atol=3e-7)
    small = abs(x) < 1
    np.testing.assert_allclose(got[small], want[small], rtol=2e-6, atol=2.0**-125)


@pytest.mark.parametrize("target", host_targets(), ids=repr)
def test_power(rng, target):
    edges = np.float32([*EDGES, *np.negative(EDGES)])
    x = np.concatenate([edges.repeat(len(edges)), samples(rng)])
    y = np.concatenate([np.tile(edges, len(edges)), rng.integers(-60, 60, len(samples(rng))) / 4]).astype("float32")
    with np.errstate(all="ignore"):
        want = np.power(x.astype("float64"), y)
    assert_within(computed(target, lambda a, b: a.apply(Op.POW, b), x, y), want, 2)


@pytest.mark.parametrize("target", host_targets(), ids=repr)
def test_float16_converts_exactly(rng, target):
    halves = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        assert_within(computed(target, lambda value: value, halves), halves, 0)
        ties = (halves[:-1].astype("float32") + halves[1:]) / 2
        x = np.concatenate([ties, np.nextafter(ties, 0), samples(rng), np.float32([65519.99, 65520])])
        assert_within(computed(target, lambda value: value, x, dtype="float16"), x.astype("float16"), 0)


@pytest.mark.parametrize("target", [each for each in host_targets() if each.floor_of_line][:1], ids=repr)
@pytest.mark.parametrize(("zero", "finest"), [(0, -17), (-128, -10), (3, -14), (-128, -17)])
def test_a_rescale_in_floats_steps_exactly_where_the_reference_does(rng, target, zero, finest):
    multiplier, exponent = rng.integers(2**30, 2**31, 301), rng.integers(finest, 1, 301)
    multiplier[:3] = 0, 2**30, 2**31 - 1
    rises = np.concatenate([np.arange(-300, 300), rng.integers(-(2**24), 2**24, 100)])[:, None] + 0.5
    beside = (
        np.round(rises / (np.maximum(multiplier, 2**30) * 2.0 ** (exponent - 31))) + np.arange(-2, 3)[:, None, None]
    )
    x = beside.reshape(-1, 301).clip(-(2**24), 2**24).astype("int32")

    def in_floats(value):
        node = Rescale(Op.RESCALE, Type.INT, (value,), multiplier=multiplier, exponent=exponent)
        assert float_rescale(node, zero, False, 2**24 + 1, x.shape) is None
        return float_rescale(node, zero, False, 2**24, x.shape)

    want = fixed_point.rescale(x.astype("int64"), multiplier, exponent) + zero
    np.testing.assert_array_equal(computed(target, in_floats, x, dtype="int32"), want)


@pytest.mark.parametrize("target", host_targets(), ids=repr)
@pytest.mark.parametrize("least", [1, 500])
def test_exact_rescale_rounds_ties_as_float64_does(rng, target, least):
    sizes = np.maximum(rng.integers(1, 2**31, 3001) >> rng.integers(0, 31, 3001), least)
    # Each scale puts its value on a tie, or within a rounding of one.
    scales = (rng.integers(0, 3, sizes.size) * rng.integers(0, 100, sizes.size) + 0.5) / sizes
    x = np.stack([sizes, -sizes, rng.permutation(sizes), np.full_like(sizes, -(2**31))]).astype("int32")
    got = computed(target, lambda value: rescale_exactly(value, scales), x, dtype="int32")
    np.testing.assert_array_equal(got.clip(-(2**24), 2**24), round_away(x * scales).clip(-(2**24), 2**24))


@pytest.mark.parametrize("target", host_targets(), ids=repr)
@pytest.mark.parametrize("ties_to_even", [False, True])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [("int8", 0.0237, -128), ("int8", 0.25, 127), ("uint8", 1 / 255, 3), ("int16", 3e-4, 0), ("int8", 1e30, 0)],
)
def test_quantize_gives_the_bits_of_a_division(rng, target, ties_to_even, dtype, scale, zero):
    info, limits = TensorInfo((1,), dtype, Quantization(scale, zero)), np.iinfo(dtype)
    ties = np.float32((np.arange(limits.min - zero - 2, limits.max - zero + 2) + 0.5) * info.scale)
    near = (ties.view("int32")[:, None] + np.arange(-6, 7, dtype="int32")).view("float32")
    x = np.concatenate([near.ravel(), samples(rng)])
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(x / np.float32(scale)).astype("float64").clip(-1e6, 1e6)
    want = ((np.rint if ties_to_even else round_away)(steps) + zero).clip(limits.min, limits.max)
    np.testing.assert_array_equal(computed(target, lambda v: quantize(v, info, ties_to_even), x, dtype=dtype), want)


def test_ordinary_scales_need_no_division(rng):
    scales = np.float32(10 ** rng.uniform(-6, 3, 200)).tolist()
    assert sum(split_reciprocal(scale, 255) is None for scale in scales) <= 2
    assert split_reciprocal(1e30, 255) is None
