"""Label files, and how their lines match a model's classes.

One stray line would shift every class, so a line that may or may not be a label is refused, not guessed at.
"""

import csv
import re
from collections.abc import Sequence

from armnnpy.errors import InvalidArgumentError
from armnnpy.parsers.label_maps import read_label_map
from armnnpy.utils.files import PathLike, decode, read_bytes

_INDEX = r"\d{1,6}(?:\.0+)?|\d(?:\.\d{1,20})?[eE]\+0[0-5]"  # spreadsheets and numpy write 3 as 3.0 or 3E+00
_NUMBERED = re.compile(rf'"?({_INDEX})"?(?:\s*[:,;=)]\s*|\.?\s+)(\S.*)')
_NAME_THEN_INDEX = re.compile(rf'(.*?\S)(\s*[,;\t:=]\s*|\s+)"?({_INDEX})"?[,;]*')
_COMMENT = re.compile(r'"?(#+|//)\s+\S|```')  # a fence comes with text that was pasted from Markdown
_SEPARATOR_LINE = re.compile(r'"?sep=.?"?[,;]*')  # Excel's hint, whose tab has been stripped
_INDEX_COLUMNS = ("index", "idx", "id", "class_index", "class_id", "label_id", "label_index", "category_id")
_NAME_COLUMNS = (
    *("display_name", "name", "class_name", "label_name", "category_name", "label", "class", "category"),
    *("names", "class_names", "labels", "classes", "categories"),
)
_BACKGROUNDS = {"", "???", "background", "dummy", "bg"}
_DELIMITERS = "\t;,"
_MOST_TITLE_LINES = 20


def read_labels(path: PathLike) -> list[str]:
    """The name of each class, from a list with one on each line, a table, JSON, or a .pbtxt label map."""
    return parse_labels(read_bytes(path), path)


def parse_labels(data: bytes, name: object, is_packed: bool = False) -> list[str]:
    """The labels in a file's bytes. A list that `is_packed` in a model has no comments, header or second column."""
    text = decode(data, name).rstrip()
    by_index = read_label_map(text, name)
    lines = [line.strip() for line in re.split(r"\r*\n|\r", text)]
    if not is_packed:
        lines = _without_comments(lines)
    if not any(lines):
        raise InvalidArgumentError(f"{name} has no labels. Put one on each line.")
    filled = [line for line in lines if line.strip(",;")]  # a spreadsheet's empty rows hold separators
    if by_index := by_index or _table(filled, name) or _index_then_name(filled, name):
        return _listed(by_index)
    if is_packed:
        return [_unquoted(line) for line in lines]
    if by_index := _name_then_index(filled, name):
        return _listed(by_index)
    return _plain_list(lines, name)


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


def _without_comments(lines: list[str]) -> list[str]:
    """The lines less comments and `sep=`, and less the blank lines that follow those at the top."""
    kept = [line for line in lines if not _COMMENT.match(line) and not _SEPARATOR_LINE.fullmatch(line)]
    if kept[:1] != lines[:1]:
        while kept and not kept[0].strip(",;"):
            del kept[0]
    return kept


def _table(lines: list[str], name: object) -> dict[int, str] | None:
    """The names by index, if a header says which columns hold those, as in `index,mid,display_name`.

    Lines above the header are titles. A table with no column of indices must start at the top, and is in order.
    """
    for position, line in enumerate(lines[:_MOST_TITLE_LINES]):
        delimiter = next((mark for mark in _DELIMITERS if mark in line), ",")
        titles = [_title(field) for field in _fields(line, delimiter)]
        index_column = next((titles.index(title) for title in _INDEX_COLUMNS if title in titles), None)
        name_column = next((titles.index(title) for title in _NAME_COLUMNS if title in titles), None)
        if name_column is None or sum(map(bool, titles)) < 2:
            continue
        rows = lines[position + 1 :]
        if index_column is not None or (position == 0 and not _has_indices(rows)):
            return _rows(rows, delimiter, len(titles), index_column, name_column, name)
    return None


def _has_indices(rows: list[str]) -> bool:
    """Whether the rows start or end with an index, whatever its column is called."""
    return any(all(map(form.fullmatch, rows)) for form in (_NUMBERED, _NAME_THEN_INDEX))


def _rows(
    lines: list[str], delimiter: str, columns: int, index_column: int | None, name_column: int, name: object
) -> dict[int, str]:
    by_index: dict[int, str] = {}
    for position, line in enumerate(lines):
        row = _fields(line, delimiter)
        is_whole = len(row) >= columns and not any(row[columns:])
        index = str(position) if index_column is None or not is_whole else row[index_column]
        if not is_whole or not re.fullmatch(_INDEX, index) or _index(index) in by_index:
            raise InvalidArgumentError(
                f"The row {delimiter.join(row)[:40]!r} of {name} needs an index of its own, and one field for each "
                "column. Correct it, and quote any name that holds a comma."
            )
        by_index[_index(index)] = row[name_column]
    if not by_index:
        raise InvalidArgumentError(f"{name} has a header but no labels. Put one on each line below it.")
    return by_index


