"""A second load takes the whole model from the cache, but only if nothing that matters has changed."""

import dataclasses

import numpy as np
import pytest
from harness import ModelWriter, assert_same

import armnnpy
from armnnpy import Network, TensorInfo
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.compiler.lowering import lower as lowering

pytestmark = pytest.mark.backend("CpuAcc")


@pytest.fixture
def reload(monkeypatch, tmp_path):
    """Loads a model twice, and gives both. The second time, nothing may be lowered or planned."""

    def reload(source):
        first = armnnpy.load(source, cache_dir=tmp_path)
        with monkeypatch.context() as patch:
            for module, name in ((Program, "add"), (lowering, "lower")):
                patch.setattr(module, name, lambda *_: pytest.fail("the program was not cached"))
            return first, armnnpy.load(source, cache_dir=tmp_path)

    return reload


@pytest.mark.parametrize(
    "name", ["wakeword_okay_nabu_int8", "mnist_lstm_int8", "recommendation_rnn_f32", "mlperf_kws_hybrid"]
)
def test_a_cached_model_is_the_same_model(shared, reload, rng, name):
    first, second = reload(shared / "models" / f"{name}.tflite")
    assert second.placement == first.placement
    for _ in range(3):  # the state must carry over too
        arrays = [rng.uniform(1, 18, binding.shape).astype(binding.dtype) for binding in first.inputs]
        for ours, theirs in zip(second.run(*arrays), first.run(*arrays)):
            np.testing.assert_array_equal(ours, theirs)


def test_a_cached_model_still_checks_its_indices(reload):
    network = Network()
    table, index = network.add_constant(np.float32([5, 6, 7])), network.add_input(TensorInfo((1,), "int32"))
    network.add_output(network.add(armnnpy.GatherDescriptor(), table, index))
    _, model = reload(network)
    assert model.run(np.int32([2]))[0] == 7
    with pytest.raises(armnnpy.ExecutionError, match="out of range"):
        model.run(np.int32([3]))


@dataclasses.dataclass
class Variant:
    weight: int = 3
    scale: float = 0.5
    activation: int = 0
    swapped: bool = False
    shows_between: bool = False

    def file(self):
        w = ModelWriter(None)
        x = w.input((2, 4), "int8", 0.25)
        inputs = [x, w.constant(np.full((4, 4), self.weight), "int8", 0.125), -1]
        y = w.op("FULLY_CONNECTED", inputs, w.tensor((2, 4), "int8", self.scale), "FullyConnectedOptions")
        operands, z = [x, y][:: -1 if self.swapped else 1], w.tensor((2, 4), "int8", 0.5)
        w.op("SUB", operands, z, "SubOptions", fusedActivationFunction=self.activation)
        return w.finish(z, *[y] * self.shows_between)


@pytest.mark.parametrize(
    "change", [{"weight": 4}, {"scale": 2.0}, {"activation": 1}, {"swapped": True}, {"shows_between": True}], ids=str
)
def test_a_similar_model_does_not_get_the_other_program(tmp_path, change):
    x = np.int8([[-9, 30, 11, 2], [40, -7, -50, -20]])
    before = armnnpy.load(Variant().file(), ["CpuAcc"], cache_dir=tmp_path).run(x)
    content = Variant(**change).file()
    after = armnnpy.load(content, ["CpuAcc"], cache_dir=tmp_path).run(x)
    assert_same(after, armnnpy.load(content, ["CpuRef"]).run(x))
    assert [each.tolist() for each in after] != [each.tolist() for each in before]


def test_damaged_entries_cost_only_time(check, tmp_path):
    check.on("CpuAcc", Variant().file(), cache_dir=tmp_path)
    for path in tmp_path.iterdir():
        content = bytearray(path.read_bytes())
        content[-1] ^= 1
        path.write_bytes(content)
    check.on("CpuAcc", Variant().file(), cache_dir=tmp_path)
