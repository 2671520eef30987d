"""Small models for GpuAcc's tests."""

import numpy as np

from armnnpy import AttentionDescriptor, Network, TensorInfo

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
