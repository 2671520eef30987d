"""`armnnpy export`: an object file, a header and an example, for programs with no Python."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armnnpy.backends import registry
from armnnpy.backends.export.image import Exporter, Image
from armnnpy.backends.export.interface import Buffer, ExportedRun, write_object
from armnnpy.backends.export.sources import RunDeclaration, c_sources, identifier
from armnnpy.backends.state import State
from armnnpy.errors import InvalidArgumentError, UnsupportedError
from armnnpy.network import Network, Tensor
from armnnpy.optimizer import Plan, Planner
from armnnpy.options import Options
from armnnpy.parsers import ModelSource
from armnnpy.runtime.parts import partition
from armnnpy.runtime.planned import PlannedOrigin, initial_state
from armnnpy.tools.compilation import read_source
from armnnpy.utils.files import PathLike, replacing, write_text

_HEXAGON = "Hexagon"
_LISTED_LAYERS = 10


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    files: list[str]
    name: str
    """How the names of its functions start."""
    target: str
    threads: int
    memory_bytes: int
    """What the caller must provide for each instance."""

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def export(
    source: ModelSource | Network,
    folder: PathLike,
    backend: str = registry.NATIVE,
    *,
    cpu: str | None = None,
    threads: int = 1,
    name: str | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    fast_math: bool = False,
    carry: bool | Mapping[str, str] | None = None,
) -> Export:
    """Writes NAME.o, NAME.h and main.c into the folder. `backend` is CpuAcc or Hexagon, and must take every layer.

    `threads` is the most that a run can use. The caller brings them. `name` defaults to that of the model's file.
    """
    backend, stem = registry.canonical_id(backend), Path(source).stem if isinstance(source, str | os.PathLike) else ""
    if name is not None and name != identifier(name):
        raise InvalidArgumentError(f"The name {name!r} cannot start a C function's name. Try {identifier(name)!r}.")
    options = _options(backend, cpu, threads, fast_math)
    Planner([backend], options).close()  # alone, its absence is an error
    model_source, recipe = read_source(source, input_shapes, carry)
    optimized = recipe._replace(backends=[backend, registry.REFERENCE]).optimize(model_source, options)
    planner = optimized.planner
    with contextlib.closing(planner):
        initial = State(initial_state(optimized.network, Planner([registry.REFERENCE], options)))
        plans = _plans(PlannedOrigin(optimized, initial))
        _require_one_backend(list(plans.values()), backend)
        exporter: Exporter = planner.backends[0]._exporter(name or identifier(stem))
        runs = [_add(exporter, declaration, plan) for declaration, plan in plans.items()]
    image, folder = exporter.image, Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidArgumentError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None
    with replacing(folder / f"{image.name}.o") as file:
        write_object(file, exporter, runs, {variable: initial[variable] for variable in image.state})
    texts = c_sources(image, list(plans), stem or "A model", exporter.target, threads)
    for file_name, text in texts.items():
        write_text(folder / file_name, text)
    files = [str(folder / file_name) for file_name in (f"{image.name}.o", *texts)]
    return Export(files, image.name, exporter.target, threads, image.memory_bytes)


def _options(backend: str, cpu: str | None, threads: int, fast_math: bool) -> Options:
    if backend not in (registry.NATIVE, _HEXAGON):
        raise InvalidArgumentError(f"{backend} has no machine code to export. Choose {registry.NATIVE} or {_HEXAGON}.")
    if backend == _HEXAGON and (cpu is not None or threads != 1):
        raise InvalidArgumentError("Hexagon's code is for one thread of a v66 or later. Leave cpu and threads out.")
    own = {"compile_only": True} | ({} if cpu is None else {"target": cpu})
    return Options(threads=threads, fast_math=fast_math, backend_options={backend: own})


def _plans(origin: PlannedOrigin) -> dict[RunDeclaration, Plan]:
    """The plan of the model, and that of each signature that runs another network."""
    interface, planner, plans = origin.interface, origin.optimized.planner, dict[RunDeclaration, Plan]()
    for number, (network, entry) in enumerate(zip(origin.networks, interface.entries)):
        network.require_runnable()
        plan = planner.plan(network, entry.shapes)
        key, names = next(
            ((key, each) for key, each in interface.signatures.items() if each.entry == number), ("", None)
        )
        signature = identifier(key) if number else ""
        if any(signature.upper() == other.signature.upper() for other in plans):
            signature = f"{signature}_{number}"
        inputs = _labelled(plan.inputs, names.inputs if names else {})
        plans[RunDeclaration(signature, inputs, _labelled(plan.outputs, names.outputs if names else {}))] = plan
    return plans


def _labelled(tensors: Sequence[Tensor], positions: Mapping[str, int]) -> tuple[tuple[str, Tensor], ...]:
    names = {position: name for name, position in positions.items()}
    return tuple((names.get(position, tensor.name), tensor) for position, tensor in enumerate(tensors))


def _require_one_backend(plans: Sequence[Plan], backend: str) -> None:
    refused = [each for plan in plans for each in plan.placement if each.backend != backend]
    if refused:
        lines = [f"  {each.layer} ({each.type}): {each.declined[backend]}" for each in refused[:_LISTED_LAYERS]]
        if more := refused[_LISTED_LAYERS:]:
            lines.append(f"  also {', '.join(each.layer for each in more)}")
        remedy = "Leave them out of the model, or write a package with `armnnpy compile -o`."
        raise UnsupportedError("\n".join(["An export has no Python, but these layers need CpuRef:", *lines, remedy]))
    if any(tensor.info.is_string for plan in plans for tensor in (*plan.inputs, *plan.outputs)):
        raise UnsupportedError("An export takes no strings. Write a package with `armnnpy compile -o`.")


def _add(exporter: Exporter, declaration: RunDeclaration, plan: Plan) -> ExportedRun:
    image: Image = exporter.image
    part = next(map(exporter.add, partition(plan).parts.values()), None)
    places = dict(part.places) if part else {}
    inputs = []
    for tensor in plan.inputs:
        # An input that is an output too needs a copy of its own, since the arena reuses its memory.
        own = [places[tensor]] if tensor in places else []
        if tensor in plan.outputs:
            places[tensor] = image.reserve(tensor.info.nbytes)
            own.append(places[tensor])
        inputs.append([Buffer(place, tensor.info.nbytes) for place in own])
    outputs = [Buffer(places[t] if t.data is None else image.add_data(t.data), t.info.nbytes) for t in plan.outputs]
    return ExportedRun(declaration.suffix, inputs, outputs, part.run if part else None)
