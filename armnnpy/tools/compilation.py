"""`armnnpy compile`: filling CpuAcc's cache ahead of time, or writing a package."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armnnpy.backends import registry
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.registry import DEFAULT, REFERENCE
from armnnpy.backends.state import State
from armnnpy.errors import ExecutionError, InvalidArgumentError, LayerValidationError
from armnnpy.network import Network
from armnnpy.optimizer import Planner
from armnnpy.options import Limits, Options
from armnnpy.parsers import ModelSource
from armnnpy.runtime.storage import packaging
from armnnpy.runtime.storage.ahead_of_time import CompiledModel, compile_only
from armnnpy.runtime.storage.model_cache import CacheSlot
from armnnpy.runtime.storage.opening import SUFFIX, as_source, is_package
from armnnpy.runtime.storage.package import Package
from armnnpy.runtime.storage.recipe import Recipe, Source, is_whole
from armnnpy.runtime.storage.recorder import UnstorableError
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Array, Shape, TensorInfo
from armnnpy.utils.files import PathLike, replacing

_BOARD_THREADS = 4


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


@dataclass(frozen=True)
class Packaging:
    """What a package holds."""

    path: str
    targets: list[str]
    threads: list[int]
    """The counts that its work is divided for. It runs with any."""
    package_bytes: int
    reference_layers: list[str]
    """The layers that run on CpuRef."""
    takes_other_sizes: bool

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
    carry: bool | Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> Compilation:
    """Compiles a model for the default backends, so that loading it with the same options needs no LLVM.

    `cpu` is one of CpuAcc's targets, or the name of a processor such as cortex-a76. The default is this machine's.
    """
    options = Options(threads=threads, fast_math=fast_math, cache_dir=cache_dir, limits=limits or Limits())
    model_source, recipe = read_source(source, input_shapes, carry)
    target, threads = registry.processors().target_name(cpu), registry.processors().thread_count(threads)
    if cache_dir:
        with contextlib.suppress(OSError):  # the first write reports the problem
            Path(cache_dir).mkdir(0o755, parents=True, exist_ok=True)  # another user may run the image
    model, cache = compiled_for(cpu, model_source, recipe, options), DiskCache(options)
    model.require_plan()
    registry.processors().note_ahead_of_time(target, cache)
    network = model.origin.optimized.network
    entries = [(model.origin.networks[number], shapes) for number, (shapes, _) in model.recorder.plans.items()]
    entries = [*((initializer, ()) for initializer in network.initializers), *entries]
    for each, shapes in [*entries, *_subnetworks_reached(entries, options)]:
        model.stream.loaded(each, shapes)  # for their routines
    with contextlib.suppress(UnstorableError):  # the routines still save most of the time
        slot = CacheSlot(model_source, recipe, compile_only(options, cpu), target, threads)
        if is_whole(model_source, network) and not (slot.save(model.recorder.add_to) and slot.note_compiled()):
            raise cache.unwritable()
    if not cache.size():
        raise cache.unwritable()
    return Compilation(target, threads, fast_math, str(cache.folder), cache.size())


def write_package(
    source: ModelSource | Network,
    path: PathLike,
    *,
    cpu: str | Sequence[str] | None = None,
    threads: int | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    fast_math: bool = False,
    cache_dir: str | os.PathLike[str] | None = None,
    carry: bool | Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> Packaging:
    """Writes one file that `armnnpy.load` runs with nothing but numpy.

    `cpu` names one processor or several. The default is this machine's. The package runs with any count of threads,
    but its work is divided for `threads`, or by default for one and for several.
    """
    if not is_package(path):
        raise InvalidArgumentError(f"A package's name must end in {SUFFIX}, or it would not be opened. Rename {path}.")
    options = Options(threads=threads, fast_math=fast_math, cache_dir=cache_dir, limits=limits or Limits())
    processors, (model_source, recipe) = registry.processors(), read_source(source, input_shapes, carry)
    names = [cpu] if isinstance(cpu, str) else cpu or ()
    targets = list(dict.fromkeys(map(processors.target_name, names))) or [processors.target_name(None)]
    several = _BOARD_THREADS if cpu else max(processors.thread_count(None), _BOARD_THREADS)
    counts = [1, several] if threads is None else [processors.thread_count(threads)]
    variants = [packaging.Variant(target, count) for target in targets for count in counts]
    _require_compiler(compile_only(options, targets[0]))
    with replacing(path) as file:
        model = packaging.write_package(file, model_source, recipe, options, variants)
    on_reference, is_open = model.layers_on(REFERENCE), bool(model.recorder.open_plans)
    return Packaging(os.fsdecode(path), targets, counts, os.path.getsize(path), on_reference, is_open)


def read_source(
    source: Any, input_shapes: Mapping[str, Sequence[int]] | None, carry: bool | Mapping[str, str] | None
) -> tuple[Source, Recipe]:
    """A package gives the model that it holds, and its own shapes and state unless others are named."""
    if not is_package(source):
        return as_source(source), Recipe(list(DEFAULT), input_shapes or None, carry=carry or None)
    package = Package.open(source, Limits())
    own = package.recipe
    return package.source(), own._replace(input_shapes=input_shapes or own.input_shapes, carry=carry or own.carry)


def compiled_for(cpu: str | None, source: Source, recipe: Recipe, options: Options) -> CompiledModel:
    _require_compiler(compile_only(options, cpu))
    return CompiledModel(source, recipe, compile_only(options, cpu))


def _require_compiler(options: Options) -> None:
    Planner([registry.NATIVE], options).close()  # alone, its absence is an error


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
