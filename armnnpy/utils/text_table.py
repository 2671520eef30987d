"""Tables for a terminal."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from armnnpy.utils.text import printable


def make_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A rich table. A column whose title starts with ">" holds figures, aligned right and never wrapped."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in columns:
        figures = title.startswith(">")
        heading = Text(printable(title.lstrip(">")))
        table.add_column(heading, justify="right" if figures else "left", no_wrap=figures, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def plain_table(columns: Sequence[str], rows: Iterable[Sequence[object]], width: int) -> str:
    text = io.StringIO()
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(make_table(columns, rows))
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))
