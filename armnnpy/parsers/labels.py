"""Label files, and how their lines match a model's classes."""

import csv
import json
import re
from collections.abc import Sequence

from armnnpy.errors import InvalidArgumentError
from armnnpy.utils.files import PathLike, decode, read_bytes

_INDEX = r"\d{1,6}(?:\.0+)?|\d(?:\.\d{1,20})?[eE]\+0[0-5]"  # spreadsheets and numpy write 3 as 3.0 or 3E+00
_NUMBERED = re.compile(rf'"?({_INDEX})"?(?:\s*[:,;=)]\s*|\.?\s+)(\S.*)')
_INDEX_COLUMNS = ("index", "idx", "id", "class_index", "class_id", "label_id")
_NAME_COLUMNS = ("display_name", "name", "class_name", "label_name", "label", "class", "category")
_BACKGROUNDS = {"", "???", "background", "dummy", "bg"}


def read_labels(path: PathLike) -> list[str]:
    """The name of each class, from a file with one on each line or a JSON list. Lines may start with their index."""
    return parse_labels(read_bytes(path), path)


def parse_labels(data: bytes, name: object) -> list[str]:
    text = decode(data, name).rstrip()
    if not text:
        raise InvalidArgumentError(f"{name} has no labels. Put one on each line.")
    if str(name).lower().endswith(".json") or re.match(r'\s*[\[{]\s*"', text):
        return _json_labels(text, name)
    lines = [line.strip() for line in re.split(r"\r*\n|\r", text)]
    filled = [line for line in lines if line.strip(",;")]  # a spreadsheet's empty rows hold separators
    if by_index := _table(filled, name) or _numbered(filled) or _numbered(_without_heading(filled), least=3):
        return _listed(by_index)
    indexed = [line for line in filled if _NUMBERED.fullmatch(line)]
    if _numbered(indexed, least=max(3, len(filled) // 2 + 1)):
        odd = next(line for line in filled if not _NUMBERED.fullmatch(line))
        raise InvalidArgumentError(f"Most lines of {name} start with an index, but {odd[:40]!r} does not. Add its own.")
    return [_unquoted(line) for line in lines]


def is_background(label: str) -> bool:
    return label.strip("_").lower() in _BACKGROUNDS


def fit_labels(labels: Sequence[str], classes: int) -> list[str] | None:
    """One label for each class, where the two differ by no more than a background class at index 0."""
    has_background = is_background(labels[0])
    if len(labels) == classes:
        return list(labels)
    if len(labels) == classes - 1 and not has_background:
        return ["background", *labels]
    if len(labels) == classes + 1 and has_background:
        return list(labels[1:])
    return None


def _without_heading(lines: list[str]) -> list[str]:
    """A table may have a header, or a title and comments. Several lines go only if index 0 follows them."""
    for position, line in enumerate(lines):
        if match := _NUMBERED.fullmatch(line):
            return lines[position:] if position == 1 or _index(match[1]) == 0 else lines
    return lines


def _table(lines: list[str], name: object) -> dict[int, str] | None:
    """The names by index, if a header says which columns hold those, as in `index,mid,display_name`."""
    delimiter = next((mark for mark in "\t;," if lines and mark in lines[0]), None)
    if delimiter is None:
        return None
    try:
        header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return None
    titles = [title.strip().lower().replace(" ", "_") for title in header]
    indices, names = ([titles.index(t) for t in known if t in titles] for known in (_INDEX_COLUMNS, _NAME_COLUMNS))
    if not indices or not names:
        return None
    by_index = {}
    for row in rows:
        index = row[indices[0]].strip() if len(row) >= len(header) else ""
        if not re.fullmatch(_INDEX, index) or _index(index) in by_index or any(row[len(header) :]):
            raise InvalidArgumentError(
                f"The row {delimiter.join(row)[:40]!r} of {name} needs an index of its own, and one field for each "
                "column. Correct it, and quote any name that holds a comma."
            )
        by_index[_index(index)] = row[names[0]].strip()
    return by_index


def _index(text: str) -> int:
    return round(float(text))


def _numbered(lines: list[str], least: int = 1) -> dict[int, str] | None:
    """The names by index, unless the numbers look like part of the names, as in "30 km/h" or "1 euro"."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    by_index = {_index(match[1]): _unquoted(match[2].rstrip(",;") or match[2]) for match in matches}
    if len(by_index) != len(lines) or len(lines) < least:
        return None
    first, last = min(by_index), max(by_index)
    return by_index if first == 0 or (first == 1 and last < 1.5 * len(lines)) else None


def _unquoted(label: str) -> str:
    """Spreadsheets quote a name that holds a comma."""
    return next(csv.reader([label]))[0] if re.fullmatch(r'"([^"]|""){0,1000}"', label) else label


def _listed(by_index: dict[int, str]) -> list[str]:
    return [by_index.get(index, "") for index in range(max(by_index) + 1)]


def _json_labels(text: str, name: object) -> list[str]:
    """A list of names, or an object from index to name or from name to index."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{name} is not valid JSON: {error}. Correct it.") from None
    pairs = list(document.items()) if isinstance(document, dict) else []
    if isinstance(document, list):
        pairs = list(enumerate(document))
    elif all(isinstance(value, int) for _, value in pairs):
        pairs = [(index, label) for label, index in pairs]
    # Keras' class index gives each class as [id, name].
    named = {str(index): label[-1] if label and isinstance(label, list) else label for index, label in pairs}
    if not named or not all(re.fullmatch("[0-9]{1,6}", i) and isinstance(n, str | int) for i, n in named.items()):
        raise InvalidArgumentError(f'{name} is not like ["cat", "dog"] or {{"0": "cat", "1": "dog"}}. Rewrite it so.')
    return _listed({int(index): str(label) for index, label in named.items()})
