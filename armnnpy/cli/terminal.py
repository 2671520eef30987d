"""Printing. Everything passes through `printable`, since names come from models and files."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from armnnpy.tools.plain import plain
from armnnpy.utils.text import printable
from armnnpy.utils.text_table import make_table, plain_table

JSON_VERSION = 1
_PIPE_WIDTH = 10_000


def console(stderr: bool = False) -> Console:
    """Only a terminal wraps lines, so that other programs get each one whole."""
    stream = _escaping(sys.stderr if stderr else sys.stdout)
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def _escaping(stream: TextIO) -> TextIO:
    """The stream, set to spell out the characters that its encoding lacks."""
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return stream


def say(text: object = "", style: str = "") -> None:
    if sys.stdout.isatty():
        console().print(Text(printable(text), style), soft_wrap=True)
    else:  # a console costs more than a small model's run, and a stream prints for each frame
        print(printable(text), file=_escaping(sys.stdout), flush=True)


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that shows a fraction done. The bar appears at its first call, and only on a terminal."""
    # Results must pass through the bar to stay above it, but only if they go to the terminal too.
    bar = Progress(console=console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    task = bar.add_task(title, total=1)

    def show(done: float) -> None:
        if sys.stderr.isatty():
            bar.update(task, completed=done)
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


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
