"""What a profile records about the model and the machine that it was taken on."""

import os
from collections.abc import Sequence
from typing import Any

from armnnpy.backends import Backend, registry
from armnnpy.optimizer import OptimizedNetwork
from armnnpy.options import Options
from armnnpy.utils.version import __version__

_LEFT_OUT = {"profile", "cache_dir", "limits", "backend_options"}
"""Options that change no time, and those that are listed with their backend."""


def about(optimized: OptimizedNetwork) -> dict[str, Any]:
    network, planner = optimized.network, optimized.planner
    backends = {each.id: {"device": _device(each), "options": each.own_options} for each in planner.backends}
    return _about(os.path.basename(network.file.name) if network.file else str(network), planner.options, backends)


def about_stored(name: str, backend_ids: Sequence[str], options: Options, target: str) -> dict[str, Any]:
    """For a model from the cache or a package, which opens no backend."""
    backends = {}
    for backend in (registry.create_backend(each, options) for each in backend_ids):
        is_native = backend.id == registry.NATIVE
        device = registry.processors().describe(target, options.threads) if is_native else _device(backend)
        backends[backend.id] = {"device": device, "options": backend.own_options}
    return _about(os.path.basename(name), options, backends)


def _about(model: str, options: Options, backends: dict[str, Any]) -> dict[str, Any]:
    """Profiles get shared, so `model` has no folder."""
    chosen = {name: value for name, value in vars(options).items() if name not in _LEFT_OUT}
    return {"model": model, "version": __version__, "options": chosen, "backends": backends}


def _device(backend: Backend) -> dict[str, Any]:
    """The device in use. A backend that lists several marks it as "chosen"."""
    device = next((each for each in backend.devices() if each.get("chosen", True)), {})
    return {name: value for name, value in device.items() if name != "chosen"}
