"""Layers that differ only in their scales and constants are compiled once, and each keeps its own results."""

import shutil

import pytest
from harness import assert_same, random_array
from harness.quantized import quantization
from harness.standalone import emulator_for, run_standalone

import armnnpy as nn
from armnnpy.backends.cpu.runtime import library
from armnnpy.backends.cpu.targets import TARGETS

pytestmark = pytest.mark.backend("CpuAcc")
SHAPE = 1, 5, 6, 24


def convolution(network, rng, x):
    weights = network.add_constant(random_array(rng, (24, 1, 1, 24), "int8"), nn.Quantization(rng.uniform(0.01, 0.02)))
    descriptor = nn.Convolution2dDescriptor(activation=nn.Clamp(0, 6))
    return network.add(descriptor, x, weights, quantization=quantization(rng, "int8", 0.2))


def addition(network, rng, x):
    other = network.add_input(nn.TensorInfo(SHAPE, "int8", quantization(rng, "int8")))
    return network.add(nn.ElementwiseBinaryDescriptor("add"), x, other, quantization=quantization(rng, "int8", 0.1))


def dequantizing(network, rng, x):
    return network.add(nn.DequantizeDescriptor(), x)


def side_by_side(rng, layer, count):
    network = nn.Network()
    for _ in range(count):
        x = network.add_input(nn.TensorInfo(SHAPE, "int8", quantization(rng, "int8")))
        network.add_output(layer(network, rng, x))
    arrays = [random_array(rng, x.shape, x.dtype) for x in network.inputs]
    return network, arrays, nn.load(network, ["CpuRef"]).run(*arrays)


@pytest.mark.parametrize("layer", [convolution, addition, dequantizing])
def test_forty_layers_compile_a_few_routines(rng, monkeypatch, tmp_path, layer):
    network, arrays, want = side_by_side(rng, layer, 40)
    generated, generate = [], library.generate
    monkeypatch.setattr(library, "generate", lambda *given: generated.append(given[0]) or generate(*given))
    assert_same(nn.load(network, ["CpuAcc"], cache_dir=tmp_path).run(*arrays), want)
    assert 0 < sum("Formula" in repr(routine) for routine in generated) <= 12


@pytest.mark.parametrize("target", ["sse2", "neon"])
@pytest.mark.parametrize("layer", [convolution, addition, dequantizing])
def test_each_architecture_finds_its_table(require, rng, layer, target):
    emulator = emulator_for(TARGETS[target])
    require(emulator is None or shutil.which(emulator), "qemu-user is not installed")
    network, arrays, want = side_by_side(rng, layer, 6)
    assert_same(run_standalone(network, TARGETS[target], arrays), want)
