"""The kinds of input file by their suffixes, and choosing a folder's inputs among its files."""

import os
import warnings
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path

from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.utils.text import counted

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_NAMED_FILES = 3


class Kind(Enum):
    PICTURE = auto()
    VIDEO = auto()
    RECORDING = auto()
    NUMPY = auto()
    RAW = auto()
    TEXT = auto()
    UNKNOWN = auto()


_SUFFIXES = {
    Kind.PICTURE: ".avif .bmp .gif .heic .jfif .jp2 .jpeg .jpg .pgm .png .ppm .tif .tiff .webp",
    Kind.VIDEO: ".avi .flv .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .webm .wmv .y4m",
    Kind.RECORDING: ".aif .aiff .flac .mp3 .ogg .opus .wav",
    Kind.NUMPY: ".npy .npz",
    Kind.RAW: ".bin .raw",
    Kind.TEXT: ".csv .json .tsv .txt",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def kind_of(path: Path) -> Kind:
    return _KINDS.get(path.suffix.lower(), Kind.UNKNOWN)


def inputs_in(folder: Path, media: Collection[Kind], several_inputs: bool) -> list[Path]:
    """The files below a folder that are inputs, with a warning about the others. The model takes these `media`.

    Data sets keep annotations beside their samples, so text counts only where nothing else does, or for a model with
    several inputs. A folder with no known kind of input is taken whole.
    """
    files = _visible_files(folder)
    present, wanted = set(map(kind_of, files)), {*media, Kind.NUMPY, Kind.RAW}
    if several_inputs or not present & wanted:
        wanted.add(Kind.TEXT)
    if not present & wanted:
        return files
    if others := [file for file in files if kind_of(file) not in wanted]:
        names = [str(file.relative_to(folder)) for file in others[:_NAMED_FILES]]
        listed = ", ".join(names) + (" and more" if len(others) > len(names) else "")
        message = f"Passed over {counted(len(others), 'file')} of another kind in {folder}: {listed}."
        warnings.warn(f"{message} Name a file to have it read.", ArmnnWarning, stacklevel=2)
    return [file for file in files if kind_of(file) in wanted]


def _visible_files(path: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(filter(_is_visible, folders))
        found += [Path(folder, name) for name in sorted(filter(_is_visible, names))]
    if not found:
        raise InvalidArgumentError(f"The folder {path} has no files that can be read. Check the path.")
    return found


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER
