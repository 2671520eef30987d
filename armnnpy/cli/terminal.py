"""Printing. Everything passes through `printable`, since names come from models and files."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from armnnpy.tools.plain import plain
from armnnpy.utils.text import printable
from armnnpy.utils.text_table import make_table, plain_table

JSON_VERSION = 1
_PIPE_WIDTH = 10_000


def console(stderr: bool = False) -> Console:
    """Only a terminal wraps lines, so that other programs get each one whole."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(text: object = "", style: str = "") -> None:
    console().print(Text(printable(text), style), soft_wrap=True)


def complain(kind: str, message: object) -> None:
    lines = "\n".join(map(printable, str(message).split("\n")))
    console(stderr=True).print(
        Text.assemble((f"{kind}: ", "red" if kind == "error" else "yellow"), lines), soft_wrap=True
    )


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = make_table(columns, rows) if sys.stdout.isatty() else plain_table(columns, rows, _PIPE_WIDTH)
    console().print(table, soft_wrap=isinstance(table, str))


def print_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=1))


def print_result(result: dict[str, Any]) -> None:
    print_json({"format_version": JSON_VERSION, **result})
