"""A rotary embedding becomes one layer in both of its spellings, and near misses keep their meaning."""

import pytest
from harness import assert_same

import armnnpy as nn

ADD, SUB, MUL = map(nn.ElementwiseBinaryDescriptor, ("add", "sub", "mul"))


def inputs(network, length):
    return [network.add_input(nn.TensorInfo(shape)) for shape in ((2, 3, 5, 12), (5, length), (2, 1, 5, length))]


def whole(n, starts=(0, 6), negate="neg"):
    x, cos, sin = inputs(n, 12)
    first, second = (n.add(nn.SliceDescriptor((0, 0, 0, start), (2, 3, 5, 6)), x) for start in starts)
    turned = n.add(nn.ConcatDescriptor(3), n.add(nn.ElementwiseUnaryDescriptor(negate), second), first)
    return n.add(ADD, n.add(MUL, sin, turned), n.add(MUL, x, cos))


def by_halves(n, second_sum=ADD):
    x, cos, sin = inputs(n, 6)
    first, second = n.add(nn.SplitterDescriptor(axis=3, count=2), x)
    left = n.add(SUB, n.add(MUL, first, cos), n.add(MUL, second, sin))
    return n.add(nn.ConcatDescriptor(-1), left, n.add(second_sum, n.add(MUL, first, sin), n.add(MUL, second, cos)))


@pytest.mark.parametrize(
    ("write", "is_rotary"),
    [
        (whole, True),
        (by_halves, True),
        (lambda n: whole(n, starts=(6, 0)), False),
        (lambda n: whole(n, starts=(0, 5)), False),
        (lambda n: whole(n, negate="abs"), False),
        (lambda n: by_halves(n, SUB), False),
    ],
)
def test_only_a_rotation_is_fused(check, write, is_rotary):
    network = nn.Network()
    network.add_output(write(network))
    plain = nn.load(network, ["CpuRef"], passes=False)
    arrays = check.random_inputs(plain)
    assert_same(check(network, arrays), plain.run(*arrays))
    types = [step.layer.type for step in nn.optimize(network, ["CpuRef"]).plan.steps]
    assert types == ["RotaryEmbedding"] if is_rotary else "RotaryEmbedding" not in types
