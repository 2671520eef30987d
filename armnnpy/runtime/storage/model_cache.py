"""Whole models in the disk cache, so that a second process neither parses, plans nor imports the compiler."""

import hashlib
import json
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO

from armnnpy.backends import registry
from armnnpy.backends.cache import DiskCache, UntrustedError
from armnnpy.errors import ArmnnError, ArmnnWarning
from armnnpy.options import Options
from armnnpy.parsers.source import ModelFile
from armnnpy.runtime.origin import MAIN, Origin
from armnnpy.runtime.storage.archive import Archive, ArchiveWriter, DamagedError
from armnnpy.runtime.storage.formats import Pickled
from armnnpy.runtime.storage.recipe import Recipe, Source, is_whole, parsed
from armnnpy.runtime.storage.restored import RestoredOrigin
from armnnpy.tensor import Shapes

if TYPE_CHECKING:
    from armnnpy.metadata import Metadata
    from armnnpy.runtime.planned import PlanObserver

_UNTRUSTED = "others own its files, or may write them"
_ROUTINE_SETTINGS = ["armnnpy's source", "target", "threads", "fast_math"]
_HOST_CACHE = "second-level cache"
"""A setting that no warning quotes, since it differs from a compiled model's only when the target does."""


def open_model(source: Source, recipe: Recipe, options: Options) -> Origin:
    """The model from the cache, or else optimized anew. Its plans then enter the cache as they are loaded."""
    slot = None if options.profile else CacheSlot.of(source, recipe, options)  # a profile shows each step of loading
    if slot is not None and (restored := slot.restore()) is not None:
        return restored
    from armnnpy.runtime.planned import PlannedOrigin
    from armnnpy.runtime.storage.cache_updater import CacheUpdater

    optimized = recipe.optimize(source, options)
    is_storable = len(optimized.planner.backends) == len(recipe.backends) and is_whole(source, optimized.network)
    return PlannedOrigin(optimized, observer=CacheUpdater(slot.save) if slot and is_storable else None)


