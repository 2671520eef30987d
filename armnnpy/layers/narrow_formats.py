"""Layers that round values to a number format that numpy lacks. The results stay in a wider type."""

from enum import StrEnum, auto

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.tensor import TensorInfo


class NarrowFormat(StrEnum):
    BFLOAT16 = auto()
    INT4 = auto()
    UINT4 = auto()
    INT2 = auto()


HOLDING_TYPES = {
    NarrowFormat.BFLOAT16: "float32",
    NarrowFormat.INT4: "int8",
    NarrowFormat.UINT4: "uint8",
    NarrowFormat.INT2: "int8",
}
INTEGER_RANGES = {NarrowFormat.INT4: (-8, 7), NarrowFormat.UINT4: (0, 15), NarrowFormat.INT2: (-2, 1)}


@frozen
class NarrowDescriptor(ElementwiseDescriptor):
    """Gives the nearest value that the format can hold. Integers saturate, and floats round ties to even."""

    format: NarrowFormat

    def infer(self, x: TensorInfo) -> TensorInfo:
        holder = HOLDING_TYPES[self.format]
        require(x.dtype == holder, f"{self.format} values are held in {holder}, not {x.dtype}")
        return x


@frozen
class BlockQuantizationDescriptor(Descriptor):
    """Rounds each block of `size` floats to int4 steps, with ties to even, and gives their real values.

    A block's step is the lowest power of two of which its largest magnitude is at most `reach` times.
    """

    size: int
    reach: float

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(x.dtype == "float32", f"it takes float32, not {x.dtype}")
        require(self.size > 0 and x.size % self.size == 0, f"{x.size} values do not split into blocks of {self.size}")
        return x
