"""Layers that draw random numbers. They make them from the generator's words as TensorFlow does."""

import secrets

import numpy as np

from armnnpy.backends.ref.bit_generators import PHILOX_WORDS, THREEFRY_WORDS, philox, threefry
from armnnpy.backends.ref.workload import FLOATS, RefWorkload
from armnnpy.backends.state import State
from armnnpy.layers.sampling import (
    BitAlgorithm,
    Distribution,
    Generator,
    MultinomialDescriptor,
    RandomBitsDescriptor,
    RandomDescriptor,
)
from armnnpy.tensor import Array
from armnnpy.utils.integers import align, ceil_div

_SMALLEST_RADIUS_SAMPLE = 1e-7  # keeps the logarithm of the Box-Muller transform finite
_BLOCKS_RESERVED_PER_CLASS_DRAWN = 512  # far more than it uses, but the next run starts after them


class RefRandomWorkload(RefWorkload[RandomDescriptor]):
    def compute(self) -> Array:
        blocks = ceil_div(self.output.size, PHILOX_WORDS)
        words = _draw(self.descriptor.generator, self.context.state, blocks, blocks)
        samples = (words % 2**23).astype(np.float32) / np.float32(2**23)
        if self.descriptor.distribution is Distribution.STANDARD_NORMAL:
            samples = _box_muller(samples[::2], samples[1::2])
        return samples[: self.output.size]


class RefMultinomialWorkload(RefWorkload[MultinomialDescriptor]):
    types = FLOATS

    def compute(self, logits: Array) -> Array:
        (rows, samples), count = self.output.shape, self.output.size
        reserved = rows * align(samples, PHILOX_WORDS) * _BLOCKS_RESERVED_PER_CLASS_DRAWN
        words = _draw(self.descriptor.generator, self.context.state, ceil_div(2 * count, PHILOX_WORDS), reserved)
        high, low = words[: 2 * count].reshape(-1, 2).T
        uniform = (high % 2**20) / 2**20 + low / 2**52
        finite = np.isfinite(logits)
        largest = np.max(logits, 1, keepdims=True, where=finite, initial=-np.inf)
        totals = np.where(finite, np.exp(logits.astype(np.float64) - largest), 0).cumsum(1)
        return _count_at_or_below(totals, uniform.reshape(rows, samples) * totals[:, -1:])


class RefRandomBitsWorkload(RefWorkload[RandomBitsDescriptor]):
    def compute(self, state: Array) -> list[Array]:
        key, start, *rest = state.tolist()
        count = self.outputs[1].nbytes // 4
        if self.descriptor.algorithm is BitAlgorithm.PHILOX:
            blocks = ceil_div(count, PHILOX_WORDS)
            words = philox(key, rest[0] if rest else key, start, blocks)
        else:
            blocks = ceil_div(count, THREEFRY_WORDS)
            words = threefry(key, start, blocks)
        return [np.array([key, (start + blocks) % 2**64, *rest], np.uint64), words[:count].view(self.outputs[1].dtype)]


def _draw(generator: Generator, state: State, blocks: int, advance: int) -> Array:
    """The words of the generator's next blocks. Its position then moves on by `advance`."""
    if not any(generator.seeds):  # no state, so that streams and forked processes differ too
        return philox(secrets.randbits(64), secrets.randbits(64), 0, blocks)
    start = state[generator.position].item()
    state.assign(generator.position, np.array((start + advance) % 2**64, np.uint64))
    return philox(*generator.seeds, start, blocks)


def _box_muller(first: Array, second: Array) -> Array:
    """Two normal samples for each pair of uniform ones."""
    radius = np.sqrt(-2 * np.log(np.maximum(first, _SMALLEST_RADIUS_SAMPLE)))
    angle = (2 * np.pi * second.astype(np.float64)).astype(np.float32)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).ravel()


def _count_at_or_below(rising: Array, values: Array) -> Array:
    """`searchsorted` from the right in each row: a binary search that decides one bit of all answers at a time."""
    length, counts = rising.shape[1], np.zeros(values.shape, np.int64)
    for bit in reversed(range(length.bit_length())):
        trial = np.minimum(counts + (1 << bit), length)
        counts = np.where(np.take_along_axis(rising, trial - 1, 1) <= values, trial, counts)
    return counts
