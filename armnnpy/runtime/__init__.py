"""Loading plans onto backends, and running them."""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.runtime.bindings import Binding as Binding
    from armnnpy.runtime.model import Model as Model
    from armnnpy.runtime.model import Runtime as Runtime
else:
    __getattr__, __dir__ = lazy.exports(__name__, {"bindings": "Binding", "model": "Model Runtime"})
