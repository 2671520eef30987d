"""What a backend implements. Another package joins through the entry point group `armnnpy.backends`."""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.backends.contract import Backend as Backend
    from armnnpy.backends.contract import Capability as Capability
    from armnnpy.backends.contract import LoadContext as LoadContext
    from armnnpy.backends.contract import Option as Option
    from armnnpy.backends.contract import Part as Part
    from armnnpy.backends.contract import Support as Support
    from armnnpy.backends.contract import TensorHandle as TensorHandle
    from armnnpy.backends.contract import Workload as Workload
    from armnnpy.backends.contract import WorkloadFactory as WorkloadFactory
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {"contract": "Backend Capability LoadContext Option Part Support TensorHandle Workload WorkloadFactory"},
    )
