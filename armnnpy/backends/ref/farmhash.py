"""FarmHash's Fingerprint64, for many keys of one length at once. All arithmetic wraps at 64 bits."""

import numpy as np

from armnnpy.tensor import Array

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_CHUNK, _SEED = 64, 81


def fingerprints(keys: Array) -> Array:
    """The uint64 hash of each row of a uint8 matrix. A row has at least four bytes."""
    length = keys.shape[1]
    if length > _CHUNK:
        return _long(keys)
    factor = _K2 + 2 * length
    if length < 8:
        return _merge(length + (_word(keys, 0, 4) << 3), _word(keys, -4, 4), factor)
    if length <= 16:
        first, last = _word(keys, 0) + _K2, _word(keys, -8)
        return _merge(_rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor)
    a, b = _word(keys, 0) * (_K1 if length <= 32 else _K2), _word(keys, 8)
    c, d = _word(keys, -8) * factor, _word(keys, -16) * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _merge(y, a + _rotate(b + _K2, 18) + c, factor)
    if length <= 32:
        return z
    e, f = _word(keys, 16) * factor, _word(keys, 24)
    g, h = (y + _word(keys, -32)) * factor, (z + _word(keys, -24)) * factor
    return _merge(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


class _Mixer:
    """The seven words of state with which a long key is hashed, a chunk at a time."""

    def __init__(self, first_word: Array) -> None:
        zero = np.zeros_like(first_word)
        self.x, self.y = (zero + _SEED) * _K2 + first_word, (zero + _SEED) * _K1 + 113
        self.z = _fold(self.y * _K2 + 113) * _K2
        self.v0 = self.v1 = self.w0 = self.w1 = zero

    def absorb(self, chunk: Array, factor: Array | int, weight: int) -> None:
        words = np.ascontiguousarray(chunk).view("<u8").T
        x = (_rotate(self.x + self.y + self.v0 + words[1], 37) * factor) ^ (self.w1 * weight)
        y = _rotate(self.y + self.v1 + words[6], 42) * factor + self.v0 * weight + words[5]
        z = _rotate(self.z + self.w0, 33) * factor
        self.v0, self.v1 = _weak_hash(words[:4], self.v1 * factor, x + self.w0)
        self.w0, self.w1 = _weak_hash(words[4:], z + self.w1, y + words[2])
        self.x, self.y, self.z = z, y, x


def _long(keys: Array) -> Array:
    state, (chunks, left) = _Mixer(_word(keys, 0)), divmod(keys.shape[1] - 1, _CHUNK)
    for start in range(0, chunks * _CHUNK, _CHUNK):
        state.absorb(keys[:, start : start + _CHUNK], _K1, 1)
    factor = _K1 + ((state.z & 0xFF) << 1)
    state.v0 = state.v0 + state.w0 + left
    state.w0 = state.w0 + left + state.v0
    state.absorb(keys[:, -_CHUNK:], factor, 9)
    first = _merge(state.v0, state.w0, factor) + _fold(state.y) * _K0 + state.z
    return _merge(first, _merge(state.v1, state.w1, factor) + state.x, factor)


def _weak_hash(words: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Two words from four, and two seeds."""
    start = a + words[0]
    total = start + words[1] + words[2]
    return total + words[3], _rotate(b + start + words[3], 21) + _rotate(total, 44) + start


def _merge(u: Array, v: Array, factor: Array | int) -> Array:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor


def _fold(x: Array) -> Array:
    return x ^ (x >> 47)


def _rotate(x: Array, bits: int) -> Array:
    return x >> bits | x << (64 - bits)


def _word(keys: Array, start: int, size: int = 8) -> Array:
    """Each key's little-endian number at this offset. A negative one counts from the end."""
    return np.ascontiguousarray(keys[:, start:][:, :size]).view(f"<u{size}").ravel().astype(np.uint64)
