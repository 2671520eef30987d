"""Finding and reading the inputs of each run."""

import itertools
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.runtime import Binding, Model
from armnnpy.runtime.arguments import accept
from armnnpy.tensor import Array
from armnnpy.tools.entry_point import EntryPoint
from armnnpy.tools.files.frames import Place
from armnnpy.tools.files.images import Photo
from armnnpy.tools.files.inputs import InputOptions, Value, read_values
from armnnpy.tools.files.kinds import inputs_in
from armnnpy.utils.files import PathLike
from armnnpy.utils.text import counted

Paths: TypeAlias = PathLike | Iterable[PathLike]


class Sample(NamedTuple):
    """The inputs of one run, the picture among them, and their place if they are from a stream."""

    arrays: list[Array]
    photo: Photo | None = None
    place: Place | None = None


def group_files(paths: Paths, entry: EntryPoint, options: InputOptions) -> list[tuple[Path, ...]]:
    """The files of each run: one for each of the model's inputs, or a .npz file that holds them all."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise InvalidArgumentError("paths must name files or folders. To run on arrays, call model.run.")
    inputs, files = len(entry.inputs), list[Path]()
    media = {kind for target in entry.inputs for kind in target.media(options)}
    for path in map(Path, listed):
        files += inputs_in(path, media, several_inputs=inputs > 1) if os.path.isdir(path) else [path]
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


def read_samples(
    entry: EntryPoint, files: Sequence[Path], options: InputOptions, first_only: bool = False
) -> Iterator[Sample]:
    """The runs that one group of files gives. Streams advance together, and any other input stays the same.

    With no files, the inputs are random.
    """
    if not files:
        yield Sample(random_inputs([target.binding for target in entry.inputs]))
        return
    each = files if len(files) == len(entry.inputs) else [files[0]] * len(entry.inputs)
    readers = [read_values(file, target, options, first_only) for file, target in zip(each, entry.inputs)]
    values = list(map(next, readers))
    streams = [position for position, value in enumerate(values) if value.place]
    yield _sample(values)
    for later in itertools.zip_longest(*(readers[position] for position in streams)):
        for position, value in zip(streams, later):
            if value is None:
                raise InvalidArgumentError(
                    f"{each[position]} ends before the other inputs. Give streams of one length."
                )
            values[position] = value
        yield _sample(values)


def _sample(values: Sequence[Value]) -> Sample:
    arrays, photos, places = zip(*values)
    return Sample(list(arrays), next(filter(None, photos), None), next(filter(None, places), None))


def first_sample(model: Model, inputs: Paths | Sequence[Array]) -> list[Array]:
    """The inputs of one run: those given, those in the files, or random ones."""
    given: list[Any] = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)
    if len(given) == len(model.inputs) and all(isinstance(each, np.ndarray) for each in given):
        return list(map(accept, model.inputs, given))
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise InvalidArgumentError(f"inputs must be paths, or an array for each of the {len(model.inputs)} inputs.")
    entry, options = EntryPoint(model), InputOptions()
    groups = group_files(given, entry, options) or [()]
    if len(groups) > 1:
        raise InvalidArgumentError(f"These files are the inputs of {len(groups)} runs. Give those of one.")
    return next(read_samples(entry, groups[0], options, first_only=True)).arrays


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


def _holds_several(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return len(archive.namelist()) > 1
    except (OSError, ValueError, zipfile.BadZipFile):
        return path.suffix.lower() == ".npz"  # a damaged one must fail alone, not shift the others
