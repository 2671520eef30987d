"""Operators that draw random numbers. A seed repeats a model's sequence, which is not ONNX Runtime's."""

import numpy as np

from armnnpy.layers.sampling import POSITION, Distribution, Generator, RandomDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator
from armnnpy.parsers.onnx.tensors import element_type
from armnnpy.tensor import Variable


@operator("RandomNormal", "RandomNormalLike")
def _normal(node: Node) -> Value:
    return _draw(node, Distribution.STANDARD_NORMAL, node["scale"], node["mean"])


@operator("RandomUniform", "RandomUniformLike")
def _uniform(node: Node) -> Value:
    return _draw(node, Distribution.UNIFORM, node["high"] - node["low"], node["low"])


def _draw(node: Node, distribution: Distribution, scale: float, offset: float) -> Value:
    seed = node.get("seed")
    seeds = (0, 0) if seed is None else (1, int(np.float32(seed).view(np.uint32)))
    descriptor = RandomDescriptor(Generator(seeds, Variable(node.builder.name, POSITION)), distribution)
    samples = node.builder.add(
        descriptor, result="float32", shape=fn.shape_of(node.x) if node.inputs else node["shape"]
    )
    return (samples * scale + offset).cast(element_type(node["dtype"]) if node.get("dtype") else node.x.dtype)
