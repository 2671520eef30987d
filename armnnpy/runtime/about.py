"""What a profile records about the model and the machine that it was taken on."""

import os
from typing import Any

from armnnpy.backends import Backend
from armnnpy.optimizer import OptimizedNetwork
from armnnpy.utils.version import __version__

_LEFT_OUT = {"profile", "cache_dir", "limits", "backend_options"}
"""Options that change no time, and those that are listed with their backend."""


def about(optimized: OptimizedNetwork) -> dict[str, Any]:
    network, options = optimized.network, optimized.planner.options
    return {
        # Profiles get shared, so the folder is left out.
        "model": os.path.basename(network.file.name) if network.file else str(network),
        "version": __version__,
        "options": {name: value for name, value in vars(options).items() if name not in _LEFT_OUT},
        "backends": {
            backend.id: {"device": _device(backend), "options": backend.own_options}
            for backend in optimized.planner.backends
        },
    }


def _device(backend: Backend) -> dict[str, Any]:
    """The device in use. A backend that lists several marks it as "chosen"."""
    device = next((each for each in backend.devices() if each.get("chosen", True)), {})
    return {name: value for name, value in device.items() if name != "chosen"}
