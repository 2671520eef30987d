"""Pooling operators."""

import tflite

from armnnpy.layers import Pooling2dDescriptor, PoolingAlgorithm
from armnnpy.parsers.tflite.operator import Operator, fused_activation, operator, padding_of


def _pooling(name: str, algorithm: PoolingAlgorithm) -> None:
    @operator(name, Pooling2dDescriptor(algorithm, (2, 2)))
    def read(op: Operator) -> None:
        options = op.options(tflite.Pool2DOptions)
        size, stride = (options.FilterHeight(), options.FilterWidth()), (options.StrideH(), options.StrideW())
        op.emit(Pooling2dDescriptor(algorithm, size, stride, padding_of(options), fused_activation(options)))


_pooling("AVERAGE_POOL_2D", PoolingAlgorithm.AVERAGE)
_pooling("MAX_POOL_2D", PoolingAlgorithm.MAX)
_pooling("L2_POOL_2D", PoolingAlgorithm.L2)
