"""Serving imports of LiteRT, tflite_runtime, TensorFlow's interpreter and PyArmNN from the facades."""

import atexit
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from armnnpy.backends import registry
from armnnpy.compat import overrides, tensorflow
from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.options import Options

_INTERPRETER, _COMPILED = "armnnpy.compat.litert", "armnnpy.compat.litert.compiled_model"
_COMPILED_PARTS = (
    *("compiled_model", "tensor_buffer", "environment", "hardware_accelerator"),
    *("options", "cpu_options", "cpu_kernel_mode", "gpu_options"),
)
_FACADES = {
    "pyarmnn": "armnnpy.compat.pyarmnn",
    "tflite_runtime.interpreter": _INTERPRETER,
    "ai_edge_litert.interpreter": _INTERPRETER,
    **{f"ai_edge_litert.{part}": _COMPILED for part in _COMPILED_PARTS},
}
_PACKAGES = ("tflite_runtime", "ai_edge_litert")
"""The packages that are served in part. An installed one keeps its other modules, such as the schema."""


def serve(
    backends: str | Iterable[str] | None = None,
    *,
    threads: int | None = None,
    fast_math: bool = False,
    backend_options: Mapping[str, Mapping[str, Any]] | None = None,
    profile: str | os.PathLike[str] | None = None,
) -> None:
    """From now on, this process gets the facades when it imports LiteRT's interpreter or PyArmNN.

    Call it before importing the libraries that use them. The options are those of `armnnpy.load`, and replace the
    program's own choices. `profile` names a JSON file to write at exit. A second call replaces the first's options.
    """
    ids = None if backends is None else registry.preference_list(backends)
    options = Options(threads=threads, fast_math=fast_math, backend_options=backend_options or {})
    for backend in options.backend_options:
        registry.create_backend(backend, options)  # a program might swallow a later complaint about these
    path = None if profile is None else Path(os.path.abspath(profile))
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise InvalidArgumentError(f"Cannot write the profile {profile}. Name a file in a folder that exists.")
    overrides.active = overrides.Overrides(ids, options, path)
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    if early := [name for name in _FACADES if sys.modules.pop(name, None)]:
        message = f"{early[0]} was imported before serve(), so the code that imported it keeps the original."
        warnings.warn(message, ArmnnWarning, stacklevel=2)
        for package, _, part in (name.partition(".") for name in early if "." in name):
            vars(sys.modules[package]).pop(part, None)
    if "tensorflow" in sys.modules:
        tensorflow.replace_interpreter(sys.modules["tensorflow"])
    sys.meta_path.insert(0, _Finder())
    atexit.register(lambda: overrides.active.write_profiles())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _FACADES:
            return ModuleSpec(name, _FacadeLoader(_FACADES[name]))
        if name in _PACKAGES:
            return self._installed(name) or ModuleSpec(name, None, is_package=True)
        if name == "tensorflow":
            return tensorflow.spec_for(self._installed(name))
        return tensorflow.submodule_spec(name) if name.startswith("tensorflow.") else None

    def _installed(self, name: str) -> ModuleSpec | None:
        specs = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)
        return next(filter(None, specs), None)


class _FacadeLoader(Loader):
    def __init__(self, facade: str) -> None:
        self._facade = facade

    def exec_module(self, module: ModuleType) -> None:
        names = vars(importlib.import_module(self._facade))
        vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})
        vars(module).update({name: names[name] for name in ("__all__", "__doc__", "__version__") if name in names})
