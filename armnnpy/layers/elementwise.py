"""Layers that compute each output element from the matching input elements. Inputs broadcast as in numpy."""

import itertools
from enum import StrEnum, auto

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.errors import InvalidArgumentError
from armnnpy.layers.common import NO_CLAMP, Clamp, broadcast_shapes, require_same_type
from armnnpy.tensor import Quantization, Shape, TensorInfo


class ActivationFunction(StrEnum):
    SIGMOID = auto()
    TANH = auto()
    LINEAR = auto()
    RELU = auto()
    BOUNDED_RELU = auto()
    SOFT_RELU = auto()
    LEAKY_RELU = auto()
    ELU = auto()
    HARD_SWISH = auto()
    GELU = auto()
    GELU_TANH = auto()
    LOG_SIGMOID = auto()


class UnaryOperation(StrEnum):
    ABS = auto()
    NEG = auto()
    SIGN = auto()
    SQUARE = auto()
    SQRT = auto()
    RSQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()
    LOGICAL_NOT = auto()
    REAL = auto()
    IMAG = auto()
    ERF = auto()
    EXPM1 = auto()
    LOG1P = auto()
    TAN = auto()
    SINH = auto()
    COSH = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()


class BinaryOperation(StrEnum):
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    POWER = auto()
    SQUARED_DIFFERENCE = auto()
    FLOOR_DIV = auto()
    FLOOR_MOD = auto()
    ATAN2 = auto()
    BITWISE_AND = auto()
    BITWISE_XOR = auto()
    LEFT_SHIFT = auto()
    RIGHT_SHIFT = auto()
    LOG_ADD_EXP = auto()
    TRUNCATE_MOD = auto()

    @property
    def rescales(self) -> bool:
        """Whether quantized operands count by their real values. Other operations take the stored ones."""
        return self in ("add", "sub", "mul", "div", "squared_difference")

    def headroom(self, x: TensorInfo) -> int:
        """The left shift that a quantized sum or difference gives its operands, to keep precision when rescaling."""
        if self is BinaryOperation.SQUARED_DIFFERENCE:
            return 7 if x.dtype.itemsize == 1 else 0
        return 20 if x.dtype.itemsize == 1 else 15


class ComparisonOperation(StrEnum):
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_OR_EQUAL = auto()
    GREATER = auto()
    GREATER_OR_EQUAL = auto()


class LogicalBinaryOperation(StrEnum):
    AND = auto()
    OR = auto()


_USUAL_COEFFICIENTS = {
    ActivationFunction.TANH: (1.0, 1.0),
    ActivationFunction.BOUNDED_RELU: (6.0, 0.0),
    ActivationFunction.LEAKY_RELU: (0.01, 0.0),
}


@frozen
class ElementwiseDescriptor(Descriptor):
    """A layer to which the order of the axes does not matter."""


@frozen
class ActivationDescriptor(ElementwiseDescriptor):
    """An activation function. `a` and `b` are Arm NN's parameters for it, and default to its usual form.

    `bounded_relu` is `min(a, max(b, x))`, `tanh` is `a * tanh(b * x)` and `linear` is `a * x + b`.
    `leaky_relu` and `elu` scale their negative side by `a`.
    """

    function: ActivationFunction
    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(value, int | float) for value in self.coefficients):
            raise InvalidArgumentError(f"a and b must be numbers, not {self.a!r} and {self.b!r}.")

    @property
    def coefficients(self) -> tuple[float, float]:
        a, b = _USUAL_COEFFICIENTS.get(self.function, (1.0, 0.0))
        return a if self.a is None else self.a, b if self.b is None else self.b

    @property
    def clamp(self) -> Clamp | None:
        """The bounds, if clamping is all that the function does."""
        if self.function is ActivationFunction.BOUNDED_RELU:
            return Clamp(*reversed(self.coefficients))
        return Clamp(0) if self.function is ActivationFunction.RELU else None

    def infer(self, x: TensorInfo) -> TensorInfo:
        if self.function is ActivationFunction.BOUNDED_RELU:
            require(self.coefficients[1] <= self.coefficients[0], "its lower bound b is above its upper bound a")
        if not x.is_quantized or self.function not in (ActivationFunction.SIGMOID, ActivationFunction.TANH):
            return x
        if x.dtype.itemsize > 1:
            return TensorInfo(x.shape, x.dtype, Quantization(2**-15))
        lowest, sigmoid = np.iinfo(x.dtype).min, self.function is ActivationFunction.SIGMOID
        quantization = Quantization(2**-8, lowest) if sigmoid else Quantization(2**-7, lowest + 128)
        return TensorInfo(x.shape, x.dtype, quantization)


@frozen
class ElementwiseUnaryDescriptor(ElementwiseDescriptor):
    """A function of one tensor. `round` sends ties to even, and a complex input gives a real result.

    With `on_stored_values`, integers count as they are stored, whatever their quantization, as in TFLite's NEG.
    """

    operation: UnaryOperation
    on_stored_values: bool = False

    @property
    def layer_type(self) -> str:
        return "Floor" if self.operation is UnaryOperation.FLOOR else "ElementwiseUnary"

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo(x.shape, np.finfo(x.dtype).dtype) if x.dtype.kind == "c" else x


@frozen
class ElementwiseBinaryDescriptor(ElementwiseDescriptor):
    """Arithmetic on two tensors. Integer `div` truncates.

    With `shift_only`, a quantized `add` or `sub` whose scales are powers of two rounds each input to the
    output's scale first, as TFLite's oldest int16 kernels do.
    """

    operation: BinaryOperation
    activation: Clamp = NO_CLAMP
    shift_only: bool = False

    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        return a.with_shape(_common_shape(a, b))


@frozen
class ComparisonDescriptor(ElementwiseDescriptor):
    takes_strings = True

    operation: ComparisonOperation

    @property
    def is_equality(self) -> bool:
        return self.operation in (ComparisonOperation.EQUAL, ComparisonOperation.NOT_EQUAL)

    def rescales(self, x: TensorInfo) -> bool:
        """Whether it compares real values, in 256ths. As in LiteRT, int16 values are ordered as they are stored."""
        return x.is_quantized and x.dtype.itemsize <= 1 + self.is_equality

    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        require(self.is_equality or not a.is_string, "strings are compared only for equality")
        return TensorInfo(_common_shape(a, b), "bool")


@frozen
class LogicalBinaryDescriptor(ElementwiseDescriptor):
    operation: LogicalBinaryOperation

    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        return TensorInfo(_common_shape(a, b), "bool")


@frozen
class PreluDescriptor(ElementwiseDescriptor):
    """`x` where it is not negative, and `alpha * x` elsewhere."""

    weight_inputs = (1,)

    def infer(self, x: TensorInfo, alpha: TensorInfo) -> TensorInfo:
        if (x.dtype, alpha.dtype) != (np.dtype("int16"), np.dtype("int8")):
            require_same_type(x, alpha)
        return x.with_shape(broadcast_shapes(x.shape, alpha.shape))


@frozen
class AddNDescriptor(ElementwiseDescriptor):
    """The sum of any number of tensors."""

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        return first.with_shape(_common_shape(first, *others))


@frozen
class SelectDescriptor(ElementwiseDescriptor):
    """`numpy.where`. With `by_rows`, a condition of rank 1 runs along the first axis instead of the last."""

    by_rows: bool = False

    def condition_shape(self, condition: TensorInfo, values: TensorInfo) -> Shape:
        return condition.shape + (1,) * (values.rank - 1) if self.by_rows and condition.rank == 1 else condition.shape

    def infer(self, condition: TensorInfo, chosen: TensorInfo, otherwise: TensorInfo) -> TensorInfo:
        require(condition.dtype == "bool", f"the condition must be bool, not {condition.dtype}")
        shape = _common_shape(chosen, otherwise)
        return chosen.with_shape(broadcast_shapes(self.condition_shape(condition, chosen), shape))


@frozen
class BucketizeDescriptor(ElementwiseDescriptor):
    """How many of the boundaries are at or below each value."""

    boundaries: tuple[float, ...]

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(all(a <= b for a, b in itertools.pairwise(self.boundaries)), "the boundaries must be sorted")
        return TensorInfo(x.shape, "int32")


def _common_shape(*infos: TensorInfo) -> Shape:
    require_same_type(*infos)
    return broadcast_shapes(*(info.shape for info in infos))
