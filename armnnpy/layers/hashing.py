"""Layers that look values up by key, or turn their input into hashed features."""

from collections.abc import Sequence
from dataclasses import dataclass

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import require_indices, require_rank, require_same_type
from armnnpy.network import Variable
from armnnpy.tensor import STRING, UNKNOWN, TensorInfo, type_name

SEED_BYTES = 4
"""The size of an LSH seed, a float32, which is hashed together with each item."""


@dataclass(frozen=True)
class HashTable:
    """A map that a model fills once. It is kept in variables, with its keys in rising order."""

    keys: Variable
    values: Variable
    is_filled: Variable

    def __str__(self) -> str:
        return f"{type_name(self.keys.info.dtype)} to {type_name(self.values.info.dtype)}"


@frozen
class HashTableDescriptor(Descriptor):
    """A layer that uses a hash table."""

    has_state = True
    takes_strings = True

    table: HashTable

    def require_entries(self, keys: TensorInfo, values: TensorInfo) -> None:
        fits = keys.dtype == self.table.keys.info.dtype and values.dtype == self.table.values.info.dtype
        require(fits, f"its table maps {self.table}, not {type_name(keys.dtype)} to {type_name(values.dtype)}")


@frozen
class HashTableImportDescriptor(HashTableDescriptor):
    """Fills the table, unless it is filled already. Of equal keys, the first counts."""

    def infer(self, keys: TensorInfo, values: TensorInfo) -> list[TensorInfo]:
        self.require_entries(keys, values)
        require(keys.shape == values.shape, "it needs one value for each key")
        return []


@frozen
class HashTableFindDescriptor(HashTableDescriptor):
    """The table's value for each key, or the first element of `default` where it has none."""

    def infer(self, keys: TensorInfo, default: TensorInfo) -> TensorInfo:
        self.require_entries(keys, default)
        require(default.size, "it needs a default value")
        return default.with_shape(keys.shape)


@frozen
class HashTableSizeDescriptor(HashTableDescriptor):
    """How many keys the table has."""

    def infer(self) -> TensorInfo:
        return TensorInfo((1,), "int64")


@frozen
class HashTableLookupDescriptor(Descriptor):
    """The row of `values` at each id's place among `keys`, or zeros or an empty string. Then 1 for each hit."""

    takes_strings = True

    def infer(self, ids: TensorInfo, keys: TensorInfo, values: TensorInfo) -> list[TensorInfo]:
        require_same_type(ids, keys)
        require_indices(ids)
        require_rank(ids, 1, "the ids")
        require_rank(keys, 1, "the keys")
        require(values.shape[:1] == keys.shape, "it needs one row of values for each key")
        return [values.with_shape((ids.size, *values.shape[1:])), TensorInfo(ids.shape, "uint8")]


@frozen
class LshProjectionDescriptor(Descriptor):
    """Locality-sensitive hashing: for each seed, whether the weighted sum of the items' hashes is positive.

    The items run along the input's first axis. With `is_sparse`, each row of seeds gives one number: the row's
    index, followed by its bits. Otherwise each bit is an element.
    """

    takes_strings = True

    is_sparse: bool

    def infer(self, seeds: TensorInfo, items: TensorInfo, weights: TensorInfo | None = None) -> TensorInfo:
        require(seeds.rank == 2 and seeds.dtype == "float32", "the seeds must be a float32 matrix")
        functions, bits = seeds.shape
        require(functions >= 1 and 1 <= bits <= 32, "it needs at least one hash function, of 1 to 32 bits")
        require(items.rank and items.shape[0], "it needs at least one item")
        if weights is not None:
            require(weights.shape == items.shape[:1] and weights.dtype == "float32", "each item needs a float32 weight")
        require(not self.is_sparse or functions << bits <= 2**32, "its results do not fit 32 bits")
        return TensorInfo((functions if self.is_sparse else seeds.size,), "int32")

    def intermediates(self, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
        seeds, items = inputs[:2]
        count = items.shape[0]
        return [TensorInfo((seeds.size, count, SEED_BYTES + items.nbytes // count), "uint8")]


@frozen
class SkipGramDescriptor(Descriptor):
    """Every run of `size` words of the first string, where up to `max_skip` words may be left out between two.

    With `includes_shorter`, each shorter run follows those that extend it. Too short a text gives none.
    """

    takes_strings = True

    size: int
    max_skip: int = 0
    includes_shorter: bool = False

    def infer(self, text: TensorInfo) -> TensorInfo:
        require(text.is_string and text.size, "it takes a string")
        require(self.size >= 1 and self.max_skip >= 0, "the size must be positive, and the skip not negative")
        return TensorInfo((UNKNOWN,), STRING)
