"""Pooling."""

from typing import TypeVar

import numpy as np

from armnnpy.backends.ref.numerics import clamp, widen
from armnnpy.backends.ref.windows import fold_windows, from_channels_last, to_channels_last
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers import Pooling2dDescriptor, Pooling3dDescriptor, PoolingAlgorithm
from armnnpy.network import Layer
from armnnpy.tensor import Array

D = TypeVar("D", bound=Pooling2dDescriptor | Pooling3dDescriptor)


class RefPoolingWorkload(RefWorkload[D]):
    """Pooling. As in LiteRT, quantized values are pooled as they are stored, and not rescaled."""

    types = FLOATS + QUANTIZED

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        assert isinstance(layer.descriptor, Pooling2dDescriptor | Pooling3dDescriptor)
        if layer.descriptor.algorithm is PoolingAlgorithm.L2 and layer.operands[0].dtype.kind != "f":
            return "L2 pooling takes only floats"
        return None

    def compute(self, x: Array) -> Array:
        pooled = self._pool(widen(to_channels_last(x, self.descriptor.layout)))
        return from_channels_last(clamp(pooled, self.output, self.descriptor.activation), self.descriptor.layout)

    def _pool(self, x: Array) -> Array:
        window, algorithm = self.descriptor.window(self.input), self.descriptor.algorithm
        if algorithm is PoolingAlgorithm.MAX:
            lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
            return fold_windows(np.maximum, x, window, lowest)
        x = x.astype(np.float64 if x.dtype.kind == "f" else np.int64)
        counts = fold_windows(np.add, np.ones((1, *x.shape[1:-1], 1), x.dtype), window)
        if algorithm is PoolingAlgorithm.L2:
            return np.sqrt(fold_windows(np.add, x * x, window) / counts)
        sums = fold_windows(np.add, x, window)
        return sums / counts if x.dtype.kind == "f" else np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)


class RefPooling2dWorkload(RefPoolingWorkload[Pooling2dDescriptor]):
    pass


class RefPooling3dWorkload(RefPoolingWorkload[Pooling3dDescriptor]):
    pass
