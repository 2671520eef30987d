"""One kernel's text: macros and generated functions, followed by the .cl files that use them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import VALUE_TYPES, Operand, component, vector
from armnnpy.backends.cl.codegen.indexing import Index, extent, is_aligned, is_uniform, position
from armnnpy.backends.cl.codegen.layout import Layouts
from armnnpy.backends.cl.codegen.render import literal, operation
from armnnpy.backends.cl.codegen.run_time import ROUND, SIZES, SizeSlots, with_arguments_passed_on
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.expr import Accumulator, Checked, Const, Expr, Load, nodes
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import SizeTable, View
from armnnpy.network import Tensor
from armnnpy.sizes import Size, is_fixed, split_round, upper_bound
from armnnpy.tensor import TensorInfo

FAULT = Tensor(TensorInfo((1,), "int32"))
"""The argument in which a kernel reports an index out of range."""


@dataclass(frozen=True)
class Target:
    """The device, the tensors' layouts and the accuracy that kernels are generated for."""

    traits: Traits
    layouts: Layouts
    fast_math: bool = False
    slots: SizeSlots = field(default_factory=SizeSlots)
    in_loop: bool = False
    """Whether kernels take the round of a loop as their last argument."""
    own_units: Mapping[Kernel, int] = field(default_factory=dict)
    """The compute units of each kernel that shares the device with others, as a step of a persistent kernel."""


class KernelCode(NamedTuple):
    """One kernel. Its function `run` does one block of the work, and `linking` makes programs that call it."""

    name: str
    text: str
    operands: dict[Tensor, Operand]
    written: set[Tensor]
    groups: int
    """How many blocks there are, each for one work group. For a run-time count, the text defines `block_count`."""
    threads: int
    local_bytes: int
    in_loop: bool


class Signature(NamedTuple):
    """How a generated function is called: `name(ARGUMENTS, variables..., extras...)`."""

    name: str
    variables: Index
    lanes: int
    extras: str = ""
    accumulator: Callable[[int, int], str] = lambda number, lane: f"sums[{lane}]"


