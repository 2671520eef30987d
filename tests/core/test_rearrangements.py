"""The passes that fold shape arithmetic, and cancel or merge layers that only move elements."""

import numpy as np
import pytest
from harness import ModelWriter, assert_same, random_array

import armnnpy
from armnnpy import (
    ActivationDescriptor,
    ConcatDescriptor,
    ElementwiseBinaryDescriptor,
    GatherDescriptor,
    Network,
    PadDescriptor,
    Quantization,
    ReshapeDescriptor,
    ReverseV2Descriptor,
    StridedSliceDescriptor,
    TensorInfo,
    TileDescriptor,
    TransposeDescriptor,
)

TO_NCHW, TO_NHWC = TransposeDescriptor((0, 3, 1, 2)), TransposeDescriptor((0, 2, 3, 1))
TANH, SUB = ActivationDescriptor("tanh"), ElementwiseBinaryDescriptor("sub")
IMAGE = TensorInfo((2, 3, 4, 6))


@pytest.fixture
def workloads(check):
    """Checks that the passes keep a network's results, and gives the types of the layers that are left."""

    def workloads(network):
        plain = armnnpy.load(network, ["CpuRef"], passes=False)
        arrays = check.random_inputs(plain)
        assert_same(check(network, arrays), plain.run(*arrays))
        return [step.layer.type for step in armnnpy.optimize(network, ["CpuRef"]).plan.steps]

    return workloads


def sequence(*descriptors, info=IMAGE):
    network = Network()
    x = network.add_input(info)
    for descriptor in descriptors:
        x = network.add(descriptor, x)
    network.add_output(x)
    return network


@pytest.mark.parametrize(
    ("chain", "left"),
    [
        ([TO_NCHW, TO_NHWC, TANH], ["Activation"]),
        ([TO_NCHW, TO_NHWC], ["Reshape"]),
        ([TO_NCHW, TO_NCHW], ["Transpose"]),
        ([ReshapeDescriptor((-1,)), ReshapeDescriptor((12, 12)), TANH], ["Reshape", "Activation"]),
        ([ReshapeDescriptor((-1,)), ReshapeDescriptor(IMAGE.shape), TANH], ["Activation"]),
        (
            [ReshapeDescriptor((24, 2, 3)), TransposeDescriptor((0, 2, 1)), ReshapeDescriptor(IMAGE.shape)],
            ["Transpose"],
        ),
        ([TO_NCHW, TANH, PadDescriptor(((0, 0), (0, 1), (2, 0), (1, 3))), TO_NHWC], ["Activation", "Pad"]),
        ([TO_NCHW, TANH, TO_NCHW], ["Transpose", "Activation", "Transpose"]),
    ],
)
def test_what_is_left_of_a_chain(workloads, chain, left):
    assert workloads(sequence(*chain)) == left


def random_move(rng, shape):
    rank = len(shape)
    match rng.integers(6):
        case 0 | 1:
            return TransposeDescriptor(rng.permutation(rank))
        case 2:
            size = int(np.prod(shape))
            return ReshapeDescriptor(
                (*rng.permutation([1, rng.choice([n for n in range(1, 13) if size % n == 0])]), -1)
            )
        case 3:
            return StridedSliceDescriptor([rng.integers(n) // 2 for n in shape], shape, rng.integers(1, 3, rank))
        case 4:
            return ReverseV2Descriptor(rng.integers(rank))
    return TileDescriptor(rng.integers(1, 3, rank))


def test_random_chains_keep_their_results(workloads, rng):
    left = 0
    for _ in range(150):
        network = Network()
        x = network.add_input(TensorInfo(rng.choice([1, 2, 4, 6], 4), "int32"))
        for _ in range(4):
            x = network.add(random_move(rng, x.shape), x)
        network.add_output(x)
        left += len(workloads(network))
    assert left < 150 * 2


@pytest.mark.parametrize("quantization", [None, Quantization(0.05, 3)])
def test_transposes_cancel_across_constants_and_joins(workloads, rng, quantization):
    network, dtype = Network(), "int8" if quantization else "float32"
    a, b = (network.add(TO_NCHW, network.add_input(TensorInfo(IMAGE.shape, dtype, quantization))) for _ in range(2))
    constant = network.add_constant(random_array(rng, (6, 1, 4), dtype), quantization)
    joined = network.add(ConcatDescriptor(-3), network.add(SUB, constant, a), network.add(SUB, a, b))
    network.add_output(network.add(TO_NHWC, joined))
    assert workloads(network) == ["ElementwiseBinary", "ElementwiseBinary", "Concat"]


def test_a_channel_shuffle_in_nchw_becomes_one_copy_for_each_half(workloads):
    network = sequence(TO_NCHW, ReshapeDescriptor((6, 2, 12)), TransposeDescriptor((1, 0, 2)))
    halves = network.add(ReshapeDescriptor((2, 2, 3, 3, 4)), network.outputs.pop())
    for half in range(2):
        network.add_output(network.add(TO_NHWC, network.add(GatherDescriptor(), halves, np.int32(half))))
    assert workloads(network) == ["Transpose", "Transpose"]


def test_a_tensor_in_between_that_is_an_output_keeps_its_order(workloads):
    network = sequence(TO_NCHW, TANH, TO_NHWC)
    network.add_output(network.layers[1].outputs[0])
    assert workloads(network) == ["Transpose", "Activation", "Transpose"]


def test_shape_arithmetic_folds_at_each_size(check, rng):
    w = ModelWriter(rng)
    x, index = w.input((1, 4, 6), shapeSignature=[-1, 4, 6]), lambda *values: w.constant(values, "int32")
    shape = w.op("SHAPE", [x], w.tensor((3,), "int32"), "ShapeOptions", outType=2)
    bounds = [shape, index(0), index(2), index(1)]
    leading = w.op("STRIDED_SLICE", bounds, w.tensor((2,), "int32"), "StridedSliceOptions")
    rows = w.op("REDUCE_PROD", [leading, index(0)], w.tensor((1,), "int32"), "ReducerOptions", keepDims=True)
    target = w.op("CONCATENATION", [rows, index(6)], w.tensor((2,), "int32"), "ConcatenationOptions")
    model = w.finish(w.op("RESHAPE", [x, target], w.tensor((4, 6))))
    check(model, *([random_array(rng, (batch, 4, 6), "float32")] for batch in (1, 3)))
    assert [record.type for record in armnnpy.load(model, ["CpuRef"]).placement] == ["Reshape"]


@pytest.mark.parametrize(("last", "is_undone"), [((0, 2, 1), True), ((1, 0, 2), False)])
def test_rearrangements_around_a_function_cancel(workloads, last, is_undone):
    steps = TO_NCHW, ReshapeDescriptor((2, 6, 12)), TANH, TransposeDescriptor(last)
    assert workloads(sequence(*steps)) == (
        ["Activation", "Reshape"] if is_undone else ["Transpose", "Activation", "Transpose"]
    )
