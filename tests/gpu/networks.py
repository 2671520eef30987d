"""Small models for GpuAcc's tests."""

import numpy as np
from harness import random_array

from armnnpy import (
    AttentionDescriptor,
    Convolution2dDescriptor,
    DepthwiseConvolution2dDescriptor,
    Network,
    Pooling2dDescriptor,
    Quantization,
    TensorInfo,
)

# The descriptor, the heads of the query and of the keys, and the type of the mask.
ATTENTIONS = {
    "plain": (AttentionDescriptor(), (2, 2), None),
    "grouped": (AttentionDescriptor(transpose_value=True), (2, 1), "float32"),
    "capped": (AttentionDescriptor(1.0, 3.0, transpose_key=True, masked_score=-1e30), (1, 1), "bool"),
    "safe": (AttentionDescriptor(safe_softmax=True), (1, 1), "bool"),
}


def convolve(w, x, count, size=(1, 1), stride=1, groups=1, depthwise=False):
    batch, height, width, depth = w.shape(x)
    y = w.tensor((batch, -(-height // stride), -(-width // stride), count), w.dtype(x))
    options = {"strideH": stride, "strideW": stride, "dilationHFactor": 1, "dilationWFactor": 1}
    if depthwise:
        inputs = [x, *w.parameters(x, (1, *size, count), axis=3)]
        return w.op("DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2DOptions", depthMultiplier=1, **options)
    return w.op("CONV_2D", [x, *w.parameters(x, (count, *size, depth // groups))], y, "Conv2DOptions", **options)


def network_of(descriptor, *infos):
    network = Network()
    network.add_output(network.add(descriptor, *map(network.add_input, infos)))
    return network


def attention(rng, name, rows, keys, depth, width):
    """A network and its inputs. A mask hides a random stretch of each row's keys, and a bool one all of a row's."""
    descriptor, (heads, shared), mask_type = ATTENTIONS[name]
    key = (shared, depth, keys) if descriptor.transpose_key else (shared, keys, depth)
    value = (shared, width, keys) if descriptor.transpose_value else (shared, keys, width)
    arrays = [rng.normal(size=shape).astype("float32") for shape in ((heads, rows, depth), key, value)]
    visible = abs(np.arange(keys) - rng.integers(keys, size=(rows, 1))) <= keys // 4
    if mask_type == "bool":
        arrays.append(visible & (np.arange(rows) != 1)[:, None])
    elif mask_type:
        arrays.append(np.where(visible, rng.normal(size=visible.shape), -np.inf).astype(mask_type))
    return network_of(descriptor, *(TensorInfo(array.shape, array.dtype) for array in arrays)), arrays


def open_convolutions(rng, dtype):
    """Every window, over any height and width. The depthwise convolution may join the pointwise one."""
    network, is_float = Network(), dtype == "float32"
    steps = None if is_float else Quantization(0.05, 3)

    def weighted(descriptor, x, shape):
        weights = network.add_constant(random_array(rng, shape, dtype), None if is_float else Quantization(0.002))
        return network.add(descriptor, x, weights, quantization=steps)

    x = network.add_input(TensorInfo((2, -1, -1, 3), dtype, steps))
    x = weighted(Convolution2dDescriptor(2, "same"), x, (8, 3, 3, 3))
    x = weighted(DepthwiseConvolution2dDescriptor(1, "same"), x, (1, 2, 3, 8))
    x = weighted(Convolution2dDescriptor(), x, (5, 1, 1, 8))
    network.add_output(network.add(Pooling2dDescriptor("average", 2, 1, "same"), x))
    return network


def open_attention(depth):
    """Attention over any length, under an additive mask. The queries, the keys and the values are one tensor."""
    network = Network()
    x, mask = network.add_input(TensorInfo((2, -1, depth))), network.add_input(TensorInfo((1, -1)))
    network.add_output(network.add(AttentionDescriptor(), x, x, x, mask))
    return network


def arrays_of_size(rng, model, *sizes):
    """Random inputs, each with these sizes along its open axes."""
    for binding in model.inputs:
        given = dict(zip(binding.dynamic_axes, sizes))
        yield random_array(rng, [given.get(axis, size) for axis, size in enumerate(binding.shape)], binding.dtype)
