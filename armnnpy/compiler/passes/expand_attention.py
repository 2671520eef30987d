"""Attention as two matrix products and a softmax, for a backend that has no kernel of its own for it."""

import math
from collections.abc import Iterator

from armnnpy.compiler.ir.expr import Expr, Op, Type, accumulator, load, select
from armnnpy.compiler.ir.kernels import MAX_ELEMENTS, Attention, Fold, Kernel, MatMul, Reduce, Stage
from armnnpy.compiler.ir.layer import DeclinedError
from armnnpy.compiler.ir.view import View


def score_of(kernel: Attention) -> Expr:
    """A score, from the product of a query and a key in the accumulator."""
    scoring = kernel.scoring
    score = accumulator(Type.FLOAT) * scoring.first_factor
    if scoring.soft_cap:
        score = score.apply(Op.TANH) * scoring.soft_cap
    if kernel.mask is None:
        return score
    mask = load(kernel.mask)
    return select(mask, score, scoring.masked_score) if mask.type is Type.BOOL else score + mask


def expand_attention(kernel: Attention) -> Iterator[Kernel]:
    """Kernels with the same result, which write the whole matrix of scores."""
    shape, scoring = (*kernel.output.shape[:-1], kernel.key.shape[-2]), kernel.scoring
    scores, weights = View.temporary(shape, "float32"), View.temporary(shape, "float32")
    if scores.size > MAX_ELEMENTS:
        raise DeclinedError(f"its scores have over {MAX_ELEMENTS:,} elements")

    yield MatMul(scores, score_of(kernel), kernel.query, kernel.key.transposed_matrices())

    peak = accumulator(Type.FLOAT)
    power = (load(scores) - peak).apply(Op.EXP)
    weight = power * (1 / accumulator(Type.FLOAT, 1))
    if scoring.safe_softmax:
        weight = select(~peak.equals(-math.inf), weight, 0)
    yield Reduce(weights, weight, shape, (len(shape) - 1,), (Stage(Fold.MAX, load(scores)), Stage(Fold.SUM, power)))

    yield MatMul(kernel.output, kernel.epilogue, weights, kernel.value)
