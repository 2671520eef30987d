"""Scalar expressions: what a kernel computes for one element.

Expressions are DAGs that compare by structure. They are hash-consed: building one that already exists gives that
object, so comparing and hashing take constant time.

Float operations are IEEE float32 and must not be contracted into fused multiply-adds, because some quantized layers
depend on each rounding. Integer operations wrap.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, ClassVar, TypeAlias

import numpy as np

from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Size
from armnnpy.tensor import Array


class Type(StrEnum):
    FLOAT = "float32"
    INT = "int32"
    LONG = "int64"
    BOOL = "bool"

    @staticmethod
    def holding(dtype: np.dtype[Any]) -> "Type":
        """What an element widens to when it is loaded."""
        return {"f": Type.FLOAT, "b": Type.BOOL}.get(dtype.kind) or (Type.LONG if dtype.itemsize == 8 else Type.INT)


ELEMENT_TYPES = frozenset({"float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool"})


class Op(StrEnum):
    """What a node computes. Each of the first six has a subclass of `Expr` for its payload."""

    CONST = auto()
    LOAD = auto()
    ACCUMULATOR = auto()
    CHECKED = auto()
    RESCALE = auto()
    RESCALE_EXACT = auto()

    CAST = auto()
    """To the node's type. Floats truncate, and must be in range; BOOL is `!= 0` and converts to 0 or 1."""
    SELECT = auto()

    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    """Correctly rounded for floats. Integers truncate, and the divisor must not be 0."""
    MIN = auto()
    MAX = auto()
    """MIN and MAX give NaN if their first argument is NaN. A NaN second argument gives either one."""
    NEG = auto()
    ABS = auto()

    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    """Arithmetic. Both shifts need a count below the type's width."""
    BIT_LENGTH = auto()
    """Of a value that is not negative."""
    HIGH_PRODUCT = auto()
    """`(a * b + 2^30) >> 31` of two INTs, computed in 64 bits. `b` is not negative."""

    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND_EVEN = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    TANH = auto()
    ERF = auto()
    GELU = auto()
    SIN = auto()
    COS = auto()
    POW = auto()


Operand: TypeAlias = "Expr | float"

_existing = weakref.WeakValueDictionary[tuple[object, ...], Any]()


