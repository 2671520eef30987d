"""Finds backends by id. The core reaches them only through here."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from armnnpy.errors import ArmnnWarning, BackendUnavailableError, InvalidArgumentError, unknown_name
from armnnpy.options import Limits, Options
from armnnpy.tensor import Array

if TYPE_CHECKING:
    from armnnpy.backends.contract import Backend
    from armnnpy.network import Layer

ENTRY_POINT_GROUP = "armnnpy.backends"
NATIVE, REFERENCE = "CpuAcc", "CpuRef"
DEFAULT = (NATIVE, REFERENCE)
ABSENT = "it is not available"
"""How a placement's reason starts for a backend that cannot run here."""

_BUILT_IN = {
    "CpuRef": "armnnpy.backends.ref:RefBackend",
    "CpuAcc": "armnnpy.backends.cpu:CpuBackend",
    "GpuAcc": "armnnpy.backends.cl:ClBackend",
    "Hexagon": "armnnpy.backends.hexagon:HexagonBackend",
}
_ALIASES = {"ref": "CpuRef", "cpu": "CpuAcc", "cl": "GpuAcc"}


def backend_ids() -> list[str]:
    """Every known backend, whether or not it can run here."""
    return list(_BUILT_IN | _plugins())


def canonical_id(name: object) -> str:
    """The id for a name in any letter case, or for an alias."""
    wanted = str(name).strip().lower()
    wanted = _ALIASES.get(wanted, wanted).lower()
    # Listing installed packages is slow, so it waits until a name is not built in.
    for ids in (lambda: _BUILT_IN, _plugins):
        for candidate in ids():
            if candidate.lower() == wanted:
                return candidate
    raise unknown_name("backend", name, backend_ids())


def create_backend(name: str, options: Options | None = None) -> Backend:
    """A backend that is not open yet."""
    backend_id, options = canonical_id(name), options or Options()
    module, _, attribute = (_BUILT_IN.get(backend_id) or _plugins()[backend_id]).partition(":")
    try:
        kind: type[Backend] = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise BackendUnavailableError(f"It cannot be imported: {error}", "Reinstall its package.") from error
    return kind(options, own_options(backend_id, options))


def own_options(backend_id: str, options: Options) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for owner, values in options.backend_options.items():
        if canonical_id(owner) == backend_id:
            own |= values
    return own


def processors() -> Any:
    """CpuAcc's module of that name, which says what runs on this machine without importing the backend."""
    return importlib.import_module("armnnpy.backends.cpu.processors")


def preference_list(names: str | Iterable[str] | None) -> list[str]:
    """Distinct ids from a list or a string with commas."""
    if names is None:
        return list(DEFAULT)
    if not isinstance(names, Iterable):
        raise InvalidArgumentError(f"backends must be a list of ids, such as {list(DEFAULT)}, not {names!r}.")
    ids = list(dict.fromkeys(map(canonical_id, names.split(",") if isinstance(names, str) else names)))
    if not ids:
        raise InvalidArgumentError(f"The list of backends is empty. Name one of {', '.join(backend_ids())}.")
    return ids


def open_backends(ids: Sequence[str], options: Options) -> tuple[list[Backend], dict[str, str]]:
    """The backends that can run here, and why each of the others cannot."""
    opened: list[Backend] = []
    absent: dict[str, BackendUnavailableError] = {}
    for backend_id in ids:
        try:
            backend = create_backend(backend_id, options)
            backend.open()
            opened.append(backend)
        except BackendUnavailableError as error:
            absent[backend_id] = error
    if not opened:
        cause = "; ".join(f"{backend_id} is not available: {error.cause}" for backend_id, error in absent.items())
        raise BackendUnavailableError(cause, " ".join(error.remedy for error in absent.values()))
    for backend_id, problem in absent.items():
        warnings.warn(f"{backend_id} is not available: {problem}", ArmnnWarning, stacklevel=5)
    return opened, {backend_id: f"{ABSENT}: {error.cause}" for backend_id, error in absent.items()}


def evaluate(layer: Layer, limits: Limits | None = None) -> list[Array] | None:
    """The reference's outputs for a resolved layer whose inputs are all constants. None if it declines."""
    reference: Any = create_backend(REFERENCE, Options(limits=limits or Limits()))
    return reference.evaluate(layer) if reference.is_layer_supported(layer) else None


def parallel_copy(threads: int, options: Options) -> Callable[[Array, Array], None] | None:
    """CpuAcc's copy from one contiguous array into another, on this many threads. None where CpuAcc cannot run."""
    # Its other options may be for another machine.
    own = {name: value for name, value in own_options(NATIVE, options).items() if name == "check_first"}
    native: Any = create_backend(
        NATIVE, Options(threads=threads, cache_dir=options.cache_dir, backend_options={NATIVE: own})
    )
    try:
        native.open()
        copy: Callable[[Array, Array], None] = native.parallel_copy()
    except BackendUnavailableError:
        return None
    return copy


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in _BUILT_IN}