def _index_then_name(lines: list[str], name: object) -> dict[int, str] | None:
    """The names by index, if lines start with theirs, as in `3 cat`."""
    rows = _without_heading(lines)
    if by_index := _numbered(lines) or _numbered(rows, least=3):
        _refuse_columns(rows, name, most=2)
        return by_index
    indexed = [line for line in lines if _NUMBERED.fullmatch(line)]
    if _numbered(indexed, least=max(2, len(lines) // 2 + 1)) and (len(indexed) > 2 or indexed[0][0] == "0"):
        odd = next(line for line in lines if not _NUMBERED.fullmatch(line))
        raise InvalidArgumentError(
            f"Most lines of {name} start with an index, but {odd[:40]!r} does not. Add its own, or remove the line."
        )
    if rows and indexed == rows and re.match(r"0\D", rows[0]):
        raise InvalidArgumentError(f"The lines of {name} start with indices, but two have the same. Correct them.")
    return None


def _without_heading(lines: list[str]) -> list[str]:
    """The lines less a header or a title above the numbered ones. Several go only if index 0 follows them."""
    for position, line in enumerate(lines):
        if match := _NUMBERED.fullmatch(line):
            return lines[position:] if position == 1 or _index(match[1]) == 0 else lines
    return lines


def _numbered(lines: list[str], least: int = 1) -> dict[int, str] | None:
    """The names by index, unless the numbers look like part of the names, as in "30 km/h" or "1 euro"."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    by_index = {_index(match[1]): _unquoted(match[2].rstrip(",;") or match[2]) for match in matches}
    if len(by_index) != len(lines) or len(lines) < least:
        return None
    first, last = min(by_index), max(by_index)
    return by_index if first == 0 or (first == 1 and last < 1.5 * len(lines)) else None


def _name_then_index(lines: list[str], name: object) -> dict[int, str] | None:
    """The names by index, if the lines end with theirs, as in `cat,3`."""
    matches = list(map(_NAME_THEN_INDEX.fullmatch, lines))
    found = [match for match in matches if match]
    if len(found) < max(2, len(lines) / 2):
        return None
    by_index = {_index(match[3]): _unquoted(match[1]) for match in found}
    is_numbering = len(by_index) == len(found) and min(by_index) <= 1 and max(by_index) < 1.5 * len(found)
    has_only_spaces = all(not match[2].strip(" ") for match in found)
    if has_only_spaces and (not is_numbering or len(set(by_index.values())) < len(found)):
        return None  # the numbers are part of the names, as in "Boeing 737" or "digit 0"
    # What comes before the rows is a header, unless it could be class 0 with its index lost.
    heading, rows = lines[: -len(found)], matches[-len(found) :]
    is_heading = not heading or 0 in by_index or _title(re.split(r"[,;\t]", heading[-1])[0]) in _NAME_COLUMNS
    if has_only_spaces and not (all(rows) and is_heading):
        return None
    if not (is_numbering and all(rows) and is_heading) or (has_only_spaces and min(by_index)):
        raise InvalidArgumentError(
            f"Lines of {name} end with numbers, as in {found[0][0][:40]!r}, which may or may not be their indices. "
            "Leave them out, or give every line its own index, from 0."
        )
    _refuse_columns([match[0] for match in found], name, most=2)
    return by_index


def _plain_list(lines: list[str], name: object) -> list[str]:
    filled = [line for line in lines if line.strip(",;")]
    if filled and all(line.endswith((",", ";")) for line in filled):  # a spreadsheet's empty column
        lines = [line.rstrip(",;") for line in lines]
    _refuse_columns([line for line in lines if line], name, most=1)
    if str(name).lower().endswith((".csv", ".tsv")):
        lines = _column(lines, name)
    labels = [_unquoted(line) for line in lines]
    if (heading := _possible_heading(labels)) is not None:
        raise InvalidArgumentError(
            f"{name} starts with {heading[:40]!r}, which could be a heading or a class. "
            "Remove it, or start each line with its index."
        )
    return labels


def _column(lines: list[str], name: object) -> list[str]:
    """A spreadsheet's lone column, less its header and empty rows if it has a header. A title may stand apart above."""
    if odd := next((line for line in lines if line.startswith('"') and line.count('"') % 2), None):
        raise InvalidArgumentError(f"The name {odd[:40]!r} in {name} runs over several lines. Put it on one.")
    for position, line in enumerate(lines[: min(_MOST_TITLE_LINES, len(lines) - 1)]):
        if _title(_unquoted(line)) in _NAME_COLUMNS and (position == 0 or not lines[position - 1]):
            return list(filter(None, lines[position + 1 :]))
    return lines


def _possible_heading(labels: list[str]) -> str | None:
    """A line at the top of a list that looks more like a header, a title or a comment than like a class."""
    filled = list(filter(None, labels))
    if header := next((label for label in filled[:2] if _title(label) in _NAME_COLUMNS), None):
        return header
    first = filled[0] if filled else ""
    is_comment = re.match(r"#+\w", first) and sum(label.startswith("#") for label in filled) < len(filled) / 2
    stands_apart = labels[1:2] == [""] and all(labels[2:]) and not is_background(first)
    return first if is_comment or stands_apart or re.search(r"\w:$", first) else None


def _refuse_columns(lines: list[str], name: object, most: int) -> None:
    """Refuses a table with no known header. A comma within a name has a space after it."""
    for delimiter in _DELIMITERS:
        rows = [_fields(line.replace(", ", " ").rstrip(delimiter), delimiter) for line in lines]
        widths = [len(row) for row in rows if row]
        if len(widths) > 1 and min(widths) > most:
            raise InvalidArgumentError(
                f"{name} has {min(widths)} columns, as in {lines[-1][:40]!r}, and no header that says which holds the "
                "names. Add a first line that calls the columns index and name."
            )


def _fields(line: str, delimiter: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:  # a field too long for a table
        return [line]


def _title(field: str) -> str:
    return field.lower().replace(" ", "_")


def _index(text: str) -> int:
    return round(float(text))


def _unquoted(label: str) -> str:
    """The name without the quotes that a spreadsheet puts around one with a comma."""
    return next(csv.reader([label]))[0] if re.fullmatch(r'"([^"]|""){0,1000}"', label) else label


def _listed(by_index: dict[int, str]) -> list[str]:
    return [by_index.get(index, "") for index in range(max(by_index) + 1)]
