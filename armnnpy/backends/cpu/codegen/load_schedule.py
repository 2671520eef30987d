"""The order of the loads and the products in one round of a matrix loop.

An in-order core runs them as they are written, and LLVM's own order makes it wait for most loads.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.compiler.llvm import Value, Variable

_LOAD_LATENCY = 4
"""In instructions, on a core that starts one a cycle."""


@dataclass(frozen=True, eq=False)
class Register:
    """A vector that is yet to be emitted: a load, or else a function of other registers."""

    emit: Callable[..., Value]
    inputs: tuple["Register", ...] = ()


class Factor(NamedTuple):
    register: Register
    part: Callable[[Value], Value] = lambda whole: whole
    """Picks the lanes that the instruction reads. That takes no instruction of its own."""


class MultiplyAdd(NamedTuple):
    total: Variable
    source: Factor
    weights: Factor


def emit_scheduled(code: RoutineBuilder, instruction: MatrixInstruction, products: Sequence[MultiplyAdd]) -> None:
    """Emits the products in order, and their factors as far ahead as the free registers allow.

    One register is filled before each product, so that the two can issue together. A target that `batches_loads`
    instead fills all that it can whenever a factor is missing.
    """
    totals = list(dict.fromkeys(product.total for product in products))
    factors = [(product.weights.register, product.source.register) for product in products]
    file = _RegisterFile(code, factors, code.target.registers - len(totals))
    for number, (product, needed) in enumerate(zip(products, factors)):
        if not code.target.batches_loads:
            soon = [register for pair in factors[number : number + _LOAD_LATENCY] for register in pair]
            while not file.holds(soon if file.can_fill else needed):
                file.keep_order([])
                file.fill_next()
            if file.can_fill:
                file.keep_order([product.total])
                file.fill_next()
                if not file.has_waiting:  # no later fill will hold this one in place
                    file.keep_order(totals)
        elif not file.holds(needed):
            file.keep_order([])
            while file.can_fill or not file.holds(needed):
                file.fill_next()
            file.keep_order(totals)
        file.multiply_add(instruction, product)
    file.keep_order([])  # the next round counts on finding every register free


class _RegisterFile:
    """The factors that are in registers, from their load to their last use."""

    def __init__(self, code: RoutineBuilder, factors: Sequence[tuple[Register, ...]], room: int) -> None:
        self._code, self._waiting = code, deque(_in_order(register for pair in factors for register in pair))
        reads = [*factors, *(register.inputs for register in self._waiting)]
        self._readers = Counter(register for read in reads for register in read)
        # Two registers are kept spare, or LLVM would spill: unpacking a factor needs one for its mask, and loads that
        # are spread out overlap the last use of another. A batch of plain loads needs neither.
        is_plain = code.target.batches_loads and not any(register.inputs for register in self._waiting)
        self._room = room if is_plain else room - 2
        self._live: dict[Register, Value] = {}
        self._latest = deque[Register | Variable](maxlen=_LOAD_LATENCY - 1)
        """What the last instructions wrote."""
        self._computed: dict[Register | Variable, Value] = {}
        """The results since the last `keep_order`."""

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def can_fill(self) -> bool:
        return self.has_waiting and len(self._live) < self._room

    def holds(self, registers: Iterable[Register]) -> bool:
        return all(register in self._live for register in registers)

    def fill_next(self) -> None:
        """Fills the register that is needed first. While its loads are on their way, a later load may go ahead."""
        register = self._waiting[0]
        if self.can_fill and any(load in self._latest for load in register.inputs):
            register = next((later for later in self._waiting if not later.inputs), register)
        self._waiting.remove(register)
        self._live[register] = register.emit(*map(self._read, register.inputs))
        self._latest.append(register)
        if register.inputs:
            self._computed[register] = self._live[register]

    def multiply_add(self, instruction: MatrixInstruction, product: MultiplyAdd) -> None:
        source, weights = (factor.part(self._read(factor.register)) for factor in (product.source, product.weights))
        self._computed[product.total] = instruction.emit(product.total.get(), source, weights)
        product.total.set(self._computed[product.total])
        self._latest.append(product.total)

    def keep_order(self, totals: Iterable[Variable]) -> None:
        """What is emitted so far stays above this point, and later loads and products into these totals below it."""
        self._code.keep_order(*self._computed.values())
        self._computed.clear()
        for total in totals:
            total.set(self._code.held_back(total.get()))

    def _read(self, register: Register) -> Value:
        self._readers[register] -= 1
        if self._readers[register]:
            return self._live[register]
        self._computed.pop(register, None)
        return self._live.pop(register)


def _in_order(factors: Iterable[Register]) -> list[Register]:
    """The factors and their loads by first use. Those of the same loads come together, which frees the loads sooner."""
    by_loads: dict[tuple[Register, ...], list[Register]] = {}
    for factor in factors:
        by_loads.setdefault(factor.inputs or (factor,), []).append(factor)
    return list(dict.fromkeys(register for loads, own in by_loads.items() for register in (*loads, *own)))
