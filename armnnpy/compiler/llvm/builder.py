"""Writes LLVM IR from typed values with operators, and `with` blocks for control flow.

It writes text rather than `llvmlite.ir` objects, which take several times as long to build and print. Within a basic
block it reuses the value of a repeated operation or load, since every line costs LLVM time.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from armnnpy.compiler.llvm.types import BOOL, I32, I64, PTR, IrType

Operand: TypeAlias = "Value | float"
Index: TypeAlias = "Value | int"


class Value:
    """A scalar or a vector. Numbers and scalars spread to the other operand's lanes. Integer operators are signed."""

    __slots__ = ("function", "text", "type")

    def __init__(self, function: "Function", kind: IrType, text: str) -> None:
        self.function, self.type, self.text = function, kind, text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def is_constant(self) -> bool:
        return not self.text.startswith("%")

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the code runs: use Function.when or Value.select")

    def __add__(self, other: Operand) -> "Value":
        return self.binary("fadd" if self.type.is_float else "add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.binary("fsub" if self.type.is_float else "sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.binary("fmul" if self.type.is_float else "mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __truediv__(self, other: Operand) -> "Value":
        return self.binary("fdiv" if self.type.is_float else "sdiv", other)

    def __mod__(self, other: Operand) -> "Value":
        return self.binary("srem", other)

    def __neg__(self) -> "Value":
        return self.function.compute(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __abs__(self) -> "Value":
        return self.intrinsic("fabs") if self.type.is_float else self.max(-self)

    def __and__(self, other: Operand) -> "Value":
        return self.binary("and", other)

    def __or__(self, other: Operand) -> "Value":
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> "Value":
        return self.binary("xor", other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lshift__(self, other: Operand) -> "Value":
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> "Value":
        return self.binary("ashr", other)

    def __lt__(self, other: Operand) -> "Value":
        return self.compare("olt" if self.type.is_float else "slt", other)

    def __le__(self, other: Operand) -> "Value":
        return self.compare("ole" if self.type.is_float else "sle", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.compare("ogt" if self.type.is_float else "sgt", other)

    def __ge__(self, other: Operand) -> "Value":
        return self.compare("oge" if self.type.is_float else "sge", other)

    def equals(self, other: Operand) -> "Value":
        return self.compare("oeq" if self.type.is_float else "eq", other)

    def like(self, other: Operand) -> "Value":
        """A number as a constant of this type. A Value is returned as it is."""
        return other if isinstance(other, Value) else self.function.constant(self.type, other)

    def binary(self, instruction: str, other: Operand) -> "Value":
        a, b = _matched(self, self.like(other))
        return self.function.compute(a.type, f"{instruction} {a}, {b.text}")

    def compare(self, predicate: str, other: Operand) -> "Value":
        a, b = _matched(self, self.like(other))
        instruction = "fcmp" if a.type.is_float else "icmp"
        return self.function.compute(BOOL.vector(a.type.lanes), f"{instruction} {predicate} {a}, {b.text}")

    def select(self, chosen: "Value", otherwise: Operand) -> "Value":
        a, b = _matched(chosen.splat(max(self.type.lanes, chosen.type.lanes)), chosen.like(otherwise))
        return self.function.compute(a.type, f"select {self}, {a}, {b}")

    def min(self, other: Operand) -> "Value":
        """For floats, this value unless the other is less: so a NaN here stays."""
        bound = self.like(other)
        return (bound < self).select(bound, self) if self.type.is_float else self.intrinsic("smin", bound)

    def max(self, other: Operand) -> "Value":
        bound = self.like(other)
        return (bound > self).select(bound, self) if self.type.is_float else self.intrinsic("smax", bound)

    def bit_length(self) -> "Value":
        zero_is_poison = self.function.constant(BOOL, 0)
        return self.type.bits - self.function.call(f"llvm.ctlz.{self.type.mangled}", self.type, self, zero_is_poison)

    def multiply_add(self, factor: Operand, addend: Operand) -> "Value":
        """`self * factor + addend`; for floats, fused where the processor can."""
        return self.intrinsic("fmuladd", factor, addend) if self.type.is_float else self * factor + addend

    def intrinsic(self, name: str, *others: Operand) -> "Value":
        """Calls `llvm.<name>` on operands of one type, which is the result's too."""
        operands = _matched(self, *map(self.like, others))
        return self.function.call(f"llvm.{name}.{operands[0].type.mangled}", operands[0].type, *operands)

    def convert(self, element: IrType, signed: bool = True) -> "Value":
        """Each lane's value in another type. `signed` describes whichever side is an integer."""
        source, target = self.type, element.vector(self.type.lanes)
        if source == target:
            return self
        if source.is_float != target.is_float:
            instruction = f"fpto{'s' if signed else 'u'}i" if source.is_float else f"{'s' if signed else 'u'}itofp"
        elif source.is_float:
            instruction = "fpext" if target.bits > source.bits else "fptrunc"
        else:
            instruction = "trunc" if target.bits < source.bits else "sext" if signed else "zext"
        return self.function.compute(target, f"{instruction} {self} to {target}")

    def bitcast(self, target: IrType) -> "Value":
        return self if target == self.type else self.function.compute(target, f"bitcast {self} to {target}")

    def reinterpret(self, element: IrType) -> "Value":
        """The same bits as lanes of another element type."""
        lanes = max(self.type.lanes, 1) * self.type.bits // element.bits
        return self.bitcast(element.vector(lanes if self.type.lanes or lanes > 1 else 0))

    def splat(self, lanes: int) -> "Value":
        """A scalar in every lane. A vector is returned as it is."""
        if self.type.lanes or not lanes:
            return self
        return Value(self.function, self.type.vector(1), "poison").with_lane(0, self).shuffle([0] * lanes)

    def shuffle(self, lanes: Iterable[int | None], other: "Value | None" = None) -> "Value":
        """Picks lanes from this vector followed by the other. None is a lane whose value must never matter."""
        mask = ["i32 poison" if lane is None else f"i32 {lane}" for lane in lanes]
        second = f"{self.type} poison" if other is None else other
        instruction = f"shufflevector {self}, {second}, <{len(mask)} x i32> <{', '.join(mask)}>"
        return self.function.compute(self.type.vector(len(mask)), instruction)

    def slice(self, start: int, count: int) -> "Value":
        return self if (start, count) == (0, self.type.lanes) else self.shuffle(range(start, start + count))

    def resize(self, lanes: int) -> "Value":
        """The first lanes, or all of them followed by zeros."""
        if lanes <= self.type.lanes:
            return self.slice(0, lanes)
        return self.shuffle([min(lane, self.type.lanes) for lane in range(lanes)], self.like(0))

    def lane(self, index: Index) -> "Value":
        return self.function.compute(self.type.element, f"extractelement {self}, {self.function.as_index(index)}")

    def with_lane(self, index: Index, scalar: "Value") -> "Value":
        return self.function.compute(self.type, f"insertelement {self}, {scalar}, {self.function.as_index(index)}")

    def pointing_to(self, element: IrType) -> "Pointer":
        """This pointer, or integer address, as a pointer to elements."""
        address = self if self.type == PTR else self.function.compute(PTR, f"inttoptr {self} to ptr")
        return Pointer(address, element)


class Pointer:
    """An address with an element type. Arithmetic counts elements."""

    __slots__ = ("address", "element")

    def __init__(self, address: Value, element: IrType) -> None:
        self.address, self.element = address, element

    def __add__(self, offset: Index) -> "Pointer":
        if isinstance(offset, int) and offset == 0:
            return self
        function = self.address.function
        instruction = f"getelementptr {self.element}, {self.address}, {function.as_index(offset)}"
        return Pointer(function.compute(PTR, instruction), self.element)

    def __getitem__(self, offset: Index) -> Value:
        return (self + offset).load()

    def __setitem__(self, offset: Index, value: Operand) -> None:
        (self + offset).store(value)

    def cast(self, element: IrType) -> "Pointer":
        return Pointer(self.address, element)

    def load(self, lanes: int = 0, align: int = 1) -> Value:
        kind = self.element.vector(lanes)
        return self.address.function.read(kind, f"load {kind}, {self.address}, align {align}")

    def store(self, value: Operand, align: int = 1) -> None:
        function = self.address.function
        stored = value if isinstance(value, Value) else function.constant(self.element, value)
        assert stored.type.element == self.element, f"{stored.type} stored through a pointer to {self.element}"
        function.statement(f"store {stored}, {self.address}, align {align}")

    def prefetch(self, locality: int = 3) -> None:
        """Starts a read into the cache: 3 is the nearest level. Any address is safe."""
        function = self.address.function
        function.call_void("llvm.prefetch.p0", self.address, *(function.constant(I32, n) for n in (0, locality, 1)))


class Variable:
    """A value that changes across loops and branches. It ends up in a register."""

    def __init__(self, initial: Value) -> None:
        self._slot, self._type = initial.function.stack(initial.type), initial.type
        self._assigned = initial.function.assigned
        self.set(initial)

    def get(self) -> Value:
        return self._assigned[self._slot] if self._slot in self._assigned else self._slot.load(self._type.lanes)

    def set(self, value: Value) -> None:
        self._assigned[self._slot] = spread = value.splat(self._type.lanes)
        assert spread.type == self._type, f"{spread.type} assigned to a variable of {self._type}"


class Function:
    """One function that returns nothing. `index` is the type of loop counters and offsets."""

    def __init__(self, name: str, parameters: Sequence[IrType], index: IrType = I64) -> None:
        self.name, self.index = name, index
        self.parameters = [Value(self, kind, f"%p{number}") for number, kind in enumerate(parameters)]
        self.convention = ""
        """How it is called, as IR spells it, if not in the target's usual way."""
        self.declarations: dict[str, str] = {}
        self.assigned: dict[Pointer, Value] = {}
        """The variables that this basic block has set. They are stored when it ends."""
        self._computed: dict[str, Value] = {}
        """The value of each pure instruction in this basic block, by its text."""
        self._read: dict[str, Value] = {}
        """The same for loads. Anything that may write memory empties it."""
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def definition(self) -> str:
        header = f"define {self.convention} void @{self.name}({', '.join(map(str, self.parameters))}) #0 {{"
        return "\n".join([header, *self._slots, *self._lines, "ret void", "}"])

    def emit(self, kind: IrType, instruction: str) -> Value:
        """An instruction that gives a value and may write memory. It is never reused."""
        self._read.clear()
        return self._assign(kind, instruction)

    def compute(self, kind: IrType, instruction: str) -> Value:
        """An instruction whose value depends only on its operands."""
        if instruction not in self._computed:
            self._computed[instruction] = self._assign(kind, instruction)
        return self._computed[instruction]

    def read(self, kind: IrType, instruction: str) -> Value:
        """An instruction that reads memory, and changes nothing."""
        if instruction not in self._read:
            self._read[instruction] = self._assign(kind, instruction)
        return self._read[instruction]

    def statement(self, instruction: str) -> None:
        self._read.clear()
        self._lines.append(instruction)

    def end_block(self, terminator: str, following: str) -> None:
        """Ends the basic block, and starts the one with this label."""
        for slot, value in self.assigned.items():
            slot.store(value)
        self.statement(f"{terminator}\n{following}:")
        self.assigned.clear()
        self._computed.clear()

    def keep_order(self, *ready: Value) -> None:
        """No load or store moves across this point, and these values are in registers by then."""
        constraints = ",".join([*map(_constraint, ready), "~{memory}"])
        self.statement(f'call void asm sideeffect "", "{constraints}"({", ".join(map(str, ready))})')

    def held_back(self, value: Value) -> Value:
        """The same register, which LLVM cannot see into, nor read before the last `keep_order`."""
        return self.emit(value.type, f'call {value.type} asm sideeffect "", "={_constraint(value)},0"({value})')

    def constant(self, kind: IrType, value: float | Sequence[float]) -> Value:
        """One number in every lane, or a number for each."""
        element = kind.element
        if isinstance(value, Sequence):
            return Value(self, kind, f"<{', '.join(f'{element} {element.literal(number)}' for number in value)}>")
        return Value(self, kind, f"splat ({element} {element.literal(value)})" if kind.lanes else kind.literal(value))

    def as_index(self, index: Index) -> Value:
        return index.convert(self.index) if isinstance(index, Value) else self.constant(self.index, index)

    def stack(self, kind: IrType, count: int = 1) -> Pointer:
        """Memory for `count` values that lasts until the function returns."""
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {kind}, i32 {count}")
        return Pointer(Value(self, PTR, name), kind.element)

    def call(self, callee: str | Value, result: IrType, *arguments: Value) -> Value:
        """Calls an intrinsic by name, or a function through a pointer."""
        is_pure = isinstance(callee, str) and callee.startswith("llvm.") and all(a.type != PTR for a in arguments)
        return (self._assign if is_pure else self.emit)(result, self._call(callee, str(result), arguments))

    def call_void(self, callee: str | Value, *arguments: Value, convention: str = "") -> None:
        self.statement(self._call(callee, "void", arguments, convention))

    @contextlib.contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1, *, never_empty: bool = False) -> Iterator[Value]:
        """`for i in range(start, stop, step)` with a positive step. Its body is emitted once."""
        first, last = self.as_index(start), self.as_index(stop)
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and start < stop <= start + step:
            yield first
            return
        counter = Variable(first)
        with contextlib.nullcontext() if never_empty else self.when(first < last), self.forever() as leave_if:
            current = counter.get()
            yield current
            following = current.binary("add nsw", self.as_index(step))
            counter.set(following)
            leave_if(following >= last)

    @contextlib.contextmanager
    def forever(self) -> Iterator[Callable[[Value], None]]:
        """A loop that gives `leave_if(condition)` to its body."""
        top, after = self._label(), self._label()

        def leave_if(condition: Value) -> None:
            onward = self._label()
            self.end_block(f"br {condition}, label %{after}, label %{onward}", onward)

        self.end_block(f"br label %{top}", top)
        yield leave_if
        self.end_block(f"br label %{top}", after)

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, after = self._label(), self._label()
        self.end_block(f"br {condition}, label %{body}, label %{after}", body)
        yield
        self.end_block(f"br label %{after}", after)

    def _assign(self, kind: IrType, instruction: str) -> Value:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return Value(self, kind, name)

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _call(self, callee: str | Value, result: str, arguments: Sequence[Value], convention: str = "") -> str:
        if isinstance(callee, str):
            types = ", ".join(str(argument.type) for argument in arguments)
            self.declarations[callee] = f"declare {result} @{callee}({types})"
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        return f"call {convention} {result} {target}({', '.join(map(str, arguments))})"


def concatenate(vectors: Sequence[Value]) -> Value:
    """One vector of all their lanes."""
    if len(vectors) == 1:
        return vectors[0]
    split = 1 << (len(vectors) - 1).bit_length() - 1
    a, b = concatenate(vectors[:split]), concatenate(vectors[split:])
    width = max(a.type.lanes, b.type.lanes)
    lanes = [*range(a.type.lanes), *range(width, width + b.type.lanes)]
    return a.resize(width).shuffle(lanes, b.resize(width))


def _matched(*values: Value) -> list[Value]:
    lanes = max(value.type.lanes for value in values)
    matched = [value.splat(lanes) for value in values]
    assert all(value.type == matched[0].type for value in matched), f"{[str(value.type) for value in values]} differ"
    return matched


def _constraint(value: Value) -> str:
    """The value's class of registers in inline assembly. That of a vector is AArch64's."""
    return "w" if value.type.lanes else "r"
