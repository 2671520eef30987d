"""64-bit lanes, which HVX lacks, as two vectors of words. They have the operators of a `Value`."""

from dataclasses import dataclass

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.compiler.llvm import I32, Value


@dataclass(frozen=True, eq=False)
class Wide:
    low: Value
    high: Value

    @staticmethod
    def extending(x: Value) -> "Wide":
        return Wide(x, x >> 31)

    @staticmethod
    def splat(scalar: Value) -> "Wide":
        return Wide(scalar.convert(I32).splat(hvx.WORDS), (scalar >> 32).convert(I32).splat(hvx.WORDS))

    def __add__(self, other: "Wide") -> "Wide":
        low, high = self.low + other.low, self.high + other.high
        return Wide(low, low.compare("ult", self.low).select(high + 1, high))

    def __sub__(self, other: "Wide") -> "Wide":
        high = self.high - other.high
        return Wide(self.low - other.low, self.low.compare("ult", other.low).select(high - 1, high))

    def __mul__(self, other: "Wide") -> "Wide":
        low, high = hvx.whole_product(self.low, other.low)
        # That product took the low words as signed. These terms vanish for operands that fit in a word.
        for a, b in ((self, other), (other, self)):
            high += (a.high - (a.low >> 31)) * b.low
        return Wide(low, high)

    def __neg__(self) -> "Wide":
        return Wide(self.low.like(0), self.low.like(0)) - self

    def __abs__(self) -> "Wide":
        return (-self).where(self.high < 0, self)

    def __and__(self, other: "Wide") -> "Wide":
        return Wide(self.low & other.low, self.high & other.high)

    def __or__(self, other: "Wide") -> "Wide":
        return Wide(self.low | other.low, self.high | other.high)

    def __xor__(self, other: "Wide") -> "Wide":
        return Wide(self.low ^ other.low, self.high ^ other.high)

    def __lshift__(self, count: "Wide") -> "Wide":
        bits = count.low & 31
        low, carried = self.low << bits, self.low.binary("lshr", 1).binary("lshr", 31 - bits)
        return Wide(low, self.high << bits | carried).where(count.low < 32, Wide(low.like(0), low))

    def __rshift__(self, count: "Wide") -> "Wide":
        bits = count.low & 31
        high, carried = self.high >> bits, self.high << 1 << 31 - bits
        return Wide(self.low.binary("lshr", bits) | carried, high).where(count.low < 32, Wide.extending(high))

    def __lt__(self, other: "Wide") -> Value:
        return (self.high < other.high) | (self.high.equals(other.high) & self.low.compare("ult", other.low))

    def __le__(self, other: "Wide") -> Value:
        return ~(other < self)

    def equals(self, other: "Wide") -> Value:
        return self.low.equals(other.low) & self.high.equals(other.high)

    def min(self, other: "Wide") -> "Wide":
        return self.where(self < other, other)

    def max(self, other: "Wide") -> "Wide":
        return other.where(self < other, self)

    def bit_length(self) -> "Wide":
        return Wide(self.high.equals(0).select(self.low.bit_length(), self.high.bit_length() + 32), self.low.like(0))

    def where(self, condition: Value, otherwise: "Wide") -> "Wide":
        return Wide(condition.select(self.low, otherwise.low), condition.select(self.high, otherwise.high))
