"""Attention, as one layer. Its rarer forms are read by the standard's function body."""

import math
from collections.abc import Sequence

from armnnpy.layers import AttentionDescriptor, PadDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator


@operator("Attention")
def _attention(node: Node) -> Sequence[Value | None]:
    query, key, value, mask = node["Q"], node["K"], node["V"], node.get("attn_mask")
    has_window = max(node.get("left_window_size", -1), node.get("right_window_size", -1)) >= 0
    fits_float32 = all(each is None or each.dtype in (bool, "float16", "float32") for each in (key, value, mask))
    if has_window or node.get("nonpad_kv_seqlen") or any(node.wanted[3:]) or not fits_float32:
        return node.expand()
    has_joined_heads = query.rank == 3
    if has_joined_heads:
        query = _split_heads(query, node["q_num_heads"])
        key, value = (_split_heads(each, node["kv_num_heads"]) for each in (key, value))
    past = node.get("past_key")
    if past is not None:
        key, value = fn.concat([past, key], 2), fn.concat([node["past_value"], value], 2)
    if mask is not None and node.opset >= 24:
        mask = _lengthened(mask, fn.size_of(key, 2))
    if node["is_causal"]:
        rows = fn.positions(query, -2) + (0 if past is None else fn.size_of(past, 2))
        is_seen = fn.arange(0, fn.size_of(key, 2)).compare("less_or_equal", rows)
        mask = is_seen if mask is None else fn.where(is_seen, mask, _hidden(mask))
    descriptor = AttentionDescriptor(node.get("scale"), node["softcap"], safe_softmax=mask is not None)
    operands = [each if each is None or each.dtype == bool else each.cast("float32") for each in (key, value, mask)]
    result = query.cast("float32").apply(descriptor, *operands).cast(query.dtype)
    if has_joined_heads:
        result = fn.transpose(result, (0, 2, 1, 3))
        result = fn.reshape(result, fn.shape_from(result, fn.cut(fn.shape_of(result), 0, 2), -1))
    return [result, key, value]


def _split_heads(x: Value, heads: int) -> Value:
    """[batch, rows, heads * depth] as [batch, heads, rows, depth]."""
    shape = fn.shape_from(x, fn.cut(fn.shape_of(x), 0, 2), heads, fn.size_of(x, 2) // heads)
    return fn.transpose(fn.reshape(x, shape), (0, 2, 1, 3))


def _hidden(mask: Value) -> float:
    """The value with which this mask hides a key."""
    return 0 if mask.dtype == bool else -math.inf


def _lengthened(mask: Value, keys: Value) -> Value:
    """A mask that is too short hides the keys after its end."""
    pads = fn.shape_from(mask, [0] * (2 * mask.rank - 1), keys - fn.size_of(mask, -1))
    return mask.apply(PadDescriptor((), _hidden(mask)), pads=fn.reshape(pads, (-1, 2)))
