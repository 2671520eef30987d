"""The product from end to end, in few enough steps for an emulator. `make test-platforms` runs it on other systems."""

import os
from pathlib import Path

import numpy as np
import pytest

import armnnpy
from armnnpy import cli
from armnnpy.backends.cpu.runtime import library
from armnnpy.backends.cpu.targets import host_targets
from armnnpy.tools import cpu_check, read_input

pytestmark = pytest.mark.backend("CpuAcc")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODEL, PICTURE = EXAMPLES / "digits.tflite", EXAMPLES / "digit.png"


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(list(map(str, arguments)))
    assert not ended.value.code


@pytest.mark.skipif("EXPECTED_CPU_TARGET" not in os.environ, reason="only an emulator's processor is known")
def test_the_best_target_is_found():
    assert host_targets()[0].name == os.environ["EXPECTED_CPU_TARGET"]


def test_worker_threads_give_the_known_answers():
    cpu_check.main()  # it exits if they do not


def test_the_commands_the_cache_and_a_package_give_the_references_bits(tmp_path, monkeypatch, capsys):
    reference, package = armnnpy.load(MODEL, ["CpuRef"]), tmp_path / "digits.armnnpy"
    x = read_input(reference, PICTURE)
    command("run", MODEL, PICTURE, "-c", "CpuAcc", "--threads", 2, "--top", 1)
    assert "class 4" in capsys.readouterr().out
    command("compile", MODEL, "--threads", 2, "-o", package)
    monkeypatch.setattr(library, "compile_object", lambda *_: pytest.fail("it compiled"))
    for source in (MODEL, package):
        with armnnpy.load(source, ["CpuAcc"], threads=2) as model:
            np.testing.assert_array_equal(model.run(x)[0], reference.run(x)[0])


@pytest.mark.skipif("FOREIGN_PACKAGE" not in os.environ, reason="only an emulator gets another machine's package")
def test_a_package_from_another_architecture_gives_the_references_bits(monkeypatch):
    reference = armnnpy.load(MODEL, ["CpuRef"])
    x = read_input(reference, PICTURE)
    monkeypatch.setattr(library, "compile_object", lambda *_: pytest.fail("it compiled"))
    with armnnpy.load(os.environ["FOREIGN_PACKAGE"], threads=2) as model:
        np.testing.assert_array_equal(model.run(x)[0], reference.run(x)[0])
