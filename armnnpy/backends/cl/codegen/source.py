"""One kernel's text: macros and generated functions, followed by the .cl files that use them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from armnnpy.backends.cl.codegen.access import VALUE_TYPES, Operand, component, vector
from armnnpy.backends.cl.codegen.indexing import Index, extent, is_aligned, is_uniform, position
from armnnpy.backends.cl.codegen.layout import Layouts
from armnnpy.backends.cl.codegen.render import literal, operation
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.expr import Accumulator, Checked, Const, Expr, Load, nodes
from armnnpy.compiler.ir.view import View
from armnnpy.network import Tensor
from armnnpy.tensor import TensorInfo

FAULT = Tensor(TensorInfo((1,), "int32"))
"""The argument in which a kernel reports an index out of range."""


@dataclass(frozen=True)
class Target:
    """The device, the tensors' layouts and the accuracy that kernels are generated for."""

    traits: Traits
    layouts: Layouts
    fast_math: bool = False


class KernelCode(NamedTuple):
    """One kernel. Its function `run` does one block of the work, and `linking` makes programs that call it."""

    name: str
    text: str
    operands: dict[Tensor, Operand]
    written: set[Tensor]
    groups: int
    """How many blocks there are, each for one work group."""
    threads: int
    local_bytes: int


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

    def define(self, **macros: object) -> None:
        for name, value in macros.items():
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
                return [*before, operand.store(position(output, index) + moved, list(values.values()))]
            stores = (operand.store(position(output, index, lane) + moved, [value]) for lane, value in values.items())
            return [*before, *stores]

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
        # In a sequence, other work groups wrote the sources. `restrict` could have them read through a stale cache.
        parameters = []
        for tensor, operand in self._operands.items():
            is_written = tensor in self._written
            parameters.append(operand.declaration(is_written, "RESTRICT" if is_written or tensor.is_constant else ""))
        head = [
            f"#define PARAMETERS {', '.join(parameters)}",
            f"#define ARGUMENTS {', '.join(operand.name for operand in self._operands.values())}",
            f"#define THREADS {threads}",
        ]
        text = "\n".join([*head, *self._parts])
        return KernelCode(name, text, self._operands, self._written, groups, threads, local_bytes)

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
            if size > lanes and is_aligned(domain, index, lanes):
                lines = [f"if ({variable} + {lanes} <= {size}) {{", *body(range(lanes)), "  return;", "}"]
            for lane in range(size % lanes if lines or size < lanes else lanes):
                lines += [f"if ({variable} + {lane} < {size}) {{", *body([lane]), "}"]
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
            view, operand = node.view, self.operand(node.view.tensor)
            if node.args:
                places = [f"{position(view, index, lane)} + {by}" for lane, by in zip(chosen, names[node.args[0]])]
                return [declare(kind, operand.load(place)) for place in places]
            if is_uniform(view, index, lanes):
                return [declare(kind, operand.load(position(view, index)))] * len(chosen)
            if len(chosen) == lanes and is_aligned(view, index, lanes):
                whole = declare(vector(kind, lanes), operand.load(position(view, index), lanes))
                return [component(whole, lane, lanes) for lane in chosen]
            return [declare(kind, operand.load(position(view, index, lane))) for lane in chosen]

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
