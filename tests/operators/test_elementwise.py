import numpy as np
import pytest
from harness import ModelWriter
from harness.operators import NUMBERS, QUANTIZED, Fixed

RANKS = (4, 2, 6, 0, 1, 3, 5)
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
PLAIN = {
    "ADD": ["float32", "float16", "int16", "int32", "int64"],
    "SUB": ["float32", "int32", "int64"],
    "MUL": ["float32", "float16", "int16", "int32", "int64", "complex64"],
    "DIV": ["float32", "int32"],
    "MAXIMUM": [*NUMBERS, "float16"],
    "MINIMUM": [*NUMBERS, "float16"],
    "SQUARED_DIFFERENCE": ["float32", "int32"],
    "FLOOR_DIV": ["float32", "int8", "int16", "int32"],
    "FLOOR_MOD": ["float32", "int8", "int16", "int32", "int64"],
    "BITWISE_XOR": [*QUANTIZED, "int32"],
    "LOGICAL_AND": ["bool"],
    "LOGICAL_OR": ["bool"],
}
UNBROADCAST = {
    "ATAN2": ["float32"],
    "STABLEHLO_ADD": ["bool", "float32", "float16", "int8", "int16", "int32", "int64"],
    "STABLEHLO_MULTIPLY": ["bool", "float32", "int8", "int16", "int32"],
    "STABLEHLO_MAXIMUM": ["float32", "int32"],
    "STABLEHLO_MINIMUM": ["float32", "int32"],
    "STABLEHLO_AND": ["bool", "int8", "int32"],
}
UNQUANTIZED = [(0, 0)] * 3


def pairs(table):
    return [(name, dtype) for name, types in table.items() for dtype in types]


def fused(name, case):
    return {"options": f"{name.title()}Options", "fusedActivationFunction": case % 4} if len(name) == 3 else {}


@pytest.mark.parametrize(("name", "dtype"), pairs(PLAIN))
def test_broadcast_in_either_order_and_mixed_ranks(op, name, dtype):
    for case, rank in enumerate(RANKS):
        a, b = op.broadcastable(rank, dtype, dtype)
        if "DIV" in name or "MOD" in name:
            b = b // 99 if b.itemsize > 1 and b.dtype.kind == "i" else b
            b = np.where(b == 0, -3, b).astype(dtype)
        op(name, a, b, scales=UNQUANTIZED, **fused(name, case * (dtype != "complex64")))
    op(name, op.array((3, 0), dtype), np.ones((3, 1), dtype), scales=UNQUANTIZED, **fused(name, 0))


@pytest.mark.parametrize(("name", "dtype"), pairs(UNBROADCAST))
def test_operators_that_take_one_shape(op, name, dtype):
    op(name, op.array((5, 19), dtype), op.array((5, 19), dtype), scales=UNQUANTIZED)


