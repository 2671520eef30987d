"""Which ONNX operators are read, and how."""

from typing import NamedTuple

import onnx

import armnnpy.parsers.onnx.operators  # noqa: F401
from armnnpy.parsers.onnx.node import ENTRIES
from armnnpy.parsers.onnx.standard import NEWEST_OPSET, definition


class Coverage(NamedTuple):
    """The names of operators. Those of another domain than the standard's start with it."""

    as_layers: list[str]
    by_function_body: list[str]
    missing: list[str]


def coverage() -> Coverage:
    as_layers = sorted(f"{domain}.{name}" if domain else name for domain, name in ENTRIES)
    others = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - {*as_layers})
    bodies = [name for name in others if (standard := definition("", name, NEWEST_OPSET)) and standard.has_body]
    return Coverage(as_layers, bodies, [name for name in others if name not in bodies])