class _HashConsed(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        node = super().__call__(*args, **kwargs)
        return _existing.setdefault((cls, node.op, node.type, node.args, node.payload), node)


@dataclass(frozen=True, eq=False, repr=False)
class Expr(metaclass=_HashConsed):
    """An operation on arguments. A backend may add operations of its own, in another enum."""

    op: StrEnum
    type: Type
    args: tuple["Expr", ...] = ()

    is_leaf: ClassVar[bool] = True
    """Tells `map_leaves` not to walk a DAG as if it were a tree."""

    @property
    def payload(self) -> Hashable:
        """A subclass's own fields, in a form that is equal only where they are."""
        return None

    def __repr__(self) -> str:
        return listing([self])

    def __add__(self, other: Operand) -> "Expr":
        return self if _is(other, 0) else self.apply(Op.ADD, other)

    def __sub__(self, other: Operand) -> "Expr":
        return self if _is(other, 0) else self.apply(Op.SUB, other)

    def __mul__(self, other: Operand) -> "Expr":
        return self if _is(other, 1) else self.apply(Op.MUL, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return self if _is(other, 1) else self.apply(Op.DIV, other)

    def __rsub__(self, other: float) -> "Expr":
        return self.like(other).apply(Op.SUB, self)

    def __rtruediv__(self, other: float) -> "Expr":
        return self.like(other).apply(Op.DIV, self)

    def __neg__(self) -> "Expr":
        return self.apply(Op.NEG)

    def __abs__(self) -> "Expr":
        return self.apply(Op.ABS)

    def __and__(self, other: Operand) -> "Expr":
        return self.apply(Op.AND, other)

    def __or__(self, other: Operand) -> "Expr":
        return self.apply(Op.OR, other)

    def __invert__(self) -> "Expr":
        return self.apply(Op.XOR, True if self.type is Type.BOOL else -1)

    def __lshift__(self, other: Operand) -> "Expr":
        return self if _is(other, 0) else self.apply(Op.SHIFT_LEFT, other)

    def __rshift__(self, other: Operand) -> "Expr":
        return self if _is(other, 0) else self.apply(Op.SHIFT_RIGHT, other)

    def __lt__(self, other: Operand) -> "Expr":
        return Expr(Op.LESS, Type.BOOL, (self, self.like(other)))

    def __le__(self, other: Operand) -> "Expr":
        return Expr(Op.LESS_EQUAL, Type.BOOL, (self, self.like(other)))

    def __gt__(self, other: Operand) -> "Expr":
        return Expr(Op.LESS, Type.BOOL, (self.like(other), self))

    def __ge__(self, other: Operand) -> "Expr":
        return Expr(Op.LESS_EQUAL, Type.BOOL, (self.like(other), self))

    def equals(self, other: Operand) -> "Expr":
        return Expr(Op.EQUAL, Type.BOOL, (self, self.like(other)))

    def apply(self, op: StrEnum, *others: Operand) -> "Expr":
        return Expr(op, self.type, (self, *map(self.like, others)))

    def like(self, other: Operand) -> "Expr":
        """The operand as an expression of this one's type."""
        if isinstance(other, Size) and (views := views_in([self])):
            return load_size(other, self.type, views[0].shape)
        if not isinstance(other, Expr):
            return const(other, self.type)
        assert other.type is self.type, f"{other.type} meets {self.type}"
        return other

    def cast(self, to: Type) -> "Expr":
        return self if to is self.type else Expr(Op.CAST, to, (self,))

    def clamp(self, low: float, high: float) -> "Expr":
        bounded = self if low == -np.inf else self.apply(Op.MAX, low)
        return bounded if high == np.inf else bounded.apply(Op.MIN, high)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Const(Expr):
    value: Any
    """A Python float, int or bool that the node's type holds exactly."""

    @property
    def payload(self) -> Hashable:
        # As text, NaN equals itself and -0.0 differs from 0.0.
        return self.value.hex() if self.type is Type.FLOAT else self.value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Load(Expr):
    """The view's element. An argument, if there is one, is an INT that is added to the element's position."""

    view: View

    @property
    def payload(self) -> Hashable:
        return self.view


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Accumulator(Expr):
    """One of the kernel's own results, such as a sum of products."""

    number: int

    @property
    def payload(self) -> Hashable:
        return self.number


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Checked(Expr):
    """The argument if it is in `range(limit)`. Otherwise 0, and the run must end in an ExecutionError."""

    limit: int

    @property
    def payload(self) -> Hashable:
        return self.limit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rescale(Expr):
    """`fixed_point.rescale` of an INT. The arrays hold one value, or one for each index of the output's last axis."""

    multiplier: Array
    exponent: Array

    @property
    def payload(self) -> Hashable:
        return self.multiplier.tobytes(), self.exponent.tobytes()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactRescale(Expr):
    """An INT times `scale`, rounded to float64 and then away from zero. Results beyond 2^24 need only stay that large.

    The array holds one value, or one for each index of the output's last axis.
    """

    scale: Array

    @property
    def payload(self) -> Hashable:
        return self.scale.tobytes()


def const(value: float, kind: Type) -> Expr:
    with np.errstate(over="ignore"):
        return Const(Op.CONST, kind, value=np.dtype(kind.value).type(value).item())


def load(view: View, offset: Expr | None = None) -> Expr:
    kind, data = Type.holding(view.dtype), view.tensor.data
    if offset is None and data is not None and data.size == 1:
        return const(data.item(), kind)
    return Load(Op.LOAD, kind, () if offset is None else (offset,), view=view)


def load_size(size: int, kind: Type, shape: tuple[int, ...]) -> Expr:
    """A count, which may be a run-time size, in a kernel over this shape."""
    return load(View.computed(np.asarray, (size,), (), kind.value).broadcast(shape))


def lookup(table: Any, index: Expr, shape: tuple[int, ...]) -> Expr:
    """`table[index]`, in a kernel over this shape."""
    return load(View(View.constant(table).tensor, shape, (0,) * len(shape)), index)


def accumulator(kind: Type, number: int = 0) -> Expr:
    return Accumulator(Op.ACCUMULATOR, kind, number=number)


def select(condition: Expr, chosen: Expr, otherwise: Operand) -> Expr:
    return Expr(Op.SELECT, chosen.type, (condition, chosen, chosen.like(otherwise)))


def constant_operand(node: Expr, op: Op) -> Any:
    """`c`, if the node is `op(x, c)` for a constant `c`. Otherwise None."""
    return node.args[1].value if node.op is op and isinstance(node.args[1], Const) else None


def nodes(roots: Iterable[Expr]) -> list[Expr]:
    """Every node once, each after its arguments."""
    ordered: dict[Expr, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, ready = stack.pop()
        if ready:
            ordered[node] = None
        elif node not in ordered:
            stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(ordered)


def transform(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Rebuilds the expression from its leaves up. The rule sees each node with its arguments already rebuilt."""
    rebuilt: dict[Expr, Expr] = {}
    for node in nodes([root]):
        args = tuple(rebuilt[arg] for arg in node.args)
        rebuilt[node] = rule(node if args == node.args else replace(node, args=args))
    return rebuilt[root]


def substitute(root: Expr, old: Expr, new: Expr) -> Expr:
    return transform(root, lambda node: new if node is old else node)


def map_views(root: Expr, change: Callable[[View], View]) -> Expr:
    return transform(root, lambda node: replace(node, view=change(node.view)) if isinstance(node, Load) else node)


def loads_in(roots: Iterable[Expr]) -> list[Load]:
    return [node for node in nodes(roots) if isinstance(node, Load)]


def views_in(roots: Iterable[Expr]) -> list[View]:
    return list(dict.fromkeys(node.view for node in loads_in(roots)))


def listing(roots: Sequence[Expr]) -> str:
    """The expressions as text, with one numbered statement for each node."""
    numbers = {node: number for number, node in enumerate(nodes(roots))}
    statements = []
    for node, number in numbers.items():
        parts = [f"%{numbers[arg]}" for arg in node.args]
        if node.payload is not None:
            parts.append(str(node.payload))
        statements.append(f"%{number} = {node.type} {node.op}({', '.join(parts)})")
    return "; ".join([*statements, "return " + ", ".join(f"%{numbers[root]}" for root in roots)])


def _is(operand: Operand, number: int) -> bool:
    return not isinstance(operand, Expr) and operand == number
