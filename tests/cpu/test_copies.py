"""Copies that become views, or writes in place."""

import numpy as np
import pytest
from harness import assert_same, random_array

import armnnpy
from armnnpy import Network, TensorInfo
from armnnpy.compiler.passes import copies

pytestmark = pytest.mark.backend("CpuAcc")


def convolve(network, rng, x, channels, size=1):
    weights = network.add_constant(random_array(rng, (channels, size, size, x.shape[3]), "float32") / 4)
    return network.add(armnnpy.Convolution2dDescriptor(), x, weights)


def copies_left(model):
    kernels = [kernel for step in model._optimized.plan.steps for kernel in step.layer.kernels]
    assert kernels, "a recalled program has none to count"
    return sum(bool(getattr(kernel, "copied", None)) for kernel in kernels)


@pytest.mark.parametrize("profile", [False, True])
def test_branches_write_straight_into_nested_concatenations(check, rng, profile):
    network = Network()
    x = network.add_input(TensorInfo((2, 20, 20, 8), "float32"))
    first = convolve(network, rng, x, 8)
    inner = network.add(armnnpy.ConcatDescriptor(axis=3), first, convolve(network, rng, first, 5))
    network.add_output(network.add(armnnpy.ConcatDescriptor(axis=3), convolve(network, rng, inner, 7), inner))
    model = check.on("CpuAcc", network, profile=profile)
    assert copies_left(model) == 0
    assert [str(record.type) for record in model.placement].count("Concat") == 2


def test_a_channel_shuffle_is_one_copy(check, rng):
    network = Network()
    x = network.add_input(TensorInfo((1, 6, 7, 24), "float32"))
    x = network.add(armnnpy.TransposeDescriptor((0, 3, 1, 2)), x)
    x = network.add(armnnpy.ReshapeDescriptor((12, 2, 42)), x)
    x = network.add(armnnpy.TransposeDescriptor((1, 0, 2)), x)
    x = network.add(armnnpy.ReshapeDescriptor((1, 24, 6, 7)), x)
    network.add_output(convolve(network, rng, network.add(armnnpy.TransposeDescriptor((0, 2, 3, 1)), x), 4))
    assert copies_left(check.on("CpuAcc", network)) == 1


def test_a_wide_concatenation_is_not_rewritten_for_each_part(check, monkeypatch):
    monkeypatch.setattr(copies, "with_kernels", lambda *_: pytest.fail("loading would take quadratic time"))
    network = Network()
    rows = network.add(armnnpy.SplitterDescriptor(axis=0, count=100), network.add_input(TensorInfo((100, 8))))
    network.add_output(network.add(armnnpy.ConcatDescriptor(axis=1), *rows[::-1]))
    check.on("CpuAcc", network)


def random_step(network, rng, x, others):
    axis, rank = int(rng.integers(4)), 4
    match rng.integers(9):
        case 0:
            return [network.add(armnnpy.TransposeDescriptor(tuple(map(int, rng.permutation(rank)))), x)]
        case 1:
            return [network.add(armnnpy.ReshapeDescriptor(tuple(map(int, rng.permutation(x.shape)))), x)]
        case 2:
            pads = tuple((int(rng.integers(2)), int(rng.integers(3))) for _ in range(rank))
            return [network.add(armnnpy.PadDescriptor(pads), x)]
        case 3 if x.shape[axis] % 2 == 0:
            return list(network.add(armnnpy.SplitterDescriptor(axis=axis, count=2), x))
        case 4 | 5:
            fitting = [t for t in others if np.array_equal(np.delete(t.shape, axis), np.delete(x.shape, axis))]
            return [network.add(armnnpy.ConcatDescriptor(axis=axis), *fitting[-3:], x)]
        case 6:
            return [network.add(armnnpy.ReverseV2Descriptor((axis,)), x)]
        case 7:
            same = [t for t in others if t.shape == x.shape]
            return [network.add(armnnpy.ElementwiseBinaryDescriptor("sub"), same[0], x)]
    return [convolve(network, rng, x, int(rng.choice([1, 4, 6, 8])), min(int(rng.choice([1, 3])), *x.shape[1:3]))]


def test_random_graphs_keep_their_results(check, rng):
    for _ in range(200 if check.all_cases else 12):
        network = Network()
        tensors = [network.add_input(TensorInfo((2, 4, 6, 8), "float32"))]
        for _ in range(8):
            small = [tensor for tensor in tensors if tensor.info.size < 5000]
            tensors += random_step(network, rng, small[max(len(small) - int(rng.geometric(0.6)), 0)], tensors)
        for tensor in dict.fromkeys([tensors[-1], tensors[-2], tensors[rng.integers(1, len(tensors))]]):
            network.add_output(tensor)
        inputs = check.random_inputs(reference := armnnpy.load(network, ["CpuRef"]))
        assert_same(armnnpy.load(network, ["CpuAcc"]).run(*inputs), reference.run(*inputs))


def test_splitting_and_merging_heads_moves_no_data(check, rng):
    network = Network()
    x = network.add_input(TensorInfo((1, 1, 21, 24), "float32"))

    def heads(*order):
        split = network.add(armnnpy.ReshapeDescriptor((21, 3, 8)), convolve(network, rng, x, 24))
        return network.add(armnnpy.TransposeDescriptor(order), split)

    operands = heads(1, 0, 2), heads(1, 2, 0), heads(1, 0, 2)
    result = network.add(armnnpy.AttentionDescriptor(transpose_key=True), *operands)
    merged = network.add(
        armnnpy.ReshapeDescriptor(x.shape), network.add(armnnpy.TransposeDescriptor((1, 0, 2)), result)
    )
    network.add_output(convolve(network, rng, merged, 5))
    assert copies_left(check.on("CpuAcc", network)) == 0
