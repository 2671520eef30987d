"""Tensors in .npy, .npz, text and raw files."""

import io
import re
import tokenize
import zipfile
import zlib

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files.fitting import describe, flat_shape, squeezed
from armnnpy.utils.files import decode

_NUMPY_DAMAGE = (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's error, such as #DIV/0!


def is_npz(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def is_npy(data: bytes) -> bool:
    return data.startswith(b"\x93NUMPY")


def parse_numpy(data: bytes, name: object) -> dict[str, Array]:
    """The arrays of a .npz file by name, or the one array of a .npy file."""
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except _NUMPY_DAMAGE as error:
        raise InvalidArgumentError(f"numpy cannot read {name}: {error}. Save it again, as plain numbers.") from None
    if not all(isinstance(array, np.ndarray) and array.dtype.kind in "biufcSU" for array in arrays.values()):
        raise InvalidArgumentError(f"{name} has something other than numbers or strings. Save it with numpy.save.")
    return arrays


def parse_text(data: bytes, name: object, binding: Binding) -> Array:
    """Numbers between commas, semicolons or spaces, in row-major order. Brackets and # comments are skipped."""
    rows = []
    for number, line in enumerate(decode(data, name).splitlines(), 1):
        if row := _row(_COMMENT.sub("", line), f"Line {number} of {name}"):
            rows.append(row)
    if not rows:
        raise InvalidArgumentError(f"{name} has no numbers. Separate them with commas or spaces.")
    table, wanted = (len(rows), len(rows[0])), squeezed(binding.shape)
    if len(wanted) == 2 and table == wanted[::-1] != wanted and len(set(map(len, rows))) == 1:
        raise InvalidArgumentError(f"{name} is a table of {table}, but {describe(binding)}. Transpose it.")
    return np.array([value for row in rows for value in row])


def parse_raw(data: bytes, name: object, binding: Binding) -> Array:
    """Little-endian values of the input's own type."""
    if len(data) % binding.dtype.itemsize or flat_shape(len(data) // binding.dtype.itemsize, binding) is None:
        raise InvalidArgumentError(
            f"{name} has {len(data):,} bytes, but {describe(binding)}, which is {binding.info.nbytes:,} bytes. "
            "Give raw values of that size, or a .npy, .npz, text, image or WAV file."
        )
    return np.frombuffer(data, binding.dtype.newbyteorder("<"))


def _row(line: str, where: str) -> list[int | float]:
    if ";" not in line and (quoted := re.search(r'"[-+0-9.]+,[0-9.]+"', line)):
        raise InvalidArgumentError(f"{where} has {quoted[0][:40]}, whose comma could mean two things. Remove it.")
    lacks_first = re.match(r"[,;]+\s*[-+.0-9]", line)
    line = re.sub(r'[\[\]"]', " ", line).strip().strip(",; \t")
    if lacks_first or re.search(r"[,;]\s*[,;]", line):
        raise InvalidArgumentError(f"{where} has an empty field. Fill it in.")
    if re.search(r";|[0-9]\t", line):
        line = line.replace(",", ".")  # where semicolons or tabs separate, the comma is the decimal mark
    return [_number(word, where) for word in re.sub("[,;]", " ", line).split()]


def _number(word: str, where: str) -> int | float:
    word = word.replace("\N{MINUS SIGN}", "-")
    try:
        return int(word) if re.fullmatch(r"[-+]?[0-9]{1,18}", word) else float(word)
    except ValueError:
        raise InvalidArgumentError(f"{where} has {word[:40]!r}, not a number. Remove it.") from None
