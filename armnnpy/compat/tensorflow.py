"""`tf.lite`'s interpreter from the facade, with the rest of TensorFlow left as it is.

Importing TensorFlow takes seconds, so the real one is loaded only when a program first uses another part of it.
"""

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

_REPLACED = {
    "lite": ("Interpreter",),
    "lite.experimental": ("load_delegate", "OpResolverType"),
    "lite.python": (),
    "lite.python.interpreter": ("Interpreter", "load_delegate", "OpResolverType", "Delegate", "SignatureRunner"),
}
"""The names that come from the facade, by module. A parent comes before its children."""


def spec_for(installed: ModuleSpec | None) -> ModuleSpec:
    """The spec of the `tensorflow` package, given the real one's."""
    if installed is None or installed.origin is None:
        return ModuleSpec("tensorflow", _StandIn(), is_package=True)
    installed.loader = _Deferred(installed.loader)
    return installed


def submodule_spec(name: str) -> ModuleSpec | None:
    """A spec that loads the real TensorFlow before one of its modules, if that is still to be done."""
    loader = getattr(sys.modules["tensorflow"].__spec__, "loader", None)
    return ModuleSpec(name, _AfterTensorFlow(loader)) if isinstance(loader, _Deferred) else None


def replace_interpreter(tensorflow: ModuleType) -> None:
    """Puts the facade's interpreter into a real TensorFlow that has been loaded."""
    for path, names in _REPLACED.items():
        # A dotted path may reach one module as attributes, and another as an import.
        modules = [sys.modules.get(f"tensorflow.{path}")]
        modules += [_follow(tensorflow, prefix + path) for prefix in ("", "compat.v1.", "compat.v2.")]
        for module in filter(None, modules):
            _take_from_facade(module, names)


class _StandIn(Loader):
    """The loader where TensorFlow is not installed."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(_attach_lite(module, _refuse))


class _Deferred(Loader):
    """The loader that runs the real package's code, in the same module, when a name is first missed."""

    def __init__(self, loader: Any) -> None:
        self._loader, self._lock = loader, threading.RLock()
        self._module: Any = None

    def exec_module(self, module: ModuleType) -> None:
        self._module = module
        _attach_lite(module, self._real_attribute)
        vars(module)["__dir__"] = lambda: list(self._real_attribute("", "__dict__"))

    def load(self) -> None:
        module = self._module
        with self._lock:
            if module.__spec__.loader is self:
                module.__spec__.loader = module.__loader__ = self._loader
                del module.lite, module.__getattr__, module.__dir__
                self._loader.exec_module(module)
                replace_interpreter(module)

    def _real_attribute(self, path: str, name: str) -> Any:
        self.load()
        return getattr(_follow(self._module, path) if path else self._module, name)


class _AfterTensorFlow(Loader):
    """Puts the real submodule in its own module's place. Loading the package may import it, and it must run once."""

    def __init__(self, deferred: _Deferred) -> None:
        self._deferred = deferred

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        self._deferred.load()
        importlib.import_module(module.__name__)


def _attach_lite(tensorflow: ModuleType, missing: Callable[[str, str], Any]) -> dict[str, ModuleType]:
    """Gives `tensorflow` the modules of `_REPLACED`. `missing` gets the path and name of any attribute they lack."""
    vars(tensorflow)["__getattr__"] = functools.partial(missing, "")
    modules = {"tensorflow": tensorflow}
    for path, names in _REPLACED.items():
        module = modules[f"tensorflow.{path}"] = ModuleType(f"tensorflow.{path}")
        vars(module).update(__getattr__=functools.partial(missing, path), __path__=[])
        _take_from_facade(module, names)
        parent, _, child = module.__name__.rpartition(".")
        setattr(modules[parent], child, module)
    return modules


def _take_from_facade(module: ModuleType, names: tuple[str, ...]) -> None:
    facade = importlib.import_module("armnnpy.compat.litert")
    for name in names:
        setattr(module, name, getattr(facade, name))


def _follow(module: Any, path: str) -> Any:
    return functools.reduce(lambda parent, name: getattr(parent, name, None), path.split("."), module)


def _refuse(path: str, name: str) -> NoReturn:
    wanted = ".".join(filter(None, ["tensorflow", path, name]))
    raise AttributeError(f"armnnpy serves only tf.lite's interpreter. For {wanted}, run pip install tensorflow.")
