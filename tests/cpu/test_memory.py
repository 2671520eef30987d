"""How much memory CpuAcc takes, and what it holds on to."""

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
