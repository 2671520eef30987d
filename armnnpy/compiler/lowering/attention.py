"""Attention as one kernel, whose views give each group of heads an axis."""

from collections.abc import Iterator

from armnnpy.compiler.ir.expr import Type, accumulator
from armnnpy.compiler.ir.kernels import Attention, Kernel, Scoring
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import lowers
from armnnpy.layers import AttentionDescriptor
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