@functools.cache
def kernel_file(name: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{name}.cl").read_text()


class Source:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._operands: dict[Tensor, Operand] = {}
        self._written: set[Tensor] = set()
        self._parts: list[str] = []

    def operand(self, tensor: Tensor, written: bool = False) -> Operand:
        if written:
            self._written.add(tensor)
        return self._operands.setdefault(tensor, Operand(f"p{len(self._operands)}", self.target.layouts[tensor]))

    def number(self, value: int) -> str:
        """The value as OpenCL C of type int: a literal, a load from `SIZES`, or a sum with the round of a loop."""
        start, step = split_round(value)
        if step:
            return f"({self.number(start)} + (int){ROUND} * {self.number(step)})"
        if is_fixed(value):
            return str(value)
        return f"{self.operand(SIZES).name}[{self.target.slots[value]}]"

    def unsigned(self, value: int) -> str:
        """Like `number`, of type uint."""
        return f"{value}u" if is_fixed(value) else f"((uint){self.number(value)})"

    def position(self, view: View, index: Index, lane: int = 0) -> str:
        return position(view, index, self.number, lane)

    def define(self, **macros: object) -> None:
        """Defines each macro. Pass a run-time size as it is: an f-string would hold only its first value."""
        for name, value in macros.items():
            if isinstance(value, Size):
                self.macro(name, self.number(value))
            else:
                self.macro(name, str(int(value) if isinstance(value, bool) else value))

    def macro(self, head: str, body: str) -> None:
        self._parts.append(f"#undef {head.partition('(')[0]}\n#define {head} {body}")

    def include(self, *names: str) -> None:
        self._parts += map(kernel_file, names)

    def store_function(self, signature: Signature, root: Expr, output: View, shift: Expr | None = None) -> None:
        """A function that stores the expression's lanes, as far as the output reaches.

        A `shift` is added to the position. It is the same for every element, and takes a signature of one lane.
        """
        operand, index, name = self.operand(output.tensor, written=True), signature.variables, signature.name
        before, moved = [], ""
        if shift is not None:
            self.value_function(signature._replace(name=f"{name}_shift"), shift, output)
            before, moved = ["int shift;", f"{name}_shift(ARGUMENTS, {', '.join(index)}, &shift);"], " + shift"

        def store(values: dict[int, str]) -> list[str]:
            if len(values) == signature.lanes and is_aligned(output, index, signature.lanes):
                return [*before, operand.store(self.position(output, index) + moved, list(values.values()))]
            places = (self.position(output, index, lane) + moved for lane in values)
            return [*before, *(operand.store(place, [value]) for place, value in zip(places, values.values()))]

        self._function(signature, root, output, store)

    def value_function(self, signature: Signature, root: Expr, domain: View) -> None:
        """A function that puts the expression's lanes in its last argument, as far as the domain reaches."""
        extras = ", ".join(filter(None, [signature.extras, f"{VALUE_TYPES[root.type]} *values"]))
        self._function(
            signature._replace(extras=extras),
            root,
            domain,
            lambda values: [f"values[{lane}] = {value};" for lane, value in values.items()],
        )

    def code(self, name: str, groups: int, threads: int, local_bytes: int = 0) -> KernelCode:
        if not is_fixed(groups):
            self._parts.append(f"INLINE uint block_count(PARAMETERS) {{ return {self.number(groups)}; }}")
        in_loop = self.target.in_loop
        parameters, arguments = [], [operand.name for operand in self._operands.values()]
        for tensor, operand in self._operands.items():
            # In a sequence, other work groups wrote the sources. `restrict` could have them read through a stale cache.
            is_written, is_steady = tensor in self._written, tensor.is_constant or tensor is SIZES
            parameters.append(operand.declaration(is_written, "RESTRICT" if is_written or is_steady else ""))
        if in_loop:
            parameters.append(f"uint {ROUND}")
            arguments.append(ROUND)
        head = [
            f"#define PARAMETERS {', '.join(parameters)}",
            f"#define ARGUMENTS {', '.join(arguments)}",
            f"#define THREADS {threads}",
        ]
        text = "\n".join([*head, *self._parts])
        if in_loop or SIZES in self._operands:
            text = with_arguments_passed_on(text)
        return KernelCode(name, text, self._operands, self._written, groups, threads, local_bytes, in_loop)

    def _function(
        self, signature: Signature, root: Expr, domain: View, finish: Callable[[dict[int, str]], list[str]]
    ) -> None:
        name, index, lanes, extras, _ = signature
        variable, axes = list(index.items())[-1]
        size, ordered = extent(domain, axes), nodes([root])

        def body(chosen: Sequence[int]) -> list[str]:
            lines, values = self._evaluate(signature, ordered, chosen)
            return [f"  {line}" for line in (*lines, *finish(values))]

        lines = []
        if size % lanes == 0:
            lines = body(range(lanes))
        else:
            is_short, end = is_fixed(size) and size < lanes, self.number(size)
            if not is_short and is_aligned(domain, index, lanes):
                lines = [f"if ({variable} + {lanes} <= {end}) {{", *body(range(lanes)), "  return;", "}"]
            # These take the lanes one by one: only the last few, if whole vectors have returned above.
            for lane in range(upper_bound(size % lanes) if lines or is_short else lanes):
                lines += [f"if ({variable} + {lane} < {end}) {{", *body([lane]), "}"]
        parameters = ", ".join(filter(None, ["PARAMETERS", *(f"uint {each}" for each in index), extras]))
        self._parts.append("\n".join([f"INLINE void {name}({parameters}) {{", "EXACT_ROUNDING", *lines, "}"]))

    def _evaluate(
        self, signature: Signature, ordered: list[Expr], chosen: Sequence[int]
    ) -> tuple[list[str], dict[int, str]]:
        """Statements that compute these lanes of the last node, and each lane's name."""
        index, lanes, lines = signature.variables, signature.lanes, list[str]()
        names: dict[Expr, list[str]] = {}

        def declare(kind: str, value: str) -> str:
            lines.append(f"const {kind} v{len(lines)} = {value};")
            return f"v{len(lines) - 1}"

        def loaded(node: Load, kind: str) -> list[str]:
            view, position = node.view, functools.partial(self.position, node.view, index)
            if (size := _lone_size(view.tensor)) is not None:  # it then needs no buffer of its own
                return [declare(kind, f"({kind}){self.number(size)}")] * len(chosen)
            operand = self.operand(view.tensor)
            if node.args:
                places = [f"{position(lane)} + {by}" for lane, by in zip(chosen, names[node.args[0]])]
                return [declare(kind, operand.load(place)) for place in places]
            if is_uniform(view, index, lanes):
                return [declare(kind, operand.load(position()))] * len(chosen)
            if len(chosen) == lanes and is_aligned(view, index, lanes):
                whole = declare(vector(kind, lanes), operand.load(position(), lanes))
                return [component(whole, lane, lanes) for lane in chosen]
            return [declare(kind, operand.load(position(lane))) for lane in chosen]

        for node in ordered:
            kind = VALUE_TYPES[node.type]
            if isinstance(node, Const):
                names[node] = [literal(node.value, node.type)] * len(chosen)
            elif isinstance(node, Accumulator):
                names[node] = [signature.accumulator(node.number, lane) for lane in chosen]
            elif isinstance(node, Load):
                names[node] = loaded(node, kind)
            elif isinstance(node, Checked):
                flag = self.operand(FAULT, written=True).name
                names[node] = [declare(kind, f"checked({x}, {node.limit}L, {flag})") for x in names[node.args[0]]]
            else:
                names[node] = [declare(kind, operation(node, each)) for each in zip(*map(names.get, node.args))]
        return lines, dict(zip(chosen, names[ordered[-1]]))


def _lone_size(tensor: Tensor) -> int | None:
    """The run-time size that the tensor holds, if it comes from `load_size`."""
    if isinstance(tensor, SizeTable) and tensor.compute is np.asarray and isinstance(size := tensor.sizes[0], Size):
        return size
    return None
