"""A profile as one HTML page."""

import html
import statistics
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template

from armnnpy.profiling import table
from armnnpy.profiling.events import INFERENCE, LOAD, OPTIMIZE
from armnnpy.profiling.recording import Recording
from armnnpy.profiling.scopes import Scope
from armnnpy.profiling.trace import STAGE_TITLES, Span, lanes
from armnnpy.utils.text import backend_colour, duration, printable

_TICKS = 4


def to_html(
    profile: Recording, roots: Sequence[Scope], title: str, slowest_first: bool, against: Recording | None
) -> str:
    placed = lanes(roots)
    sections = [
        ("Against the earlier profile", _changes(profile, against, slowest_first) if against else ""),
        ("The last run", _timeline(placed, INFERENCE, last=True)),
        ("Totals", _totals(profile)),
        ("Layers", _layers(profile, slowest_first)),
        ("Your events", _own_events(roots)),
        ("Optimizing", _timeline(placed, OPTIMIZE)),
        ("Loading", _timeline(placed, LOAD)),
    ]
    facts = [f"<dt>{_text(name)}</dt><dd>{_text(text)}</dd>" for name, text in table.facts(profile).items()]
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        title=_text(title),
        summary=_text(table.summary(profile)),
        legend=_legend(profile),
        facts="".join(facts),
        remarks=_remarks(table.remarks(profile)),
        body="\n".join(f"<h2>{heading}</h2>\n{content}" for heading, content in sections if content),
    )


def _text(value: object) -> str:
    return html.escape(printable(value))


def _remarks(lines: Iterable[str]) -> str:
    return "".join(f'<p class="remark">{_text(line)}</p>' for line in lines)


def _legend(profile: Recording) -> str:
    return "".join(
        f'<span class="chip" style="background:{_colour(total.name)}">{_text(total.name)} {total.share:.0%}</span>'
        for total in profile.totals("backend")
    )


def _colour(backend: str) -> str:
    """Totals put in brackets what ran on no backend."""
    return backend_colour("" if backend.startswith("(") else backend)


def _timeline(placed: list[list[tuple[int, Span]]], label: str, last: bool = False) -> str:
    """The first or the last time that an outermost event ran, as bars that nest downwards."""
    found = [
        (span.start, lane, at)
        for lane, spans in enumerate(placed)
        for at, (_, span) in enumerate(spans)
        if span.scope.label == label
    ]
    if not found:
        return ""
    _, lane, at = max(found) if last else min(found)
    base, whole = placed[lane][at]
    bars, levels = [], 1
    length = whole.stop - whole.start or 1
    for level, span in placed[lane][at:]:
        if level <= base and span is not whole:
            break
        left, width = (span.start - whole.start) / length, (span.stop - span.start) / length
        style = (
            f"left:{left:.4%};width:{width:.4%};--level:{level - base};background:{backend_colour(span.scope.backend)}"
        )
        tip = f"{span.title}: {duration(span.stop - span.start)} {span.scope.backend}"
        bars.append(f'<div style="{style}" title="{_text(tip)}">{_text(span.title) if width > 0.03 else ""}</div>')
        levels = max(levels, level - base + 1)
    ticks = "".join(f"<span>{duration(length * tick / _TICKS) if tick else 0}</span>" for tick in range(_TICKS + 1))
    return f'<div class="timeline" style="--levels:{levels}">{"".join(bars)}</div><div class="ticks">{ticks}</div>'


def _layers(profile: Recording, slowest_first: bool) -> str:
    layers = table.ordered(profile.layers, slowest_first)
    columns, rows = table.layer_table(layers, without=("Workload", "Input", "Output", "Tensor"))
    largest = max((layer.share for layer in layers), default=0) or 1
    lines = []
    for layer, (name, *figures) in zip(layers, rows):
        tensors = ", ".join(tensor.name for tensor in layer.outputs)
        inputs, outputs = (" ".join(map(str, side)) for side in (layer.inputs, layer.outputs))
        names = _with_note(name, tensors)
        shapes = _with_note(f"{inputs} \N{RIGHTWARDS ARROW} {outputs}" if outputs else "", layer.workload)
        lines.append([names, shapes, *map(_text, figures), _bar(layer.share / largest, backend_colour(layer.backend))])
    return _table(["Layer and tensor", "Shapes and workload", *columns[1:], ""], lines)


def _with_note(text: str, note: str) -> str:
    """A cell with a second line, which is cut to fit and shown whole on hovering."""
    return f'{_text(text)}<small title="{_text(note)}">{_text(note)}</small>'


def _bar(fraction: float, colour: str) -> str:
    return f'<div class="bar" style="width:{fraction:.1%};background:{colour}"></div>'


def _totals(profile: Recording) -> str:
    tables = []
    for by in ("operator", "backend"):
        columns, rows = table.totals_table(profile, by)
        bars = [
            _bar(total.share, _colour(total.name) if by == "backend" else "#aab3bf") for total in profile.totals(by)
        ]
        tables.append(_table([*columns, ""], ([*map(_text, row), bar] for row, bar in zip(rows, bars))))
    return f'<div class="totals">{"".join(tables)}</div>' if profile.layers else ""


def _changes(profile: Recording, against: Recording, largest_first: bool) -> str:
    columns, rows = table.change_table(profile, against, largest_first)
    cells = [list(map(_text, row)) for row in rows]
    return _remarks(table.differing_facts(profile, against)) + _table(columns, cells)


def _own_events(roots: Sequence[Scope]) -> str:
    times: dict[tuple[int, str], list[float]] = {}
    for root in roots:
        for depth, scope in root.walk() if root.label not in STAGE_TITLES else ():
            times.setdefault((depth, scope.label), []).extend(scope.durations)
    rows = [
        ["&emsp;" * depth + _text(label), str(len(each)), duration(statistics.median(each)), duration(sum(each))]
        for (depth, label), each in times.items()
    ]
    return _table(["Event", ">Count", ">Median", ">Total"], rows)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    kinds = [' class="figure"' if title.startswith(">") else "" for title in columns]

    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(kinds, cells)) + "</tr>\n"

    head = line("th", (html.escape(title.lstrip(">")) for title in columns))
    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>\n{head}{body}</table></div>' if body else ""
