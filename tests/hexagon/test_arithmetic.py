"""Single kernels on words, to reach values that layers seldom do, in memory that shows any stray write."""

import numpy as np
import pytest

from armnnpy import Options
from armnnpy.backends import registry
from armnnpy.backends.hexagon.codegen.frame import arguments
from armnnpy.backends.hexagon.runtime.monitor import call_words
from armnnpy.backends.hexagon.workloads.map import HexagonMapWorkload
from armnnpy.compiler.ir.arithmetic import rescale, rescale_exactly
from armnnpy.compiler.ir.expr import Op, Type, load, select
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.ir.view import View
from armnnpy.quantization import fixed_point
from armnnpy.quantization.multipliers import round_away

pytestmark = pytest.mark.backend("Hexagon")
EDGES = [0, 1, -1, 2, -2, 3, -3, 2**30, -(2**30), 2**31 - 1, -(2**31) + 1, -(2**31)]
POISON = 0x5A5A5A5A


@pytest.fixture(params=[True, False], ids=["hvx", "scalar"])
def evaluate(request):
    backend = registry.create_backend("Hexagon", Options(backend_options={"Hexagon": {"hvx": request.param}}))
    backend.open()
    device = backend.attach()

    def evaluate(epilogue, shape):
        """The output is a slice with poison on both sides of each row."""
        whole = View.temporary((shape[0], shape[1] + 7), "int32")
        (kernel,) = HexagonMapWorkload.prepare(Map(whole.slice(1, 3, shape[1]), epilogue), request.param)
        views, memory = arguments(kernel), np.full((shape[0] + 9, shape[1] + 7), POISON, np.int32)
        regions = [device.upload(memory), *(device.constant(view.tensor) for view in views[1:])]
        addresses = [region.address + view.offset * view.dtype.itemsize for region, view in zip(regions, views)]
        code = device.code(backend.library.build(kernel, HexagonMapWorkload.pick_variant(kernel, request.param)))
        call = device.upload(np.array(call_words(code.address, addresses), np.uint32))
        calls = device.upload(np.array([call.address, 0], np.uint32))
        device.run(calls.address, 60)
        result = device.read(regions[0].address, memory)[: shape[0], 3:-4].copy()
        memory[: shape[0], 3:-4] = POISON
        assert np.all(memory == POISON)
        return result

    yield evaluate
    device.detach()


def words(rng, columns):
    """Values of every size, and the extremes."""
    drawn = rng.integers(-(2**31), 2**31, (200, columns)) >> rng.integers(0, 32, (200, columns))
    return np.concatenate([drawn, np.repeat(EDGES, columns).reshape(-1, columns)])


def loaded(values):
    return load(View.constant(values, np.int32))


@pytest.mark.parametrize("exponents", [range(-31, 0), range(-31, 36)], ids=["right", "mixed"])
def test_rescale(evaluate, rng, exponents):
    x, exponent = words(rng, len(exponents)), np.array(exponents)
    multiplier = rng.choice([2**30, 2**31 - 1, *rng.integers(0, 2**31, 4)], len(exponents))
    got = evaluate(rescale(loaded(x), multiplier, exponent), x.shape)
    np.testing.assert_array_equal(got, fixed_point.rescale(x, multiplier, exponent))


def test_exact_rescale(evaluate, rng):
    x = words(rng, 31)
    # Each column's scale puts its first value on a tie, or within a rounding of one.
    real = (rng.integers(0, 200, 31) + 0.5) / np.maximum(np.abs(x[0]), 1)
    got = evaluate(rescale_exactly(loaded(x), real), x.shape)
    np.testing.assert_array_equal(got, round_away(x * real).clip(-(2**24), 2**24))


def test_division(evaluate, rng):
    x = words(rng, 30).clip(-(2**31) + 1)
    divisors = np.array([1, 2, 3, 2**31 - 1, *(rng.integers(2**30, 2**31, 26) >> np.arange(26))])
    got = evaluate(loaded(x) / load(View.constant(divisors, np.int32).broadcast(x.shape)), x.shape)
    np.testing.assert_array_equal(got, np.sign(x) * (np.abs(x) // divisors))


LONG_OPERATIONS = {
    "arithmetic": (lambda a, b, n: -(a * b) - abs(a) + b, None),
    "logic": (lambda a, b, n: ~(a & b) | b << n, None),
    "shifts": (lambda a, b, n: (a << n) + (b >> n), None),
    "extremes": (
        lambda a, b, n: a.apply(Op.MAX, b) - a.apply(Op.MIN, b),
        lambda a, b, n: np.maximum(a, b) - np.minimum(a, b),
    ),
    "comparisons": (
        lambda a, b, n: select(a <= b, a, b) + a.equals(b).cast(Type.LONG) + a.cast(Type.BOOL).cast(Type.LONG),
        lambda a, b, n: np.minimum(a, b) + (a == b) + (a != 0),
    ),
    "length": (
        lambda a, b, n: (a & 2**63 - 1).apply(Op.BIT_LENGTH),
        lambda a, b, n: np.vectorize(lambda value: int(value).bit_length())(a & 2**63 - 1),
    ),
}


@pytest.mark.parametrize("name", LONG_OPERATIONS)
def test_64_bit_lanes(evaluate, rng, name):
    ours, numpys = LONG_OPERATIONS[name]
    halves, counts = [words(rng, 20) for _ in range(4)], rng.integers(0, 64, (200 + len(EDGES), 20))
    want = (numpys or ours)((halves[0] << 32) + halves[1], (halves[2] << 32) + halves[3], counts)
    parts = [loaded(each).cast(Type.LONG) for each in (*halves, counts)]
    got = ours((parts[0] << 32) + parts[1], (parts[2] << 32) + parts[3], parts[4])
    both = got.cast(Type.INT) + (got >> 32).cast(Type.INT) * 3
    np.testing.assert_array_equal(evaluate(both, want.shape), (want + (want >> 32) * 3).astype(np.int32))
