import numpy as np
import pytest
from harness import TYPES, ModelWriter, assert_same

import armnnpy
from armnnpy import BatchNormalizationDescriptor, Clamp, Network, Options, Runtime, TensorInfo

WEIGHTED = {
    "Convolution2d": (3, 3, 3, 3),
    "DepthwiseConvolution2d": (1, 2, 3, 3),
    "TransposeConvolution2d": (3, 3, 3, 3),
    "FullyConnected": (3, 3),
}


def steps(network):
    return [step.layer.type for step in armnnpy.optimize(network, "CpuRef").plan.steps]


def without_passes(network, *arrays):
    return Runtime().load(armnnpy.optimize(network, "CpuRef", Options(passes=False))).run(*arrays)


def normalized(rng, kind, layout="nhwc", biased=True, **fields):
    """Every size is 3, so that scaling the wrong axis would give wrong values rather than an error."""

    def values(shape=3):
        return rng.uniform(0.5, 2, shape).astype("float32")

    network, shape = Network(), (3, 3, 3, 3)
    fields |= {"keep_dims": True} if kind == "FullyConnected" else {"layout": layout}
    descriptor = getattr(armnnpy, f"{kind}Descriptor")(**fields)
    y = network.add(descriptor, network.add_input(TensorInfo(shape)), values(WEIGHTED[kind]) - 1, *[values()] * biased)
    norm = BatchNormalizationDescriptor(0.1, Clamp(0), layout)
    network.add_output(network.add(norm, y, *(values() for _ in range(4))))
    return network, y, values(shape)


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("kind", WEIGHTED)
def test_batch_norm_folds(check, rng, kind, layout):
    for biased in (True, False):
        network, _, x = normalized(rng, kind, layout, biased)
        assert_same(check(network, [x]), without_passes(network, x))
        other_axis = kind == "FullyConnected" and layout == "nchw"
        ends = ["Transpose"] * (layout == "nchw" and not other_axis)
        assert steps(network) == [*ends, kind, *ends, *["BatchNormalization"] * other_axis]
        placed = [record.type for record in armnnpy.load(network).placement]
        assert [each for each in placed if each != "Transpose"] == [kind, "BatchNormalization"]


def test_batch_norm_stays_after_an_activation_or_an_output(rng):
    clamped, _, _ = normalized(rng, "Convolution2d", activation=Clamp(0))
    shared, between, _ = normalized(rng, "Convolution2d")
    shared.add_output(between)
    assert steps(clamped) == steps(shared) == ["Convolution2d", "BatchNormalization"]


def atrous(w, dtype, depthwise, padding=1, stride=1, hybrid=False, extra_crop=0):
    """A convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND."""
    rng = w.rng
    extent, block, before = rng.integers(12, 16, 2), rng.integers(2, 4, 2), rng.integers(0, 4, 2)
    spare = -(extent + 2 * before) % block
    x = w.input((2, *extent, 4), dtype)
    blocks, pads = w.constant(block, "int32"), w.constant(np.transpose([before, before + spare]), "int32")
    crops = w.constant(np.transpose([before * 0 + extra_crop, spare]), "int32")
    split = w.op("SPACE_TO_BATCH_ND", [x, blocks, pads], w.like(x))
    weights, bias = w.parameters(x, (1, 3, 2, 4), 3) if depthwise else w.parameters(x, (5, 2, 3, 4))
    name, table = ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions") if depthwise else ("CONV_2D", "Conv2DOptions")
    inputs = [split, w.hybrid_weights(w.shape(weights)) if hybrid else weights, bias]
    y = w.op(name, inputs, w.tensor((), dtype), table, padding=padding, strideH=stride, strideW=1)
    return w.finish(w.op("BATCH_TO_SPACE_ND", [y, blocks, crops], w.like(y)))


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_space_to_batch_becomes_dilation(check, rng, dtype, depthwise):
    for case in range(4):
        model = atrous(ModelWriter(rng), dtype, depthwise, padding=case % 2)
        check(model)
        assert steps(armnnpy.parse(model)) == ["Depthwise" * depthwise + "Convolution2d"]


@pytest.mark.parametrize("difference", [{"stride": 2}, {"hybrid": True}, {"extra_crop": 4}], ids=str)
def test_space_to_batch_stays_where_dilation_would_differ(check, rng, difference):
    model = atrous(ModelWriter(rng), "float32", False, **difference)
    check(model)
    assert len(steps(armnnpy.parse(model))) == 3
