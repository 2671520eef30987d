"""What the tools run: a model's main network, or one of its signatures."""

from collections.abc import Sequence

from armnnpy.errors import InvalidArgumentError
from armnnpy.metadata import TensorMetadata
from armnnpy.runtime import Binding, Model
from armnnpy.tensor import Array
from armnnpy.tools.files.inputs import Input
from armnnpy.tools.files.results import unique


class EntryPoint:
    """A model's inputs in order, its outputs by name, and a call from the first to the second."""

    def __init__(self, model: Model, signature: str | None = None) -> None:
        if not isinstance(model, Model):
            raise InvalidArgumentError(f"model must be the result of armnnpy.load, not {type(model).__name__}.")
        self.model = model
        self._runner = None if signature is None else model.signatures[signature]
        self.outputs: dict[str, Binding]
        if self._runner is None or signature is None:
            self.network, taken = model._network, set[str]()
            bindings = model.inputs
            self.outputs = {unique(binding.name or "output", taken): binding for binding in model.outputs}
        else:
            stored = model._network.signatures[signature]
            self.network, bindings = stored.network, list(self._runner.inputs.values())
            # The order of a detector's outputs says which is which, so it stays the network's.
            in_order = sorted(stored.outputs, key=stored.outputs.__getitem__)
            self.outputs = {name: self._runner.outputs[name] for name in in_order}
        self.inputs = [self._input(binding, position) for position, binding in enumerate(bindings)]

    @property
    def packed_labels(self) -> Sequence[str]:
        """The labels in the model's metadata, which describes only the main network."""
        return self.model.metadata.labels if self.network is self.model._network else ()

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        if self._runner is None:
            return self.model.run(*arrays)
        results = self._runner(**dict(zip(self._runner.inputs, arrays)))
        return [results[name] for name in self.outputs]

    def _input(self, binding: Binding, position: int) -> Input:
        runners = self.model.signatures.values() if self._runner is None else [self._runner]
        aliases = [name for runner in runners for name, bound in runner.inputs.items() if bound is binding]
        described = zip(self.model.inputs, self.model.metadata.inputs)
        metadata = next((each for own, each in described if own is binding), TensorMetadata())
        return Input(binding, metadata, [binding.name, *aliases, f"arr_{position}"])
