"""String tensors: in operators, in files, and as what callers give and get."""

import json

import numpy as np
import pytest
from ai_edge_litert import interpreter as original
from harness import ModelWriter
from harness.operators import Fixed
from harness.writer import pack, table

import armnnpy
from armnnpy.cli import main
from armnnpy.compat import litert as facade
from armnnpy.custom import REGISTERED

TEXT = np.array([[b"cat", b"", b"a\0b\0"], ["é".encode(), b"\xff", b"cat"]], object)
WORD = Fixed(TEXT[0, 2], object)  # a constant, since LiteRT misreads an input that is one object

CASES = [
    ("RESHAPE", [TEXT, Fixed([3, 2])], {}),
    ("EXPAND_DIMS", [TEXT, Fixed(1)], {}),
    ("SQUEEZE", [TEXT[:1]], {"options": "SqueezeOptions"}),
    ("GATHER", [TEXT[0], Fixed([[2, 0], [2, 1]])], {"options": "GatherOptions"}),
    ("GATHER", [TEXT[0], Fixed(2)], {"options": "GatherOptions"}),
    ("GATHER_ND", [TEXT, Fixed([[1], [0]])], {}),
    ("GATHER_ND", [TEXT, Fixed([0, 2])], {}),
    ("SLICE", [TEXT, Fixed([0, 1]), Fixed([2, -1])], {}),
    ("STRIDED_SLICE", [TEXT, Fixed([1, 0]), Fixed([-3, 3]), Fixed([-1, 2])], {"options": "StridedSliceOptions"}),
    ("TILE", [TEXT, Fixed([2, 3])], {}),
    ("FILL", [Fixed([2, 2]), WORD], {"outputs": [object]}),
    ("EQUAL", [TEXT, TEXT[0]], {"outputs": ["bool"]}),
    ("NOT_EQUAL", [TEXT, WORD], {"outputs": ["bool"]}),
    ("SHAPE", [TEXT], {"outputs": ["int32"], "options": "ShapeOptions", "outType": 2}),
    ("RANK", [TEXT], {"outputs": ["int32"]}),
]


@pytest.mark.parametrize(("name", "operands", "arguments"), CASES, ids=[case[0] for case in CASES])
def test_operators_that_take_strings(op, name, operands, arguments):
    op(name, *operands, **arguments)


def test_a_chain_of_rearrangements(check, rng):
    w = ModelWriter(rng)
    x = w.op("TILE", [w.input((2, 3), object), w.constant([2, 1], "int32")], w.tensor((4, 3), object))
    x = w.op("RESHAPE", [x, w.constant([2, 6], "int32")], w.tensor((2, 6), object))
    for begin, size in (([0, 1], [2, 4]), ([1, 1], [1, 1])):
        x = w.op("SLICE", [x, w.constant(begin, "int32"), w.constant(size, "int32")], w.tensor(size, object))
    check(w.finish(w.op("SQUEEZE", [x], w.tensor((), object), "SqueezeOptions")), [TEXT])


