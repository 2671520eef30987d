"""The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).

Each gives a block of uint32 words for each of `count` counters from `start`, as a flat array.
"""

import numpy as np

from armnnpy.tensor import Array

_WORD = 2**32 - 1
_PHILOX_MULTIPLIERS, _PHILOX_KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
_THREEFRY_ROTATIONS, _THREEFRY_PARITY = ((13, 15, 26, 6), (17, 29, 16, 24)), 0x1BD11BDA

PHILOX_WORDS, THREEFRY_WORDS = 4, 2


def philox(key: int, stream: int, start: int, count: int) -> Array:
    """Philox 4x32 with 10 rounds. `stream` is the upper half of the 128-bit counter."""
    a, b = _halves(_counters(start, count))
    c, d = _halves(np.full(count, stream % 2**64, np.uint64))
    for round_ in range(10):
        keys = [(half + round_ * step) & _WORD for half, step in zip((key, key >> 32), _PHILOX_KEY_STEPS)]
        products = (x.astype(np.uint64) * np.uint64(m) for x, m in zip((a, c), _PHILOX_MULTIPLIERS))
        (low_a, high_a), (low_c, high_c) = map(_halves, products)
        a, b, c, d = high_c ^ b ^ keys[0], low_c, high_a ^ d ^ keys[1], low_a
    return np.stack([a, b, c, d], 1).ravel()


def threefry(key: int, start: int, count: int) -> Array:
    """Threefry 2x32 with 20 rounds."""
    keys = [key & _WORD, key >> 32]
    keys.append(keys[0] ^ keys[1] ^ _THREEFRY_PARITY)
    a, b = _halves(_counters(start, count))
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for bits in _THREEFRY_ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = (b << bits | b >> (32 - bits)) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return np.stack([a, b], 1).ravel()


def _counters(start: int, count: int) -> Array:
    return np.arange(count, dtype=np.uint64) + np.uint64(start)


def _halves(x: Array) -> tuple[Array, Array]:
    return x.astype(np.uint32), (x >> 32).astype(np.uint32)
