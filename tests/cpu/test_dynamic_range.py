"""CpuAcc's product of float rows and narrow weights, on every target."""

import shutil

import numpy as np
import pytest
from harness import assert_same
from harness.standalone import emulator_for, run_standalone

import armnnpy
from armnnpy import ElementwiseBinaryDescriptor, FullyConnectedDescriptor, Network, Quantization, TensorInfo
from armnnpy.backends.cpu.codegen.narrow_panels import PanelLayout
from armnnpy.backends.cpu.targets import TARGETS, host_targets
from armnnpy.layers.packed import PackedEmbeddingLookupDescriptor, PackedFullyConnectedDescriptor
from armnnpy.network import Signature

pytestmark = pytest.mark.backend("CpuAcc")

# Bits, depth and blocks. A block of 8 is too short for the kernel, and one of 48 for its int4 instruction.
KINDS = [(8, 37, 1), (8, 64, 2), (4, 6, 1), (4, 70, 1), (4, 128, 2), (4, 96, 2), (2, 44, 1), (2, 64, 2), (4, 24, 3)]


def packed(rng, channels, bits, depth, blocks):
    values = rng.integers(0, 256, (channels, depth * bits // 8), "uint8")
    return values, rng.uniform(0.01, 0.05, (channels, blocks)).astype(rng.choice(["float16", "float32"]))


def products(rng, rows, kinds=KINDS):
    network = Network()
    for bits, depth, blocks in kinds:
        x, channels = network.add_input(TensorInfo((rows, depth))), int(rng.choice([1, 7, 64, 83]))
        descriptor = PackedFullyConnectedDescriptor(bits, asymmetric_inputs=bool(rng.integers(2)))
        bias = rng.normal(size=channels).astype("float32")
        network.add_output(network.add(descriptor, x, *packed(rng, channels, bits, depth, blocks), bias))
    return network


def inputs_for(rng, network, rows=None):
    return [rng.normal(0.3, size=(rows or x.shape[0], x.shape[1])).astype("float32") for x in network.inputs]


def assert_matches_reference(network, arrays, **options):
    found = armnnpy.load(network, "CpuAcc", reference_arithmetic=True, **options).run(*arrays)
    assert_same(found, armnnpy.load(network, "CpuRef", reference_arithmetic=True).run(*arrays))


@pytest.mark.parametrize("target", [t for t in TARGETS.values() if t in host_targets() or emulator_for(t)], ids=repr)
def test_each_width_and_block_size_between_guard_pages(require, rng, target):
    emulator = emulator_for(target)
    require(emulator is None or shutil.which(emulator), f"{emulator} is not installed")
    network = products(rng, int(rng.choice([1, 2, 13])))
    arrays, threads = inputs_for(rng, network), int(rng.integers(1, 4))
    found = run_standalone(network, target, arrays, threads, bool(rng.integers(2)))
    assert_same(found, armnnpy.load(network, "CpuRef", reference_arithmetic=True).run(*arrays))


@pytest.mark.parametrize("target", [target.name for target in host_targets()])
def test_the_largest_products_do_not_saturate(target):
    network = Network()
    x = network.add_input(TensorInfo((1, 128)))
    values = np.repeat(np.uint8([[0x88], [0x77]]), 64, axis=1)
    network.add_output(network.add(PackedFullyConnectedDescriptor(4), x, values, np.ones((2, 2), "float32")))
    [found] = armnnpy.load(network, "CpuAcc", backend_options={"CpuAcc": {"target": target}}).run(
        np.ones((1, 128), "f")
    )
    np.testing.assert_allclose(found, [[-8 * 128, 7 * 128]], rtol=1e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_one_plan_takes_any_number_of_rows(rng, threads):
    network = products(rng, -1, [(8, 2100, 1), (4, 512, 16)])
    model, reference = armnnpy.load(network, "CpuAcc", threads=threads), armnnpy.load(network, "CpuRef")
    for rows in (1, 2, 3, 7, 100, 401):
        arrays = inputs_for(rng, network, rows)
        assert_same(model.run(*arrays), reference.run(*arrays))


def test_a_row_of_zeros_or_with_a_nan_leaves_the_others_alone(rng):
    network = products(rng, 5, [(8, 37, 1), (4, 128, 4)])
    arrays = inputs_for(rng, network)
    for x in arrays:
        x[1], x[2, -1], x[3, 0] = 0, np.nan, np.inf
    assert_matches_reference(network, arrays)


@pytest.mark.parametrize(("rows", "threads"), [(1, 1), (1, 3), (80, 3)])
def test_projections_of_one_input_are_one_workload(rng, rows, threads):
    network = Network()
    x = network.add_input(TensorInfo((rows, 300)))

    def project(channels):
        weights = rng.integers(-127, 128, (channels, 300), "int8")
        return network.add(FullyConnectedDescriptor(), x, network.add_constant(weights, Quantization(0.01)))

    network.add_output(network.add(ElementwiseBinaryDescriptor("mul"), project(700), project(700)))
    network.add_output(key := project(70))
    mean = network.add(armnnpy.MeanDescriptor(axis=(1,), keep_dims=True), key)
    network.add_output(network.add(ElementwiseBinaryDescriptor("add"), project(70), mean))  # it must wait for the mean
    assert_matches_reference(network, inputs_for(rng, network), threads=threads)
    steps = armnnpy.optimize(network, "CpuAcc").plan.steps
    assert [step.layer.type for step in steps] == ["FullyConnected", "Mean", "FullyConnected"]


@pytest.mark.parametrize(("bits", "depth", "blocks"), KINDS)
def test_rows_of_a_packed_table(rng, bits, depth, blocks):
    network = Network()
    ids = network.add_input(TensorInfo((2, 3), "int32"))
    network.add_output(network.add(PackedEmbeddingLookupDescriptor(bits), *packed(rng, 9, bits, depth, blocks), ids))
    assert_matches_reference(network, [rng.integers(0, 9, (2, 3), "int32")])
    with pytest.raises(armnnpy.ExecutionError, match="out of range"):
        armnnpy.load(network, "CpuAcc").run(np.full((2, 3), 9, "int32"))


def test_signatures_share_one_packed_copy(rng, monkeypatch):
    packings, pack = [], PanelLayout.pack
    monkeypatch.setattr(PanelLayout, "pack", lambda *arguments: packings.append(pack(*arguments)))
    weights = [Network().add_constant(each) for each in packed(rng, 512, 4, 512, 16)]
    networks = {"many": Network(), "one": Network()}
    for rows, network in zip((20, 1), networks.values()):
        x = network.add_input(TensorInfo((rows, 512)))
        network.add_output(network.add(PackedFullyConnectedDescriptor(4), x, *weights))
    networks["many"].signatures = {key: Signature(each, {"x": 0}, {"y": 0}) for key, each in networks.items()}
    model, [x] = armnnpy.load(networks["many"], "CpuAcc"), inputs_for(rng, networks["many"])
    np.testing.assert_array_equal(model.signatures["one"](x=x[:1])["y"], model.run(x)[0][:1])
    assert len(packings) == 1
