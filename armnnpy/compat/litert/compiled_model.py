"""LiteRT's `compiled_model` module."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from armnnpy.compat.errors import raising
from armnnpy.compat.litert.compiled_options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    HardwareAccelerator,
    Options,
)
from armnnpy.compat.litert.delegate import Delegate
from armnnpy.compat.litert.interpreter import Interpreter, OpResolverType
from armnnpy.compat.litert.tensor_buffer import TensorBuffer
from armnnpy.errors import ArmnnError, ArmnnWarning
from armnnpy.parsers.tflite.catalog import StoredSignature
from armnnpy.runtime import Model
from armnnpy.tensor import Shape

__all__ = [
    *("CompiledModel", "CpuKernelMode", "CpuOptions", "Environment", "EnvironmentOptions"),
    *("GpuOptions", "HardwareAccelerator", "Options", "TensorBuffer"),
]

_PLACEHOLDER = "<placeholder signature>"
"""LiteRT's key for the first subgraph of a file that has no signatures."""
_HOST_MEMORY = 1


class _Signature:
    """One signature's tensors, and the shapes that its inputs have now."""

    def __init__(self, interpreter: Interpreter, key: str, stored: StoredSignature) -> None:
        graph = interpreter._catalog.subgraphs[stored.subgraph]
        inputs, outputs = _in_order(stored.inputs, graph.inputs), _in_order(stored.outputs, graph.outputs)
        stored = stored._replace(inputs=inputs, outputs=outputs)
        self.key, self.stored, self._interpreter, self._graph = key, stored, interpreter, graph
        self.shapes = {name: self._graph.tensors[index].shape for name, index in stored.inputs.items()}
        self._dtypes = {name: np.dtype(self._graph.tensors[index].dtype) for name, index in stored.inputs.items()}

    def input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._details(index, self.shapes[name]) for name, index in self.stored.inputs.items()}

    def output_details(self) -> dict[str, dict[str, Any]]:
        with raising(RuntimeError):
            session = self._interpreter._session_for(self._interpreter._input_shapes())
            inferred = session.output_shapes(self.key if self.stored.subgraph else None, self._shapes_by_index())
        return {
            name: self._details(index, inferred.get(index, self._graph.tensors[index].shape))
            for name, index in self.stored.outputs.items()
        }

    def resize(self, name: str, shape: Shape, strict: bool) -> None:
        pattern = self._graph.tensors[self.stored.inputs[name]].shape_signature
        if min(shape, default=1) < 1:
            raise RuntimeError(f"Cannot resize {name!r} to {shape}: every size must be positive.")
        if strict and (len(shape) != len(pattern) or any(old not in (-1, new) for old, new in zip(pattern, shape))):
            raise RuntimeError(f"Cannot resize {name!r} from {pattern} to {shape} without strict=False.")
        self.shapes[name] = shape
        if self.stored.subgraph == 0:
            self._interpreter._resize(self.stored.inputs[name], shape)

    def run(self, inputs: Mapping[str, TensorBuffer], outputs: Mapping[str, TensorBuffer]) -> None:
        if inputs.keys() != self.shapes.keys() or outputs.keys() != self.stored.outputs.keys():
            raise RuntimeError(f"{self.key} takes the inputs {[*self.shapes]} and outputs {[*self.stored.outputs]}.")
        arrays = {name: buffer._view(self.shapes[name], self._dtypes[name]) for name, buffer in inputs.items()}
        model = self._interpreter.model
        try:
            if self.stored.subgraph:
                results = model.signatures[self.key](**arrays)
            else:
                by_index = {self.stored.inputs[name]: array for name, array in arrays.items()}
                found = dict(zip(self._graph.outputs, model.run(*[by_index[index] for index in self._graph.inputs])))
                results = {name: found[index] for name, index in self.stored.outputs.items()}
        except ArmnnError as error:
            raise RuntimeError(str(error)) from error
        for name, buffer in outputs.items():
            buffer._view(results[name].shape, results[name].dtype)[...] = results[name]

    def _shapes_by_index(self) -> dict[int, Shape]:
        return {index: self.shapes[name] for name, index in self.stored.inputs.items()}

    def _details(self, index: int, shape: Shape) -> dict[str, Any]:
        stored = self._graph.tensors[index]
        return {"name": stored.name, "index": index, "dtype": np.dtype(stored.dtype).name, "shape": list(shape)}


