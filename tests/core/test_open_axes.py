"""One plan serves many input sizes: when it is made, when it is not, and what it may cost."""

import pickle
import threading

import numpy as np
import pytest
from harness import ModelWriter, assert_same, random_array
from harness.standalone import compiled

import armnnpy
from armnnpy import Network, TensorInfo, tools
from armnnpy.backends.cpu.runtime import sized_memory
from armnnpy.backends.cpu.targets import host_targets
from armnnpy.compat import litert
from armnnpy.descriptor import LateDescriptor
from armnnpy.optimizer import Planner
from armnnpy.runtime import recurring
from armnnpy.runtime.stream import Stream

pytestmark = pytest.mark.backend("CpuAcc")

ADD = armnnpy.ElementwiseBinaryDescriptor("add")


@pytest.fixture
def plans(monkeypatch):
    """The plans that CpuAcc has had a part in."""
    made, make_plan = [], Planner.make_plan

    def counted(planner, *arguments):
        plan = make_plan(planner, *arguments)
        made.extend([plan] * ("CpuAcc" in planner.backend_ids))
        return plan

    monkeypatch.setattr(Planner, "make_plan", counted)
    return made


def serve(rng, source, requests, **options):
    """Checks a model against CpuRef at each list of input shapes, and returns it."""
    model, reference = (armnnpy.load(source, backends, **options) for backends in (None, ["CpuRef"]))
    for shapes in requests:
        arrays = [random_array(rng, shape, binding.dtype) for shape, binding in zip(shapes, model.inputs)]
        assert_same(model.run(*arrays), reference.run(*arrays), who=str(shapes))
    return model


def network_of(body, *shapes):
    network = Network()
    network.add_output(
        body(network, *(network.add_input(TensorInfo(shape), f"x{n}") for n, shape in enumerate(shapes)))
    )
    return network


def dense_file(rng):
    w = ModelWriter(rng)
    x = w.input((1, 6), name="x")
    return w.finish(w.op("FULLY_CONNECTED", [x, *w.parameters(x, (5, 6))], w.tensor((1, 5)), "FullyConnectedOptions"))


def late(network, template, fields, *inputs):
    """Adds a layer some of whose fields are computed, as a parser does."""
    output = armnnpy.Tensor(inputs[0].info.with_shape([-1]))
    network.layers.append(armnnpy.Layer(LateDescriptor(template, fields), list(inputs), [output], "late"))
    return output


def test_minus_one_in_input_shapes_opens_an_axis_and_survives_pickling(rng, plans):
    model = serve(rng, dense_file(rng), [[(n, 6)] for n in (5, 40, 2, 1, 17)], input_shapes={"x": (-1, 6)})
    assert (len(plans), model.inputs[0].dynamic_axes) == (2, (0,))
    assert pickle.loads(pickle.dumps(model)).run(np.ones((9, 6), "float32"))[0].shape == (9, 5)


def test_streams_share_the_plan_and_keep_their_own_sizes(rng, plans):
    first = serve(rng, dense_file(rng), [[(5, 6)]], input_shapes={"x": (-1, 6)})
    second, x, out = first.stream(), random_array(rng, (30, 6), "float32"), np.empty((30, 5), "float32")
    second.run(x, out=[out])
    assert_same(first.run(x[:5]), [out[:5]])
    assert_same(second.run(x), [out])
    assert len(plans) == 2


@pytest.mark.parametrize("strict", [False, True])
def test_the_litert_facade_resizes_without_planning_again(rng, plans, strict):
    w = ModelWriter(rng)
    x = w.input((1, 6), shapeSignature=[-1, 6] if strict else None)
    interpreter = litert.Interpreter(model_content=w.finish(w.op("NEG", [x], w.tensor((1, 6)))))
    for rows in (1, 4, 9, 33, 2):
        interpreter.resize_tensor_input(x, [rows, 6], strict=strict)
        interpreter.allocate_tensors()
        [output], array = interpreter.get_output_details(), random_array(rng, (rows, 6), "float32")
        assert output["shape"].tolist() == [rows, 6]
        interpreter.set_tensor(x, array)
        interpreter.invoke()
        np.testing.assert_array_equal(interpreter.get_tensor(output["index"]), -array)
    assert len(plans) == 2


