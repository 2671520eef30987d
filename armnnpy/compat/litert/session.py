"""The engine's side of an interpreter: one model that takes inputs of any size."""

import functools
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from armnnpy.backends.state import State
from armnnpy.compat import overrides
from armnnpy.compat.litert.delegate import Delegate
from armnnpy.descriptor import LateDescriptor
from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.layers import ReadVariableDescriptor
from armnnpy.layers.sampling import SamplingDescriptor
from armnnpy.network import Network, Tensor
from armnnpy.optimizer.outputs import tensor_named
from armnnpy.optimizer.specialize import specialize
from armnnpy.options import Options
from armnnpy.parsers.tflite.catalog import StoredTensor
from armnnpy.runtime import Model
from armnnpy.runtime.storage.model_cache import open_model
from armnnpy.runtime.storage.package import Package
from armnnpy.runtime.storage.recipe import Recipe
from armnnpy.tensor import Array, Shape


class Session:
    """It is loaded at the first shapes that are allocated. Later ones are run-time sizes, and share its state."""

    def __init__(
        self,
        network: Network,
        shapes: tuple[Shape, ...],
        backends: Sequence[str],
        options: Options,
        delegate: Delegate | None,
        package: Package | None,
    ) -> None:
        """`package` is the one that the network was read from, if any."""
        self._network, self._outputs, self._limits = network, list(network.outputs), options.limits
        backends, options = overrides.active.apply(backends, options)
        with warnings.catch_warnings():
            if delegate and not delegate.logs_warnings:
                warnings.simplefilter("ignore", ArmnnWarning)
            if package is None:
                origin = open_model(network, Recipe(list(backends), shapes_in_order=(shapes, {})), options)
            else:
                origin = package.origin_of(network, list(backends), options)
        self.model = Model(origin)
        if delegate and delegate.logs_placement:
            self._log_placement()

    @property
    def has_state(self) -> bool:
        """Whether any run so far has used a variable."""
        return len(self.model._open().stream.state) > 0

    @functools.cached_property
    def _state(self) -> State:
        origin, stream = self.model._open()
        return origin.state_for(self._network, stream.state)

    def takes(self, shapes: Sequence[Shape]) -> bool:
        return all(binding.takes_shape(shape) for binding, shape in zip(self.model.inputs, shapes))

    def outputs_at(self, shapes: tuple[Shape, ...]) -> list[Tensor]:
        if self._network.refusal:  # allocating succeeds, for the sake of the other signatures
            return self._network.outputs
        loaded = self.model._prepared(shapes)
        return [replace(tensor, info=info) for tensor, info in zip(self._outputs, loaded.output_infos)]

    def output_shapes(self, signature: str | None, inputs: Mapping[int, Shape]) -> dict[int | None, Shape]:
        """Of a signature or the main network, where they do not depend on the data. Both are by tensor index."""
        network = self._network if signature is None else self._network.signatures[signature].network
        shapes = [inputs[tensor.index] for tensor in network.inputs if tensor.index is not None]
        outputs = specialize(network, shapes, self._limits).outputs
        return {old.index: new.shape for old, new in zip(network.outputs, outputs) if new.info.is_static}

    def inner_shapes(self, shapes: tuple[Shape, ...]) -> dict[int, Shape]:
        """Of the computed tensors, by index. A plan lacks those that were fused away."""
        if self._network.refusal:
            return {}
        network = specialize(self._network, shapes, self._limits)
        tensors = (tensor for layer in network.layers for tensor in layer.outputs)
        return {tensor.index: tensor.shape for tensor in tensors if tensor.index is not None and tensor.info.is_static}

    def recurrent_state(self, stored: Sequence[StoredTensor]) -> dict[int, Array]:
        """The memory of each tensor that the file marks as a variable, by its index."""
        state, found = self._state, {}
        for layer in self._network.layers:
            if isinstance(layer.descriptor, ReadVariableDescriptor):
                index = layer.outputs[0].index
                if index is not None and stored[index].is_variable:
                    found[index] = state[layer.descriptor.variable]
        return found

    def restart_generators(self) -> None:
        """LiteRT seeds the main network's random operators again whenever it allocates its tensors."""
        for position in self._generator_positions([self._network]):
            position[...] = 0

    def reset_variables(self) -> None:
        """Resets the model, but lets its random operators go on, as LiteRT does."""
        network = self._network
        positions = self._generator_positions([network, *(each.network for each in network.signatures.values())])
        reached = [position.copy() for position in positions]
        self.model.reset()
        for position, value in zip(positions, reached):
            position[...] = value

    def _generator_positions(self, networks: Sequence[Network]) -> list[Array]:
        """The memory in which each random operator of these networks, or of those they call, counts its draws."""
        state, found, pending = self._state, [], list(networks)
        for network in pending:
            for layer in network.layers:
                used = layer.descriptor.template if isinstance(layer.descriptor, LateDescriptor) else layer.descriptor
                pending += [inner for inner in used.subnetworks if inner not in pending]
                if isinstance(used, SamplingDescriptor):
                    found.append(state[used.generator.position])
        return found

    def _log_placement(self) -> None:
        for backend, count in Counter(record.backend for record in self.model.placement).items():
            print(f"Info: {count} layers run on {backend}", file=sys.stderr)


def allow_any_size(network: Network, shapes: Sequence[Shape]) -> None:
    """LiteRT resizes an input whether or not the exporter left its axes open."""
    network.dynamic_axes = {tensor: tuple(range(len(shape))) for tensor, shape in zip(network.inputs, shapes)}


def expose_inner_tensors(network: Network, stored: Sequence[StoredTensor], indices: Iterable[int]) -> list[Tensor]:
    """Makes outputs of the computed tensors among these, apart from recurrent state. Gives those that it added."""
    wanted = {index for index in indices if not stored[index].is_variable}
    wanted -= {tensor.index for tensor in network.outputs}
    added = [tensor for layer in network.layers for tensor in layer.outputs if tensor.index in wanted]
    network.outputs += added
    return added


def preserve(network: Network, stored: Sequence[StoredTensor], chosen: Sequence[int | str]) -> None:
    """Makes outputs of the tensors with these indices or names."""
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise InvalidArgumentError(f"preserve_tensors must be a list of indices or names, not {chosen!r}.")
    for each in chosen:
        index = tensor_named(network, each).index if isinstance(each, str) else each
        if index is None or index not in range(len(stored)):
            raise InvalidArgumentError(f"Invalid tensor index {each!r}: there are {len(stored)} tensors.")
        expose_inner_tensors(network, stored, [index])
