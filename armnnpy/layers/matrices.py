"""Products of two stacks of matrices."""

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import broadcast_shapes
from armnnpy.tensor import TensorInfo


@frozen
class BatchMatMulDescriptor(Descriptor):
    """`left @ right`, after swapping the last two axes of either if asked. The other axes broadcast.

    `asymmetric_inputs` is how a float left side is quantized to meet an int8 right side.
    """

    has_free_output_type = True

    transpose_left: bool = False
    transpose_right: bool = False
    asymmetric_inputs: bool = False

    def infer(self, left: TensorInfo, right: TensorInfo) -> TensorInfo:
        require(min(left.rank, right.rank) >= 2, "both sides must have rank 2 or more")
        rows, depth = left.shape[-2:][:: -1 if self.transpose_left else 1]
        height, columns = right.shape[-2:][:: -1 if self.transpose_right else 1]
        require(depth == height, f"rows of {depth} values do not fit columns of {height}")
        axis = right.quantization.axis if right.quantization else None
        require(axis in (None, right.rank - 1 - self.transpose_right), "the right side's scales must be one per column")
        return left.with_shape((*broadcast_shapes(left.shape[:-2], right.shape[:-2]), rows, columns))
