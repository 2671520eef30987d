"""An integer that depends on the sizes of a model's inputs."""

import contextlib
import math
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from armnnpy.sizes import polynomial
from armnnpy.sizes.polynomial import Polynomial
from armnnpy.sizes.scope import Derivation, Operation, Relation, Scope

# To the type checker a Size is an int, so that shapes and strides keep one type.
if TYPE_CHECKING:
    _Integer = int
else:
    _Integer = object


class ReplanError(Exception):
    """Planning must start again, with sizes for which the polynomial `zero` is 0.

    Either shape inference found two sizes equal, or, with `is_pinned`, some code needed a size as a plain number.
    """

    def __init__(self, zero: Polynomial, is_pinned: bool) -> None:
        super().__init__("its code or constants are made for one size" if is_pinned else "it fits only one size")
        self.zero, self.is_pinned = zero, is_pinned
        self.culprit = ""


@contextlib.contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Names the layer that was being planned, should it turn out to need a fixed size."""
    try:
        yield
    except ReplanError as error:
        error.culprit = error.culprit or str(culprit)
        raise


class Size(_Integer):
    """A polynomial in a scope's variables. Arithmetic gives a plain int wherever the variables cancel."""

    __array_ufunc__ = None  # numpy's scalars then leave their operators to this class

    def __init__(self, scope: Scope, terms: Polynomial) -> None:
        self.scope, self.terms = scope, terms
        self.value = polynomial.evaluate(terms, scope.values)

    def __new__(cls, scope: Scope, terms: Polynomial) -> "Size":
        return super().__new__(cls)

    def __repr__(self) -> str:
        return f"Size{polynomial.as_source(self.terms)}"

    def __str__(self) -> str:
        return str(self.value)

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)

    def __hash__(self) -> int:
        return hash(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Size, (self.scope, self.terms)

    def __deepcopy__(self, memo: object) -> "Size":
        return self

    def __add__(self, other: Any) -> Any:
        return size_of(self.scope, polynomial.add(self.terms, self._terms_of(other)))

    def __sub__(self, other: Any) -> Any:
        return size_of(self.scope, polynomial.add(self.terms, self._terms_of(other), -1))

    def __mul__(self, other: Any) -> Any:
        return size_of(self.scope, polynomial.multiply(self.terms, self._terms_of(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __lshift__(self, bits: Any) -> Any:
        return self * (1 << bits)

    def __floordiv__(self, other: Any) -> Any:
        return divided(self.scope, self.terms, self._terms_of(other), may_guard=True)

    def __rfloordiv__(self, other: Any) -> Any:
        return divided(self.scope, self._terms_of(other), self.terms, may_guard=True)

    def __mod__(self, other: Any) -> Any:
        if isinstance(other, Size) or other <= 0:
            return self - self // other * other
        divisor = int(other)
        _, rest = _without_multiples(self.terms, divisor)
        if rest.keys() <= {()}:
            return rest.get((), 0)
        derivation = Derivation(Operation.MODULO, rest, polynomial.constant(divisor))
        return size_of(self.scope, self.scope.derive(derivation, 0, divisor - 1))

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __ge__(self, other: Any) -> bool:
        if not isinstance(other, float):
            return _is_not_negative(self - other)
        return other < 0 if math.isinf(other) else _is_not_negative(self - math.ceil(other))

    def __le__(self, other: Any) -> bool:
        if not isinstance(other, float):
            return _is_not_negative(other - self)
        return other > 0 if math.isinf(other) else _is_not_negative(math.floor(other) - self)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, numbers.Integral | Size):
            return False
        if isinstance(other, Size) and other.scope is not self.scope:
            return False  # or one plan would find another's expressions in the tables that all plans share
        difference = self - other
        if not isinstance(difference, Size):
            return bool(difference == 0)
        if not self.scope.is_inferring:
            return False
        if difference.value == 0:
            raise ReplanError(difference.terms, is_pinned=False)
        low, high = self.scope.bounds(difference.terms)
        if low <= 0 <= high:
            self.scope.guard(difference.terms, Relation.NOT_ZERO)
        return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return self != 0

    def _pin(self, *_: object) -> NoReturn:
        raise ReplanError(polynomial.add(self.terms, polynomial.constant(self.value), -1), is_pinned=True)

    __index__ = __int__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _pin
    __and__ = __rand__ = __or__ = __ror__ = __rshift__ = __rrshift__ = __rlshift__ = bit_length = _pin

    def _terms_of(self, other: object) -> Polynomial:
        if not isinstance(other, int | Size | numbers.Integral):
            self._pin()
        return terms_of(other)


def size_of(scope: Scope, terms: Polynomial) -> int:
    return terms.get((), 0) if terms.keys() <= {()} else Size(scope, terms)


def terms_of(number: Any) -> Polynomial:
    return number.terms if isinstance(number, Size) else polynomial.constant(int(number))


def divided(scope: Scope, a: Polynomial, b: Polynomial, may_guard: bool) -> int:
    """`a // b`. With `may_guard`, a remainder that is smaller than `b` for the input at hand is assumed to stay so."""
    if not b:
        raise ZeroDivisionError("a size is divided by zero")
    if b.keys() == {()}:
        return _divided_by_number(scope, a, b[()])
    whole, rest = polynomial.divide(a, b)
    remainder, divisor = size_of(scope, rest), Size(scope, b)
    if not rest:
        return size_of(scope, whole)
    if may_guard and 0 <= polynomial.evaluate(rest, scope.values) < divisor.value and 0 <= remainder < divisor:
        return size_of(scope, whole)
    low, high = scope.bounds(a)
    reach = max(-low, high)
    lowest = 0 if low >= 0 and scope.bounds(b)[0] >= 0 else -reach
    return size_of(scope, scope.derive(Derivation(Operation.DIVIDE, a, b), lowest, reach))


def _divided_by_number(scope: Scope, a: Polynomial, divisor: int) -> int:
    if divisor < 0:
        return _divided_by_number(scope, polynomial.add({}, a, -1), -divisor)
    whole, rest = _without_multiples(a, divisor)
    if rest.keys() <= {()}:
        return size_of(scope, whole)
    if rest[polynomial.leading(rest)] < 0:  # so that each way to spell a ceiling has one form
        opposite = polynomial.add(polynomial.constant(divisor - 1), rest, -1)
        return size_of(scope, whole) - _divided_by_number(scope, opposite, divisor)
    common = math.gcd(divisor, *(coefficient for monomial, coefficient in rest.items() if monomial))
    rest = {monomial: coefficient // common for monomial, coefficient in rest.items() if coefficient // common}
    divisor //= common
    low, high = scope.bounds(rest)
    part = scope.derive(Derivation(Operation.DIVIDE, rest, {(): divisor}), low // divisor, high // divisor)
    return size_of(scope, polynomial.add(whole, part))


def _without_multiples(a: Polynomial, divisor: int) -> tuple[Polynomial, Polynomial]:
    """`whole` and `rest` with `a = whole * divisor + rest`, where `rest` has no term that the divisor divides."""
    whole = {term: factor // divisor for term, factor in a.items() if not term or factor % divisor == 0}
    whole = {term: factor for term, factor in whole.items() if factor}
    return whole, polynomial.add(a, whole, -divisor)


def _is_not_negative(number: int) -> bool:
    """The answer for the input at hand, with a guard unless it is the same for all."""
    if not isinstance(number, Size):
        return number >= 0
    low, high = number.scope.bounds(number.terms)
    if low < 0 <= high:
        holding = number if number.value >= 0 else -1 - number
        number.scope.guard(terms_of(holding), Relation.NOT_NEGATIVE)
    return number.value >= 0
