"""Tensors whose scales are all zero, as a dead layer's are."""

import numpy as np
import pytest
from harness import ModelWriter, random_array, single_operator
from harness.writer import table

import armnnpy


def dead(w, tensor, scales=1):
    zeros = np.zeros(scales, "float32")
    w.table.tensors[tensor].quantization = table("QuantizationParameters", scale=zeros, zeroPoint=zeros.astype("int64"))
    return tensor


def dead_constant(w, shape, scales=1):
    """Its stored values are not zeros, so that the scale is what silences them."""
    return dead(w, w.constant(random_array(w.rng, shape, "int8").clip(-127)), scales)


def test_a_dead_constant_dequantizes_to_zeros(check, rng):
    w = ModelWriter(rng)
    zeros = w.op("DEQUANTIZE", [dead_constant(w, (6,))], w.tensor((6,)))
    model = single_operator(w, "MUL", [w.input((4, 6)), zeros], w.tensor(()))
    assert not check(model)[0].any()


def test_dead_hybrid_weights_leave_the_bias(check, rng):
    w, bias = ModelWriter(rng), random_array(rng, 5, "float32")
    inputs = [w.input((3, 16)), dead_constant(w, (5, 16)), w.constant(bias)]
    assert (
        check(single_operator(w, "FULLY_CONNECTED", inputs, w.tensor(()), "FullyConnectedOptions"))[0] == bias
    ).all()


@pytest.mark.parametrize("scales", [1, 4])
def test_dead_weights_give_the_zero_point(check, rng, scales):
    w = ModelWriter(rng)
    bias = dead(w, w.constant([9000, -7000, 0, 5], "int32"), scales)
    inputs, output = [w.input((1, 5, 6, 3), "int8"), dead_constant(w, (4, 3, 3, 3), scales), bias], w.tensor((), "int8")
    model = single_operator(w, "CONV_2D", inputs, output, "Conv2DOptions", strideH=1, strideW=1)
    assert (check(model)[0] == w.quantization(output)[1]).all()


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_dead_operand_counts_as_zero(check, rng, name, is_constant):
    w = ModelWriter(rng)
    x = w.input((4, 6), "int8")
    other = dead_constant(w, (6,)) if is_constant else dead(w, w.input((4, 6), "int8"))
    arrays = [random_array(rng, (4, 6), "int8") for _ in w.table.inputs]
    (result,) = check(single_operator(w, name, [x, other], w.like(x)), arrays, litert=name == "MUL")  # the others abort
    assert (result == (w.quantization(x)[1] if name == "MUL" else arrays[0])).all()


def test_a_dead_result_is_zero_to_the_layers_after_it(check, rng):
    w = ModelWriter(rng)
    x = w.input((3, 8), "int8")
    inputs = [x, w.parameters(x, (8, 8))[0], -1]
    silent = w.op("FULLY_CONNECTED", inputs, dead(w, w.tensor((3, 8), "int8")), "FullyConnectedOptions")
    given = random_array(rng, (3, 8), "int8")
    model = single_operator(w, "ADD", [x, silent], w.like(x))
    assert (check(model, [given], litert=False)[0] == given).all()


def test_plain_integers_with_a_zero_scale_stay_plain(rng):
    w = ModelWriter(rng)
    largest = w.op(
        "MAXIMUM", [dead(w, w.input((2,), "int8")), dead(w, w.constant([3, 3], "int8"))], w.tensor((2,), "int8", 0)
    )
    model = armnnpy.load(single_operator(w, "CAST", [largest], w.tensor(())), ["CpuRef"])
    assert not model.inputs[0].quantization
    assert model.run(np.array([1, 7], "int8"))[0].tolist() == [3, 7]
