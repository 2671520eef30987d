"""Operators that look values up by key, or turn their input into hashed features."""

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers.hashing import (
    HashTable,
    HashTableFindDescriptor,
    HashTableImportDescriptor,
    HashTableLookupDescriptor,
    HashTableSizeDescriptor,
    LshProjectionDescriptor,
    SkipGramDescriptor,
)
from armnnpy.parsers.tflite.operator import Operator, operator, plain
from armnnpy.parsers.tflite.variables import Variables
from armnnpy.tensor import STRING, UNKNOWN, TensorInfo

_TYPES = {tflite.TensorType.STRING: "string", tflite.TensorType.INT64: "int64"}
_TABLE = "hash table"
"""A table's handle has the key `(_TABLE, id, key type, value type)`."""


def _table(variables: Variables, key: tuple[str, ...]) -> HashTable:
    _, _, key_type, value_type = key
    return HashTable(
        variables.get((*key, "keys"), TensorInfo((UNKNOWN,), key_type)),
        variables.get((*key, "values"), TensorInfo((UNKNOWN,), value_type)),
        variables.get((*key, "is filled"), TensorInfo((), "bool")),
    )


def _table_of(op: Operator) -> HashTable:
    key = op.subgraph.handles.get(op.input(0), ())
    if len(key) != 4 or key[0] != _TABLE:
        raise ParseError("its first input is not a hash table, or which one it is depends on the model's inputs")
    return _table(op.subgraph.model.variables, key)


# Examples for the operator table.
_LABELS = _table(Variables(), (_TABLE, "0", "int64", "string"))
_IDS, _TEXT = TensorInfo((4,), "int32"), TensorInfo((4,), STRING)
_ENTRIES = TensorInfo((4,), "int64"), _TEXT

plain("HASHTABLE_LOOKUP", HashTableLookupDescriptor(), _IDS, _IDS, (4,))


@operator("HASHTABLE", HashTableImportDescriptor(_LABELS), *_ENTRIES)
def _handle(op: Operator) -> None:
    options = op.options(tflite.HashtableOptions)
    if options.KeyDtype() not in _TYPES or options.ValueDtype() not in _TYPES:
        raise ParseError("its keys and values must be strings or int64")
    op.emit_handle((_TABLE, str(options.TableId()), _TYPES[options.KeyDtype()], _TYPES[options.ValueDtype()]))


@operator("HASHTABLE_IMPORT", HashTableImportDescriptor(_LABELS), *_ENTRIES)
def _import(op: Operator) -> None:
    op.emit(HashTableImportDescriptor(_table_of(op)), [1, 2])


@operator("HASHTABLE_FIND", HashTableFindDescriptor(_LABELS), *_ENTRIES)
def _find(op: Operator) -> None:
    op.emit(HashTableFindDescriptor(_table_of(op)), [1, 2])


@operator("HASHTABLE_SIZE", HashTableImportDescriptor(_LABELS), *_ENTRIES)
def _size(op: Operator) -> None:
    op.emit(HashTableSizeDescriptor(_table_of(op)), [])


@operator("LSH_PROJECTION", LshProjectionDescriptor(is_sparse=True), TensorInfo((4, 2)), (6,))
def _lsh_projection(op: Operator) -> None:
    kind = op.options(tflite.LSHProjectionOptions).Type()
    if kind not in (tflite.LSHProjectionType.SPARSE, tflite.LSHProjectionType.DENSE):
        raise ParseError(f"projection type {kind} is neither sparse nor dense")
    op.emit(LshProjectionDescriptor(is_sparse=kind == tflite.LSHProjectionType.SPARSE))


@operator("SKIP_GRAM", SkipGramDescriptor(2), _TEXT)
def _skip_gram(op: Operator) -> None:
    options = op.options(tflite.SkipGramOptions)
    op.emit(SkipGramDescriptor(options.NgramSize(), options.MaxSkipSize(), options.IncludeAllNgrams()))
