"""Layers that look values up by key, or turn their input into hashed features."""

import itertools
import sys
from collections.abc import Iterator

import numpy as np

from armnnpy.backends.ref.farmhash import fingerprints
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers.hashing import (
    SEED_BYTES,
    HashTableFindDescriptor,
    HashTableImportDescriptor,
    HashTableLookupDescriptor,
    HashTableSizeDescriptor,
    LshProjectionDescriptor,
    SkipGramDescriptor,
)
from armnnpy.tensor import STRING, Array
from armnnpy.utils.strings import BYTES_PER_STRING


class RefHashTableImportWorkload(RefWorkload[HashTableImportDescriptor]):
    def compute(self, keys: Array, values: Array) -> list[Array]:
        state, table = self.context.state, self.descriptor.table
        if not state[table.is_filled]:
            rising, firsts = np.unique(keys.ravel(), return_index=True)
            state.assign(table.keys, rising)
            state.assign(table.values, values.ravel()[firsts])
            state.assign(table.is_filled, np.array(True))
        return []


class RefHashTableFindWorkload(RefWorkload[HashTableFindDescriptor]):
    def compute(self, keys: Array, default: Array) -> Array:
        state, table = self.context.state, self.descriptor.table
        if not state[table.is_filled]:
            raise self.failure("nothing has filled its table")
        hits, places = _search(state[table.keys], keys.ravel())
        found = default.ravel()[:1].repeat(keys.size)
        found[hits] = state[table.values][places]
        return found


class RefHashTableSizeWorkload(RefWorkload[HashTableSizeDescriptor]):
    def compute(self) -> Array:
        return np.array([self.context.state[self.descriptor.table.keys].size])


class RefHashTableLookupWorkload(RefWorkload[HashTableLookupDescriptor]):
    def compute(self, ids: Array, keys: Array, values: Array) -> list[Array]:
        order = np.argsort(keys, kind="stable")
        hits, places = _search(keys[order], ids)
        rows = np.full(self.output.shape, b"" if self.output.is_string else 0, values.dtype)
        rows[hits] = values[order[places]]
        return [rows, hits]


class RefLshProjectionWorkload(RefWorkload[LshProjectionDescriptor]):
    def compute(self, seeds: Array, items: Array, weights: Array | None = None) -> Array:
        rows = self._string_rows(items, seeds.size) if items.dtype == STRING else _byte_rows(items)
        keys = np.empty((seeds.size, len(rows), SEED_BYTES + rows.shape[1]), np.uint8)
        keys[..., :SEED_BYTES], keys[..., SEED_BYTES:] = _byte_rows(seeds.ravel())[:, None], rows
        hashes = fingerprints(keys.reshape(-1, keys.shape[2])).view(np.int64).reshape(keys.shape[:2])
        terms = hashes.astype(np.float64) * (1 if weights is None else weights)
        signs = terms.cumsum(1)[:, -1] > 0  # summed in order, since rounding can decide a sign
        if not self.descriptor.is_sparse:
            return signs
        functions, bits = seeds.shape
        return (np.arange(functions) << bits) + signs.reshape(seeds.shape) @ (1 << np.arange(bits)[::-1])

    def _string_rows(self, items: Array, copies: int) -> Array:
        """LiteRT does not hash each string, but equal parts of the tensor as a file would store it."""
        offsets = np.cumsum([4 * (items.size + 2), *map(len, items.flat)])
        self.limits.check("tensor_bytes", int(offsets[-1]) * copies, self.layer)
        stored = b"".join([np.array([items.size, *offsets], "<i4").tobytes(), *items.flat])
        return np.frombuffer(stored, np.uint8, len(stored) - len(stored) % len(items)).reshape(len(items), -1)


class RefSkipGramWorkload(RefWorkload[SkipGramDescriptor]):
    def compute(self, text: Array) -> Array:
        words = text.flat[0].split()
        if len(words) < self.descriptor.size:
            return np.empty(0, STRING)
        self._check_bytes(words)
        return np.array([b" ".join(words[at] for at in gram) for gram in self._grams(len(words))], STRING)

    def _grams(self, count: int) -> Iterator[list[int]]:
        """The positions of each gram's words. The search is depth first, and a gram comes after its extensions."""
        size, includes_shorter = self.descriptor.size, self.descriptor.includes_shorter

        def extensions(gram: list[int]) -> Iterator[int]:
            end = count if includes_shorter else count - (size - len(gram) - 1)  # leaves room for the rest
            if not gram:
                return iter(range(end))
            return iter(range(gram[-1] + 1, end)[: self.descriptor.max_skip + 1] if len(gram) < size else ())

        gram: list[int] = []
        pending = [extensions(gram)]
        while pending:
            if (position := next(pending[-1], None)) is not None:
                gram.append(position)
                pending.append(extensions(gram))
                continue
            if len(gram) == size or (gram and includes_shorter):
                yield gram
            del pending[-1], gram[-1:]

    def _check_bytes(self, words: list[bytes]) -> None:
        """Checks the output's size without making it, since the number of grams can grow exponentially."""
        reach = self.descriptor.max_skip + 1
        # For each first word: how many grams of the current length there are, and their bytes together.
        counts, sizes = [1] * len(words), [BYTES_PER_STRING + len(word) for word in words]
        total = sum(sizes)
        for _ in range(1, self.descriptor.size):
            counts, tails = _following_sums(counts, reach), _following_sums(sizes, reach)
            sizes = [count * (len(word) + 1) + tail for word, count, tail in zip(words, counts, tails)]
            total = sum(sizes) + (total if self.descriptor.includes_shorter else 0)
        self.limits.check("tensor_bytes", min(total, sys.maxsize), self.layer)


def _search(rising: Array, wanted: Array) -> tuple[Array, Array]:
    """Whether each wanted key is present, and the places of those that are."""
    places = np.searchsorted(rising, wanted)
    hits = places < len(rising)
    hits[hits] = rising[places[hits]] == wanted[hits]
    return hits, places[hits]


def _byte_rows(x: Array) -> Array:
    return np.frombuffer(x.tobytes(), np.uint8).reshape(len(x), x.nbytes // len(x))


def _following_sums(values: list[int], reach: int) -> list[int]:
    """For each position but the last, the sum of the next `reach` values."""
    totals = list(itertools.accumulate(values))
    return [totals[min(at + reach, len(values) - 1)] - totals[at] for at in range(len(values) - 1)]
