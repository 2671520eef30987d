"""The harness's own decisions, on which the other tests rely."""

import numpy as np
import pytest
from harness.networks import single_layer
from harness.prerequisites import published_material
from harness.sampling import Coverage, is_revealing

import armnnpy as nn

SKIP, FAIL = pytest.skip.Exception, pytest.fail.Exception
BREAKAGES = {
    "empty": lambda path: path.mkdir(),
    "a file": lambda path: path.touch(),
    "a dangling link": lambda path: path.symlink_to("nowhere"),
}


@pytest.mark.parametrize(("ci", "outcome"), [("true", FAIL), ("", SKIP)])
@pytest.mark.parametrize("breakage", BREAKAGES)
def test_unusable_published_models_fail_in_ci(tmp_path, monkeypatch, breakage, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((SKIP, FAIL)) as absent:
        published_material(tmp_path / "shared")
    BREAKAGES[breakage](tmp_path / "shared")
    with pytest.raises((SKIP, FAIL)) as unusable:
        published_material(tmp_path / "shared")
    assert (absent.type, unusable.type) == (SKIP, outcome)


def test_constant_and_saturated_results_reveal_nothing():
    assert is_revealing([np.int8([1, 2, 127])]) and is_revealing([np.bool_(True), np.bool_(False)])
    for values in [np.int8([3, 3]), np.int8([1, 2, 127, 127, -128]), np.float32([1, np.nan]), np.ones(4, bool)]:
        assert not is_revealing([values])


def test_a_case_is_new_only_for_a_layer_that_the_backend_would_run():
    def is_new(coverage, descriptor, operand):
        return coverage.extend(nn.optimize(single_layer(descriptor, operand), ["CpuRef"]).plan)

    cpu, total, floats = Coverage("CpuAcc"), nn.ReduceDescriptor("sum"), nn.TensorInfo((4,))
    assert not is_new(cpu, total, np.ones(4, "float32")), "it is folded"
    assert not is_new(Coverage("Hexagon"), total, floats), "it falls back"
    assert is_new(cpu, total, floats) and not is_new(cpu, total, nn.TensorInfo((5,)))
    assert is_new(cpu, total, nn.TensorInfo((4,), "int32")) and is_new(cpu, nn.ReduceDescriptor("max"), floats)
