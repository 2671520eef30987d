"""Opening a package: one file with a model's code, its packed weights, and the model itself to compile again."""

import dataclasses
import os
import warnings
from typing import TYPE_CHECKING, Any

from armnnpy.backends import registry
from armnnpy.errors import ArmnnWarning, LimitError, ParseError, UnsupportedError
from armnnpy.options import Limits, Options
from armnnpy.parsers.source import ModelFile
from armnnpy.runtime.origin import MAIN, Origin
from armnnpy.runtime.storage.archive import Archive, DamagedError
from armnnpy.runtime.storage.formats import PROGRAM_FORMAT, unpickle
from armnnpy.runtime.storage.recipe import Recipe, Source, parsed
from armnnpy.runtime.storage.restored import RestoredOrigin
from armnnpy.tensor import Shapes

if TYPE_CHECKING:
    from armnnpy.metadata import Metadata
    from armnnpy.network import Network

COMPILED_OPTIONS = {"fast_math": False, "reference_arithmetic": False, "passes": True}
"""The options that are fixed when a package is compiled, and their defaults."""

_ASK_TO_COMPILE = "or load it with allow_compile=True, which needs the full install"


class Package:
    def __init__(self, archive: Archive, limits: Limits) -> None:
        self.archive, self.name, self._contents = archive, archive.name, archive.contents
        if "programs" not in self._contents:
            raise DamagedError(self.name)
        for limit, amount in self._contents["needs"].items():
            limits.check(limit, amount, "package")
        self.recipe = Recipe(**self._contents["recipe"])
        self.options: dict[str, Any] = self._contents["options"]

    @staticmethod
    def open(path: str | os.PathLike[str], limits: Limits) -> "Package":
        name = os.fsdecode(path)
        if not limits.packages:
            raise LimitError(
                f"{name} is a package, which is a program, and the limits forbid those. Give a model's file."
            )
        try:
            # Opening a pipe would wait for its writer.
            with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb", buffering=0) as file:
                return Package(Archive.mapping(file, name), limits)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ParseError(f"Cannot read {name}: {cause}. Give the path of a package.") from None

    def source(self) -> Source:
        """The model that the package was compiled from."""
        if "network" in self._contents:
            network: Source = unpickle(self.archive, self._contents["network"], {})
            return network
        return ModelFile(self.name, self.archive.section(self._contents["file"]).tobytes())

    def origin(self, asked: Recipe, options: Options, may_compile: bool) -> Origin:
        """Arguments that are left at their defaults take the package's values."""
        own = {name: value for name, value in self.options.items() if getattr(options, name) == COMPILED_OPTIONS[name]}
        options = dataclasses.replace(options, **own)
        given: dict[str, Any] = {name: value for name, value in asked._asdict().items() if value is not None}
        recipe = self.recipe._replace(**given)
        if self._contents["program_format"] != PROGRAM_FORMAT:
            message = f"{self.name} has code for armnnpy {self._contents['armnnpy']}, so it is compiled again."
            warnings.warn(f"{message} `armnnpy compile -o` writes one for this release.", ArmnnWarning, stacklevel=3)
        elif recipe.backends != [registry.REFERENCE]:
            try:
                self._require_same(recipe, options)
                origin = _PackagedOrigin(self, self._program_for(options), recipe.backends, options, may_compile)
                if not origin.fits_backends():
                    raise self._mismatch("backends", self.recipe.backends, recipe.backends)
                return origin
            except UnsupportedError:
                if not may_compile:
                    raise
        from armnnpy.runtime.storage.model_cache import open_model

        return open_model(self.source(), recipe, options)

    def origin_of(self, network: "Network", backends: list[str], options: Options) -> Origin:
        """For a facade, which has parsed the package's file as this network, and knows only its inputs and outputs."""
        origin = self.origin(Recipe(backends), options, may_compile=False)
        main = origin.interface.entries[MAIN]
        if (len(main.inputs), len(main.outputs)) != (len(network.inputs), len(network.outputs)):
            raise UnsupportedError(
                f"{self.name} has no code for these inputs and outputs. A package keeps no inner tensors, and one "
                "that was compiled with --carry needs armnnpy.load. Give the model's own file."
            )
        return origin

    def file(self) -> ModelFile:
        if not isinstance(source := self.source(), ModelFile):
            raise UnsupportedError(f"{self.name} was not compiled from a model's file. Open it with armnnpy.load.")
        return source

    def _require_same(self, recipe: Recipe, options: Options) -> None:
        ours = self.recipe._asdict() | self.options
        try:
            asked = recipe.as_json() | {name: bool(getattr(options, name)) for name in self.options}
        except TypeError:
            asked = recipe._asdict()
        for name, value in asked.items():
            if name != "backends" and value != ours[name] and (value or ours[name]):
                raise self._mismatch(name, ours[name], value)

    def _mismatch(self, name: str, compiled: object, asked: object) -> UnsupportedError:
        return UnsupportedError(
            f"{self.name} was compiled with {name}={compiled!r}, not {asked!r}. Leave that out, {_ASK_TO_COMPILE}."
        )

    def _program_for(self, options: Options) -> dict[str, Any]:
        """The program for the best target that runs here, and the fewest threads that keep all wanted ones busy."""
        processors, programs = registry.processors(), self._contents["programs"]
        asked = registry.own_options(registry.NATIVE, options).get("target")
        threads = processors.thread_count(options.threads)
        runnable = processors.host_target_names()
        for target in runnable if asked is None else {processors.target_name(asked)}.intersection(runnable):
            if fitting := sorted((each for each in programs if each["target"] == target), key=lambda p: p["threads"]):
                found: dict[str, Any] = next((each for each in fitting if each["threads"] >= threads), fitting[-1])
                return found
        held = ", ".join(dict.fromkeys(each["target"] for each in programs))
        wanted, ours = "this processor" if asked is None else asked, ", ".join(runnable) or "no target"
        raise UnsupportedError(
            f"{self.name} has code for {held}, and none for {wanted}. This one runs {ours}. "
            f"Compile it with such a --cpu, {_ASK_TO_COMPILE}."
        )


class _PackagedOrigin(RestoredOrigin):
    def __init__(
        self, package: Package, program: dict[str, Any], backends: list[str], options: Options, may_compile: bool
    ) -> None:
        super().__init__(package.archive, program["head"], package.recipe._replace(backends=backends), options)
        self._package, self.may_compile = package, may_compile

    @property
    def name(self) -> str:
        return self._package.name

    def source(self) -> Source:
        return self._package.source()

    def before_compiling(self, entry: int, shapes: Shapes) -> None:
        if refusal := self.interface.entries[entry].refusal:
            raise UnsupportedError(refusal)
        if not self.may_compile:
            raise UnsupportedError(
                f"{self.name} has no code for inputs of the shapes {', '.join(map(str, shapes))}, and that size needs "
                f"compiling. Compile it with that --input-shape, {_ASK_TO_COMPILE}."
            )

    def subnetwork_backends(self) -> list[str]:
        return self.recipe.backends if self.may_compile else [registry.REFERENCE]

    def metadata(self) -> "Metadata":
        if (stored := self.archive.contents["metadata"]) is not None:
            metadata: Metadata = self.read(stored)
            return metadata
        from armnnpy.runtime.planned import metadata_of  # it could not be read, and this says why

        return metadata_of(parsed(self.source(), self.options.limits), self.interface.entries[MAIN])

    def package(self) -> tuple[Any, ...]:
        return self.archive.data.tobytes(), self.name, dataclasses.asdict(self.options), self.may_compile
