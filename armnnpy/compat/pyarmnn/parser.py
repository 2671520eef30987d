"""PyArmNN's parsers."""

import os
from dataclasses import dataclass
from typing import NoReturn

from armnnpy.compat.errors import raising
from armnnpy.compat.pyarmnn.builder import BoundNetwork
from armnnpy.compat.pyarmnn.network import INetwork
from armnnpy.compat.pyarmnn.tensors import BindingInfo, from_engine
from armnnpy.errors import unknown_name
from armnnpy.network import Network, Tensor
from armnnpy.optimizer.specialize import specialize
from armnnpy.options import Limits
from armnnpy.parsers import parse, parse_file
from armnnpy.runtime.storage.opening import is_package
from armnnpy.runtime.storage.package import Package

_IDS_PER_TENSOR = 256


@dataclass
class TfLiteParserOptions:
    """They change nothing: shapes are always inferred, and an unknown operator could not run in any case."""

    m_StandInLayerForUnsupported: bool = False
    m_InferAndValidate: bool = False
    m_AllowExpandedDims: bool = False


class ITfLiteParser:
    """As in Arm NN, a model is one subgraph to its users. Others run only when its layers call them."""

    def __init__(self, options: TfLiteParserOptions | None = None) -> None:
        self._network: Network | None = None

    def CreateNetworkFromBinaryFile(self, graphFile: str | os.PathLike[str]) -> INetwork:
        with raising(RuntimeError):
            package = Package.open(graphFile, Limits()) if is_package(graphFile) else None
            network = parse_file(package.file(), Limits()) if package else parse(graphFile)
            self._network = _with_inferred_shapes(network)
        result = INetwork()
        result._parsed = BoundNetwork(network, [*map(_id, network.inputs)], [*map(_id, network.outputs)], package)
        return result

    def GetSubgraphCount(self) -> int:
        return int(self._network is not None)

    def GetSubgraphInputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self._subgraph(subgraphId).inputs)

    def GetSubgraphOutputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self._subgraph(subgraphId).outputs)

    def GetNetworkInputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        tensor = _find(self._subgraph(subgraphId).inputs, "input", name)
        return _id(tensor), from_engine(tensor.info, is_constant=True)

    def GetNetworkOutputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        tensor = _find_output(self._subgraph(subgraphId).outputs, name)
        return _id(tensor), from_engine(tensor.info)

    def _subgraph(self, subgraph: int) -> Network:
        if self._network is None or subgraph != 0:
            raise RuntimeError(f"There is no subgraph {subgraph}. Call CreateNetworkFromBinaryFile, then ask for 0.")
        return self._network


class IOnnxParser:
    """A binding's id is the position of its input or output."""

    def __init__(self) -> None:
        self._network: Network | None = None

    def CreateNetworkFromBinaryFile(self, graphFile: str | os.PathLike[str]) -> INetwork:
        with raising(RuntimeError):
            network = parse(graphFile)
            self._network = _with_inferred_shapes(network)
        result = INetwork()
        result._parsed = BoundNetwork(network, [*range(len(network.inputs))], [*range(len(network.outputs))])
        return result

    def GetNetworkInputBindingInfo(self, name: str) -> BindingInfo:
        tensors = self._parsed().inputs
        tensor = _find(tensors, "input", name)
        return tensors.index(tensor), from_engine(tensor.info, is_constant=True)

    def GetNetworkOutputBindingInfo(self, name: str) -> BindingInfo:
        tensors = self._parsed().outputs
        tensor = _find_output(tensors, name)
        return tensors.index(tensor), from_engine(tensor.info)

    def _parsed(self) -> Network:
        if self._network is None:
            raise RuntimeError("There is no network yet. Call CreateNetworkFromBinaryFile first.")
        return self._network


def _with_inferred_shapes(network: Network) -> Network:
    """Files may leave an output's shape out, or state a stale one."""
    return specialize(network, [tensor.shape for tensor in network.inputs], Limits())


def _id(tensor: Tensor) -> int:
    if tensor.index is None:
        raise RuntimeError("ITfLiteParser reads only .tflite files. Use IOnnxParser.")
    return _IDS_PER_TENSOR * tensor.index


def _find(tensors: list[Tensor], role: str, name: str) -> Tensor:
    for tensor in tensors:
        if tensor.name == name:
            return tensor
    raise RuntimeError(str(unknown_name(role, name, [tensor.name for tensor in tensors])))


def _find_output(tensors: list[Tensor], name: str) -> Tensor:
    tensor = _find(tensors, "output", name)
    if not tensor.info.is_static:
        raise RuntimeError(f"The shape of {name!r} depends on the data. Run this model with armnnpy.load.")
    return tensor


def _absent(*_: object) -> NoReturn:
    raise RuntimeError("armnnpy reads only .tflite and .onnx files. Use ITfLiteParser or IOnnxParser.")


ICaffeParser = IDeserializer = ITfParser = _absent