def test_strings_through_a_branch_and_a_loop(check, rng):
    w = ModelWriter(rng)
    pick, x = w.input((1,), "bool"), w.input((3,), object)
    same, rotate, unfinished = w.subgraph(), w.subgraph(), w.subgraph()
    same.output(same.op("RESHAPE", [same.input((3,), object), same.constant([3], "int32")], same.tensor((3,), object)))
    order = rotate.constant([1, 2, 0], "int32")
    rotate.output(rotate.op("GATHER", [rotate.input((3,), object), order], rotate.tensor((3,), object)))
    head = [unfinished.input((3,), object), unfinished.constant([0], "int32")]
    pair = [unfinished.op("GATHER", head, unfinished.tensor((1,), object)), unfinished.constant(TEXT[0, 2:])]
    unfinished.output(unfinished.op("NOT_EQUAL", pair, unfinished.tensor((1,), "bool")))
    branched = w.op("IF", [pick, x], w.tensor((3,), object), "IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
    looped = w.op("WHILE", [x], w.tensor((3,), object), "WhileOptions", condSubgraphIndex=3, bodySubgraphIndex=2)
    check(w.finish(branched, looped), *([np.array([choice]), TEXT[0]] for choice in (True, False)))


@pytest.mark.parametrize(
    ("name", "operands", "output"),
    [
        ("ADD", [TEXT, TEXT], object),
        ("LESS", [TEXT, TEXT], "bool"),
        ("EQUAL", [TEXT, np.float32(1)], "bool"),
        ("CAST", [TEXT], "int32"),
        ("CAST", [np.int32([1])], object),
        ("ZEROS_LIKE", [TEXT], object),
        ("GATHER", [np.float32([1]), TEXT], "float32"),
        ("RESHAPE", [np.float32([1]), TEXT[0]], "float32"),
        ("RESHAPE", [TEXT, Fixed([6])], "float32"),
    ],
)
def test_strings_where_numbers_belong_are_refused(op, name, operands, output):
    with pytest.raises((armnnpy.LayerValidationError, armnnpy.ParseError)):
        armnnpy.load(op.model(name, *operands, outputs=[output])[0])


@pytest.fixture
def echo(rng):
    w = ModelWriter(rng)
    x = w.input((2,), object)
    y = w.op("RESHAPE", [x, w.constant([-1], "int32")], w.tensor((2,), object))
    inputs, outputs = [table("TensorMap", name="x", tensorIndex=x)], [table("TensorMap", name="y", tensorIndex=y)]
    w.signatures.append(table("SignatureDef", signatureKey="echo", inputs=inputs, outputs=outputs))
    return w.finish(y)


def test_run_takes_text_and_bytes_in_any_container_and_gives_bytes(echo):
    model = armnnpy.load(echo)
    assert str(model.inputs[0].info) == "string[2]"
    for given in (["é", b"x"], np.array(["é", "x"]), np.array(["é".encode(), b"x"]), np.array(["é", b"x"], object)):
        (y,) = model.run(given)
        assert (y.dtype, y.tolist()) == (object, ["é".encode(), b"x"])
    for given in ([1, 2], np.zeros(2), np.array([b"a", None]), ["a", ["b"]], ["\ud800", ""], ["a"]):
        with pytest.raises(armnnpy.InvalidArgumentError, match="Input 't0_0'"):
            model.run(given)


def test_the_facade_gives_and_takes_strings_as_litert_does(echo):
    def program(it):
        it.allocate_tensors()
        yield repr((it.get_input_details(), it.get_output_details()))
        for given in (np.array(["é", "x"]), np.array([b"a", b"bc"]), TEXT[0, 1:]):
            it.set_tensor(0, given)
            it.invoke()
            yield repr((it.get_tensor(0), it.get_tensor(2)))
        with pytest.raises(ValueError, match="Got value of type FLOAT64 but expected type STRING"):
            it.set_tensor(0, np.zeros(2))
        yield repr(it.get_signature_runner()(x=np.array(["one", "two", "three"])))

    assert [*program(facade.Interpreter(model_content=echo))] == [*program(original.Interpreter(model_content=echo))]


def test_the_commands_read_show_and_save_strings(echo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "echo.tflite").write_bytes(echo)
    (tmp_path / "lines.txt").write_text("two words\né\n", "utf-8")
    for arguments in (["lines.txt", "-o", "out.npz"], ["out.npz", "--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(["run", "echo.tflite", *arguments])
    assert '["two words", "\\u00e9"]' in json.dumps(json.loads(capsys.readouterr().out))


def test_a_custom_operator_may_give_text(rng, monkeypatch):
    monkeypatch.setitem(REGISTERED, "Shout", None)  # so that it is removed afterwards
    armnnpy.register_operator("Shout", lambda options, x: np.array([word.decode().upper() for word in x]))
    w = ModelWriter(rng)
    model = armnnpy.load(w.finish(w.op("Shout", [w.input((1,), object)], w.tensor((1,), object))))
    assert model.run(["é"])[0].tolist() == ["É".encode()]


def test_a_built_network_has_string_constants():
    network = armnnpy.Network()
    word = network.add_input(armnnpy.TensorInfo((), "string"))
    network.add_output(network.add(armnnpy.ComparisonDescriptor("equal"), word, np.array(["no", "yes"])))
    assert armnnpy.load(network).run("yes")[0].tolist() == [False, True]


def labels(rng, strings):
    w = ModelWriter(rng)
    w.output(w.constant(strings))
    return w.tree()


@pytest.mark.parametrize(("word", "value"), [(0, 7), (0, -1), (1, 0), (2, -4), (3, 2**30), (7, 1000), (7, 33)])
def test_a_damaged_string_buffer_is_refused(rng, word, value):
    tree = labels(rng, TEXT)
    tree.buffers[1].data = tree.buffers[1].data.copy()
    tree.buffers[1].data[:32].view("<i4")[word] = value
    with pytest.raises(armnnpy.ParseError, match="strings"):
        armnnpy.load(pack(tree))


def test_a_short_string_buffer_is_refused(rng):
    tree = labels(rng, TEXT)
    tree.buffers[1].data = tree.buffers[1].data[:20]
    with pytest.raises(armnnpy.ParseError, match="has 20 bytes"):
        armnnpy.load(pack(tree))


def test_the_characters_of_constants_count_towards_the_limit(rng):
    content = pack(labels(rng, np.array([b"x" * 5000], object)))
    assert len(armnnpy.load(content).run()[0][0]) == 5000
    with pytest.raises(armnnpy.LimitError, match="total_bytes"):
        armnnpy.load(content, limits=armnnpy.Limits(total_bytes=4000))
