"""Saying why a model or one of its signatures cannot run, and how to export it again."""

from collections.abc import Collection
from typing import Any

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.network import Network, Tensor
from armnnpy.parsers.tflite.tensors import OpenModel, read_tensor, text, vector
from armnnpy.tensor import TensorInfo

_COMPILED = {
    "edgetpu-custom-op": "It was compiled for the Edge TPU. Use the .tflite file from before edgetpu_compiler ran.",
    "ethos-u": "It was compiled for the Ethos-U. Use the .tflite file from before Vela ran.",
}


def unsupported_operators(file: str, builtin: Collection[str], custom: Collection[str]) -> UnsupportedError:
    names = ", ".join(map(repr, sorted({*builtin, *custom})))
    flex = {name for name in custom if name.startswith("Flex")}
    remedies = [remedy for name, remedy in _COMPILED.items() if name in custom]
    if flex:
        remedies.append(
            "Flex operators need TensorFlow itself. Export it again with only tf.lite.OpsSet.TFLITE_BUILTINS in "
            "converter.target_spec.supported_ops, without SELECT_TF_OPS."
        )
    if set(custom) - flex - _COMPILED.keys():
        remedies.append("A custom operator can be written in Python: see armnnpy.register_operator.")
    if builtin:
        remedies.append("Export it without them; `armnnpy operators` lists the supported ones.")
    return UnsupportedError(f"{file} uses operators that armnnpy does not have: {names}. {' '.join(remedies)}")


def stand_in(model: OpenModel, graph: Any, reason: UnsupportedError) -> Network:
    """A network with the inputs and outputs of a subgraph that cannot run. Planning it raises the reason."""
    network = Network(text(graph.Name()))
    network.refusal = str(reason)
    network.inputs = [_declared(model, graph, index) for index in vector(graph, "Inputs")]
    network.outputs = [_declared(model, graph, index) for index in vector(graph, "Outputs")]
    for tensor in network.inputs:
        tensor.info = TensorInfo(map(abs, tensor.shape), tensor.dtype, tensor.info.quantization)
        network.dynamic_axes[tensor] = tuple(range(tensor.info.rank))  # so that no size hides the reason
    return network


def _declared(model: OpenModel, graph: Any, index: int) -> Tensor:
    if not 0 <= index < graph.TensorsLength():
        raise ParseError(f"tensor {index} is used, but there are {graph.TensorsLength()}")
    table = graph.Tensors(index)
    try:
        return read_tensor(model, table, index)
    except UnsupportedError:  # such as a TensorFlow list, which is shown like a variable's handle
        return Tensor(TensorInfo((), "int32"), text(table.Name()), None, index)
