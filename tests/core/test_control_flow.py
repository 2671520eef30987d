import numpy as np
import pytest
from harness import ModelWriter, assert_same
from harness.loops import binary, branch, join, loop, set_item

import armnnpy
from armnnpy import ElementwiseBinaryDescriptor, IfDescriptor, Network, TensorInfo

INDEX = (), "int32"


def counts(*numbers, then):
    return [[np.array(number, "int32"), *then] for number in numbers]


@pytest.mark.parametrize("same_shapes", [True, False])
def test_if(check, rng, same_shapes):
    w = ModelWriter(rng)
    flag, x = w.input((1,), "bool"), w.input((2, 3))
    first = branch(w, (2, 3), lambda g, x: binary(g, "MUL", x, x))
    second = branch(w, (2, 3), lambda g, x: binary(g, "ADD", x, x) if same_shapes else join(g, x, x))
    y = w.op("IF", [flag, x], w.tensor((2, 3)), "IfOptions", thenSubgraphIndex=first, elseSubgraphIndex=second)
    model = w.finish(binary(w, "ADD", y, y))
    check(model, *([np.array([choice]), rng.random((2, 3), "float32")] for choice in (True, False, True)))
    assert armnnpy.load(model, "CpuRef").outputs[0].shape == ((2, 3) if same_shapes else (-1, -1))


def test_case(check, rng):
    w = ModelWriter(rng)
    index, x = w.input(*INDEX), w.input((4,))
    branches = [branch(w, (4,), lambda g, x, name=name: binary(g, name, x, x)) for name in ("ADD", "SUB", "MUL")]
    y = w.op("STABLEHLO_CASE", [index, x], w.tensor((4,)), "StablehloCaseOptions", branchSubgraphIndices=branches)
    check(w.finish(y), *counts(0, 1, 2, 3, -1, then=[rng.random(4, "float32")]))


def test_while_keeps_static_shapes(check, rng):
    w = ModelWriter(rng)
    limit, x, y = w.input(*INDEX), w.input((2, 3)), w.input((2, 3))
    model = w.finish(*loop(w, [x, y], lambda g, _, __, a, b: [b, binary(g, "ADD", a, b)], limit))
    check(model, *counts(5, 0, 1, then=rng.random((2, 2, 3), "float32")))
    assert [output.shape for output in armnnpy.load(model, "CpuRef").outputs] == [(2, 3)] * 2


def test_while_whose_values_grow(check, rng):
    w = ModelWriter(rng)
    limit, x = w.input(*INDEX), w.input((1, 3))
    grown, _ = loop(w, [x, x], lambda g, _, __, a, b: [join(g, a, b), b], limit)
    source, runs = w.finish(binary(w, "ADD", grown, grown)), counts(2, 0, 12, then=[rng.random((1, 3), "float32")])
    assert check(source, *runs)[0].shape == (13, 3)
    model = armnnpy.load(source)
    model.run(*runs[0])
    (joined,) = (record for record in model.placement if record.type == "Concat")
    assert joined.declined == {"CpuAcc": "its shapes change in every round of a loop"}


def test_nested_loops(check, rng):
    def outer(g, _, following, x):
        return loop(g, [x], lambda h, _, __, y: [binary(h, "ADD", y, h.constant(1, "float32"))], following)

    w = ModelWriter(rng)
    limit = w.input(*INDEX)
    model = w.finish(*loop(w, [w.input((2,))], outer, limit))
    assert check(model, *counts(4, then=[np.zeros(2, "float32")]))[0][0] == 10


def test_a_loop_that_fills_a_list_stays_static(check, rng):
    def body(g, index, following, items, item):
        return [set_item(g, items, index, following, item), binary(g, "ADD", item, item)]

    w = ModelWriter(rng)
    limit, arrays = w.input(*INDEX), [rng.random(shape, "float32") for shape in ((5, 3), (1, 3))]
    model = w.finish(loop(w, [w.input((5, 3)), w.input((1, 3))], body, limit)[0])
    check(model, *counts(3, 5, then=arrays))
    for backend in ["CpuRef", *check.backends]:
        loaded = armnnpy.load(model, [backend, "CpuRef"])
        assert loaded.outputs[0].shape == (5, 3)
        with pytest.raises(armnnpy.ExecutionError, match="range"):
            loaded.run(np.int32(6), *arrays)


def test_composite_is_inlined(check, rng):
    w = ModelWriter(rng)
    x, inner = w.input((2, 3)), branch(w, (2, 3), lambda g, x: binary(g, "MUL", binary(g, "ADD", x, x), x))
    options = {"name": "odml.example", "decompositionSubgraphIndex": inner, "compositeAttributes": [0]}
    for _ in range(2):
        x = w.op("STABLEHLO_COMPOSITE", [x], w.tensor((2, 3)), "StableHLOCompositeOptions", **options)
    model = w.finish(x)
    check(model)
    placement = armnnpy.load(model, "CpuRef").placement
    assert len({record.layer for record in placement}) == len(placement) == 4


def test_composites_cannot_unfold_without_end(rng):
    w = ModelWriter(rng)
    for g in [w, *(w.subgraph() for _ in range(12))]:
        x = g.input((1,))
        for _ in range(10):
            options = {"decompositionSubgraphIndex": g.index + 1}
            x = g.op("STABLEHLO_COMPOSITE", [x], g.tensor((1,)), "StableHLOCompositeOptions", **options)
        g.output(x)
    branch(w, (1,), lambda g, x: binary(g, "ADD", x, x))
    with pytest.raises(armnnpy.LimitError, match="layers"):
        armnnpy.parse(w.finish(), armnnpy.Limits(layers=2000))


def test_a_subgraph_that_calls_itself_is_refused(rng):
    w = ModelWriter(rng)
    y = w.op("IF", [w.input((), "bool")], w.tensor(()), "IfOptions", thenSubgraphIndex=0, elseSubgraphIndex=0)
    with pytest.raises(armnnpy.ParseError, match="calls itself"):
        armnnpy.parse(w.finish(y))


def test_branches_built_by_hand():
    branches, network = [Network(), Network()], Network()
    for inner, operation in zip(branches, ("add", "mul")):
        x = inner.add_input(TensorInfo((2,)))
        inner.add_output(inner.add(ElementwiseBinaryDescriptor(operation), x, x))
    inputs = network.add_input(TensorInfo((), "bool")), network.add_input(TensorInfo((2,)))
    network.add_output(network.add(IfDescriptor(*branches), *inputs))
    model, x = armnnpy.load(network), np.array([3, 4], "float32")
    assert_same([*model.run(np.True_, x), *model.run(np.False_, x)], [x + x, x * x])
