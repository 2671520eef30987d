"""Layers that find elements by their values."""

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import IndexType, require_rank
from armnnpy.tensor import UNKNOWN, TensorInfo


@frozen
class TopKDescriptor(Descriptor):
    """The `k` largest values along the last axis, falling, and their indices. The first index wins a tie."""

    k: int
    index_type: str = "int32"

    def infer(self, x: TensorInfo) -> list[TensorInfo]:
        require(x.rank >= 1 and 0 <= self.k <= x.shape[-1], f"the last axis does not have {self.k} values")
        shape = (*x.shape[:-1], self.k)
        return [x.with_shape(shape), TensorInfo(shape, self.index_type)]


@frozen
class UniqueDescriptor(Descriptor):
    """A vector's distinct values in order of appearance, and where among them each of its elements is."""

    index_type: IndexType = IndexType.INT32

    def infer(self, x: TensorInfo) -> list[TensorInfo]:
        require_rank(x, 1)
        return [x.with_shape((UNKNOWN,)), TensorInfo(x.shape, self.index_type.value)]


@frozen
class WhereDescriptor(Descriptor):
    """The positions of the elements that are not zero, one in each row."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo((UNKNOWN, x.rank), "int64")
