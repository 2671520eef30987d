"""ONNX Runtime behind the `run` of a Model. Only worker processes import this."""

import os
from collections.abc import Sequence

import onnx
import onnxruntime

from armnnpy.parsers import ModelSource
from armnnpy.tensor import Array


class OnnxRuntime:
    def __init__(self, source: ModelSource, threads: int, optimizes: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        if not optimizes:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        model = source if isinstance(source, str | os.PathLike) else bytes(source)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def run(self, *arrays: Array) -> list[Array]:
        return self._session.run(None, dict(zip(self._names, arrays)))


class OnnxRuntimeTensors:
    """Runs the model as it is written, and reads the tensors that its nodes name."""

    def __init__(self, source: ModelSource, arrays: Sequence[Array]) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self._model = onnx.load(source, "protobuf") if is_path else onnx.load_from_string(bytes(source))  # type: ignore[arg-type]
        self._arrays = arrays

    def read(self, names: Sequence[str | None]) -> list[Array | None]:
        graph = self._model.graph
        computed = {name for node in graph.node for name in node.output} - {each.name for each in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed.intersection(names))
        arrays = OnnxRuntime(self._model.SerializeToString(), 1, optimizes=False).run(*self._arrays)
        by_name: dict[str | None, Array] = {each.name: array for each, array in zip(graph.output, arrays)}
        return [by_name.get(name) for name in names]