def test_two_inputs_of_one_length_share_a_size_and_a_mismatch_is_refused(rng, plans):
    network = network_of(lambda n, a, b: n.add(ADD, a, b), (-1, 4), (-1, 4))
    model = serve(rng, network, [[(n, 4)] * 2 for n in (6, 11, 70)])
    assert len(plans) == 2
    serve(rng, network, [[(6, 4)] * 2, [(6, 4), (1, 4)]])
    with pytest.raises(armnnpy.LayerValidationError, match=r"\(7, 4\) and \(9, 4\) do not broadcast"):
        model.run(np.ones((7, 4), "float32"), np.ones((9, 4), "float32"))


def test_an_encoder_and_decoder_whose_sizes_come_from_shape_arithmetic(rng, plans):
    def body(n, x):
        small = n.add(armnnpy.Pooling2dDescriptor("max", 2, 2, "same"), x)
        extent = n.add(armnnpy.SliceDescriptor((1,), (2,)), n.add(armnnpy.ShapeDescriptor(), small))
        doubled = n.add(armnnpy.ElementwiseBinaryDescriptor("mul"), extent, np.int32(2))
        large = late(n, armnnpy.ResizeDescriptor((1, 1)), ("size",), small, doubled)
        large.info = x.info
        count = n.add(armnnpy.CastDescriptor("float32"), n.add(armnnpy.ReduceDescriptor("prod"), doubled))
        return n.add(ADD, n.add(ADD, x, large), count)

    model = serve(
        rng, network_of(body, (1, -1, -1, 4)), [[(1, h, w, 4)] for h, w in ((2, 2), (8, 12), (30, 6), (14, 14))]
    )
    assert len(plans) == 2
    assert {record.type for record in model.placement if record.backend == "CpuRef"} == {"Sizes"}


def test_a_layer_that_needs_a_fixed_size_is_planned_for_each_and_inspect_says_so(rng, plans):
    def body(n, x):
        return n.add(armnnpy.Convolution3dDescriptor(), x, random_array(rng, (2, 2, 2, 4, 3), "float32"), name="clip")

    network = network_of(body, (-1, -1, 5, 5, 4))
    serve(rng, network, [[(batch, frames, 5, 5, 4)] for batch, frames in ((2, 4), (3, 6), (4, 6), (5, 6), (4, 7))])
    assert len(plans) == 4, "one for the first shapes, and one for each count of frames"
    reasons = tools.inspect(network).planned_per_size
    assert list(reasons) == ["x0[1]"]
    assert "Convolution3d layer 'clip'" in reasons["x0[1]"]
    assert tools.inspect(network_of(lambda n, x: n.add(ADD, x, x), (-1, 4))).planned_per_size == {}


def test_indices_are_checked_against_the_size_of_this_run(rng, plans):
    network = Network()
    rows, index = network.add_input(TensorInfo((-1, -1))), network.add_input(TensorInfo((1,), "int32"))
    network.add_output(network.add(armnnpy.GatherDescriptor(), rows, index))
    model = armnnpy.load(network)
    for count in (20, 5, 30):
        x = random_array(rng, (count, count + 1), "float32")
        np.testing.assert_array_equal(model.run(x, np.int32([count - 1]))[0], x[-1:])
        with pytest.raises(armnnpy.ExecutionError, match="out of range"):
            model.run(x, np.int32([count]))
    assert len(plans) == 2


def test_limits_hold_at_every_size(rng):
    network = network_of(lambda n, x: n.add(armnnpy.TileDescriptor((1, 1000)), x), (-1, 4))
    model = serve(rng, network, [[(5, 4)], [(9, 4)]], limits=armnnpy.Limits(tensor_bytes=1 << 20))
    with pytest.raises(armnnpy.LimitError, match="tensor_bytes = 1,600,000"):
        model.run(np.ones((100, 4), "float32"))
    assert model.run(np.ones((60, 4), "float32"))[0].shape == (60, 4000)


