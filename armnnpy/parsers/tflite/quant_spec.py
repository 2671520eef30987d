"""FULLY_CONNECTED's `quant_spec`, which names other arithmetic than the tensors' types imply.

The specs that LiteRT has multiply int2 weights by a float input that each run rounds to int4, in blocks.
"""

import math

import numpy as np
import tflite

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.layers.narrow_formats import BlockQuantizationDescriptor
from armnnpy.network import Tensor
from armnnpy.parsers.tflite.flex import read_map
from armnnpy.parsers.tflite.operator import Operator
from armnnpy.parsers.tflite.tensors import INT2
from armnnpy.tensor import TensorInfo

_QUANT_SPEC_FIELD = 14  # newer than the schema package
_WEIGHT_OFFSETS = {"int2_fp32_int4_e8m0_drq": 0.0, "cint2_fp32_int4_e8m0_drq": 0.5}
"""What each spec adds to a stored weight. The half centres the four values on zero."""
_BLOCK_SIZE = 32
_LARGEST_INT4 = 7


def apply_quant_spec(op: Operator, options: tflite.FullyConnectedOptions) -> None:
    """If the operator has a spec, replaces its input and weights by floats whose product is what the spec defines."""
    if not (stored := spec_bytes(options)):
        return
    op.subgraph.model.count_items(len(stored))
    spec = read_map(stored, "the quant_spec's bytes")
    name, dilation = spec.get("spec"), spec.get("act_dilation")
    if not isinstance(name, str) or name not in _WEIGHT_OFFSETS:
        raise UnsupportedError(
            f"{op.subgraph.model.file.name} has a FULLY_CONNECTED with the quant_spec {name!r}, which armnnpy does "
            f"not know. Quantize the model without a spec, or with one of {', '.join(_WEIGHT_OFFSETS)}."
        )
    if not isinstance(dilation, int | float) or not 0 <= dilation < math.inf:
        raise ParseError(f"the quant_spec {name} needs a finite act_dilation that is not negative")
    x, weights = op.input(0), _real_weights(op, name)
    rounded = Tensor(x.info, f"{x.name}:rounded")
    op.add_layer(BlockQuantizationDescriptor(_BLOCK_SIZE, _LARGEST_INT4 + dilation), [x], [rounded])
    op.inputs[:2] = rounded, weights


def spec_bytes(options: tflite.FullyConnectedOptions) -> bytes:
    table = options._tab
    if not (field := table.Offset(_QUANT_SPEC_FIELD)):
        return b""
    return np.frombuffer(table.Bytes, np.uint8, table.VectorLen(field), table.Vector(field)).tobytes()


def _real_weights(op: Operator, spec: str) -> Tensor:
    weights = op.input(1)
    quantization, is_int2 = weights.info.quantization, op.subgraph.table.Tensors(weights.index).Type() == INT2
    if weights.data is None or not is_int2 or quantization is None or np.any(quantization.zero_point):
        raise ParseError(f"the quant_spec {spec} needs constant int2 weights with scales and no zero point")
    if weights.info.rank != 2 or weights.shape[1] % _BLOCK_SIZE:
        raise ParseError(f"the quant_spec {spec} needs rows of weights that split into blocks of {_BLOCK_SIZE}")
    op.subgraph.model.spend(4 * weights.info.size)
    values = weights.data + np.float32(_WEIGHT_OFFSETS[spec])
    with np.errstate(over="ignore"):
        values *= quantization.arrays(2)[0].astype(np.float32)
    return Tensor(TensorInfo(weights.shape), weights.name, values, weights.index)
