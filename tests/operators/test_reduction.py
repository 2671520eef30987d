import numpy as np
import pytest
from harness import ModelWriter
from harness.operators import NUMBERS, QUANTIZED, Fixed

MAY_OVERFLOW = pytest.mark.fixed_seed("a large running product outgrows the 32 bits that LiteRT keeps")
REDUCERS = [
    *[(name, dtype) for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN") for dtype in NUMBERS],
    *[("REDUCE_PROD", dtype) for dtype in ("float32", "int32", "int64")],
    *[pytest.param("REDUCE_PROD", dtype, marks=MAY_OVERFLOW) for dtype in ("int8", "int16")],
    *[(name, "bool") for name in ("REDUCE_ANY", "REDUCE_ALL", "SUM", "REDUCE_PROD")],
]


def reduce(op, name, x, axes, keep_dims=False, ties=False):
    scales = op.scales(x.dtype, "int32", x.dtype, ties=ties) if name in ("MEAN", "SUM", "REDUCE_PROD") else None
    return op(name, x, Fixed(axes), scales=scales, options="ReducerOptions", keepDims=keep_dims)


def position(op, name, x, axis, index_type="int32"):
    options = {"options": f"Arg{name[4:].title()}Options", "outputType": 2 if index_type == "int32" else 4}
    return op(name, x, Fixed(axis), outputs=[index_type], **options)


@pytest.mark.parametrize(("name", "dtype"), REDUCERS)
def test_negative_repeated_and_scattered_axes(op, rng, name, dtype):
    for case, rank in enumerate((4, 3, 6, 1, 2, 5, 4, 3)):
        x = op.array(op.shape(rank, 2 if name == "REDUCE_PROD" else 5), dtype)
        reduce(op, name, x, rng.integers(-rank, rank, rng.integers(1, 4)), case % 2, ties=case % 3 == 2)


@pytest.mark.parametrize(("name", "dtype"), REDUCERS)
def test_no_axes_all_axes_and_empty_ones(op, name, dtype):
    x = op.array((2, 3), dtype)
    for operand, axes in [(x, []), (x, [0, 1]), (x, 1), (x[0, 0], []), (x[:, :0], [1]), (x[:, :0], [0])]:
        if operand.size or name != "REDUCE_PROD" or dtype not in QUANTIZED:  # there LiteRT reads stale memory
            reduce(op, name, operand, axes)


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize("name", ["MEAN", "SUM"])
def test_rounding_of_quantized_sums(op, name, dtype):
    for count, ties in [(2, True), (3, False), (4, True), (6, True), (49, False)]:
        reduce(op, name, op.array((2000, count), dtype), [1], ties=ties)


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
def test_mean_of_a_wide_window(op, dtype):
    x = op.array((1, 201, 199, 3), dtype)
    reduce(op, "MEAN", np.abs(x) if dtype == "float32" else x, [1, 2])


@pytest.mark.parametrize("kind", ["MAX", "MIN"])
def test_nan_and_infinity_go_as_in_litert(op, kind):
    nan, inf = np.nan, np.inf
    x = np.array([[nan, 1, 2], [1, nan, 2], [2, 1, nan], [nan] * 3, [-inf] * 3, [inf] * 3], "float32")
    reduce(op, f"REDUCE_{kind}", x, [1])
    position(op, f"ARG_{kind}", x, 1)
    for row in x:
        reduce(op, f"REDUCE_{kind}", row, [0])


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int32", "bool"])
@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
def test_the_first_index_wins(op, rng, name, dtype):
    for rank in (3, 2, 1, 6):
        x = rng.integers(0, 3, op.shape(rank, 40 // rank**2 + 2)).astype(dtype)
        position(op, name, x, [rng.integers(-rank, rank)], "int64" if rank == 2 else "int32")


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_cumsum(op, rng, dtype):
    for case, rank in enumerate((3, 2, 1, 5)):
        options = {"options": "CumsumOptions", "exclusive": case % 2, "reverse": case in (1, 2)}
        op("CUMSUM", op.array(rank, dtype), Fixed(rng.integers(-rank, rank)), **options)


def test_a_rank_0_result_feeds_a_later_layer(check, rng):
    w = ModelWriter(rng)
    x = w.input((2, 5, 3))
    mean = w.op("MEAN", [x, w.constant([0, 1, 2], "int32")], w.tensor(()), "ReducerOptions")
    check(w.finish(mean, w.op("SUB", [x, mean], w.tensor(()))))


@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX"])
def test_a_files_scalar_takes_any_axis(check, rng, name):
    w = ModelWriter(rng)
    inputs = [w.input((), hasRank=True), w.constant([rng.integers(-1, 1)], "int32")]
    check(w.finish(w.op(name, inputs, w.tensor(()), "ReducerOptions", keepDims=name == "SUM")))
