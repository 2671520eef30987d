"""Layers that draw random numbers."""

from dataclasses import dataclass
from enum import StrEnum, auto

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import IndexType, require_rank, require_valid_shape
from armnnpy.network import Variable
from armnnpy.tensor import TensorInfo

POSITION = TensorInfo((), "uint64")
"""The type of a generator's position."""


@dataclass(frozen=True)
class Generator:
    """TensorFlow's Philox sequence for a pair of seeds. `position` counts the blocks of four words drawn so far.

    Two seeds of zero ask for numbers that never repeat.
    """

    seeds: tuple[int, int]
    position: Variable

    def __str__(self) -> str:
        return f"seeds {self.seeds[0]},{self.seeds[1]}" if any(self.seeds) else "unseeded"


class Distribution(StrEnum):
    UNIFORM = auto()
    """From 0 up to but not including 1."""
    STANDARD_NORMAL = auto()


class BitAlgorithm(StrEnum):
    PHILOX = auto()
    THREEFRY = auto()


@frozen
class SamplingDescriptor(Descriptor):
    """A layer that goes on through its generator's sequence from run to run."""

    has_state = True

    generator: Generator


@frozen
class RandomDescriptor(SamplingDescriptor):
    """float32 samples of a distribution."""

    distribution: Distribution
    shape: tuple[int, ...] = ()

    def infer(self) -> TensorInfo:
        require_valid_shape(self.shape)
        return TensorInfo(self.shape, "float32")


@frozen
class MultinomialDescriptor(SamplingDescriptor):
    """Classes drawn from the softmax of each row. A class whose logit is not finite is never drawn."""

    samples: int = 1
    output_type: IndexType = IndexType.INT64

    def infer(self, logits: TensorInfo) -> TensorInfo:
        require_rank(logits, 2, "the logits")
        require(logits.shape[1], "it needs at least one class")
        require(self.samples >= 0, "the number of samples must not be negative")
        return TensorInfo((logits.shape[0], self.samples), self.output_type.value)


@frozen
class RandomBitsDescriptor(Descriptor):
    """StableHLO's generator, whose state is a tensor: a key, then a counter. It gives the next state, then the bits."""

    algorithm: BitAlgorithm
    shape: tuple[int, ...]
    dtype: str = "uint32"

    def infer(self, state: TensorInfo) -> list[TensorInfo]:
        sizes = (2, 3) if self.algorithm is BitAlgorithm.PHILOX else (2,)
        fits = state.dtype == "uint64" and state.rank == 1 and state.size in sizes
        require(fits, f"the state of {self.algorithm} is {' or '.join(map(str, sizes))} uint64 values")
        require(self.dtype in ("int32", "int64", "uint32", "uint64"), "it gives integers of 32 or 64 bits")
        require_valid_shape(self.shape)
        return [state, TensorInfo(self.shape, self.dtype)]
