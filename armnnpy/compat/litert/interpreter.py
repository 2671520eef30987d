"""LiteRT's Interpreter class."""

import dataclasses
import enum
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from armnnpy.backends import registry
from armnnpy.compat import overrides
from armnnpy.compat.errors import raising
from armnnpy.compat.litert.delegate import Delegate
from armnnpy.compat.litert.session import Session, allow_any_size, expose_inner_tensors, preserve
from armnnpy.errors import ArmnnError, UnsupportedError
from armnnpy.network import Network
from armnnpy.options import Limits, Options
from armnnpy.parsers.source import open_source
from armnnpy.parsers.tflite.catalog import Catalog, StoredTensor
from armnnpy.parsers.tflite.parser import read_model
from armnnpy.runtime import Model
from armnnpy.runtime.storage.opening import is_package
from armnnpy.runtime.storage.package import Package
from armnnpy.tensor import STRING, Array, Shape, type_name
from armnnpy.utils.strings import as_strings

Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """BUILTIN_REF runs on CpuRef, with `reference_arithmetic`. The others use the default backends."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """Runs a .tflite file through LiteRT's calls. Tensors have the file's own indices."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        # The rest steer LiteRT's own delegates, and change no result.
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        preserve_tensors: Sequence[int | str] = (),
    ) -> None:
        """`preserve_tensors`, which LiteRT lacks, lists the indices or names of inner tensors to keep after a run."""
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("Give either `model_path` or `model_content`.")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of 1 or more, not {num_threads!r}.")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"Unrecognized op resolver type: {experimental_op_resolver_type!r}.")
        delegates = list(experimental_delegates or ())
        if not all(isinstance(delegate, Delegate) for delegate in delegates):
            raise ValueError("Delegates must come from armnnpy.compat.litert.load_delegate.")
        self._delegate = delegates[0] if delegates else None
        self._backends = _backends(delegates, experimental_op_resolver_type)
        options = self._delegate.options if self._delegate else Options()
        self._options = dataclasses.replace(
            options,
            threads=options.threads or num_threads or 1,
            reference_arithmetic=experimental_op_resolver_type is OpResolverType.BUILTIN_REF,
        )
        with raising(ValueError):
            self._package = Package.open(model_path, Limits()) if model_path and is_package(model_path) else None
            file = self._package.file() if self._package else open_source(source)
            self._catalog, self._identity = Catalog(file), (file.name, len(file.data))
            try:
                self._network: Network | UnsupportedError = read_model(file, Limits())
            except UnsupportedError as error:  # as in LiteRT, the details can be read, and allocating fails
                self._network = error
        self._main = self._catalog.subgraphs[0]
        if isinstance(self._network, Network):
            with raising(ValueError):
                preserve(self._network, self._main.tensors, preserve_tensors)
            if experimental_preserve_all_tensors:
                expose_inner_tensors(self._network, self._main.tensors, range(len(self._main.tensors)))
        self._session: Session | None = None
        self._shapes: dict[tuple[int, int], Shape] = {}
        """By subgraph and index, where a tensor's shape may no longer be the file's."""
        self._values: dict[int, Array] = {}
        self._results: list[int] = []
        """The index of each of the model's outputs, preserved tensors included."""
        self._allocated = False
        self._can_repeat = False
        """Whether the inputs are still those of the last run."""

    @property
    def model(self) -> Model:
        """The armnnpy model underneath, for its `placement`, `profiler` and `metadata`. LiteRT has no such thing."""
        with raising(RuntimeError):
            return self._session_for(self._input_shapes()).model

    def allocate_tensors(self) -> None:
        if self._allocated:
            return
        shapes = self._input_shapes()
        with raising(RuntimeError):
            session = self._session_for(shapes)
            outputs = session.outputs_at(shapes)
        self._results = [tensor.index for tensor in outputs if tensor.index is not None]
        for index, tensor in zip(self._results, outputs):
            if tensor.info.is_static:
                self._shapes[0, index] = tensor.shape
        self._values = session.recurrent_state(self._main.tensors) | {
            index: _blank(self._shape(0, index), self._main.tensors[index])
            for index in (*self._main.inputs, *self._results)
        }
        self._allocated = True
        self.reset_all_variables()
        session.restart_generators()

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        """With `strict`, only the sizes that the file leaves open may change. Call `allocate_tensors` afterwards."""
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"Shape should be 1D instead of {sizes.ndim}.")
        shape = tuple(sizes.tolist())
        if input_index not in self._main.inputs:
            raise RuntimeError(f"Tensor {input_index} is not an input. The inputs are {self._main.inputs}.")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"Cannot resize tensor {input_index} to {shape}, which has a negative size.")
        signature = self._main.tensors[input_index].shape_signature
        fits = len(shape) == len(signature) and all(fixed in (-1, size) for fixed, size in zip(signature, shape))
        if strict and not fits:
            raise RuntimeError(
                f"Attempting to resize tensor {input_index} from {signature} to {shape}. "
                "ResizeInputTensorStrict only allows mutating unknown dimensions identified by -1."
            )
        self._resize(input_index, shape)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies the value, which must have the tensor's very type and shape."""
        target, array = self._values.get(tensor_index), _as_array(value)
        if target is None or array.dtype != target.dtype or array.shape != target.shape:
            self._refuse_setting(tensor_index, array)
        target[...] = array
        self._can_repeat = False

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of a tensor. The first request for an inner one repeats the last run, and later runs keep it."""
        return _as_litert_gives(self._value(subgraph_index, tensor_index).copy())

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's current memory, to read or write without a copy."""

        def view() -> Array:
            if tensor_index in self._main.inputs:
                self._can_repeat = False  # the caller may write to it
            return _as_litert_gives(self._value(0, tensor_index))

        return view

    def invoke(self) -> None:
        if self._session is None or not self._allocated:
            raise RuntimeError("Invoke called on model that is not ready. Call allocate_tensors() first.")
        values = self._values
        try:  # `raising` would cost a tiny model a third of its time
            outputs = self._session.model.run(*[values[index] for index in self._main.inputs])
        except ArmnnError as error:
            raise RuntimeError(str(error)) from error
        values.update(zip(self._results, outputs))
        self._can_repeat = True

    def reset_all_variables(self) -> None:
        """Resets the state of recurrent layers. As in LiteRT, a model's resource variables keep their values."""
        if self._session and any(tensor.is_variable for graph in self._catalog.subgraphs for tensor in graph.tensors):
            self._session.reset_variables()

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        count = len(self._tensors(subgraph_index))
        if subgraph_index == 0 and self._session and self._allocated:
            inner = self._session.inner_shapes(self._input_shapes())
            self._shapes |= {(0, index): shape for index, shape in inner.items()}
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def num_subgraphs(self) -> int:
        return len(self._catalog.subgraphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        full = self._get_full_signature_list()
        return {key: {role: list(named) for role, named in roles.items()} for key, roles in full.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the model has just one signature."""
        keys = list(self._catalog.signatures)
        if signature_key is None and len(keys) != 1:
            raise ValueError(f"signature_key is None, and the model has {len(keys)} signatures: {keys}.")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    # LiteRT marks the next four as private, yet applications call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(sorted(each.inputs.items())), "outputs": dict(sorted(each.outputs.items()))}
            for key, each in self._catalog.signatures.items()
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        stored, shape = self._stored(subgraph_index, tensor_index), self._shape(subgraph_index, tensor_index)
        with raising(ValueError):
            sparsity = self._catalog.sparsity(subgraph_index, tensor_index)
            blocks = self._catalog.blocks(subgraph_index, tensor_index)
        scales, zero_points = np.array(stored.scales, np.float32), np.array(stored.zero_points, np.int32)
        legacy = (scales.item(), zero_points.item()) if scales.size == zero_points.size == 1 else (0.0, 0)
        block_size, scales, zero_points = blocks or (0, scales, zero_points)
        return {
            "name": stored.name,
            "index": int(tensor_index),
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(stored.shape_signature if -1 in stored.shape_signature else shape, np.int32),
            "dtype": _scalar_type(stored),
            "quantization": legacy,
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points,
                "quantized_dimension": stored.axis,
                "block_size": block_size,
            },
            "sparsity_parameters": sparsity,
        }

    def _get_ops_details(self) -> list[Details]:
        return [self._get_op_details(index) for index in range(len(self._main.operators))]

    def _get_op_details(self, op_index: int) -> Details:
        def types(indices: list[int]) -> list[type]:
            return [_scalar_type(self._main.tensors[index]) for index in indices if index != -1]

        if not 0 <= op_index < len(self._main.operators):
            raise ValueError(f"Invalid operator index {op_index}: there are {len(self._main.operators)} operators.")
        name, inputs, outputs = self._main.operators[op_index]
        return {
            "index": int(op_index),
            "op_name": name,
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array(outputs, np.int32),
            "operand_types": types(inputs),
            "result_types": types(outputs),
        }

    def _input_shapes(self) -> tuple[Shape, ...]:
        return tuple(self._shape(0, index) for index in self._main.inputs)

    def _session_for(self, shapes: tuple[Shape, ...]) -> Session:
        """Only a change of rank needs a new one."""
        if self._session is not None and self._session.takes(shapes):
            return self._session
        if isinstance(self._network, UnsupportedError):
            raise self._network
        for signature in self._network.signatures.values():
            allow_any_size(signature.network, [tensor.shape for tensor in signature.network.inputs])
        allow_any_size(self._network, shapes)
        self._session = Session(self._network, shapes, self._backends, self._options, self._delegate, self._package)
        overrides.active.watch(self._session.model, self._identity)
        return self._session

    def _require_runnable(self, signature_key: str) -> None:
        if isinstance(self._network, Network) and (refusal := self._network.signatures[signature_key].network.refusal):
            raise RuntimeError(refusal)

    def _refuse_setting(self, tensor_index: int, array: Array) -> NoReturn:
        _check_type(array, self._stored(0, tensor_index), tensor_index)
        if array.shape != self._shape(0, tensor_index):
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. Got {array.shape} but expected "
                f"{self._shape(0, tensor_index)} for input {tensor_index}."
            )
        if not self._allocated:
            raise ValueError("Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first")
        raise ValueError(f"Cannot set tensor {tensor_index}: it is not among the inputs, {self._main.inputs}.")

    def _resize(self, index: int, shape: Shape) -> None:
        if shape != self._shape(0, index):
            self._shapes[0, index] = shape
            self._allocated, self._can_repeat, self._values = False, False, {}

    def _tensors(self, subgraph: int) -> list[StoredTensor]:
        if not 0 <= subgraph < self.num_subgraphs():
            raise ValueError(f"subgraph_index {subgraph} is out of range: there are {self.num_subgraphs()} subgraphs.")
        return self._catalog.subgraphs[subgraph].tensors

    def _stored(self, subgraph: int, index: int) -> StoredTensor:
        tensors = self._tensors(subgraph)
        if not 0 <= index < len(tensors):
            raise ValueError(f"Invalid tensor index {index}: there are {len(tensors)} tensors.")
        return tensors[index]

    def _shape(self, subgraph: int, index: int) -> Shape:
        if subgraph == 0 and index in self._values:  # an output's shape may depend on the last run's data
            return self._values[index].shape
        return self._shapes.get((subgraph, index), self._stored(subgraph, index).shape)

    def _value(self, subgraph: int, index: int) -> Array:
        if subgraph == 0 and index in self._values:
            return self._values[index]
        self._stored(subgraph, index)
        with raising(ValueError):
            constant = self._catalog.constant(subgraph, index)
        if constant is not None:
            return constant
        if not self._allocated:
            raise ValueError("Tensor data is null. Run allocate_tensors() first")
        if subgraph == 0 and self._repeat_keeping(index):
            return self._values[index]
        raise ValueError(
            f"Tensor data is null: tensor {index} was not kept, and the last run cannot be repeated to get it. "
            f"Interpreter(..., preserve_tensors=[{index}]) keeps it if the first subgraph computes it, and "
            "experimental_preserve_all_tensors=True keeps all such tensors."
        )

    def _repeat_keeping(self, index: int) -> bool:
        """Makes an inner tensor an output, and runs again. A model with state would not give the same values."""
        if not self._can_repeat or self._session is None or self._session.has_state:
            return False
        assert isinstance(self._network, Network)
        if not expose_inner_tensors(self._network, self._main.tensors, [index]):
            return False
        inputs = {position: self._values[position] for position in self._main.inputs}
        self._session, self._allocated = None, False
        self.allocate_tensors()
        self._values |= inputs
        self.invoke()
        return True


class SignatureRunner:
    """Calls a signature with named arrays, resizing its inputs to theirs."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        signatures = interpreter._get_full_signature_list()
        if signature_key not in signatures:
            raise ValueError(f'Invalid signature_key provided: "{signature_key}". There are {list(signatures)}.')
        self._interpreter, self._key = interpreter, signature_key
        self._inputs, self._outputs = signatures[signature_key]["inputs"], signatures[signature_key]["outputs"]
        self._subgraph = interpreter._catalog.signatures[signature_key].subgraph

    def __call__(self, /, **named: Any) -> dict[str, Array]:
        if named.keys() != self._inputs.keys():
            raise ValueError(f"The signature takes the inputs {list(self._inputs)}, not {list(named)}.")
        self._interpreter._require_runnable(self._key)
        arrays = {name: _as_array(value) for name, value in named.items()}
        for name, index in self._inputs.items():
            _check_type(arrays[name], self._interpreter._stored(self._subgraph, index), index)
        return self._call_other(arrays) if self._subgraph else self._call_main(arrays)

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _call_main(self, arrays: dict[str, Array]) -> dict[str, Array]:
        interpreter = self._interpreter
        for name, index in self._inputs.items():
            interpreter._resize(index, arrays[name].shape)
        interpreter.allocate_tensors()
        for name, index in self._inputs.items():
            interpreter.set_tensor(index, arrays[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in self._outputs.items()}

    def _call_other(self, arrays: dict[str, Array]) -> dict[str, Array]:
        with raising(RuntimeError):
            results = self._interpreter.model.signatures[self._key](**arrays)
        for indices, values in ((self._inputs, arrays), (self._outputs, results)):
            self._interpreter._shapes |= {
                (self._subgraph, index): values[name].shape for name, index in indices.items()
            }
        return {name: _as_litert_gives(results[name]) for name in self._outputs}

    def _details(self, indices: dict[str, int]) -> dict[str, Details]:
        return {name: self._interpreter._get_tensor_details(index, self._subgraph) for name, index in indices.items()}


def _backends(delegates: Sequence[Delegate], resolver: OpResolverType) -> list[str]:
    """What a delegate declines runs where it would have without one."""
    builtin = [registry.REFERENCE] if resolver is OpResolverType.BUILTIN_REF else list(registry.DEFAULT)
    preferred = [backend for delegate in delegates for backend in delegate.backends]
    return preferred + (builtin if all(delegate.falls_back for delegate in delegates) else [])


def _scalar_type(stored: StoredTensor) -> type:
    if stored.dtype is None:
        return np.object_
    return np.bytes_ if stored.dtype == STRING else stored.dtype.type


def _blank(shape: Shape, stored: StoredTensor) -> Array:
    return np.full(shape, b"", STRING) if stored.dtype == STRING else np.zeros(shape, stored.dtype)


def _as_litert_gives(array: Array) -> Any:
    """A number with no axes is a numpy scalar."""
    return array if array.ndim or array.dtype == STRING else array[()]


def _as_array(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "OSU":
        return array
    with raising(ValueError):
        return as_strings(value, "A value that is not numbers")


def _check_type(array: Array, stored: StoredTensor, index: int) -> None:
    if stored.dtype is None or array.dtype != stored.dtype:
        wanted = "resource" if stored.dtype is None else type_name(stored.dtype)
        raise ValueError(
            f"Cannot set tensor: Got value of type {type_name(array.dtype).upper()} but expected type "
            f"{wanted.upper()} for input {index}, name: {stored.name}"
        )
