"""One node of a graph, as a parser entry sees it, and the table of those entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.parsers.onnx.builder import Builder, Value

Subgraph: TypeAlias = Callable[..., list[Value]]
"""An attribute that is a graph. Calling it with its inputs adds its layers, and gives its outputs."""


@dataclass
class Node:
    """`node[name]` is an input or an attribute by its name in the standard, since opsets move them between the two.

    An input is a Value. An attribute is a plain Python value, an array or a Subgraph.
    """

    builder: Builder
    opset: int
    inputs: list[Value | None]
    wanted: list[bool]
    """For each output, whether the file names it."""
    arguments: dict[str, Any]
    expand: Callable[[], list[Value | None]]
    """Reads the node by the standard's function body instead."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.arguments:
            raise ParseError(f"it lacks {name}")
        return self.arguments[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.arguments.get(name, default)

    @property
    def x(self) -> Value:
        """The first input."""
        return self.input(0)

    @property
    def operands(self) -> list[Value]:
        """The inputs, of which none may be left out."""
        return [self.input(position) for position in range(len(self.inputs))]

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int) -> Value:
        if (value := self.optional(position)) is None:
            raise ParseError(f"input {position} is missing")
        return value

    def choice(self, name: str, *options: str) -> str:
        """An attribute that is one of these words. The first is its default."""
        word: str = self.get(name, options[0])
        if word not in options:
            raise ParseError(f"its {name} is {word!r}, and not one of {', '.join(options)}")
        return word


Entry: TypeAlias = Callable[[Node], Value | Sequence[Value | None]]
E = TypeVar("E", bound=Entry)

ENTRIES: dict[tuple[str, str], Entry] = {}
"""By domain and operator. The standard's own domain is ""."""


def operator(*names: str, domain: str = "") -> Callable[[E], E]:
    """Registers the function that gives an operator's outputs."""

    def register(read: E) -> E:
        ENTRIES.update({(domain, name): read for name in names})
        return read

    return register


def supported(condition: object, what: str) -> None:
    """Refuses a valid form of an operator."""
    if not condition:
        raise UnsupportedError(f"armnnpy does not have it {what}")
