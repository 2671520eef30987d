"""Every kind of reduction on each backend alone: floats against float64 numpy, and quantized types against LiteRT."""

import warnings

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.operators import QUANTIZED, Fixed

import armnnpy
from armnnpy import ArgMinMaxDescriptor, MeanDescriptor, Network, Pooling2dDescriptor, ReduceDescriptor, TensorInfo

CASES = {"CpuRef": 21, "CpuAcc": 3, "GpuAcc": 1}
"""For each kind and type. Building kernels is slow; `--all-cases` gives each backend CpuRef's number."""
TOLERANCES = {"float32": 1e-5, "float16": 1e-3}

NUMPY = {
    "mean": np.mean,
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "prod": np.prod,
    "any": np.any,
    "all": np.all,
    "variance": np.var,
    "std": np.std,
    "logsumexp": np.logaddexp.reduce,
    "euclidean_norm": lambda x, axis, keepdims: np.sqrt(np.sum(x * x, axis, keepdims=keepdims)),
    "argmax": np.argmax,
    "argmin": np.argmin,
}
KINDS = [
    *((kind, dtype) for kind in NUMPY if kind not in ("any", "all") for dtype in TOLERANCES),
    *((kind, "int32") for kind in ("mean", "sum", "max", "min", "prod", "argmax", "argmin")),
    *((kind, "bool") for kind in ("any", "all", "max", "argmax")),
]


@pytest.fixture(params=CASES)
def backend(request, require):
    require(request.param)
    return request.param


@pytest.fixture
def ranks(request, backend, rng):
    """One for each case. Seven cases in a row cover ranks 0 to 6."""
    count = CASES["CpuRef" if request.config.getoption("--all-cases") else backend]
    return np.resize(rng.permutation(7), count).tolist()


def random_shape(rng, rank):
    """Small sizes, with one axis long enough for vectors and their tails."""
    shape = rng.integers(1, 6 if rank < 5 else 4, rank)
    shape[rng.integers(rank) if rank else slice(0)] = rng.integers(2, 150)
    return tuple(shape.tolist())


def random_axes(rng, rank):
    """All, none, or some: negative and repeated ones too."""
    style = rng.integers(8)
    if rank == 0 or style < 2:
        return None if style % 2 else ()
    return tuple(rng.integers(-rank, rank, rng.integers(1, rank + 1)).tolist())


def random_values(rng, kind, shape, dtype):
    if dtype == "bool":
        return np.asarray((rng.random(shape) < 0.03) != (kind == "all"))
    if kind == "prod" and dtype != "int32":  # products of many factors must stay in range, and round little
        return np.asarray(np.where(rng.random(shape) < 8 / max(np.prod(shape), 8), rng.uniform(-2, 2, shape), 1), dtype)
    values = random_array(rng, shape, dtype)
    if kind.startswith("arg"):
        return np.asarray(values.round())  # for ties
    return np.asarray(values | 1 if kind == "prod" else values + 1, dtype)


def descriptor(kind, axis=None, keep_dims=False):
    if kind.startswith("arg"):
        return ArgMinMaxDescriptor(kind[3:], axis, keep_dims)
    return MeanDescriptor(axis, keep_dims) if kind == "mean" else ReduceDescriptor(kind, axis, keep_dims)


def run(backend, layer, x, runs=1):
    """No other backend is listed, so nothing can fall back."""
    network = Network()
    network.add_output(network.add(layer, network.add_input(TensorInfo(x.shape, x.dtype))))
    with armnnpy.load(network, [backend]) as model:
        first, *others = (model.run(x)[0] for _ in range(runs))
    assert all(first.tobytes() == other.tobytes() for other in others)
    return first


def expected(kind, x, axis, keep_dims=False):
    axes = tuple({each % x.ndim for each in axis}) if isinstance(axis, tuple) else axis
    wide = x.astype("float64") if x.dtype.kind == "f" else x
    with warnings.catch_warnings(action="ignore"):
        result = np.asarray(NUMPY[kind](wide, axis=axes, keepdims=keep_dims))
    return result.astype("int32") if kind.startswith("arg") or x.dtype == "int32" else result


def assert_close(got, want, tolerance):
    if got.dtype == "float16":  # subnormals have too few bits for a relative tolerance
        want = np.where(abs(want) < np.finfo("float16").smallest_normal, np.round(want * 2**24) / 2**24, want)
    assert_same([got.astype(want.dtype) if got.dtype.kind == "f" else got], [want], tolerance)


