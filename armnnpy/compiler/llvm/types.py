"""LLVM's scalar and vector types."""

import functools
import struct
from typing import Any, NamedTuple

import numpy as np


class IrType(NamedTuple):
    """`kind` is "i", "f", "bf" or "p". A scalar has 0 lanes. Integers have no sign: operations do."""

    kind: str
    bits: int
    lanes: int = 0

    def __str__(self) -> str:
        return _spelling(self)

    @staticmethod
    def storing(dtype: np.dtype[Any]) -> "IrType":
        """The type of an array's elements in memory."""
        return IrType("f" if dtype.kind == "f" else "i", 8 * dtype.itemsize)

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def element(self) -> "IrType":
        return IrType(self.kind, self.bits)

    @property
    def mangled(self) -> str:
        """As in the names of overloaded intrinsics."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{self.kind}{self.bits}"

    def vector(self, lanes: int) -> "IrType":
        return IrType(self.kind, self.bits, lanes)

    def literal(self, number: float) -> str:
        """One element, as IR spells it. Integers wrap."""
        if self.is_float:
            with np.errstate(over="ignore"):
                rounded = float(np.dtype(f"f{self.bits // 8}").type(number))
            return "0x" + struct.pack(">d", rounded).hex()
        half = 1 << (self.bits - 1)
        return str((int(number) + half) % (2 * half) - half)


@functools.cache
def _spelling(of: IrType) -> str:
    names = {"f16": "half", "f32": "float", "f64": "double", "bf16": "bfloat", "p64": "ptr"}
    element = names.get(of.element.mangled, f"i{of.bits}")
    return f"<{of.lanes} x {element}>" if of.lanes else element


BOOL, I8, I16, I32, I64 = (IrType("i", bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64 = (IrType("f", bits) for bits in (16, 32, 64))
BF16 = IrType("bf", 16)
"""Only for the operands of intrinsics: it has no arithmetic."""
PTR = IrType("p", 64)
