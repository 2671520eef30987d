"""What each release stored still opens. record.py wrote the folders beside this file."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same
from stored.record import TUNED, load_tuned, results

import armnnpy
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.tuning import Tuner


@pytest.fixture(params=["bb1b08e"])
def release(request):
    return Path(__file__).parent / request.param


@pytest.mark.parametrize("name", ["file", "network"])
def test_a_pickle_gives_the_results_that_it_gave(release, name):
    model = pickle.loads((release / f"{name}.pickle").read_bytes())
    assert_same([results(model)], [np.load(release / f"{name}.npy")])


def test_a_profile_opens_and_is_reported(release):
    profile = armnnpy.Profile.load(release / "profile.json")
    assert len(profile.run_times) == 2 and min(profile.run_times) > 0
    for report in (profile.as_table(), profile.as_html(), profile.as_chrome_trace()):
        assert "Convolution2d" in report


@pytest.mark.backend("GpuAcc")
@pytest.mark.parametrize("name", TUNED)
def test_every_entry_of_a_tuning_file_is_found(release, name, tmp_path, monkeypatch):
    document = json.loads((release / f"tuning_{name}.json").read_text())
    (entries,) = document["devices"].values()
    device = open_device(None).handle
    as_released = (
        f"{device.platform.name} | {device.name.strip()} | {device.platform.version} | {device.driver_version}"
    )
    text = json.dumps(document | {"devices": {as_released: entries}})
    (file := tmp_path / "tuning.json").write_text(text)

    chosen, choose = [], Tuner.choose
    monkeypatch.setattr(Tuner, "choose", lambda *args: chosen.append(choose(*args)) or chosen[-1])
    load_tuned(name, file).close()
    assert file.read_text() == text, "a kernel did not find its entry, and was tuned again"
    assert {tuple(entry["variant"]) for entry in entries.values()} <= set(map(tuple, chosen))


@pytest.mark.backend("CpuAcc")
@pytest.mark.filterwarnings("ignore:.*so it is compiled again")
def test_a_package_still_runs():
    """If this fails, either keep what the package's pickles name as it was, or raise PROGRAM_FORMAT.

    It is `tools.write_package(harness.small_models.accumulator(), ..., cpu=["sse2", "neon"], threads=2)`.
    """
    model = armnnpy.load(Path(__file__).with_name("package_1.armnnpy"), profile=True)
    assert [model.run(np.int32([1, 2, 3, 4]))[0].tolist() for _ in range(2)] == [[1, 2, 3, 4], [2, 4, 6, 8]]
    assert {record.backend for record in model.placement} == {"CpuAcc"}
    assert "CpuAcc" in model.profiler.report().as_table()