class CacheSlot:
    """The cache's place for one model with one set of settings."""

    def __init__(self, source: Source, recipe: Recipe, options: Options, target: str, threads: int) -> None:
        self.source, self.options, self.cache = source, options, DiskCache(options)
        self.recipe = Recipe(**recipe.as_json())  # a copy, since the caller may go on to change its own
        self.digest = _digest(source, self.cache)
        own_options = registry.own_options(registry.NATIVE, options)
        custom = sys.modules.get("armnnpy.custom")  # no operator can be registered without it
        self.settings: dict[str, Any] = {
            "armnnpy's source": self.cache.package_digest(),
            "target": target,
            "threads": threads,
            _HOST_CACHE: registry.processors().host_cache_bytes(own_options, self.cache),
            **{name: bool(getattr(options, name)) for name in ("fast_math", "reference_arithmetic", "passes")},
            **{name: value for name, value in self.recipe._asdict().items() if name != "backends"},
            "limits": {name: float(value) for name, value in vars(options.limits).items() if name != "packages"},
            "registered operators": sorted(custom.REGISTERED) if custom else [],
        }
        self._key = f"model {self.digest} {json.dumps(self.settings)}"

    @staticmethod
    def of(source: Source, recipe: Recipe, options: Options) -> "CacheSlot | None":
        """None if the model cannot be cached. That includes bad arguments, which loading it then explains."""
        if recipe.backends not in ([registry.NATIVE], list(registry.DEFAULT)):
            return None
        try:
            setting = registry.processors().chosen(registry.own_options(registry.NATIVE, options), options.threads)
            is_plain = setting is not None and not registry.own_options(registry.REFERENCE, options)
            return CacheSlot(source, recipe, options, *setting) if is_plain else None
        except (ArmnnError, TypeError):
            return None

    def restore(self) -> RestoredOrigin | None:
        try:
            with self.cache.open_large(self._key) as file:
                archive = _archive_in(file)
            if archive.contents["key"] != self._key:
                raise DamagedError(archive.name)
            archive.check_all()
            origin = _CachedOrigin(archive, self)
            registry.processors().require_code_mapping()
            return origin if origin.fits_backends() else None
        except UntrustedError:
            self._warn_if_compiled(_UNTRUSTED)
        except ArmnnError:
            self._warn_if_compiled("its entry is damaged or cannot be run")
        except OSError:
            self._warn_if_compiled("its entry is missing or cannot be read")
        return None

    def save(self, add_head: Callable[[ArchiveWriter], Pickled]) -> bool:
        """Whether the model was written."""
        writer = ArchiveWriter()
        contents = {"key": self._key, "head": add_head(writer)}
        # A Network can be changed after it is loaded, and its later plans then belong to another model.
        if not isinstance(self.source, ModelFile) and _digest(self.source, self.cache) != self.digest:
            return False
        return self.cache.put_large(self._key, lambda file: writer.write(file, contents))

    def note_compiled(self) -> bool:
        """Records that the model was compiled ahead of time, so that a load which misses it can say why."""
        others = [settings for settings in self._compiled() if settings != self.settings]
        return self.cache.put(self._note_key(), json.dumps([*others, self.settings]).encode())

    def _note_key(self) -> str:
        """A network that was parsed from a file has the file's note."""
        if isinstance(self.source, ModelFile) or self.source.file is None:
            return f"compiled {self.digest}"
        return f"compiled {hashlib.sha256(self.source.file.content()).hexdigest()}"

    def _compiled(self) -> list[dict[str, Any]]:
        """The settings that `armnnpy compile` used. They are only ever quoted, so anyone may have written them."""
        try:
            return [dict(each) for each in json.loads(self.cache.get(self._note_key(), is_code=False) or "[]")]
        except (ValueError, TypeError):
            return []

    def _warn_if_compiled(self, problem: str) -> None:
        # A facade's network, or an unpickled model, can use only the routines that were compiled for its file.
        is_exact = isinstance(self.source, ModelFile) and self.recipe.shapes_in_order is None
        names = [name for name in self.settings if name != _HOST_CACHE] if is_exact else _ROUTINE_SETTINGS
        differences = [
            [
                _difference(name, each.get(name), self.settings[name])
                for name in names
                if each.get(name) != self.settings[name]
            ]
            for each in self._compiled()
        ]
        if not differences:
            return
        nearest = min(differences, key=len)
        if not nearest and self.cache.is_untrusted(self._note_key()):
            problem = _UNTRUSTED
        elif not is_exact:
            problem = ""
        if reason := ", and ".join(nearest) or problem:
            warnings.warn(
                f"`armnnpy compile` put this model in {self.cache.folder}, but that is passed over: {reason}. "
                "Compile it again as it is loaded, into a folder that only its owner can write.",
                ArmnnWarning,
                stacklevel=5,
            )


class _CachedOrigin(RestoredOrigin):
    may_compile = True

    def __init__(self, archive: Archive, slot: CacheSlot) -> None:
        super().__init__(archive, archive.contents["head"], slot.recipe, slot.options)
        self._slot = slot

    @property
    def name(self) -> str:
        source = self._slot.source
        return source.name if isinstance(source, ModelFile) else source.file.name if source.file else str(source)

    def source(self) -> Source:
        return self._slot.source

    def before_compiling(self, entry: int, shapes: Shapes) -> None:
        """The cache only saves time, so anything may be compiled."""

    def observer(self) -> "PlanObserver":
        from armnnpy.runtime.storage.cache_updater import CacheUpdater

        return CacheUpdater(self._slot.save, self)

    def metadata(self) -> "Metadata":
        from armnnpy.runtime.planned import metadata_of

        return metadata_of(parsed(self.source(), self.options.limits), self.interface.entries[MAIN])


def _archive_in(file: BinaryIO) -> Archive:
    name = "An entry of the cache"
    # Windows replaces no file that is mapped, and a model adds to its entry while it runs.
    return Archive.copying(file.read(), name) if sys.platform == "win32" else Archive.mapping(file, name)


def _difference(name: str, compiled: object, loaded: object) -> str:
    if name in ("armnnpy's source", "limits"):
        return f"it was compiled with {'other limits' if name == 'limits' else 'another version of armnnpy'}"
    return f"it was compiled with {name}={compiled!r}, not {loaded!r}"


def _digest(source: Source, cache: DiskCache) -> str:
    """A digest of the content. That of a large file is remembered for as long as the system says it is untouched."""
    if not isinstance(source, ModelFile):
        from armnnpy.runtime.storage.recorder import network_digest

        return network_digest(source)

    def digest() -> str:
        return hashlib.sha256(source.data).hexdigest()

    if source.store is None:
        return digest()
    return cache.remembered_digest([source.store.status()], digest, source.store.flush)
