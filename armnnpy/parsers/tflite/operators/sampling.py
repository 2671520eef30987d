"""Operators that draw random numbers."""

import ctypes

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers.common import IndexType
from armnnpy.layers.sampling import (
    POSITION,
    BitAlgorithm,
    Distribution,
    Generator,
    MultinomialDescriptor,
    RandomBitsDescriptor,
    RandomDescriptor,
)
from armnnpy.network import Variable
from armnnpy.parsers.tflite.operator import Operator, operator
from armnnpy.tensor import TensorInfo

_EXAMPLE = Generator((1, 2), Variable("example", POSITION))
_ALGORITHMS = {
    tflite.RngAlgorithm.DEFAULT: BitAlgorithm.PHILOX,
    tflite.RngAlgorithm.PHILOX: BitAlgorithm.PHILOX,
    tflite.RngAlgorithm.THREEFRY: BitAlgorithm.THREEFRY,
}


@operator("RANDOM_UNIFORM", RandomDescriptor(_EXAMPLE, Distribution.UNIFORM))
def _uniform(op: Operator) -> None:
    op.emit(RandomDescriptor(_generator(op), Distribution.UNIFORM), shape=0)


@operator("RANDOM_STANDARD_NORMAL", RandomDescriptor(_EXAMPLE, Distribution.STANDARD_NORMAL))
def _standard_normal(op: Operator) -> None:
    op.emit(RandomDescriptor(_generator(op), Distribution.STANDARD_NORMAL), shape=0)


@operator("MULTINOMIAL", MultinomialDescriptor(_EXAMPLE), (2, 8))
def _multinomial(op: Operator) -> None:
    op.emit(MultinomialDescriptor(_generator(op), output_type=IndexType(op.outputs[0].dtype.name)), samples=1)


@operator("STABLEHLO_RNG_BIT_GENERATOR", RandomBitsDescriptor(BitAlgorithm.PHILOX, (8,)), TensorInfo((2,), "uint64"))
def _bits(op: Operator) -> None:
    code, bits = op.options(tflite.StablehloRngBitGeneratorOptions).Algorithm(), op.outputs[1]
    if code not in _ALGORITHMS:
        raise ParseError(f"algorithm {code} is neither Philox nor Threefry")
    op.emit(RandomBitsDescriptor(_ALGORITHMS[code], bits.shape, bits.dtype.name))


def _generator(op: Operator) -> Generator:
    """Each operator has its own. LiteRT keeps only the low 32 bits of a seed, as a signed number."""
    options = op.options(tflite.RandomOptions)
    seeds = ctypes.c_int32(options.Seed()).value, ctypes.c_int32(options.Seed2()).value
    key = "generator", str(op.subgraph.index), str(op.position), "position"
    return Generator(seeds, op.subgraph.model.variables.get(key, POSITION))
