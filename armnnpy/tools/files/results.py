"""Saving a model's outputs."""

import re
import zipfile
from collections.abc import Iterable

import numpy as np

from armnnpy.tensor import STRING, Array
from armnnpy.utils.files import PathLike, replacing


def write_npz(path: PathLike, arrays: Iterable[tuple[str, Array]]) -> None:
    """Saves the arrays as they come. A name that is taken gets a number."""
    taken: set[str] = set()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays:
            # Names are paths to whoever unzips the file, so none may lead out of its folder.
            parts = [part for part in re.split(r"[/\\]", name) if part.strip(".")]
            key = "".join(c if c.isprintable() else "_" for c in "/".join(parts)[:1000]) or "output"
            with archive.open(f"{unique(key, taken)}.npy", "w", force_zip64=True) as member:
                stored = array.astype(np.bytes_) if array.dtype == STRING else array  # objects would need a pickle
                np.lib.format.write_array(member, stored, allow_pickle=False)


def unique(name: str, taken: set[str]) -> str:
    """The name, numbered if need be so that it is not among `taken`, which it then joins."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(free)
    return free
