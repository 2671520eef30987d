"""Normalizations with statistics for each channel."""

from collections.abc import Iterator

from armnnpy.compiler.ir.arithmetic import bounded
from armnnpy.compiler.ir.expr import Op, load
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.normalization import standardize
from armnnpy.layers import BatchNormalizationDescriptor, InstanceNormalizationDescriptor
from armnnpy.network import Tensor


@lowers(BatchNormalizationDescriptor)
def batch_normalization(
    descriptor: BatchNormalizationDescriptor, output: Tensor, x: Tensor, *parameters: Tensor
) -> Iterator[Kernel]:
    need(all(tensor.dtype.kind == "f" for tensor in (x, *parameters)), "it takes only floats")
    shape = descriptor.channel_shape(x.info)
    mean, variance, beta, gamma = (View.of(tensor, shape) for tensor in parameters)
    factor = View.temporary(shape, "float32")
    yield Map(factor, load(gamma) / (load(variance) + descriptor.epsilon).apply(Op.SQRT))
    centre, scale, offset = (load(view.broadcast(x.shape)) for view in (mean, factor, beta))
    value = (load(View.of(x)) - centre) * scale + offset
    yield Map(View.of(output), bounded(value, output.info, descriptor.activation))


@lowers(InstanceNormalizationDescriptor)
def instance_normalization(descriptor: InstanceNormalizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need(x.dtype.kind == "f", "it takes only floats")
    axes, gamma, beta = descriptor.axes(x.info), descriptor.gamma, descriptor.beta
    yield standardize(View.of(output), load(View.of(x)), axes, descriptor.epsilon, lambda y: y * gamma + beta)
