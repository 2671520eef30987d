import dataclasses

import numpy as np
import pytest

import armnnpy
from armnnpy import (
    ActivationDescriptor,
    ElementwiseBinaryDescriptor,
    InvalidArgumentError,
    LayerValidationError,
    MeanDescriptor,
    Network,
    Quantization,
    ReduceDescriptor,
    SplitterDescriptor,
    TensorInfo,
)


def test_shapes_are_inferred_as_layers_are_added():
    network = Network()
    x = network.add_input(TensorInfo((1, 3, 4, 6), "int8", Quantization(0.5, 3)))
    mean = network.add(MeanDescriptor(axis=(1,), keep_dims=True), x)
    halves = network.add(SplitterDescriptor(-1, count=2), mean)
    requantized = network.add(MeanDescriptor(), x, quantization=Quantization(0.25))
    assert mean.info == TensorInfo((1, 1, 4, 6), "int8", Quantization(0.5, 3))
    assert [half.shape for half in halves] == [(1, 1, 4, 3)] * 2
    assert requantized.info == TensorInfo((), "int8", Quantization(0.25))


def test_descriptors_are_frozen_values():
    descriptor = ReduceDescriptor("SUM", axis=[1, np.int64(2)])
    assert {descriptor} == {ReduceDescriptor(armnnpy.ReduceOperation.SUM, axis=(1, 2))}
    with pytest.raises(dataclasses.FrozenInstanceError):
        descriptor.axis = (0,)


def test_a_constant_is_a_copy():
    network, values = Network(), np.ones(2, "float32")
    network.add_output(network.add(ElementwiseBinaryDescriptor("add"), network.add_input(TensorInfo((2,))), values))
    values[:] = 9
    assert armnnpy.load(network, "ref").run(np.zeros(2, "float32"))[0].tolist() == [1, 1]


def test_quantization_per_channel():
    info = TensorInfo((2, 3), "int8", Quantization([0.5, 1, 2], axis=1))
    assert (info.scale, info.zero_point) == ((0.5, 1, 2), (0, 0, 0))
    assert info.with_shape((6,)).quantization is None


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TensorInfo((2, -3)), "negative size"),
        (lambda: TensorInfo((2.5,)), "whole sizes"),
        (lambda: TensorInfo((2,), "U4"), "cannot hold"),
        (lambda: TensorInfo((2,), "float32", Quantization(1)), "Only integer tensors"),
        (lambda: TensorInfo((2,), "int8", Quantization(1, 200)), "outside the range of int8"),
        (lambda: TensorInfo((2,), "int8", Quantization([1, 2, 3], axis=0)), "do not fit the shape"),
        (lambda: Quantization([1, 2]), "need the axis"),
        (lambda: Quantization(float("nan")), "finite"),
        (lambda: ActivationDescriptor("rleu"), "Did you mean 'relu'"),
        (lambda: MeanDescriptor(axis=("a",)), "whole number"),
        (lambda: Network().add(MeanDescriptor(), Network().add_input(TensorInfo((2,)))), "tensor of this network"),
        (lambda: Network().add("Mean"), "needs a descriptor"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(InvalidArgumentError, match=message):
        make()


def test_an_invalid_layer_is_named_and_not_added():
    network = Network()
    x = network.add_input(TensorInfo((2, 3)))
    with pytest.raises(LayerValidationError, match=r"Mean layer 'pool' on \(float32\[2,3\]\).*axis 2 is out of range"):
        network.add(MeanDescriptor(axis=(2,)), x, name="pool")
    with pytest.raises(LayerValidationError, match=r"takes the inputs \(a, b\), but was given 1"):
        network.add(ElementwiseBinaryDescriptor("add"), x)
    assert network.layers == []


def test_a_descriptor_refuses_a_pair_for_a_clamp():
    with pytest.raises(armnnpy.InvalidArgumentError, match=r"activation must be an armnnpy\.Clamp"):
        armnnpy.Convolution2dDescriptor(activation=(0, 6))