@pytest.mark.parametrize(
    ("name", "dtype"), pairs(dict.fromkeys(["ADD", "SUB", "MUL", "DIV"], QUANTIZED) | {"SQUARED_DIFFERENCE": ["int8"]})
)
def test_quantized_arithmetic(op, name, dtype):
    for case in range(12):
        scales = op.scales(dtype, dtype, dtype, ties=case % 3 == 1)
        a, b = op.array((97, 1 if case % 2 else 83), dtype), op.array((97, 83), dtype)
        if name == "DIV":  # LiteRT refuses a zero divisor, and shifts out of range for a tiny or a huge quotient
            a = np.where(np.abs(a.astype("int32") - scales[0][1]) < 32, a + 64, a)
            b = np.where(np.abs(b.astype("int32") - scales[1][1]) < b.itemsize**4, b + 32, b)
        general = {"potScaleInt16": False} if name in ("ADD", "SUB") else {}
        op(name, a, b, scales=scales, **fused(name, case // 3), **general)


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize("powers", [(-12, -12), (-14, -12), (-12, -13)])
def test_int16_sums_that_only_shift(op, name, powers):
    scales = [(2.0**power, 0) for power in (*powers, -12)]
    for case in range(2):
        op(name, op.array((9, 83), "int16"), op.array((9, 83), "int16"), scales=scales, **fused(name, case))


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
@pytest.mark.parametrize("divisor", [1, 7, -7, -1])
def test_integer_division_by_a_constant(op, name, divisor):
    op(name, np.arange(-30, 30, dtype="int32"), Fixed(divisor), **fused(name, 0))


def test_dividing_the_lowest_integer_by_minus_one_wraps(op):
    assert op("DIV", np.full(9, -(2**31), "int32"), np.full(9, -1, "int32"), litert=False)[0] == -(2**31)


@pytest.mark.backend("CpuAcc")
def test_int64_rows_that_llvm_once_miscompiled(check):
    w, rising = ModelWriter(check.rng), np.arange(11)
    model = w.finish(w.op("MAXIMUM", [w.input((11,), "int64"), w.input((11,), "int64")], w.tensor((), "int64")))
    check.on("CpuAcc", model, [rising, -rising], [-rising, rising])


def test_power(op, rng):
    op("POW", np.abs(op.array((5, 19))), op.array((19,)))
    op("POW", op.array((5, 19)), rng.integers(-2, 6, 19).astype("float32"))
    op("POW", op.array((5, 19)), Fixed(3, "float32"))
    op("POW", rng.integers(-9, 9, (5, 19), "int32"), rng.integers(0, 8, 19, "int32"))


@pytest.mark.parametrize("dtype", [*QUANTIZED, "int32"])
def test_shifts(op, rng, dtype):
    x, bits = op.array((5, 19), dtype), 8 * np.dtype(dtype).itemsize
    op("RIGHT_SHIFT", x, rng.integers(0, bits + 3, 19).astype(dtype), scales=UNQUANTIZED)
    if dtype != "uint8":
        op("STABLEHLO_SHIFT_LEFT", x, rng.integers(0, bits, x.shape).astype(dtype), scales=UNQUANTIZED)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*pairs(dict.fromkeys(COMPARISONS, (*NUMBERS, "float16"))), ("EQUAL", "bool"), ("NOT_EQUAL", "bool")],
)
def test_comparisons(op, name, dtype):
    for case, rank in enumerate((2, 4, 0)):
        a, b = op.broadcastable(rank, dtype, dtype) if case else [op.array((97, 1), dtype), op.array((83,), dtype)]
        if case == 0:
            b[:40] = a[:40, 0]
        op(name, a, b, outputs=["bool"], scales=op.scales(dtype, dtype, "bool", ties=True))


@pytest.mark.backend("CpuAcc")
@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons_round_unlike_scales_as_litert_does(op, name):
    """Among all pairs, some differ by less than that rounding."""
    steps = np.arange(-128, 128, dtype="int8")
    op(name, steps[:, None], steps, outputs=["bool"], scales=[(0.0213, -7), (0.0371, 11), (0, 0)])


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "float16"])
def test_select(op, dtype):
    a, b = op.array((3, 4, 3), dtype), op.array((3, 4, 3), dtype)
    for rank in (4, 0, 2, 5):
        operands = op.broadcastable(rank, "bool", dtype, dtype)
        # With one element in each, LiteRT keeps the output's declared shape, which these files leave empty.
        op("SELECT_V2", *operands, outputs=[dtype], litert=rank == 0 or any(np.size(x) > 1 for x in operands))
    for condition in (op.array(a.shape, "bool"), np.array([True, False, True]), np.array(True)):
        op("SELECT", condition, a, b, outputs=[dtype])


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_add_n(op, dtype):
    for count in (2, 3, 35):
        op("ADD_N", *(op.array((3, 7), dtype) for _ in range(count)))


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_bucketize(op, dtype):
    x = (np.arange(-12, 12) / 2).astype(dtype)
    op("BUCKETIZE", x, outputs=["int32"], options="BucketizeOptions", boundaries=[-3, -0.5, 0, 0, 4.25])


def test_a_constant_on_the_left_stays_on_the_left(check, rng):
    w = ModelWriter(rng)
    x, constant = w.input((1, 4, 5, 3)), w.constant([1, 2, 3], "float32")
    difference = w.op("SUB", [constant, x], w.tensor(()))
    check(w.finish(difference, w.op("DIV", [constant, w.op("EXP", [difference], w.tensor(()))], w.tensor(()))))
