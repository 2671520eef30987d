"""Attention as one kernel, whose views give each group of heads an axis, and rotary embedding as one map."""

from collections.abc import Iterator

from armnnpy.compiler.ir.expr import Type, accumulator, load
from armnnpy.compiler.ir.kernels import Attention, Kernel, Map, Scoring
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import along
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.layers import AttentionDescriptor, RotaryEmbeddingDescriptor
from armnnpy.network import Tensor


@lowers(AttentionDescriptor)
def attention(
    descriptor: AttentionDescriptor,
    output: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
) -> Iterator[Kernel]:
    scores = descriptor.scores_shape(query.info, key.info, value.info)
    *batch, heads, rows, _ = scores if len(scores) > 2 else (1, *scores)
    group = descriptor.group_size(query.info, key.info, value.info)
    outer = (*batch, heads // group)
    # A lone row leaves its place to the heads of its group, which then share one pass over the keys.
    inner = (1, group) if rows == 1 else (group, rows)

    def by_row(tensor: Tensor, columns: int) -> View:
        return View.of(tensor).broadcast((*batch, heads, rows, columns)).reshape((*outer, *inner, columns))

    def by_key(tensor: Tensor, is_transposed: bool) -> View:
        matrix = tensor.shape[-2:]
        view = View.of(tensor, (*tensor.shape[:-2], 1, *matrix)).broadcast((*outer, inner[0], *matrix))
        return view.transposed_matrices() if is_transposed else view

    yield Attention(
        by_row(output, output.shape[-1]),
        accumulator(Type.FLOAT),
        by_row(query, query.shape[-1]),
        by_key(key, descriptor.transpose_key),
        by_key(value, descriptor.transpose_value),
        by_row(mask, scores[-1]) if mask and not _changes_nothing(mask) else None,
        Scoring(
            descriptor.scale_for(query.info), descriptor.soft_cap, descriptor.masked_score, descriptor.safe_softmax
        ),
    )


def _changes_nothing(mask: Tensor) -> bool:
    if mask.data is None:
        return False
    return bool(mask.data.all() if mask.dtype == "bool" else not mask.data.any())


@lowers(RotaryEmbeddingDescriptor)
def rotary_embedding(
    descriptor: RotaryEmbeddingDescriptor, output: Tensor, x: Tensor, cos: Tensor, sin: Tensor
) -> Iterator[Kernel]:
    """The two halves get an axis, which the partner of each value walks backwards."""
    half = x.shape[-1] // 2
    shape = (*x.shape[:-1], 2, half)

    def by_halves(tensor: Tensor) -> View:
        return View.of(tensor, (*tensor.shape[:-1], tensor.shape[-1] // half, half)).broadcast(shape)

    partner = load(by_halves(x).slice(-2, 1, 2, -1)) * along(len(shape) - 2, (-1, 1), "float32", shape)
    yield Map(by_halves(output), load(by_halves(x)) * load(by_halves(cos)) + partner * load(by_halves(sin)))
