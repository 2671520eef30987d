"""Products of matrices."""

import collections

from armnnpy.layers import BatchMatMulDescriptor, FullyConnectedDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported

operator("MatMul")(lambda node: matmul(*node.operands))


def matmul(a: Value, b: Value, result: str | None = None) -> Value:
    """`numpy.matmul`."""
    if b.is_sized and b.rank == 2:
        return a.apply(FullyConnectedDescriptor(keep_dims=True), fn.transpose(b, (1, 0)), result=result)
    if b.known_rank == 1:
        return fn.squeeze(matmul(a, fn.unsqueeze(b, 1), result), -1)
    if a.known_rank == 1:
        return fn.squeeze(matmul(fn.unsqueeze(a, 0), b, result), -2)
    return a.apply(BatchMatMulDescriptor(), b, result=result)


@operator("Gemm")
def _gemm(node: Node) -> Value:
    return gemm(node, node["A"], node["B"], node.get("C"))


def gemm(node: Node, a: Value, b: Value, c: Value | None) -> Value:
    alpha, beta = node.get("alpha", 1), node.get("beta", 1)
    a = fn.swap_axes(a, -1, -2) if node.get("transA") and a.rank > 1 else a
    if b.is_sized:
        weights = b if node.get("transB") else fn.transpose(b, (1, 0))
        if c is not None and c.is_sized and c.dims == weights.tensor.shape[:1] and alpha == beta == 1:
            return a.apply(FullyConnectedDescriptor(keep_dims=True), weights, c)
        product = a.apply(FullyConnectedDescriptor(keep_dims=True), weights)
    else:
        product = matmul(a, fn.transpose(b, (1, 0)) if node.get("transB") else b)
    product = product if alpha == 1 else product * alpha
    return product if c is None or beta == 0 else product + (c if beta == 1 else c * beta)


@operator("Einsum")
def _einsum(node: Node) -> Value:
    left, arrow, right = node["equation"].replace(" ", "").partition("->")
    terms = [_labels(term, x.rank) for term, x in zip(left.split(","), node.operands, strict=True)]
    supported(all(len(set(term)) == len(term) for term in terms), "with a label twice in one term")
    counts = collections.Counter("".join(terms))
    spread = "".join(sorted(filter(str.isdigit, counts), reverse=True))
    once = "".join(sorted(label for label, count in counts.items() if count == 1 and not label.isdigit()))
    wanted = right.replace("...", spread) if arrow else spread + once

    x, labels = node.x, terms[0]
    for position, term in enumerate(terms[1:], 1):
        x, labels = _contract(x, labels, node.input(position), term, "".join([wanted, *terms[position + 1 :]]))
    return _arranged(x, labels, wanted)


def _labels(term: str, rank: int) -> str:
    """A label for each axis. Those of an ellipsis are digits, counted from its end so that they broadcast."""
    return term.replace("...", "".join(map(str, range(rank - len(term) + 3)))[::-1])


def _arranged(x: Value, labels: str, wanted: str) -> Value:
    """`x` summed over the axes that are not wanted, with the others in the wanted order."""
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x = fn.reduce("sum", x, summed)
    kept = [label for label in labels if label in wanted]
    return fn.transpose(x, [kept.index(label) for label in wanted])


def _contract(a: Value, first: str, b: Value, second: str, needed: str) -> tuple[Value, str]:
    """The product of two terms, summed over the labels that are not needed later, and its labels."""
    shared = [label for label in first if label in second]
    batch, inner = ("".join(label for label in shared if (label in needed) == flag) for flag in (True, False))
    rows, columns = ("".join(c for c in term if c in needed and c not in shared) for term in (first, second))

    def as_matrices(x: Value, labels: str, outer: str) -> tuple[Value, Value]:
        x = _arranged(x, labels, batch + outer + inner)
        shape, end = fn.shape_of(x), len(batch + outer)
        sizes = fn.cut(shape, len(batch), end)
        counts = fn.reduce("prod", sizes), fn.reduce("prod", fn.cut(shape, end))
        return fn.reshape(x, fn.shape_from(x, fn.cut(shape, 0, len(batch)), *counts)), sizes

    (a, heights), (b, widths) = as_matrices(a, first, rows), as_matrices(b, second, columns)
    product = a.apply(BatchMatMulDescriptor(transpose_right=True), b)
    shape = fn.shape_from(a, fn.cut(fn.shape_of(product), 0, -2), heights, widths)
    return fn.reshape(product, shape), batch + rows + columns
