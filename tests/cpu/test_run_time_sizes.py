"""Each kernel family at run-time sizes, against CpuRef: in a model, and between guard pages."""

import platform
import shutil

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.standalone import OpenProgram, emulator_for

import armnnpy
from armnnpy import Network, Quantization, TensorInfo
from armnnpy.backends.cpu.targets import TARGETS, host_targets

pytestmark = pytest.mark.backend("CpuAcc")

AROUND_TILES = [2, 3, 4, 5, 7, 8, 9, 11, 12, 13, 15, 16, 17, 31, 32, 33]
LONG = [*AROUND_TILES, 63, 64, 65, 127, 128, 129, 600, 2049]
TYPICAL = 40


class Builder:
    """A network of one element type, whose weights and quantizations are random."""

    def __init__(self, rng, dtype):
        self.network, self.rng, self.dtype = Network(), rng, np.dtype(dtype)

    def quantization(self, scale=0.05):
        if self.dtype.kind == "f":
            return None
        return Quantization(scale * self.rng.uniform(1, 2), np.iinfo(self.dtype).min + self.rng.integers(100, 150))

    def input(self, *shape):
        return self.network.add_input(TensorInfo(shape, self.dtype, self.quantization()))

    def add(self, descriptor, *inputs, scale=None):
        return self.network.add(descriptor, *inputs, quantization=scale and self.quantization(scale))

    def weighted(self, descriptor, x, shape, channels):
        is_float = self.dtype.kind == "f"
        quantization = None if is_float else Quantization(0.002, 120 if self.dtype == "uint8" else 0)
        weights = self.network.add_constant(random_array(self.rng, shape, self.dtype), quantization)
        bias = random_array(self.rng, channels, "float32" if is_float else "int32")
        return self.add(descriptor, x, weights, bias if is_float else bias // 100, scale=0.1)


def maps(b):
    x, y = b.input(-1, 3), b.input(-1, -1)
    return [
        b.add(armnnpy.ElementwiseBinaryDescriptor("mul"), x, b.input(3), scale=0.2),
        b.add(armnnpy.ActivationDescriptor("relu"), y, scale=0.03),
        b.add(armnnpy.TransposeDescriptor((1, 0)), y),
        b.add(armnnpy.PadDescriptor(((1, 2), (0, 3))), y),
        b.add(armnnpy.ConcatDescriptor(1), y, b.add(armnnpy.ReverseV2Descriptor((1,)), y)),
        b.add(armnnpy.StridedSliceDescriptor((1, 0), (0, 0), (2, 1), end_mask=3), x),
    ]


def reductions(b):
    x, y = b.input(-1, -1), b.input(-1, 21)
    results = [b.add(armnnpy.MeanDescriptor(axis), x, scale=0.02) for axis in ((0,), (1,), None)]
    results += [b.add(armnnpy.ReduceDescriptor("max", axis), y) for axis in ((0,), (1,))]
    results.append(b.add(armnnpy.ArgMinMaxDescriptor("max"), x))
    if b.dtype.kind == "f":
        # A small epsilon would magnify the rounding of the mean in a row of two close values.
        results += [b.add(armnnpy.SoftmaxDescriptor(), x), b.add(armnnpy.LayerNormalizationDescriptor(epsilon=0.1), x)]
        results += [b.add(armnnpy.CumulativeSumDescriptor(axis, reverse=axis == 0), x) for axis in (0, 1)]
    return results


def matrix_products(b):
    left, right = b.input(2, -1, 19), b.input(2, -1, 19)
    scores = b.add(armnnpy.BatchMatMulDescriptor(transpose_right=True), left, right, scale=1)
    dense = b.weighted(armnnpy.FullyConnectedDescriptor(keep_dims=True), left, (37, 19), 37)
    results = [dense, b.add(armnnpy.BatchMatMulDescriptor(), scores, right, scale=30)]
    if b.dtype.kind == "f":
        results.append(b.add(armnnpy.AttentionDescriptor(), left, right, right, scores))
        results.append(b.add(armnnpy.AttentionDescriptor(), b.input(6, 1, 19), right, right))
    return results


def windows(b, shape=(2, -1, -1, 11)):
    x = b.input(*shape)
    return [
        b.weighted(armnnpy.Convolution2dDescriptor(2, "same"), x, (21, 3, 3, 11), 21),
        b.weighted(armnnpy.Convolution2dDescriptor(2), x, (8, 1, 1, 11), 8),
        b.weighted(armnnpy.DepthwiseConvolution2dDescriptor(1, "same", 2), x, (1, 3, 3, 11), 11),
        b.add(armnnpy.Pooling2dDescriptor("max", 3, 2, "same"), x),
        b.add(armnnpy.Pooling2dDescriptor("average", 2, 1, "same"), x),
        b.weighted(armnnpy.TransposeConvolution2dDescriptor(2, "same"), x, (12, 3, 3, 11), 12),
        b.add(armnnpy.ResizeDescriptor((6, 5), half_pixel_centers=True), x),
    ]


def batches(b):
    x = b.weighted(armnnpy.Convolution2dDescriptor(1, "same"), b.input(-1, 9, 7, 8), (16, 3, 3, 8), 16)
    x = b.weighted(armnnpy.DepthwiseConvolution2dDescriptor(2, "same"), x, (1, 3, 3, 16), 16)
    return [b.weighted(armnnpy.Convolution2dDescriptor(), x, (5, 1, 1, 16), 5)]


FAMILIES = {maps: LONG, reductions: LONG, matrix_products: LONG[:-2], windows: AROUND_TILES, batches: AROUND_TILES}


def build(family, rng, dtype):
    builder = Builder(rng, dtype)
    for output in family(builder):
        builder.network.add_output(output)
    return builder.network


def shapes_of(network, size):
    """`size()` gives the size of each open axis."""
    axes = network.dynamic_axes
    return tuple(tuple(size() if a in axes[x] else n for a, n in enumerate(x.shape)) for x in network.inputs)


def inputs_for(network, rng, sizes):
    """Each size comes on one open axis, and the others have any of the short ones."""
    count = sum(map(len, network.dynamic_axes.values()))
    for size in sizes:
        own = rng.permutation([size, *rng.choice(AROUND_TILES, count - 1)]).tolist()
        yield [random_array(rng, shape, x.dtype) for x, shape in zip(network.inputs, shapes_of(network, own.pop))]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_families_keep_to_their_own_memory_at_any_size(require, rng, family, dtype):
    foreign = [target for target in TARGETS.values() if target.architecture.name == "aarch64" != platform.machine()]
    targets = [*host_targets(), *foreign]
    target = targets[rng.integers(len(targets))]
    require(emulator_for(target) is None or shutil.which(emulator_for(target)), "qemu-user is not installed")
    network = build(family, rng, "uint8" if dtype == "int8" and family is windows and rng.random() < 0.5 else dtype)
    sizes = iter(range(TYPICAL, 2 * TYPICAL))
    program = OpenProgram(network, target, int(rng.integers(1, 4)), shapes_of(network, sizes.__next__))
    reference, served = armnnpy.load(network, ["CpuRef"]), 0
    for number, arrays in enumerate(inputs_for(network, rng, FAMILIES[family])):
        if (got := program.run(arrays, at_end=number % 3 > 0)) is not None:
            assert_same(got, reference.run(*arrays), who=f"{target} at {[array.shape for array in arrays]}")
            served += 1
    assert served >= len(FAMILIES[family]) // 2, "one plan should serve all but the smallest sizes"


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_a_model_takes_each_size_from_zero_up(rng, family):
    network = build(family, rng, rng.choice(["float32", "int8"]))
    model, reference = armnnpy.load(network, threads=2), armnnpy.load(network, ["CpuRef"])
    for arrays in inputs_for(network, rng, [TYPICAL, 129, 9, 1, 0, 33]):
        try:
            want = reference.run(*arrays)
        except armnnpy.LayerValidationError:
            with pytest.raises(armnnpy.LayerValidationError):
                model.run(*arrays)
        else:
            assert_same(model.run(*arrays), want, who=str([array.shape for array in arrays]))
