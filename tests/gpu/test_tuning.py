"""Tuning levels, and the file that keeps their winners."""

import json

import pytest
from gpu.networks import network_of

import armnnpy
from armnnpy import MeanDescriptor, TensorInfo
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.tuning import Tuner
from armnnpy.backends.cl.workloads.reduction import ClReduceWorkload

MEAN = network_of(MeanDescriptor((1,)), TensorInfo((3, 40)))


@pytest.fixture
def tune(on_gpu, tmp_path, monkeypatch):
    """Loads and checks a model with a tuning file, and returns each variant that was generated, the chosen one last."""
    generated, generate = [], ClReduceWorkload.generate
    monkeypatch.setattr(ClReduceWorkload, "generate", lambda k, each, t: generated.append(each) or generate(k, each, t))

    def tune(level):
        generated.clear()
        on_gpu(MEAN, tuning_level=level, tuning_file=tune.file)
        return list(generated)

    tune.file = tmp_path / "tuning.json"
    return tune


def test_the_fastest_variant_wins_and_is_used_without_timing_again(tune, monkeypatch, capsys):
    times = iter([5, 2, 3, 4])
    monkeypatch.setattr(Tuner, "time", lambda *_: next(times))
    *timed, chosen = tune(1)
    assert chosen == timed[1] != timed[0]
    assert f"timed {len(timed)} variants" in capsys.readouterr().err
    assert tune(0) == tune(1) == [chosen]


def test_winners_are_kept_by_device_and_driver(tune):
    assert len(tune(1)) > 2
    document = json.loads(tune.file.read_text())
    ((identity, winners),) = document["devices"].items()
    assert document["version"] == 1 and open_device(None).handle.driver_version in identity

    tune.file.write_text(json.dumps(document | {"devices": {"another driver": winners}}))
    assert len(tune(1)) > 2
    assert json.loads(tune.file.read_text())["devices"].keys() == {identity, "another driver"}


def test_a_variant_that_would_never_be_generated_is_ignored(tune):
    default = tune(1)[0]
    document = json.loads(tune.file.read_text())
    for winners in document["devices"].values():
        for entry in winners.values():
            entry["variant"] = [10**6, "batch", -1]
    tune.file.write_text(json.dumps(document))
    assert tune(0) == [default]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("my notes", "not a tuning file"),
        ("[]", "not a tuning file"),
        ('{"format": "armnnpy GpuAcc tuning", "version": 2}', "not version 1"),
    ],
)
def test_another_kind_of_file_is_refused_and_left_alone(tune, content, cause):
    tune.file.write_text(content)
    with pytest.raises(armnnpy.ArmnnError, match=cause):
        tune(1)
    assert tune.file.read_text() == content


def test_a_named_file_must_exist_unless_it_is_to_be_made(tune):
    with pytest.raises(armnnpy.ArmnnError, match="does not exist"):
        tune(0)
