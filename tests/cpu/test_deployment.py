"""CpuAcc where services run: read-only images, no home folder, and no memory that is writable and executable."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ModelWriter

import armnnpy
from armnnpy import tools
from armnnpy.backends.cpu import processors
from armnnpy.backends.cpu.backend import CpuBackend
from armnnpy.backends.cpu.runtime import library
from armnnpy.backends.cpu.targets import target_named
from armnnpy.system import host
from armnnpy.utils import progress

pytestmark = pytest.mark.backend("CpuAcc")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux")

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "examples" / "digits.tflite"

RUN_AND_CHECK = f"""
import sys, numpy as np, armnnpy
model, reference = (armnnpy.load({str(MODEL)!r}, [name], threads=2) for name in ("CpuAcc", "CpuRef"))
x = np.random.default_rng(0).uniform(0, 100, model.inputs[0].shape).astype(model.inputs[0].dtype)
np.testing.assert_allclose(model.run(x)[0], reference.run(x)[0], atol=1e-5)
print(any(name in sys.modules for name in ("llvmlite", "armnnpy.backends.cpu.codegen.emit_expr")))
"""


def python(*arguments, cwd=None, **variables):
    """What it printed. A variable that is None is unset."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-W", "error", "-W", "ignore::DeprecationWarning:typer", *map(str, arguments)]
    done = subprocess.run(command, env=environment | {"PYTHONPATH": str(ROOT)}, cwd=cwd, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def forbid_compiling(monkeypatch):
    monkeypatch.setattr(library, "compile_object", lambda *_: pytest.fail("it compiled"))


def test_a_compiled_cache_serves_read_only_without_llvm(tmp_path):
    folder = tmp_path / "image" / "cache"
    report = json.loads(python("-m", "armnnpy", "compile", MODEL, "--cache-dir", folder, "--threads", 2, "--json"))
    assert (report["threads"], report["folder"]) == (2, str(folder))
    entries = {path: path.read_bytes() for path in folder.iterdir()}
    for path in (*entries, folder):
        path.chmod(0o555)
    assert python("-c", RUN_AND_CHECK, ARMNNPY_CACHE_DIR=folder) == "False"
    assert {path: path.read_bytes() for path in folder.iterdir()} == entries
    folder.chmod(0o755)


def test_compiling_covers_the_given_shapes_and_a_profiled_load(tmp_path, monkeypatch):
    (binding,) = armnnpy.load(MODEL, ["CpuRef"]).inputs
    options = {"input_shapes": {binding.name: (3, *binding.shape[1:])}, "cache_dir": tmp_path, "threads": 3}
    tools.precompile(MODEL, **options)
    forbid_compiling(monkeypatch)
    for profile in (False, True):
        model = armnnpy.load(MODEL, profile=profile, **options)
        assert len(model.run(np.zeros(model.inputs[0].shape, binding.dtype))[0]) == 3


def test_compiling_reaches_the_bodies_of_loops(shared, tmp_path, monkeypatch):
    path = shared / "models" / "captcha_ocr_hybrid.tflite"
    tools.precompile(path, cache_dir=tmp_path)
    forbid_compiling(monkeypatch)
    model = armnnpy.load(path, cache_dir=tmp_path)
    assert np.isfinite(model.run(np.zeros(model.inputs[0].shape, "float32"))[0]).all()


def test_a_processor_is_named_by_its_core_or_its_target(tmp_path, monkeypatch):
    assert tools.precompile(MODEL, cpu="Cortex-A76", threads=4, cache_dir=tmp_path).target == "neondot"
    forbid_compiling(monkeypatch)
    own = {"CpuAcc": {"target": "neondot", "compile_only": True}}
    model = armnnpy.load(MODEL, threads=4, cache_dir=tmp_path, backend_options=own)
    with pytest.raises(armnnpy.ExecutionError, match="compile_only"):
        model.run(np.zeros(model.inputs[0].shape, model.inputs[0].dtype))


@pytest.mark.parametrize(("found", "planned"), [(64 << 10, 256 << 10), (768 << 10, 512 << 10), (8 << 20, 2 << 20)])
def test_only_a_load_that_names_no_target_plans_for_this_machines_cache(tmp_path, monkeypatch, found, planned):
    def cache_bytes(**own):
        backend = CpuBackend(armnnpy.Options(threads=1, cache_dir=tmp_path), own)
        backend.open()
        return backend.target.cache_bytes

    monkeypatch.setattr(host, "second_level_cache", lambda: found)
    best = target_named(None)
    assert cache_bytes() == planned
    assert cache_bytes(target=best.name) == cache_bytes(compile_only=True) == best.cache_bytes


def test_a_compiled_cache_is_found_whatever_the_size_of_the_processors_own(tmp_path, monkeypatch):
    best, w = target_named(None), ModelWriter(np.random.default_rng(0))
    # These weights are streamed past a cache of half the typical size, which takes other routines.
    x = w.input((32, best.cache_bytes // 1536))
    content = w.finish(w.op("FULLY_CONNECTED", [x, *w.parameters(x, (64, w.shape(x)[1]))], w.tensor((32, 64))))
    monkeypatch.setattr(processors, "_CACHE_SIZES", [best.cache_bytes // 2])
    monkeypatch.setattr(host, "second_level_cache", lambda: best.cache_bytes // 2)
    options, ones = {"threads": 1, "cache_dir": tmp_path}, np.ones(w.shape(x), "float32")
    tools.precompile(content, cpu=best.name, **options)
    forbid_compiling(monkeypatch)
    for profile in (False, True):  # the model's entry, and its routines
        armnnpy.load(content, profile=profile, **options).run(ones)


def test_compiling_refuses_what_it_cannot_do(tmp_path):
    with pytest.raises(armnnpy.InvalidArgumentError, match="every AArch64 one runs neon"):
        tools.precompile(MODEL, cpu="cortex-a53x", cache_dir=tmp_path / "unused")
    assert not (tmp_path / "unused").exists()
    (tmp_path / "file").touch()
    with pytest.raises(armnnpy.InvalidArgumentError, match="Cannot write to the cache"):
        tools.precompile(MODEL, cache_dir=tmp_path / "file")


@on_linux
def test_it_runs_with_no_home_and_no_writable_code(tmp_path):
    confine = """
import ctypes, mmap, pwd, sys
PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
if ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0):
    print("this kernel has no PR_SET_MDWE")
    sys.exit(77)
try:
    mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)
    sys.exit("the kernel still allows writable code")
except PermissionError:
    pwd.getpwuid = {}.__getitem__  # as for a container's user that has no entry
"""
    unset = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "ARMNNPY_CACHE_DIR"])
    assert python("-c", confine + RUN_AND_CHECK, cwd=tmp_path, **unset) == "True"
    assert list(tmp_path.iterdir()) == []


def refuse(*_):
    raise OSError("it is not allowed")


@on_linux
def test_code_is_mapped_from_a_temporary_file_where_memory_files_are_refused(check, monkeypatch):
    monkeypatch.setattr("armnnpy.system.linux.open_memory_file", refuse)
    check.on("CpuAcc", MODEL)


@on_linux
def test_code_needs_no_temporary_file_where_python_lacks_memfd_create(check, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr("armnnpy.system.linux._temporary_file", refuse)
    check.on("CpuAcc", MODEL)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ([(host, "map_code")], "may not map generated code.*Allow"),
        ([(library, "compile_object")], "LLVM cannot be loaded.*pip install llvmlite"),
    ],
)
def test_where_it_cannot_run_it_declines_loudly(monkeypatch, tmp_path, broken, message):
    for module, name in broken:
        monkeypatch.setattr(module, name, refuse)
    with pytest.warns(armnnpy.ArmnnWarning, match=message):
        model = armnnpy.load(MODEL, threads=7, cache_dir=tmp_path)
    assert {record.backend for record in model.placement} == {"CpuRef"}
    assert all("not available" in record.declined["CpuAcc"] for record in model.placement)
    with pytest.raises(armnnpy.BackendUnavailableError, match=message):
        armnnpy.load(MODEL, ["CpuAcc"], threads=7, cache_dir=tmp_path)


@on_linux
def test_a_long_first_compile_shows_progress_only_on_a_terminal(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    armnnpy.load(MODEL, ["CpuAcc"], cache_dir=tmp_path / "piped")
    assert capsys.readouterr().err == ""
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        armnnpy.load(MODEL, ["CpuAcc"], cache_dir=tmp_path / "shown")
        print(file=stream, flush=True)
        assert b"Compiling for CpuAcc" in shown.read(1 << 16)
