"""Operators that write values into a larger tensor, or find them in one."""

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    Combiner,
    DynamicUpdateSliceDescriptor,
    EmbeddingLookupSparseDescriptor,
    MatrixDiagDescriptor,
    MatrixSetDiagDescriptor,
    ScatterNdDescriptor,
    ScatterOperation,
    SegmentDescriptor,
    SparseToDenseDescriptor,
    TopKDescriptor,
    UniqueDescriptor,
    WhereDescriptor,
)
from armnnpy.layers.common import IndexType
from armnnpy.parsers.tflite.operator import Operator, operator, plain
from armnnpy.parsers.tflite.operators.gathering import IDS, INDICES

plain("SCATTER_ND", ScatterNdDescriptor((8, 8)), INDICES, (3,), shape=2)
plain("SPARSE_TO_DENSE", SparseToDenseDescriptor((8, 8)), INDICES, (3,), (), shape=1)
plain("DYNAMIC_UPDATE_SLICE", DynamicUpdateSliceDescriptor(), (2, 8, 4), (2, 1, 4), IDS)
plain("MATRIX_DIAG", MatrixDiagDescriptor())
plain("MATRIX_SET_DIAG", MatrixSetDiagDescriptor(), (2, 4, 8), (2, 4))
plain("WHERE", WhereDescriptor())
plain("SEGMENT_SUM", SegmentDescriptor(ScatterOperation.SUM), (3, 4), IDS)
for _kind in ("SUM", "PROD", "MAX", "MIN"):
    plain(f"UNSORTED_SEGMENT_{_kind}", SegmentDescriptor(ScatterOperation[_kind], 2), (3, 4), IDS, count=2)


@operator("EMBEDDING_LOOKUP_SPARSE", EmbeddingLookupSparseDescriptor((2, 4)), IDS, INDICES, (3,), (8, 4))
def _embedding_lookup_sparse(op: Operator) -> None:
    code = op.options(tflite.EmbeddingLookupSparseOptions).Combiner()
    if not 0 <= code < len(Combiner):
        raise ParseError(f"combiner {code} is unknown")
    op.emit(EmbeddingLookupSparseDescriptor((), list(Combiner)[code]), shape=2)


@operator("TOPK_V2", TopKDescriptor(2))
def _top_k(op: Operator) -> None:
    op.emit(TopKDescriptor(0, op.outputs[1].dtype.name), k=1)


@operator("UNIQUE", UniqueDescriptor(), (8,))
def _unique(op: Operator) -> None:
    op.emit(UniqueDescriptor(IndexType(op.outputs[1].dtype.name)))