@pytest.mark.parametrize(("kind", "dtype"), KINDS)
def test_any_rank_and_axes_agree_with_numpy(backend, ranks, rng, kind, dtype):
    for rank in ranks:
        rank = max(rank, 1) if kind.startswith("arg") else rank
        axis = int(rng.integers(-rank, rank)) if kind.startswith("arg") else random_axes(rng, rank)
        x, keep_dims = random_values(rng, kind, random_shape(rng, rank), dtype), bool(rng.integers(2))
        got = run(backend, descriptor(kind, axis, keep_dims), x, runs=2)
        assert got.dtype == ("int32" if kind.startswith("arg") else dtype)
        assert_close(got, expected(kind, x, axis, keep_dims), TOLERANCES.get(dtype))


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "ARG_MAX", "ARG_MIN"])
def test_quantized_types_equal_litert(backend, ranks, op, oracle, rng, name, dtype):
    for rank in ranks:
        rank = max(rank, 1) if name.startswith("ARG") else rank
        x = op.array(random_shape(rng, rank), dtype)
        if name.startswith("ARG"):
            x = x // 64 * 64  # for ties, and so that int16, which LiteRT lacks, can be judged by numpy
            axis, options = int(rng.integers(-rank, rank)), f"Arg{name[4:].title()}Options"
            model, arrays = op.model(name, x, Fixed([axis]), outputs=["int32"], options=options, outputType=2)
        else:
            axis = random_axes(rng, rank)
            axis = Fixed(range(rank) if axis is None else axis)
            scales = op.scales(dtype, "int32", dtype, ties=rng.random() < 0.3) if name in ("MEAN", "SUM") else None
            model, arrays = op.model(
                name, x, axis, scales=scales, options="ReducerOptions", keepDims=rng.random() < 0.5
            )
        in_litert = dtype != "int16" or not name.startswith("ARG")
        want = oracle.run(model, [arrays])[0] if in_litert else [expected(name.replace("_", "").lower(), x, axis)]
        assert_same(armnnpy.load(model, [backend]).run(*arrays), want)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("layout", "axes"), [("nhwc", (1, 2)), ("nchw", (2, 3))])
def test_global_average_pooling(backend, ranks, rng, layout, axes, dtype):
    for _ in ranks:
        x = random_values(rng, "mean", random_shape(rng, 4), dtype)
        got = run(backend, Pooling2dDescriptor("average", layout=layout), x)
        assert_close(got, expected("mean", x, axes, True), TOLERANCES[dtype])


def test_the_mean_of_2_to_the_26_values(backend, rng):
    x = np.tile(rng.random(2**20, "float32") + np.float32(0.1), 2**6)
    assert run(backend, MeanDescriptor(), x, runs=2) == pytest.approx(x[: 2**20].mean(dtype="float64"), rel=1e-6)


@pytest.mark.parametrize("shape", [(70_000, 1), (70_000, 19)])
def test_float16_accumulates_in_float32(backend, shape):
    np.testing.assert_array_equal(run(backend, MeanDescriptor(0), np.full(shape, 100, "float16")), 100)


@pytest.mark.parametrize("axis", [0, 1])
def test_variance_far_from_zero(backend, rng, axis):
    x = rng.normal(10_000, 1, (700, 900)).astype("float32")
    assert_close(run(backend, descriptor("variance", axis), x), expected("variance", x, axis), 1e-5)


def test_variance_whose_first_value_is_an_outlier(backend, rng):
    x = rng.normal(10_000, 1, 2**20).astype("float32")
    x[0] = 0
    assert_close(run(backend, descriptor("variance"), x), expected("variance", x, None), 1e-5)


def test_logsumexp_of_huge_and_infinite_values(backend):
    inf = np.inf
    x = np.array([[1000, 999, 998], [-1000, -1001, -999], [-inf, 2, 1], [-inf] * 3, [inf, 0, -inf]], "float32")
    np.testing.assert_allclose(run(backend, descriptor("logsumexp", 1), x), expected("logsumexp", x, 1), rtol=1e-6)


@pytest.mark.parametrize("kind", ["mean", "prod", "variance", "logsumexp"])
def test_nan_spreads_only_to_its_own_result(backend, kind):
    x = np.ones((3, 37), "float32")
    x[0, 0] = x[2, 36] = np.nan
    assert np.isnan(run(backend, descriptor(kind, 1), x)).tolist() == [True, False, True]


@pytest.mark.parametrize("kind", ["mean", "sum", "prod", "variance", "std", "logsumexp", "euclidean_norm"])
@pytest.mark.parametrize("axis", [0, 1])
def test_empty_axes_follow_numpy(backend, kind, axis):
    x = np.empty((3, 0), "float32")
    assert_close(run(backend, descriptor(kind, axis), x), expected(kind, x, axis), 1e-5)


@pytest.mark.parametrize("layer", [MeanDescriptor((0, 2)), ReduceDescriptor("sum", -3), ArgMinMaxDescriptor("max", 2)])
def test_an_axis_out_of_range_is_refused_with_the_reason(backend, layer):
    support = armnnpy.is_layer_supported(backend, layer, [TensorInfo((4, 5))])
    assert not support
    assert "is out of range for rank 2" in support.reason
