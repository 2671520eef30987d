"""`armnnpy compile`: filling CpuAcc's cache ahead of time."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.registry import DEFAULT, REFERENCE, create_backend
from armnnpy.backends.state import State
from armnnpy.errors import ExecutionError, LayerValidationError
from armnnpy.network import Network
from armnnpy.optimizer import Planner
from armnnpy.optimizer.input_shapes import FirstShapes, first_shapes
from armnnpy.options import Options
from armnnpy.parsers import ModelSource, parse
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Array, Shape, TensorInfo


@dataclass(frozen=True)
class Compilation:
    """What a model must be loaded with to find its code, and where that is."""

    target: str
    threads: int
    fast_math: bool
    folder: str
    cache_bytes: int
    """The size of the whole folder, which may serve other models too."""

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def precompile(
    source: ModelSource | Network,
    *,
    cpu: str | None = None,
    threads: int | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    fast_math: bool = False,
    cache_dir: str | os.PathLike[str] | None = None,
) -> Compilation:
    """Compiles a model for the default backends, so that loading it with the same options needs no LLVM.

    `cpu` is one of CpuAcc's targets, or the name of a processor such as cortex-a76. The default is this machine's.
    """
    own = {"CpuAcc": {"target": cpu, "compile_only": True}}
    options = Options(threads=threads, fast_math=fast_math, cache_dir=cache_dir, backend_options=own)
    network = source if isinstance(source, Network) else parse(source, options.limits)
    entries = _entry_points(network, first_shapes(network, input_shapes or {}))
    create_backend("CpuAcc", options)  # it refuses bad options before any folder is made
    if cache_dir:
        with contextlib.suppress(OSError):  # the first write reports the problem
            Path(cache_dir).mkdir(0o755, parents=True, exist_ok=True)  # another user may run the image
    planner = Planner(["CpuAcc"], options)  # alone, its absence is an error
    (device,) = planner.backends[0].devices()
    with contextlib.closing(Stream(Planner(DEFAULT, options), State())) as stream:
        for each, shapes in dict.fromkeys([*entries, *_subnetworks_reached(entries, options)]):
            # Other signatures may have placeholder sizes that fit no layer.
            with contextlib.nullcontext() if each is network else contextlib.suppress(LayerValidationError):
                stream.loaded(each, shapes)
    folder = DiskCache(options).folder
    assert folder is not None, "something was written to it"
    size = sum(path.stat().st_size for path in folder.glob("*.kernel"))
    return Compilation(device["target"], device["threads"], fast_math, str(folder), size)


def _entry_points(network: Network, first: FirstShapes) -> list[tuple[Network, tuple[Shape, ...]]]:
    entries = [
        *((initializer, ()) for initializer in network.initializers),
        (network, first.main),
        *((network.signatures[key].network, shapes) for key, shapes in first.signatures.items()),
    ]
    return [(each, shapes) for each, shapes in entries if not each.refusal]


def _subnetworks_reached(
    entries: list[tuple[Network, tuple[Shape, ...]]], options: Options
) -> list[tuple[Network, tuple[Shape, ...]]]:
    """The subnetworks that a run on CpuRef reaches, and their shapes. Its inputs are all ones."""
    if not any(layer.descriptor.subnetworks for network, _ in entries for layer in network.layers):
        return []
    with contextlib.closing(Stream(Planner([REFERENCE], options), State())) as stream:
        for network, shapes in entries:
            with contextlib.suppress(ExecutionError, LayerValidationError):
                arrays = [_ones(shape, tensor.info) for shape, tensor in zip(shapes, network.inputs)]
                stream.loaded(network, shapes).run(arrays)
        return stream.contents()


def _ones(shape: Shape, info: TensorInfo) -> Array:
    return np.full(shape, b"1" if info.is_string else 1, info.dtype)
