"""A profile as one HTML page."""

import html
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template

from armnnpy.profiling.events import INFERENCE, LOAD, OPTIMIZE
from armnnpy.profiling.recording import Recording, Scope
from armnnpy.profiling.table import layer_table, summary
from armnnpy.profiling.trace import STAGE_TITLES, Span, lanes
from armnnpy.utils.text import backend_colour, duration, printable

_TICKS = 4


def to_html(profile: Recording, roots: Sequence[Scope], title: str) -> str:
    placed = lanes(roots)
    sections = [
        ("The last run", _timeline(placed, INFERENCE, last=True)),
        ("Layers", _layers(profile)),
        ("Your events", _own_events(roots)),
        ("Optimizing", _timeline(placed, OPTIMIZE)),
        ("Loading", _timeline(placed, LOAD)),
    ]
    body = "\n".join(f"<h2>{heading}</h2>\n{content}" for heading, content in sections if content)
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(title=_text(title), summary=_text(summary(profile)), legend=_legend(profile), body=body)


def _text(value: object) -> str:
    return html.escape(printable(value))


def _legend(profile: Recording) -> str:
    shares = Counter[str]()
    for layer in profile.layers:
        shares.update({layer.backend: layer.share})
    return "".join(
        f'<span class="chip" style="background:{backend_colour(backend)}">'
        f"{_text(backend or 'other')} {share:.0%}</span>"
        for backend, share in shares.most_common()
    )


def _timeline(placed: list[list[tuple[int, Span]]], label: str, last: bool = False) -> str:
    found = [
        (span.start, lane, at)
        for lane, spans in enumerate(placed)
        for at, (_, span) in enumerate(spans)
        if span.scope.label == label
    ]
    if not found:
        return ""
    _, lane, at = max(found) if last else min(found)
    (base, whole), bars, levels = placed[lane][at], [], 1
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


def _layers(profile: Recording) -> str:
    columns, rows = layer_table(profile)
    largest = max((layer.share for layer in profile.layers), default=0) or 1
    bars = [
        f'<div class="bar" style="width:{layer.share / largest:.1%};background:{backend_colour(layer.backend)}"></div>'
        for layer in profile.layers
    ]
    return _table([*columns, ""], ([*map(_text, row), bar] for row, bar in zip(rows, bars)))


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
