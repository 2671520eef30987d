"""An outlier, an infinity or a NaN reaches only the outputs that depend on it, whatever pads the tiles and lanes."""

import numpy as np
import pytest
from gpu.networks import convolve, network_of
from harness import ModelWriter, single_operator

import armnnpy
from armnnpy import BatchMatMulDescriptor, MeanDescriptor, SoftmaxDescriptor, TensorInfo
from armnnpy.backends.cl.codegen import reduce_shape
from armnnpy.backends.cl.passes import separable


def convolution(w, depth=3, count=5, **options):
    return convolve(w, w.input((2, 5, 7, depth)), count, (3, 2), **options)


def pooling(w):
    x, options = w.input((2, 5, 7, 3)), {"strideH": 2, "strideW": 1, "filterHeight": 2, "filterWidth": 3}
    return single_operator(w, "AVERAGE_POOL_2D", [x], w.like(x, ()), "Pool2DOptions", **options)


MODELS = {
    "convolution": lambda w: w.finish(convolution(w, stride=2)),
    "groups": lambda w: w.finish(convolution(w, 8, 6, groups=2)),
    "depthwise": lambda w: w.finish(convolution(w, 7, 7, depthwise=True)),
    "separable": lambda w: w.finish(convolve(w, convolution(w, 12, 12, depthwise=True), 5)),
    "two convolutions": lambda w: w.finish(convolve(w, convolution(w, 3, 8), 5, (1, 3))),
    "pooling": pooling,
    "matmul": lambda w: network_of(BatchMatMulDescriptor(), TensorInfo((2, 5, 7)), TensorInfo((2, 7, 3))),
    "short rows": lambda w: network_of(MeanDescriptor((1,)), TensorInfo((301, 7))),
    "interleaved chunks": lambda w: network_of(MeanDescriptor((1,)), TensorInfo((2, 2048, 3))),
    "softmax": lambda w: network_of(SoftmaxDescriptor(), TensorInfo((3, 77))),
}
CASES = [(name, False) for name in MODELS] + [("two convolutions", True), ("separable", True)]
"""With `fast_math`, an NVIDIA card runs the last two on tensor cores."""


@pytest.mark.parametrize(("name", "fast_math"), CASES)
def test_other_outputs_keep_their_bits(pretend, any_variant, monkeypatch, rng, cases, name, fast_math):
    monkeypatch.setattr(separable, "_pays", lambda *_: True)
    monkeypatch.setattr(reduce_shape, "_SMALLEST_CHUNKED", 4000)
    pretend(units=2, max_group=64)
    source = MODELS[name](ModelWriter(rng))
    reference = armnnpy.load(source, ["CpuRef"])
    for _ in cases:
        model = armnnpy.load(source, ["GpuAcc"], fast_math=fast_math)
        inputs = [rng.normal(size=each.shape).astype(np.float32) for each in model.inputs]
        (clean,) = model.run(*inputs)
        for x in inputs:
            # Threads past an edge read the first or the last elements again.
            for at in (0, x.size - 1, *rng.integers(x.size, size=6)):
                original, x.flat[at] = x.flat[at], np.nan
                apart = ~np.isnan(reference.run(*inputs)[0])
                assert apart.any()
                for value in (np.nan, np.inf, -3.4e38, 1e9):
                    x.flat[at] = value
                    assert np.array_equal(model.run(*inputs)[0][apart], clean[apart])
                x.flat[at] = original
