"""Finding and reading the inputs of each run."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.runtime import Binding, Model
from armnnpy.runtime.arguments import accept
from armnnpy.tensor import Array
from armnnpy.tools.files.images import Photo
from armnnpy.tools.files.inputs import InputOptions, read_file
from armnnpy.utils.files import PathLike
from armnnpy.utils.text import counted

Paths: TypeAlias = PathLike | Iterable[PathLike]

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


class Sample(NamedTuple):
    arrays: list[Array]
    photo: Photo | None = None


def group_files(paths: Paths, inputs: int) -> list[tuple[Path, ...]]:
    """The files of each run: one for each of the model's inputs, or a .npz file that holds them all."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise InvalidArgumentError("paths must name files or folders. To run on arrays, call model.run.")
    files = [file for path in listed for file in _files_under(Path(path))]
    if files and not inputs:
        raise InvalidArgumentError("The model has no inputs. Run it without files.")
    if inputs <= 1 or all(_holds_several(file) for file in files):
        return [(file,) for file in files]
    if len(files) % inputs:
        raise InvalidArgumentError(
            f"The model takes {inputs} inputs, but got {counted(len(files), 'file')}. "
            "Give one for each input in order, or .npz files that hold them all by name."
        )
    return [tuple(files[start : start + inputs]) for start in range(0, len(files), inputs)]


def read_sample(model: Model, files: Sequence[Path], options: InputOptions) -> Sample:
    """With no files, the inputs are random."""
    if not files:
        return Sample(random_inputs(model.inputs))
    each = files if len(files) == len(model.inputs) else [files[0]] * len(model.inputs)
    arrays, photos = zip(*(read_one(model, position, file, options) for position, file in enumerate(each)))
    return Sample(list(arrays), next(filter(None, photos), None))


def first_sample(model: Model, inputs: Paths | Sequence[Array]) -> list[Array]:
    """The inputs of one run: those given, those in the files, or random ones."""
    given: list[Any] = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)
    if len(given) == len(model.inputs) and all(isinstance(each, np.ndarray) for each in given):
        return list(map(accept, model.inputs, given))
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise InvalidArgumentError(f"inputs must be paths, or an array for each of the {len(model.inputs)} inputs.")
    groups = group_files(given, len(model.inputs)) or [()]
    if len(groups) > 1:
        raise InvalidArgumentError(f"These files are the inputs of {len(groups)} runs. Give those of one.")
    return read_sample(model, groups[0], InputOptions()).arrays


def read_one(model: Model, position: int, path: PathLike, options: InputOptions) -> tuple[Array, Photo | None]:
    binding = model.inputs[position]
    names = [name for runner in model.signatures.values() for name, bound in runner.inputs.items() if bound is binding]
    return read_file(path, binding, model.metadata.inputs[position], options, [*names, f"arr_{position}"])


def random_inputs(bindings: Sequence[Binding], seed: int = 0) -> list[Array]:
    """Seeded noise. Plain wide integers are 0 or 1, since they may be indices or counts. Strings are digits."""
    rng, arrays = np.random.default_rng(seed), []
    for binding in bindings:
        dtype = binding.dtype
        if binding.info.is_string:
            values: Array = rng.integers(0, 100, binding.shape).astype(np.bytes_)
        elif dtype.kind in "fc":
            values = rng.uniform(-1, 1, binding.shape)
        elif dtype.kind in "iu" and dtype.itemsize <= 2:
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, binding.shape, endpoint=True)
        else:
            values = rng.integers(0, 2, binding.shape) if binding.info.size > 1 else np.ones(binding.shape)
        arrays.append(np.asarray(values).astype(dtype))
    return arrays


def _files_under(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(filter(_is_visible, folders))
        found += [Path(folder, name) for name in sorted(filter(_is_visible, names))]
    if not found:
        raise InvalidArgumentError(f"The folder {path} has no files that can be read. Check the path.")
    return found


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def _holds_several(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return len(archive.namelist()) > 1
    except (OSError, ValueError, zipfile.BadZipFile):
        return path.suffix.lower() == ".npz"  # a damaged one must fail alone, not shift the others
