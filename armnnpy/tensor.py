"""What a tensor is: shape, element type and quantization."""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from armnnpy.errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
Shapes: TypeAlias = tuple[Shape, ...]

UNKNOWN = -1
"""A dimension whose size is known only during a run."""

STRING: np.dtype[Any] = np.dtype(object)
"""The type of a string tensor. Each element is a Python `bytes`."""


def type_name(dtype: np.dtype[Any]) -> str:
    """An element type as messages and tables spell it, and as `TensorInfo` takes it."""
    return "string" if dtype == STRING else dtype.name


@dataclass(frozen=True, init=False)
class Quantization:
    """`real = scale * (stored - zero_point)`. With an `axis`, both hold one value for each index along it.

    Unpacks as `scale, zero_point`.
    """

    scale: Any
    zero_point: Any
    axis: int | None

    def __init__(self, scale: Any, zero_point: Any = 0, axis: int | None = None) -> None:
        try:
            # Files hold float32 scales, and exact results depend on starting from those.
            with np.errstate(over="ignore"):
                scales = np.asarray(scale, np.float32).ravel()
            zero_points = np.broadcast_to(np.asarray(zero_point, np.int64).ravel(), scales.shape)
        except (TypeError, ValueError, OverflowError):
            raise InvalidArgumentError("Give numeric scales, and one zero point or one for each scale.") from None
        if not scales.size or not np.all(np.isfinite(scales) & (scales >= 0)):
            raise InvalidArgumentError("Quantization scales must be finite and not negative.")
        if scales.size > 1 and axis is None:
            raise InvalidArgumentError("Several scales need the axis that they run along: pass axis=.")
        single = scales.size == 1
        object.__setattr__(self, "scale", scales.item() if single else tuple(scales.tolist()))
        object.__setattr__(self, "zero_point", zero_points.item() if single else tuple(zero_points.tolist()))
        object.__setattr__(self, "axis", None if single else axis)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.scale, self.zero_point))

    def __str__(self) -> str:
        if self.axis is None:
            return f"scale {self.scale:.6g}, zero point {self.zero_point}"
        return f"{len(self.scale)} scales along axis {self.axis}"

    def arrays(self, rank: int = 1) -> tuple[Array, Array]:
        """The scales (float64) and zero points (int64) as arrays that broadcast against a tensor of this rank."""
        later_axes = 0 if self.axis is None or rank <= 1 else rank - 1 - self.axis
        shape = [-1] + [1] * later_axes if rank else []
        return np.array(self.scale, np.float64).reshape(shape), np.array(self.zero_point, np.int64).reshape(shape)


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A tensor's shape, numpy type and quantization. A dimension of -1 is not known yet.

    The type may also be "string", which numpy holds as objects.
    """

    shape: Shape
    dtype: np.dtype[Any]
    quantization: Quantization | None

    def __init__(
        self, shape: Iterable[int], dtype: "DTypeLike" = "float32", quantization: Quantization | None = None
    ) -> None:
        try:
            sizes = tuple([size if type(size) is int else _whole(size) for size in shape])
            element = STRING if isinstance(dtype, str) and dtype == "string" else np.dtype(dtype)
        except TypeError:
            raise InvalidArgumentError(
                f"A tensor needs a sequence of whole sizes and a numpy type, not {shape!r} and {dtype!r}."
            ) from None
        if element.kind not in "biufcO" or not element.isnative:
            raise InvalidArgumentError(f"A tensor cannot hold {element}. Use a native numeric type, bool or 'string'.")
        if any(size < UNKNOWN for size in sizes):
            raise InvalidArgumentError(f"The shape {sizes} has a negative size. Only -1, for unknown, is allowed.")
        if quantization is not None:
            _check_quantization(quantization, sizes, element)
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", element)
        object.__setattr__(self, "quantization", quantization)

    def __str__(self) -> str:
        return f"{type_name(self.dtype)}[{','.join(map(str, self.shape))}]"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return UNKNOWN not in self.shape

    @property
    def size(self) -> int:
        """The number of elements; 0 while a dimension is unknown."""
        return math.prod(self.shape) if self.is_static else 0

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_string(self) -> bool:
        return self.dtype.kind == STRING.kind

    @property
    def is_quantized(self) -> bool:
        return self.quantization is not None

    @property
    def scale(self) -> Any:
        """The quantization's scale, or 1.0 without one."""
        return self.quantization.scale if self.quantization else 1.0

    @property
    def zero_point(self) -> Any:
        """The quantization's zero point, or 0 without one."""
        return self.quantization.zero_point if self.quantization else 0

    def with_shape(self, shape: Iterable[int]) -> "TensorInfo":
        """The same elements in another shape. Per-channel scales belong to the old axes, so they are dropped."""
        per_channel = self.quantization is not None and self.quantization.axis is not None
        return TensorInfo(shape, self.dtype, None if per_channel else self.quantization)


@dataclass(frozen=True, eq=False)
class Variable:
    """State that lasts from run to run. It starts at real zero, unless an initializer assigns it."""

    name: str
    info: TensorInfo

    def __str__(self) -> str:
        return self.name


def _whole(size: Any) -> int:
    """A plain int, or else a run-time `Size`. That is told by its terms, so that fixed models never import it."""
    return size if hasattr(size, "terms") else operator.index(size)


def _check_quantization(quantization: Quantization, shape: Shape, dtype: np.dtype[Any]) -> None:
    if not isinstance(quantization, Quantization):
        raise InvalidArgumentError(f"Pass Quantization(scale, zero_point), not {quantization!r}.")
    if dtype.kind not in "iu":
        raise InvalidArgumentError(f"Only integer tensors are quantized, not {dtype}. Leave the quantization out.")
    axis, limits = quantization.axis, np.iinfo(dtype)
    zero_points = (quantization.zero_point,) if axis is None else quantization.zero_point
    if not limits.min <= min(zero_points) <= max(zero_points) <= limits.max:
        raise InvalidArgumentError(f"A zero point is outside the range of {dtype}, {limits.min} to {limits.max}.")
    if axis is not None and not (0 <= axis < len(shape) and shape[axis] in (len(quantization.scale), UNKNOWN)):
        raise InvalidArgumentError(f"{quantization} do not fit the shape {shape}: give one for each index.")
