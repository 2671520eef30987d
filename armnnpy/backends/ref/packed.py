"""Layers with packed weights. A run widens only a few rows of them at a time."""

import numpy as np

from armnnpy.backends.ref.hybrid import quantize_by_range
from armnnpy.backends.ref.numerics import clamp, require_within
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers.packed import PackedEmbeddingLookupDescriptor, PackedFullyConnectedDescriptor
from armnnpy.quantization.matrices import QuantizedMatrix
from armnnpy.tensor import Array


class RefPackedFullyConnectedWorkload(RefWorkload[PackedFullyConnectedDescriptor]):
    def compute(self, x: Array, values: Array, scales: Array, bias: Array | None = None) -> Array:
        weights = QuantizedMatrix(values, self.descriptor.bits, scales)
        steps, scale = quantize_by_range(x.reshape(-1, weights.depth), (1,), self.descriptor.asymmetric_inputs)
        sums = np.empty((len(steps), weights.rows), np.float32)
        for rows in weights.slabs():
            sums[:, rows] = steps @ weights.select(rows).real().T * scale
        return clamp(sums if bias is None else sums + bias.ravel(), self.output, self.descriptor.activation)


class RefPackedEmbeddingLookupWorkload(RefWorkload[PackedEmbeddingLookupDescriptor]):
    def compute(self, values: Array, scales: Array, ids: Array) -> Array:
        table = QuantizedMatrix(values, self.descriptor.bits, scales)
        return table.select(require_within(ids, table.rows).ravel()).real()
