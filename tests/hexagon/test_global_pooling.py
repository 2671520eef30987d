"""Global average pooling, in every type and layout."""

import numpy as np
import pytest
from harness import random_array
from harness.quantized import one_layer, quantization

import armnnpy
from armnnpy import MeanDescriptor, Network, Pooling2dDescriptor, TensorInfo
from armnnpy.backends.hexagon import add_blocked_average, pack_blocks, unpack_blocks

hexagon = pytest.mark.backend("Hexagon")
TYPES = ["uint8", "int8", "float16"]
SHAPES = [(1, 32, 8, 8), (1, 1056, 16, 16), (2, 37, 13, 11)]


@hexagon
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("shape", SHAPES)
def test_plain_layouts(check, rng, dtype, layout, shape):
    if layout == "nhwc":
        shape = (shape[0], *shape[2:], shape[1])
    pool = Pooling2dDescriptor("average", layout=layout)
    check.on("Hexagon", one_layer(rng, pool, dtype, shape), tolerance=1e-3)
    if dtype != "float16":
        mean = MeanDescriptor((1, 2) if layout == "nhwc" else (2, 3))
        check.on("Hexagon", one_layer(rng, mean, dtype, shape, output=quantization(rng, dtype, 0.04)))


@hexagon
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(1, 64, 16, 24), (1, 40, 8, 8), (2, 5, 9, 3)])
def test_blocked_layouts(rng, dtype, shape):
    x, scales = (
        random_array(rng, shape, dtype),
        [None if dtype == "float16" else quantization(rng, dtype) for _ in "io"],
    )
    blocks, blocked, plain = pack_blocks(x), Network(), Network()
    source = blocked.add_input(TensorInfo(blocks.shape, dtype, scales[0]))
    blocked.add_output(add_blocked_average(blocked, source, shape, scales[1]))
    source = plain.add_input(TensorInfo(shape, dtype, scales[0]))
    plain.add_output(plain.add(MeanDescriptor((2, 3), keep_dims=True), source, quantization=scales[1]))
    got, want = armnnpy.load(blocked, ["Hexagon"]).run(blocks), armnnpy.load(plain, ["CpuRef"]).run(x)
    assert (got[0].shape, got[0].dtype) == (want[0].shape, want[0].dtype)
    np.testing.assert_allclose(got[0], want[0], rtol=0, atol=1e-3)


@pytest.mark.parametrize(("dtype", "across"), [("uint8", 8), ("float16", 4)])
def test_packing(rng, dtype, across):
    x = random_array(rng, (2, 70, 19, 13), dtype)
    blocks = pack_blocks(x)
    n, c, h, w = np.indices(x.shape)
    np.testing.assert_array_equal(blocks[n, c // 32, h // 8, w // across, c % 32, h % 8, w % across], x)
    assert blocks[0, 0, 0, 0].nbytes == 2048
    np.testing.assert_array_equal(unpack_blocks(blocks, x.shape), x, strict=True)
    with pytest.raises(armnnpy.InvalidArgumentError, match="has the shape"):
        unpack_blocks(blocks, (2, 70, 30, 13))
    with pytest.raises(armnnpy.InvalidArgumentError, match="float32"):
        pack_blocks(x.astype("float32"))


@hexagon
@pytest.mark.parametrize("axis", [0, 1])
def test_every_float16_is_its_own_mean(rng, axis):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = np.stack([values] * 4, axis)
    (means,) = armnnpy.load(one_layer(rng, MeanDescriptor((axis,)), "float16", x.shape), ["Hexagon"]).run(x)
    np.testing.assert_array_equal(means, values)


@hexagon
def test_float16_sums_are_exact(rng):
    x = np.zeros((5, 70_001), np.float16)
    x[0], x[1, ::2], x[1, 1::2], x[1, 0] = 65504, 60000, -60000, 7
    x[2], x[3, :2], x[4, -1] = rng.uniform(0, 1e-5, x.shape[1]), (np.inf, -np.inf), -np.inf
    (means,) = armnnpy.load(one_layer(rng, MeanDescriptor((1,)), "float16", x.shape), ["Hexagon"]).run(x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(means, x.mean(1, np.float64).astype(np.float16))
