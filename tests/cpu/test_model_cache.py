"""A second load takes the whole model from the cache, but only if nothing that matters has changed."""

import dataclasses
import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ModelWriter, assert_same
from harness.small_models import accumulator, lookup

import armnnpy
from armnnpy.backends import cache
from armnnpy.backends.cpu import processors
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.compiler.lowering import lower as lowering
from armnnpy.runtime import recurring
from armnnpy.runtime.storage.cache_updater import CacheUpdater

pytestmark = pytest.mark.backend("CpuAcc")

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"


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
    _, model = reload(lookup())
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


WARM_START = """
import sys, numpy, armnnpy
model = armnnpy.load(sys.argv[1], cache_dir=sys.argv[2])
model.run(numpy.zeros((1, 28, 28, 1), "int8"))
print(*sys.modules)
"""


def test_a_warm_start_imports_neither_parser_nor_optimizer_nor_compiler(tmp_path):
    armnnpy.load(DIGITS, cache_dir=tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", WARM_START, DIGITS, tmp_path], capture_output=True, text=True, check=True
    )
    heavy = "armnnpy.compiler", "armnnpy.layers", "armnnpy.optimizer", "armnnpy.parsers.tflite", "tflite", "llvmlite"
    assert [name for name in done.stdout.split() if name.startswith(heavy)] == []


def test_a_warm_model_keeps_its_state_when_it_compiles_for_another_size(reload):
    _, model = reload(accumulator((4, -1)))
    assert [model.run(np.ones((4, size), "int32"))[0][0] for size in (1, 5, 1, 9)] == [1, 6, 7, 16]
    model.reset()
    assert model.run(np.ones((4, 5), "int32"))[0][0] == 5


def test_later_sizes_are_cached_too_and_one_that_recurs_is_specialized(tmp_path, monkeypatch):
    def totals(sizes):
        model = armnnpy.load(accumulator((4, -1)), cache_dir=tmp_path)
        got = [model.run(np.ones((4, size), "int32"))[0][0] for size in sizes]
        assert got == list(itertools.accumulate(sizes))
        return model

    totals([1])
    totals([1, 5])  # a warm model adds to its entry
    with monkeypatch.context() as patch:
        patch.setattr(lowering, "lower", lambda *_: pytest.fail("a plan was not cached"))
        totals([1, 5, 9, 1, 300])
    monkeypatch.setattr(recurring, "WINDOW_SECONDS", 0)
    model = totals([7] * (recurring.WINDOW_RUNS + 1))
    model._open().stream._specializer._thread.join()
    assert model.run(np.ones((4, 7), "int32"))[0][0] == 7 * (recurring.WINDOW_RUNS + 2)
    assert not model._prepared(((4, 7),)).is_open


def test_streams_that_meet_a_plan_together_save_it_once(tmp_path, monkeypatch):
    model = armnnpy.load(accumulator((4, -1)), cache_dir=tmp_path)
    saves, asked, barrier, wants = [], set(), threading.Barrier(2, timeout=600), CacheUpdater._wants

    def wants_together(*arguments):
        answer = wants(*arguments)
        if threading.get_ident() not in asked:
            asked.add(threading.get_ident())
            barrier.wait()
        return answer

    streams = model.stream(), model.stream()
    monkeypatch.setattr(CacheUpdater, "_wants", wants_together)
    monkeypatch.setattr(cache.DiskCache, "put_large", lambda *given: saves.append(given) or True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda stream: stream.run(np.ones((4, 5), "int32")), streams))
    assert len(saves) == 1


def test_a_large_file_that_changes_in_place_is_not_mistaken(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    path, x, results = tmp_path / "model.tflite", np.int8([[-9, 30, 11, 2], [40, -7, -50, -20]]), []
    for weight in (3, 3, 4):
        with path.open("r+b" if path.exists() else "wb") as file:
            file.write(Variant(weight).file().ljust(8 << 20, b"\0"))
        os.utime(path, ns=(0, 0))
        results.append(armnnpy.load(path, cache_dir=tmp_path / "cache").run(x)[0].tolist())
        time.sleep(0.02)  # a tick of the clock that stamps files, which the setting above does not wait for
    assert results[0] == results[1] != results[2]


def test_limits_hold_for_a_cached_model(tmp_path):
    armnnpy.load(DIGITS, cache_dir=tmp_path)
    with pytest.raises(armnnpy.LimitError):
        armnnpy.load(DIGITS, cache_dir=tmp_path, limits=armnnpy.Limits(layers=2))


def test_a_cache_that_was_compiled_ahead_says_why_it_is_passed_over(tmp_path, recwarn):
    armnnpy.tools.precompile(DIGITS, threads=2, cache_dir=tmp_path)
    armnnpy.load(DIGITS, threads=2, cache_dir=tmp_path)
    assert not recwarn
    for source in (DIGITS, armnnpy.parse(DIGITS)):
        with pytest.warns(armnnpy.ArmnnWarning, match="compiled with threads=2, not 3"):
            armnnpy.load(source, threads=3, cache_dir=tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="the cache does not check permissions there")
def test_a_compiled_cache_that_others_may_write_is_passed_over_with_a_warning(tmp_path):
    armnnpy.tools.precompile(DIGITS, threads=2, cache_dir=tmp_path)
    for path in tmp_path.iterdir():
        path.chmod(0o666)
    with pytest.warns(armnnpy.ArmnnWarning, match="may write them"):
        armnnpy.load(DIGITS, threads=2, cache_dir=tmp_path)


def test_no_processor_is_suggested_for_an_unknown_one():
    assert processors.target_name("Raspberry Pi Zero 2") == "neon"
    for name in ("raspberry-pi-zero", "cortex-a7"):
        with pytest.raises(armnnpy.InvalidArgumentError) as refusal:
            processors.target_name(name)
        assert "Did you mean" not in str(refusal.value)


def test_a_change_to_armnnpys_source_changes_its_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    monkeypatch.setattr(cache, "_PACKAGE", str(tmp_path / "source"))
    for name in ("source_digest", "_source_statuses"):  # as in a new process
        monkeypatch.setattr(cache, name, getattr(cache, name).__wrapped__)
    (tmp_path / "source/inner").mkdir(parents=True)
    disk, digests = cache.DiskCache(armnnpy.Options(cache_dir=tmp_path / "cache")), []
    for text in ("a = 1", "a = 2", "a = 1"):
        (tmp_path / "source/inner/module.py").write_text(text)
        time.sleep(0.02)
        digests += [disk.package_digest(), disk.package_digest()]
    assert digests[:2] == digests[4:] == [digests[0]] * 2 and digests[2] == digests[3] != digests[0]
