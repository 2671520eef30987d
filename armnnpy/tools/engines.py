"""What `bench` and `compare` can be asked for by name: backends, LiteRT and ONNX Runtime."""

import importlib.util
from collections.abc import Iterable, Mapping
from typing import Any

from armnnpy.backends import registry
from armnnpy.backends.support import backend_info
from armnnpy.errors import BackendUnavailableError, InvalidArgumentError, UnsupportedError, unknown_name
from armnnpy.options import Options
from armnnpy.parsers.source import ModelSource, open_source
from armnnpy.runtime import Model

LITERT, LITERT_REFERENCE, LITERT_GPU = "LiteRT", "LiteRT-ref", "LiteRT-gpu"
ONNX_RUNTIME = "OnnxRuntime"
PEERS = (LITERT, LITERT_REFERENCE, LITERT_GPU, ONNX_RUNTIME)


def is_installed(peer: str) -> bool:
    return importlib.util.find_spec(_package_of(peer)) is not None


def _package_of(peer: str) -> str:
    return "onnxruntime" if peer == ONNX_RUNTIME else "ai_edge_litert"


def peer_for(source: ModelSource) -> str:
    """The engine that the model's format comes from."""
    return ONNX_RUNTIME if open_source(source).is_onnx else LITERT


def require_readable(engines: Iterable[str], source: ModelSource) -> None:
    """Refuses a peer that reads the other format."""
    for engine in engines:
        if engine in PEERS and _package_of(engine) != _package_of(fitting := peer_for(source)):
            raise InvalidArgumentError(f"{engine} does not read this model's format. Name {fitting} instead.")


def engine_id(name: str) -> str:
    for peer in PEERS:
        if peer.lower() == str(name).strip().lower():
            if not is_installed(peer):
                remedy = f"Run `pip install {_package_of(peer).replace('_', '-')}`."
                raise BackendUnavailableError(f"{peer.split('-')[0]} is not installed", remedy)
            return peer
    try:
        return registry.canonical_id(name)
    except InvalidArgumentError:
        raise unknown_name("backend", name, [*registry.backend_ids(), *PEERS]) from None


def available_backends(options: Mapping[str, Any]) -> list[str]:
    """The backends that can run here and are not emulated. `options` are keywords of `armnnpy.load`."""
    infos = (backend_info(name, _device_choice(options)) for name in registry.backend_ids())
    return [info.id for info in infos if info.available and not info.caveat]


def require_available(backend: str, options: Mapping[str, Any]) -> None:
    """Refuses an absent backend. Otherwise CpuRef would stand in, and be reported under its name."""
    info = backend_info(backend, _device_choice(options))
    if not info.available:
        raise BackendUnavailableError(f"{backend} is not available: {info.cause}", info.remedy)


def require_used(backend: str, model: Model, options: Mapping[str, Any]) -> None:
    """Refuses a backend that declined every layer of the model."""
    if model.placement and all(record.backend != backend for record in model.placement):
        require_available(backend, options)
        raise UnsupportedError(f"{backend} takes none of the model's layers. `armnnpy inspect -c {backend}` says why.")


def _device_choice(options: Mapping[str, Any]) -> Options:
    return Options(backend_options=options.get("backend_options") or {})


def with_fallback(backend: str) -> list[str]:
    return list(dict.fromkeys([backend, registry.REFERENCE]))
