"""Tensors in text files. A file that could be read in two ways is refused, or gets a warning."""

import itertools
import math
import operator
import re
import warnings
from typing import NamedTuple

import numpy as np

from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files.fitting import describe, flat_shape, squeezed
from armnnpy.utils.files import decode

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^\"?sep=.\"?$")  # but not a spreadsheet's error, such as #DIV/0!
_WITH_COMMA = re.compile(r"[0-9.]*[0-9],[0-9][0-9,.]*")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


class _Row(NamedTuple):
    line: int
    values: list[int | float]


def parse_text(data: bytes, name: object, binding: Binding) -> Array:
    """Numbers between commas, semicolons or spaces, in row-major order. # comments are skipped."""
    lines = [_COMMENT.sub("", line) for line in decode(data, name).splitlines()]
    if any(re.search(r";|[0-9\"]\t", line) for line in lines):
        lines = _with_decimal_points(lines, name)
    rows = [_Row(number, _values(line, f"Line {number} of {name}")) for number, line in enumerate(lines, 1)]
    values = [value for row in rows for value in row.values]
    if not values:
        raise InvalidArgumentError(f"{name} has no numbers. Separate them with commas or spaces.")
    if any("[" in line for line in lines):
        rows = _bracketed_rows(lines)
    _check_rows([row for row in rows if row.values], len(values), name, binding)
    return np.array(values)


def _with_decimal_points(lines: list[str], name: object) -> list[str]:
    """Where semicolons or tabs separate the numbers, a comma within one is its decimal mark."""
    found = [(number, word) for number, line in enumerate(lines, 1) for word in _WITH_COMMA.findall(line)]
    has_points = any("." in line for line in lines)
    if found and (has_points or all(_MAYBE_THOUSANDS.fullmatch(word) for _, word in found)):
        number, word = found[0]
        raise InvalidArgumentError(
            f"Line {number} of {name} has {word[:40]}, whose comma could mark decimals or thousands. "
            "Save the numbers with a decimal point, and with no other marks."
        )
    return [re.sub(r",(?=[0-9])", ".", line) for line in lines]


def _values(line: str, where: str) -> list[int | float]:
    if quoted := re.search(r'"[-+0-9.]+,[0-9.,]+"', line):
        raise InvalidArgumentError(f"{where} has {quoted[0][:40]}, whose comma could mean two things. Remove it.")
    if re.search(r"[0-9]\s+[-+.0-9]", line) and (mixed := _WITH_COMMA.search(line)):
        raise InvalidArgumentError(
            f"{where} separates numbers with spaces, but also has {mixed[0][:40]}. Use one kind of separator."
        )
    lacks_first = re.match(r"[,;]+\s*[-+.0-9]", line)
    line = re.sub(r'[\[\]"]', " ", line).strip().strip(",; \t")
    if lacks_first or re.search(r"[,;]\s*[,;]", line):
        raise InvalidArgumentError(f"{where} has an empty field. Fill it in.")
    return [_number(word, where) for word in _words(line)]


def _words(text: str) -> list[str]:
    return re.sub('[,;"]', " ", text).split()


def _number(word: str, where: str) -> int | float:
    word = word.replace("\N{MINUS SIGN}", "-")
    try:
        return int(word) if re.fullmatch(r"[-+]?[0-9]{1,18}", word) else float(word)
    except ValueError:
        raise InvalidArgumentError(f"{where} has {word[:40]!r}, not a number. Remove it.") from None


def _bracketed_rows(lines: list[str]) -> list[_Row]:
    """JSON and numpy wrap lines anywhere, so there the innermost brackets are the rows."""
    rows, line = [], 1
    for text in re.split(r"[\[\]]", "\n".join(lines)):
        rows.append(_Row(line, [_number(word, "") for word in _words(text)]))
        line += text.count("\n")
    return rows


def _check_rows(rows: list[_Row], count: int, name: object, binding: Binding) -> None:
    """Rows must be those of the input. One row or one column is flat, and a vector may be wrapped anywhere."""
    shape, width = flat_shape(count, binding), len(rows[0].values)
    wanted = squeezed(shape or binding.shape)
    if len(rows) == 1 or len(wanted) < 2:
        return
    if odd := next((row for row in rows if len(row.values) != width), None):
        raise InvalidArgumentError(
            f"The rows of {name} differ: line {rows[0].line} has {width} values, and line {odd.line} has "
            f"{len(odd.values)}. Make them equal, or put all the values on one line."
        )
    table, widths = (len(rows), width), [1, *itertools.accumulate(reversed(wanted), operator.mul)]
    if count == math.prod(wanted) and width not in widths:
        remedy = "Transpose it" if table == wanted[::-1] else "Give it the input's rows, or put it all on one line"
        raise InvalidArgumentError(f"{name} is a table of {table}, but {describe(binding)}. {remedy}.")
    if shape not in (None, binding.shape) and width > 1 and rows[0].values == list(range(width)):
        message = f"The first row of {name} counts from 0, and is read as values. If it numbers the columns, remove it."
        warnings.warn(message, ArmnnWarning, stacklevel=2)
