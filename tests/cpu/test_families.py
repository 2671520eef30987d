"""Maps, reductions and matrix products on random views, against numpy."""

import math

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.native import run_kernels

from armnnpy.backends.cpu.targets import host_targets
from armnnpy.compiler.ir.expr import Op, Type, accumulator, load, lookup
from armnnpy.compiler.ir.kernels import Fold, Map, MatMul, Reduce, Stage
from armnnpy.compiler.ir.view import View

pytestmark = pytest.mark.backend("CpuAcc")

FOLDS = {
    Fold.SUM: np.sum,
    Fold.PROD: np.prod,
    Fold.MAX: np.max,
    Fold.MIN: np.min,
    Fold.ARG_MAX: np.argmax,
    Fold.ARG_MIN: np.argmin,
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def run(rng, kernel):
    return run_kernels([kernel], pick(rng, host_targets()), pick(rng, [1, 2, 3]))


def random_shape(rng, rank, most=60_000):
    while True:
        shape = tuple(pick(rng, [1, 2, 3, 4, 5, 7, 8, 9, 16, 21, 49, 64, 130, 2100]) for _ in range(rank))
        if math.prod(shape) <= most:
            return shape


def scattered(rng, array):
    """A view with the array's values, which may be transposed, reversed or spaced out in its tensor."""
    if rng.random() < 0.5:
        return View.constant(array)
    order, steps = rng.permutation(array.ndim), [pick(rng, [1, 1, 1, 1, -1, 2]) for _ in array.shape]
    stored = np.zeros([array.shape[axis] * abs(step) for axis, step in zip(order, steps)], array.dtype)
    stored[tuple(slice(None, None, step) for step in steps)] = array.transpose(order)
    view = View.constant(stored)
    for axis, step in enumerate(steps):
        size = array.shape[order[axis]]
        view = view.slice(axis, 0 if step > 0 else size - 1, size, step)
    return view.transpose(np.argsort(order))


def folded(fold, x, axes):
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(kept), -1)
    return FOLDS[fold](rows, axis=1).reshape(kept)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_map(rng, dtype):
    for _ in range(24):
        shape = random_shape(rng, rng.integers(1, 4))
        x, y = (random_array(rng, sizes, dtype) for sizes in (shape, [pick(rng, [1, size]) for size in shape]))
        value, want = load(scattered(rng, x)), x
        if rng.random() < 0.5:
            value, want = value.apply(Op.MAX, load(scattered(rng, y).broadcast(shape))), np.maximum(x, y)
        assert_same([run(rng, Map(View.temporary(shape, dtype), value))], [want], who=f"{shape}")


@pytest.mark.parametrize("shape", [(37, 3), (3, 37), (2, 70, 2), (19, 45), (2, 5, 130), (64, 7)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_transpose(rng, shape, dtype):
    x = random_array(rng, shape, dtype)
    source = View.constant(x.swapaxes(-1, -2)).transpose((*range(len(shape) - 2), -1, -2))
    assert_same([run(rng, Map(View.temporary(shape, dtype), load(source)))], [x])


@pytest.mark.parametrize("target", host_targets(), ids=repr)
@pytest.mark.parametrize("size", [3, 21, 2000])
def test_byte_tables(rng, target, size):
    x, table = np.resize(rng.permutation(256), size).astype("int8"), random_array(rng, 256, "uint8")
    value = lookup(table, load(View.constant(x)) + 128, x.shape)
    want = table[x.astype(int) + 128].astype(int)
    for _ in range(12):  # long enough to become a table itself
        value, want = (value * 5 + 3) & 255, (want * 5 + 3) & 255
    assert_same([run_kernels([Map(View.temporary(x.shape, "uint8"), value)], target)], [want.astype("uint8")])


@pytest.mark.parametrize("fold", FOLDS)
def test_fold(rng, fold):
    for _ in range(8):
        shape, dtype = random_shape(rng, rng.integers(1, 5)), pick(rng, ["float32", "float32", "int8", "int64"])
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
        x = random_array(rng, shape, dtype)
        if dtype == "float32" and fold is Fold.PROD:
            x = 1 + x / 64
        elif dtype == "float32" and fold in (Fold.MAX, Fold.MIN):
            x.flat[rng.integers(x.size)] = np.nan
        stage = Stage(fold, load(scattered(rng, x)))
        want = folded(fold, x.astype("float64" if dtype == "float32" else "int64"), axes).astype(stage.type.value)
        kernel = Reduce(View.temporary(want.shape, want.dtype), accumulator(stage.type), shape, axes, (stage,))
        assert_same([run(rng, kernel)], [want], 1e-4 if fold is Fold.PROD else None, f"{shape} {axes}")


def test_stages_with_an_output_for_each_term(rng):
    for _ in range(16):
        shape = random_shape(rng, rng.integers(1, 4))
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5) or (len(shape) - 1,)
        x = random_array(rng, shape, "float32")
        value = load(scattered(rng, x))
        term = (value - accumulator(Type.FLOAT)).apply(Op.EXP)
        stages = Stage(Fold.MAX, value), Stage(Fold.SUM, term)
        kernel = Reduce(View.temporary(shape, "float32"), term / accumulator(Type.FLOAT, 1), shape, axes, stages)
        want = np.exp(x, dtype="float64") / np.exp(x, dtype="float64").sum(axes, keepdims=True)
        assert_same([run(rng, kernel)], [want.astype("float32")], who=f"{shape} {axes}")


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8"])
def test_matrix_product(rng, dtype):
    for _ in range(8):
        batches = random_shape(rng, rng.integers(0, 3), 6)
        rows, depth, columns = (int(pick(rng, [rng.integers(1, 9), *rng.integers(9, 70, 3)])) for _ in range(3))
        left, right = (random_array(rng, (*batches, *sizes), dtype) for sizes in ((rows, depth), (depth, columns)))
        kind, zeros = (Type.FLOAT, (0, 0)) if left.dtype.kind == "f" else (Type.INT, (3, 100))
        bias = random_array(rng, columns, kind.value)
        want = (left.astype("float64") - zeros[0]) @ (right.astype("float64") - zeros[1]) + bias
        epilogue = accumulator(kind) + load(View.constant(bias).broadcast(want.shape))
        output = View.temporary(want.shape, kind.value)
        kernel = MatMul(output, epilogue, scattered(rng, left), scattered(rng, right), *zeros)
        assert_same([run(rng, kernel)], [want.astype(kind.value)], who=f"{left.shape} {right.shape}")
