"""Writing a package."""

import dataclasses
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

from armnnpy.errors import ArmnnError
from armnnpy.options import Limits, Options
from armnnpy.parsers.source import ModelFile
from armnnpy.runtime.storage.ahead_of_time import CompiledModel, compile_only
from armnnpy.runtime.storage.archive import ArchiveWriter
from armnnpy.runtime.storage.formats import PROGRAM_FORMAT, Pickled
from armnnpy.runtime.storage.package import COMPILED_OPTIONS
from armnnpy.runtime.storage.recipe import Recipe, Source, is_whole, parsed
from armnnpy.runtime.storage.recorder import pickled
from armnnpy.utils.version import __version__


class Variant(NamedTuple):
    """What one of a package's programs is planned for."""

    target: str
    threads: int


def write_package(
    file: BinaryIO, source: Source, recipe: Recipe, options: Options, variants: Sequence[Variant]
) -> CompiledModel:
    """Gives the last variant's model, for a report."""
    writer, programs, needs = ArchiveWriter(), [], dict[str, int]()
    options = dataclasses.replace(options, limits=_noting(options.limits, needs))
    for target, threads in variants:
        model = CompiledModel(source, recipe, compile_only(dataclasses.replace(options, threads=threads), target))
        first_needs = dict(needs)
        model.add_open_plans()
        needs.update(first_needs)  # a run at another size is checked when it comes
        model.require_plan()
        programs.append({"target": target, "threads": threads, "head": model.recorder.add_to(writer)})
    contents: dict[str, Any] = {
        # Every later release reads these, and the model's file or network.
        "armnnpy": __version__,
        "recipe": recipe.as_json(),
        "options": {name: bool(getattr(options, name)) for name in COMPILED_OPTIONS},
        "needs": needs,
        "program_format": PROGRAM_FORMAT,
        # These are only for a release with the same program format.
        "programs": programs,
        "metadata": _metadata(writer, model),
    }
    if isinstance(source, ModelFile) and is_whole(source, model.origin.optimized.network):
        source.check()
        contents["file"] = writer.add(source.data)
    else:
        contents["network"] = pickled(writer, parsed(source, options.limits), None)
    writer.write(file, contents)
    return model


def _metadata(writer: ArchiveWriter, model: CompiledModel) -> Pickled | None:
    try:
        return pickled(writer, model.origin.metadata(), None)
    except ArmnnError:  # a model runs even if its metadata is damaged
        return None


def _noting(limits: Limits, needs: dict[str, int]) -> Limits:
    """Limits that note the most that is asked of each, so that loading the package can check its own."""

    class NotingLimits(Limits):
        def check(self, limit: str, amount: int, owner: object) -> None:
            super().check(limit, amount, owner)
            if type(amount) is int:
                needs[limit] = max(needs.get(limit, 0), amount)

    return NotingLimits(**vars(limits))
