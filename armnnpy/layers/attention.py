"""Scaled dot-product attention, and the rotary embedding that gives its queries and keys their positions."""

import math

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import broadcast_shapes, require_same_type
from armnnpy.tensor import Shape, TensorInfo


@frozen
class AttentionDescriptor(Descriptor):
    """`softmax(scale * query @ key^T + mask) @ value`. The scale defaults to `1 / sqrt(depth)`.

    The query is [..., heads, rows, depth], the key [..., heads, keys, depth] and the value [..., heads, keys, width],
    unless their last two axes are transposed. Leading axes broadcast. The key and the value may also have fewer heads
    than the query, each of which then serves a group of neighbouring ones.

    A `soft_cap` turns the scaled scores into `soft_cap * tanh(scores / soft_cap)`. The mask comes next, and broadcasts
    to [..., heads, rows, keys]. A float one is added. Where a bool one is false, the score becomes `masked_score`.
    A row whose scores are all -inf gives NaN, or zeros with `safe_softmax`.
    """

    scale: float | None = None
    soft_cap: float = 0.0
    transpose_key: bool = False
    transpose_value: bool = False
    masked_score: float = -math.inf
    safe_softmax: bool = False

    def scale_for(self, query: TensorInfo) -> float:
        return 1 / math.sqrt(max(query.shape[-1], 1)) if self.scale is None else self.scale

    def group_size(self, query: TensorInfo, key: TensorInfo, value: TensorInfo) -> int:
        """How many of the query's heads share each head of the key and the value."""
        heads, *others = (info.shape[-3] if info.rank > 2 else 1 for info in (query, key, value))
        shared = others[1] if others[0] == 1 else others[0]
        return heads // shared if shared != 0 and heads != 0 and heads % shared == 0 else 1

    def scores_shape(self, query: TensorInfo, key: TensorInfo, value: TensorInfo) -> Shape:
        """[..., heads, rows, keys]"""
        shared = broadcast_shapes(key.shape[:-2], value.shape[:-2])
        if shared:
            shared = (*shared[:-1], shared[-1] * self.group_size(query, key, value))
        keys = key.shape[-1 if self.transpose_key else -2]
        return (*broadcast_shapes(query.shape[:-2], shared), query.shape[-2], keys)

    def infer(
        self, query: TensorInfo, key: TensorInfo, value: TensorInfo, mask: TensorInfo | None = None
    ) -> TensorInfo:
        require(min(query.rank, key.rank, value.rank) >= 2, "the query, key and value must have rank 2 or more")
        require_same_type(query, key, value)
        require(self.scale is None or math.isfinite(self.scale), "the scale must be finite")
        require(0 <= self.soft_cap < math.inf, "the soft cap must be finite and not negative")
        require(self.masked_score < 0, "the masked score must be negative")
        keys, depth = key.shape[-2:][:: -1 if self.transpose_key else 1]
        values, width = value.shape[-2:][:: -1 if self.transpose_value else 1]
        require(depth == query.shape[-1], f"queries of {query.shape[-1]} values do not fit keys of {depth}")
        require(keys == values, f"there are {keys} keys, but {values} values")
        scores = self.scores_shape(query, key, value)
        if mask is not None:
            require(mask.dtype in ("bool", query.dtype), f"the mask must be bool or {query.dtype}, not {mask.dtype}")
            require(broadcast_shapes(mask.shape, scores) == scores, f"the mask must broadcast to {scores}")
        return query.with_shape((*scores[:-1], width))


@frozen
class RotaryEmbeddingDescriptor(Descriptor):
    """Turns each pair of values, one from each half of the last axis: `x * cos + concatenate(-second, first) * sin`.

    `cos` and `sin` broadcast to `x`, or else to one half of it, and then serve both halves.
    """

    def infer(self, x: TensorInfo, cos: TensorInfo, sin: TensorInfo) -> TensorInfo:
        require_same_type(x, cos, sin)
        require(x.rank > 0 and x.shape[-1] % 2 == 0, "the last axis must have an even size")
        for angles in (cos, sin):
            fits = angles.shape[-1:] in (x.shape[-1:], (x.shape[-1] // 2,))
            require(fits, "cos and sin must be as long as the last axis, or as half of it")
            require(
                broadcast_shapes(angles.shape[:-1], x.shape[:-1]) == x.shape[:-1], "cos and sin must broadcast to x"
            )
        return x
