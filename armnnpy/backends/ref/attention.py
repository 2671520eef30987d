"""Attention and rotary embedding."""

import numpy as np

from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers.attention import AttentionDescriptor, RotaryEmbeddingDescriptor
from armnnpy.tensor import Array

_ROWS = 256
"""The rows of scores that are made at once, so that memory is linear in the length."""


class RefAttentionWorkload(RefWorkload[AttentionDescriptor]):
    types = ("float32",)

    def compute(self, query: Array, key: Array, value: Array, mask: Array | None = None) -> Array:
        descriptor = self.descriptor
        key = self._for_each_head(key if descriptor.transpose_key else key.swapaxes(-1, -2))
        value = self._for_each_head(value.swapaxes(-1, -2) if descriptor.transpose_value else value)
        if mask is not None:
            mask = np.broadcast_to(mask, descriptor.scores_shape(*self.inputs[:3]))
        result = np.empty(self.output.shape, np.float32)
        for start in range(0, query.shape[-2], _ROWS):
            rows = np.s_[..., start : start + _ROWS, :]
            scores = query[rows] @ key * np.float32(descriptor.scale_for(self.input))
            result[rows] = self._weights(scores, None if mask is None else mask[rows]) @ value
        return result

    def _for_each_head(self, shared: Array) -> Array:
        if shared.ndim < 3 or shared.shape[-3] == 1:
            return shared
        return shared.repeat(self.descriptor.group_size(*self.inputs[:3]), axis=-3)

    def _weights(self, scores: Array, mask: Array | None) -> Array:
        descriptor = self.descriptor
        if descriptor.soft_cap:
            scores = np.tanh(scores / np.float32(descriptor.soft_cap)) * np.float32(descriptor.soft_cap)
        if mask is not None:
            scores = (
                np.where(mask, scores, np.float32(descriptor.masked_score)) if mask.dtype == bool else scores + mask
            )
        peak = scores.max(-1, keepdims=True, initial=-np.inf)
        powers = np.exp(scores - peak)
        weights: Array = powers / powers.sum(-1, np.float64, keepdims=True).astype(np.float32)
        return np.where(peak == -np.inf, 0, weights) if descriptor.safe_softmax else weights


class RefRotaryEmbeddingWorkload(RefWorkload[RotaryEmbeddingDescriptor]):
    types = ("float32",)

    def compute(self, x: Array, cos: Array, sin: Array) -> Array:
        first, second = np.split(x, 2, -1)
        cos, sin = (angles if angles.shape[-1] == x.shape[-1] else np.tile(angles, 2) for angles in (cos, sin))
        turned: Array = x * cos + np.concatenate([-second, first], -1) * sin
        return turned