def test_a_thousand_sizes_leave_the_cache_as_it_was_and_memory_follows_the_size(rng, plans, tmp_path, monkeypatch):
    blocks, allocate = [], sized_memory.allocate
    monkeypatch.setattr(sized_memory, "allocate", lambda size: blocks.append(size) or allocate(size))
    network = network_of(
        lambda n, x: n.add(armnnpy.SoftmaxDescriptor(axis=0), n.add(armnnpy.SoftmaxDescriptor(), x)), (-1, 8)
    )
    model = serve(rng, network, [[(500, 8)]], cache_dir=tmp_path)
    entries = sorted(tmp_path.iterdir())
    for rows in [*range(2, 1002), 100_000, *range(2, 30)]:
        model.run(np.ones((rows, 8), "float32"))
    assert (sorted(tmp_path.iterdir()), len(plans)) == (entries, 2)
    assert len(blocks) < 20
    assert blocks[-1] < 4096 < 100_000 * 8 * 4 < max(blocks)


def join_specializer():
    for thread in threading.enumerate():
        if "specializer" in thread.name:
            thread.join()


def test_a_recurring_size_gets_its_own_plan_on_another_thread(rng, plans, monkeypatch):
    monkeypatch.setattr(recurring, "WINDOW_SECONDS", 0)
    model, x = (
        serve(rng, dense_file(rng), [[(3, 6)]], input_shapes={"x": (-1, 6)}),
        random_array(rng, (7, 6), "float32"),
    )
    before, callers, plan = model.run(x), [], Planner.plan
    monkeypatch.setattr(
        Planner, "plan", lambda *arguments: callers.append(threading.current_thread()) or plan(*arguments)
    )
    for _ in range(recurring.WINDOW_RUNS):
        model.run(x)
    join_specializer()
    assert_same(model.run(x), before)
    assert callers
    assert threading.current_thread() not in callers
    assert model._first.plan is plans[-1]
    assert plans[-1].inputs[0].shape == (7, 6)


def test_runs_go_on_while_a_recurring_size_is_compiled(rng, monkeypatch):
    monkeypatch.setattr(recurring, "WINDOW_SECONDS", 0)
    model = serve(rng, dense_file(rng), [[(3, 6)]], input_shapes={"x": (-1, 6)})
    x, planned, released, load = random_array(rng, (7, 6), "float32"), threading.Event(), threading.Event(), Stream.load
    before, was_released = model.run(x), []

    def slow_load(*arguments):
        planned.set()
        was_released.append(released.wait(10))
        return load(*arguments)

    monkeypatch.setattr(Stream, "load", slow_load)
    for _ in range(recurring.WINDOW_RUNS):
        model.run(x)
    assert planned.wait(10)
    assert_same(model.run(x), before)
    released.set()
    join_specializer()
    assert was_released == [True]


def test_the_calls_for_a_batch_or_a_tall_image_do_not_grow_with_it(rng):
    def words(shape):
        def body(n, x):
            for _ in range(2):
                x = n.add(armnnpy.Convolution2dDescriptor(1, "same"), x, np.ones((16, 3, 3, 16), "float32"))
            return x

        return len(compiled(network_of(body, shape), host_targets()[0])[1].words)

    assert words((10_000, 12, 12, 16)) == words((10, 12, 12, 16))
    assert words((1, 40_000, 300, 16)) < 2 * words((1, 2_000, 300, 16))


def test_a_network_takes_layers_that_an_open_axis_of_1_does_not_fit(rng):
    network = Network()
    x = network.add_input(TensorInfo((1, -1, -1, 3)))
    for shape in ((4, 3, 3, 3), (2, 3, 3, 4)):
        x = network.add(armnnpy.Convolution2dDescriptor(padding="valid"), x, random_array(rng, shape, "float32"))
    with pytest.raises(armnnpy.LayerValidationError):
        network.add(armnnpy.Convolution2dDescriptor(), x, np.ones((2, 1, 1, 5), "float32"))
    network.add_output(network.add(armnnpy.SpaceToDepthDescriptor(2), x))
    model, reference = armnnpy.load(network), armnnpy.load(network, ["CpuRef"])
    for height, width in ((8, 10), (12, 6), (20, 14)):
        image = random_array(rng, (1, height, width, 3), "float32")
        [got] = model.run(image)
        assert got.shape == (1, height // 2 - 2, width // 2 - 2, 8)
        assert_same([got], reference.run(image))
