"""How much memory CpuAcc takes, and what it holds on to."""

import contextlib
import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from harness import ModelWriter

import armnnpy

pytestmark = pytest.mark.backend("CpuAcc")


def convolutions(rng, shape, count):
    w = ModelWriter(rng)
    x = w.input(shape)
    for _ in range(count):
        inputs = [x, *w.parameters(x, (shape[3], 3, 3, shape[3]))]
        x = w.op("CONV_2D", inputs, w.like(x), "Conv2DOptions", strideH=1, strideW=1)
    return w.finish(x)


def load_within(source, total_bytes):
    return armnnpy.load(source, "CpuAcc", threads=1, limits=armnnpy.Limits(total_bytes=total_bytes))


def test_scratch_is_bounded_where_no_band_fits_the_cache_and_counts_towards_the_limit(rng):
    shape = 1, 270, 1920, 32
    source, image = convolutions(rng, shape, 2), 4 * int(np.prod(shape))
    load_within(source, 3 * image + (32 << 20))
    with pytest.raises(armnnpy.LimitError, match="total_bytes"):
        load_within(convolutions(rng, shape, 1), 2 * image + (256 << 10))


@pytest.mark.parametrize("way", ["plain", "out", "profiled", "failing"])
@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_a_model_holds_none_of_the_callers_arrays_after_a_run(rng, backend, way):
    w, size = ModelWriter(rng), 1 << 14
    values, indices = w.input((size,)), w.input((size,), "int32")
    source = w.finish(w.op("GATHER", [values, indices], w.like(values), "GatherOptions"), values)
    model = armnnpy.load(source, backend, profile=way == "profiled")
    arrays = [np.ones(size, "float32"), np.full(size, size if way == "failing" else 0, "int32")]
    out = [np.empty(size, "float32") for _ in range(2)] if way == "out" else None
    with pytest.raises(armnnpy.ExecutionError) if way == "failing" else contextlib.nullcontext():
        arrays += model.run(*arrays, out=out)
    references = list(map(weakref.ref, arrays))
    del arrays, out
    gc.collect()
    assert all(reference() is None for reference in references)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_packing_never_copies_a_whole_matrix(rng, dtype):
    """Packed weights are mapped, so only numpy's temporary arrays are traced. The odd sizes need padding."""
    w, count = ModelWriter(rng), 8003 // np.dtype(dtype).itemsize
    x = w.input((1, 5001), dtype)
    weights = w.constant(np.ones((count, 5001), dtype), dtype, *([0.01] if dtype == "int8" else []))
    source = w.finish(w.op("FULLY_CONNECTED", [x, weights], w.tensor((1, count), dtype), "FullyConnectedOptions"))
    network = armnnpy.parse(source)
    armnnpy.load(network, "CpuAcc")  # imports what it needs
    tracemalloc.start()
    try:
        armnnpy.load(network, "CpuAcc")
        assert tracemalloc.get_traced_memory()[1] < len(source) / 2
    finally:
        tracemalloc.stop()
