"""Running sums and the largest values of a row, which only CpuAcc computes at any length."""

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.standalone import run_standalone

import armnnpy
from armnnpy import Network, TensorInfo
from armnnpy.backends.cpu.targets import target_named
from armnnpy.layers import CumulativeSumDescriptor, TopKDescriptor

pytestmark = pytest.mark.backend("CpuAcc")


def assert_exact(descriptor, x):
    """With two threads, and as guarded code."""
    network = Network()
    results = network.add(descriptor, network.add_input(TensorInfo(x.shape, x.dtype)))
    for tensor in results if isinstance(results, list) else [results]:
        network.add_output(tensor)
    expected = armnnpy.load(network, ["CpuRef"]).run(x)
    threaded = armnnpy.load(network, ["CpuAcc"], threads=2).run(x)
    for got in (threaded, run_standalone(network, target_named(None), [x], 2)):
        assert_same(got, expected, tolerance=1e-30)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 50_000, 1), "float32"), ((70, 300, 3), "int64"), ((1, 9000, 200), "float32"), ((2, 1, 17), "int32")],
)
def test_running_sums_of_any_length_have_the_references_bits(rng, shape, dtype):
    for exclusive, reverse in ((False, True), (True, False)):
        assert_exact(CumulativeSumDescriptor(1, exclusive, reverse), random_array(rng, shape, dtype))


@pytest.mark.parametrize(("rows", "length", "k"), [(1, 3953, 100), (40, 17, 17), (3, 1, 1), (2, 15, 4), (2, 700, 1)])
def test_top_k_breaks_ties_by_position_and_puts_nan_last(rng, rows, length, k):
    odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, 1], "float32")
    limits = np.array([-(2**31), 2**31 - 1], "int32")
    for values in (rng.normal(size=9999).astype("float32"), odd, odd[:1], limits, limits[:1]):
        assert_exact(TopKDescriptor(k), rng.choice(values, (rows, length)))
