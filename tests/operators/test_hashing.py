"""Hash tables, locality-sensitive hashing and skip-grams."""

import pickle

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import TensorType
from harness import ModelWriter, assert_same, random_array, single_operator

import armnnpy

WORDS = np.array([b"teal", b"", b"blue\0", b"blue", "grün".encode(), b"teal"], object)
IDS = np.int64([4, -(2**40), 0, 2, 3, 4])


def hash_table(graph, keys, values):
    kinds = [TensorType.STRING if each.dtype == object else TensorType.INT64 for each in (keys, values)]
    handle = graph.tensor((1,), type=TensorType.RESOURCE)
    return graph.op("HASHTABLE", [], handle, "HashtableOptions", tableId=3, keyDtype=kinds[0], valueDtype=kinds[1])


def with_table(rng, keys, values):
    """A writer whose initializer fills a table, and that table's handle."""
    w = ModelWriter(rng)
    setup = w.subgraph()
    setup.op("HASHTABLE_IMPORT", [hash_table(setup, keys, values), setup.constant(keys), setup.constant(values)], [])
    w.op("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=setup.index)
    return w, hash_table(w, keys, values)


def find(w, table, keys, default):
    inputs = [table, keys, w.constant(default)]
    return w.op("HASHTABLE_FIND", inputs, w.tensor(w.shape(keys), default.dtype))


@pytest.mark.parametrize(
    ("keys", "values", "absent"),
    [(WORDS, np.arange(6), np.array([b"a", b"zz"], object)), (IDS, WORDS[[0, 1, 2, 3, 4, 3]], np.int64([1, 9]))],
)
def test_find_and_size(check, rng, keys, values, absent):
    w, table = with_table(rng, keys, values)
    found = find(w, table, w.input((2, 4), keys.dtype), values[2:3])
    model = w.finish(found, w.op("HASHTABLE_SIZE", [table], w.tensor((1,), "int64")))
    check(model, *([rng.permutation(np.concatenate([keys, absent])).reshape(2, 4)] for _ in range(2)))


def test_a_vocabulary_survives_reset_streams_and_pickles_and_its_layers_are_accelerated(check, rng):
    w, table = with_table(rng, WORDS, np.arange(6))
    ids = find(w, table, w.input((3,), object), np.int64([5]))
    rows = w.op("GATHER", [w.constant(rng.normal(size=(6, 4)), "float32"), ids], w.tensor((3, 4)), "GatherOptions")
    content = w.finish(w.op("FULLY_CONNECTED", [rows, *w.parameters(rows, (2, 4))], w.tensor((3, 2))))
    expected, model = check(content, [WORDS[2:5]]), armnnpy.load(content)
    assert [record.type for record in model.placement if record.backend == "CpuRef"] == ["HashTableFind"]
    model.run(WORDS[:3])
    model.reset()
    for each in (model, model.stream(), pickle.loads(pickle.dumps(model))):
        assert_same(each.run(WORDS[2:5]), expected)


def test_only_the_first_import_counts(check, rng):
    w = ModelWriter(rng)
    table, keys = hash_table(w, WORDS, IDS), w.input((2,), object)
    w.op("HASHTABLE_IMPORT", [table, keys, w.constant([7, 8], "int64")], [])
    content = w.finish(find(w, table, keys, np.int64([-1])))
    assert check(content, [WORDS[:2]], [WORDS[1:3]])[0].tolist() == [8, -1]
    model = armnnpy.load(content, ["CpuRef"])
    model.run(WORDS[:2])
    model.reset()
    assert model.run(WORDS[1:3])[0].tolist() == [7, 8]


def test_misused_tables_are_refused(rng):
    w = ModelWriter(rng)
    empty = w.finish(find(w, hash_table(w, IDS, WORDS), w.input((1,), "int64"), WORDS[:1]))
    with pytest.raises(armnnpy.ExecutionError, match="nothing has filled"):
        armnnpy.load(empty, ["CpuRef"]).run([1])
    w, table = with_table(rng, WORDS, IDS)
    with pytest.raises(armnnpy.LayerValidationError, match="maps string to int64, not int64 to int64"):
        armnnpy.load(w.finish(find(w, table, w.input((1,), "int64"), IDS[:1])), ["CpuRef"])
    w = ModelWriter(rng)
    with pytest.raises(armnnpy.ParseError, match="not a hash table"):
        armnnpy.load(w.finish(find(w, w.input((), "int32"), w.input((1,), "int64"), WORDS[:1])))


@pytest.mark.parametrize("values", [WORDS[:4], np.float32(np.arange(1, 25).reshape(4, 2, 3)), np.int8([5, 6, 7, 8])])
def test_lookup(op, values):
    ids, keys = np.int32([9, -11, 3, 100, 0, -50, 9]), np.int32([-11, 0, 2, 9])
    op.check(*op.model("HASHTABLE_LOOKUP", ids, keys, values, outputs=[values.dtype, "uint8"]))


def projection(op, seeds, *inputs, sparse=False):
    seeds, kind = op.array(seeds), 1 if sparse else 2
    return op("LSH_PROJECTION", seeds, *inputs, outputs=["int32"], options="LSHProjectionOptions", type=kind)


@pytest.mark.parametrize("item_bytes", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300])
def test_projection_hashes_items_of_any_length(op, item_bytes):
    assert 0 < projection(op, (2, 32), op.array((3, item_bytes), "uint8")).sum() < 64


@pytest.mark.parametrize("seeds", [(5, 3), (1, 32), (2, 31)])
def test_sparse_projection_with_weights(op, seeds):
    projection(op, seeds, random_array(op.rng, (6, 2), "int32"), op.array((6,)), sparse=True)


def test_projection_of_strings(op):
    projection(op, (2, 32), WORDS.reshape(3, 2))


def skip_grams(rng, size, skip, shorter=False):
    w = ModelWriter(rng)
    options = {"ngramSize": size, "maxSkipSize": skip, "includeAllNgrams": shorter}
    return single_operator(
        w, "SKIP_GRAM", [w.input((1,), object)], w.tensor((1,), object), "SkipGramOptions", **options
    )


@pytest.mark.parametrize("shorter", [False, True])
@pytest.mark.parametrize(("size", "skip"), [(1, 0), (2, 0), (3, 1), (4, 9)])
def test_skip_grams(check, rng, size, skip, shorter):
    texts = [b"the quick\tbrown  fox\njumps over it ", b"a b c d"]
    check(skip_grams(rng, size, skip, shorter), *([np.array([text], object)] for text in texts))


def test_skip_grams_of_short_indented_and_explosive_texts(rng):
    pairs = armnnpy.load(skip_grams(rng, 2, 0), ["CpuRef"])
    assert pairs.run(["one"])[0].shape == (0,)
    assert pairs.run([" a b"])[0].tolist() == [b"a b"]
    with pytest.raises(armnnpy.LimitError, match="tensor_bytes"):
        armnnpy.load(skip_grams(rng, 30, 60), ["CpuRef"]).run(["word " * 60])