class CompiledModel:
    """Runs a .tflite file on tensor buffers. `from_file` and `from_buffer` make one."""

    def __init__(self, interpreter: Interpreter, environment: Environment) -> None:
        self.environment, self._interpreter = environment, interpreter
        main = interpreter._main
        named = [{main.tensors[index].name: index for index in role} for role in (main.inputs, main.outputs)]
        stored = interpreter._catalog.signatures or {_PLACEHOLDER: StoredSignature(0, *named)}
        self._signatures = [_Signature(interpreter, key, each) for key, each in stored.items()]
        interpreter.allocate_tensors()

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> Self:
        return cls(_interpreter(hardware_accel, options, model_path=model_path), environment or Environment())

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> Self:
        return cls(_interpreter(hardware_accel, options, model_content=model_data), environment or Environment())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.model.close()

    @property
    def model(self) -> Model:
        """The armnnpy model underneath. LiteRT has no such thing."""
        return self._interpreter.model

    def is_fully_accelerated(self) -> bool:
        """Whether every layer runs on GpuAcc."""
        return all(record.backend == "GpuAcc" for record in self.model.placement)

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """An empty key is the first signature's, and an unknown one gives -1."""
        return next((number for number, each in enumerate(self._signatures) if key in ("", each.key)), -1)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {s.key: {"inputs": [*s.stored.inputs], "outputs": [*s.stored.outputs]} for s in self._signatures}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self._numbered(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        return self._named(signature_key).input_details()

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        return self._named(signature_key).output_details()

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_item(self.create_input_buffers(signature_index), input_index, "input"))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_item(self.create_output_buffers(signature_index), output_index, "output"))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return list(map(_buffer, self._numbered(signature_index).input_details().values()))

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return list(map(_buffer, self._numbered(signature_index).output_details().values()))

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return _buffer(_entry(self.get_input_tensor_details(signature_key), input_name, "input"))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return _buffer(_entry(self.get_output_tensor_details(signature_key), output_name, "output"))

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        signature = self._numbered(signature_index)
        signature.resize(_item(list(signature.shapes), input_index, "input"), tuple(map(int, dims)), strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        if input_name not in self.get_signature_list().get(signature_key, {}).get("inputs", ()):
            raise ValueError(f"No signature {signature_key!r} has an input {input_name!r}. See get_signature_list().")
        self._named(signature_key).resize(input_name, tuple(map(int, dims)), strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        self._named(signature_key).run(input_map, output_map)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        signature = self._numbered(signature_index)
        _, inputs, outputs = signature.stored
        if (len(input_buffers), len(output_buffers)) != (len(inputs), len(outputs)):
            raise RuntimeError(f"{signature.key} takes {len(inputs)} input buffers and {len(outputs)} output buffers.")
        signature.run(dict(zip(inputs, input_buffers)), dict(zip(outputs, output_buffers)))

    def _numbered(self, index: int) -> _Signature:
        return _item(self._signatures, index, "signature")

    def _named(self, key: str) -> _Signature:
        by_key = {each.key: each for each in self._signatures}
        return _entry(by_key, key or self._signatures[0].key, "signature")


def _interpreter(accelerators: HardwareAccelerator | None, options: Options | None, **source: Any) -> Interpreter:
    if accelerators is not None and options is not None:
        raise ValueError("Give `hardware_accel` or `options`, but not both.")
    options = options or Options(accelerators or HardwareAccelerator.CPU)
    if options.hardware_accelerators & HardwareAccelerator.NPU:
        warnings.warn("armnnpy drives no NPU, so that choice is skipped.", ArmnnWarning, stacklevel=3)
    has_gpu, cpu = options.hardware_accelerators & HardwareAccelerator.GPU, options.cpu_options or CpuOptions()
    is_reference = cpu.kernel_mode == CpuKernelMode.REFERENCE
    try:
        return Interpreter(
            experimental_delegates=[Delegate("armnn", {"backends": "GpuAcc"})] if has_gpu else [],
            num_threads=max(cpu.num_threads, 1),
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF if is_reference else OpResolverType.AUTO,
            **source,
        )
    except ValueError as error:
        raise RuntimeError(str(error)) from error


def _in_order(named: dict[str, int], indices: list[int]) -> dict[str, int]:
    """Buffers are listed in the subgraph's order, not the signature's."""
    return {name: index for index in dict.fromkeys(indices) for name, own in named.items() if own == index}


def _buffer(details: Mapping[str, Any]) -> TensorBuffer:
    if np.dtype(details["dtype"]).hasobject:
        raise RuntimeError(f"{details['name']!r} is not numbers, so no tensor buffer holds it. Use Interpreter.")
    return TensorBuffer(np.zeros(details["shape"], details["dtype"]))


def _requirements(buffer: TensorBuffer) -> dict[str, Any]:
    return {"buffer_size": buffer._memory().nbytes, "supported_types": [_HOST_MEMORY]}


def _item(items: Sequence[Any], index: int, kind: str) -> Any:
    return _entry(dict(enumerate(items)), index, kind)


def _entry(entries: Mapping[Any, Any], key: object, kind: str) -> Any:
    if key not in entries:
        raise RuntimeError(f"There is no {kind} {key!r}. There are {list(entries)}.")
    return entries[key]
