"""A package runs with nothing but numpy, compiles nothing, and is refused before its code runs if it is wrong."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.small_models import accumulator

import armnnpy
from armnnpy import tools
from armnnpy.backends.cpu.runtime import library
from armnnpy.compat import litert, pyarmnn
from armnnpy.runtime.storage import package as opening
from armnnpy.system import host

pytestmark = pytest.mark.backend("CpuAcc")

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"
IMAGE = np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1), "int8")
FOREIGN = "neon" if host.architecture == "x86_64" else "sse2"


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    path = tmp_path_factory.mktemp("package") / "digits.armnnpy"
    tools.write_package(DIGITS, path)
    return path


@pytest.fixture(scope="module")
def expected():
    return armnnpy.load(DIGITS, ["CpuRef"]).run(IMAGE)


@pytest.fixture
def forbid_compiling(monkeypatch):
    return lambda: monkeypatch.setattr(library.Library, "images", lambda *_: pytest.fail("it compiled"))


SLIM_PROGRAM = """
import ctypes, sys
sys.path[:0] = [sys.argv[1]]
print(ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0)  # PR_SET_MDWE
import numpy as np, armnnpy
model = armnnpy.load(sys.argv[2], threads=2, profile=True)
print(model.run(np.load(sys.argv[3]))[0].tolist(), len(model.placement) > 0, model.metadata is not None)
assert "CpuAcc" in model.profiler.as_json() and sys.argv[2] in open("/proc/self/maps").read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux")
def test_it_runs_read_only_under_mdwe_with_only_numpy(digits, expected, tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    for folder in (site, home):
        folder.mkdir()
    for module in (armnnpy, np):
        (site / module.__name__).symlink_to(Path(module.__file__).parent)
    np.save(tmp_path / "image.npy", IMAGE)
    digits.chmod(0o444)
    home.chmod(0o555)
    command = [sys.executable, "-I", "-S", "-B", "-c", SLIM_PROGRAM, site, digits, tmp_path / "image.npy"]
    done = subprocess.run(command, cwd=home, env={"HOME": str(home)}, capture_output=True, text=True)
    assert (done.stderr, os.listdir(home)) == ("", [])
    is_hardened, result = done.stdout.splitlines()
    assert result == f"{expected[0].tolist()} True True"
    if is_hardened != "True":
        pytest.skip("this kernel has no PR_SET_MDWE")


@pytest.mark.parametrize("planned_for", [1, 4])
def test_it_runs_with_any_count_of_threads(shared, planned_for, tmp_path, rng, forbid_compiling):
    source = shared / "models" / "mlperf_resnet8_int8.tflite"
    tools.write_package(source, tmp_path / "m.armnnpy", threads=planned_for)
    forbid_compiling()
    x = random_array(rng, (1, 32, 32, 3), "int8")
    wanted = armnnpy.load(source, ["CpuRef"]).run(x)
    for threads in (1, 2, 3, 4, 7):
        assert_same(armnnpy.load(tmp_path / "m.armnnpy", threads=threads).run(x), wanted)


def test_it_has_state_and_run_time_sizes(tmp_path, forbid_compiling):
    assert tools.write_package(accumulator((4, -1)), tmp_path / "m.armnnpy", threads=2).takes_other_sizes
    forbid_compiling()
    model = armnnpy.load(tmp_path / "m.armnnpy")
    assert [model.run(np.ones((4, size), "int32"))[0][0] for size in (1, 2, 9, 100)] == [1, 3, 12, 112]
    assert pickle.loads(pickle.dumps(model)).run(np.ones((4, 70), "int32"))[0][0] == 70
    with pytest.raises(armnnpy.UnsupportedError, match=r"needs compiling.*allow_compile"):
        model.run(np.ones((4, 0), "int32"))


def test_it_compiles_only_when_asked(digits, expected, tmp_path):
    tools.write_package(digits, tmp_path / "other.armnnpy", cpu=FOREIGN, threads=1)
    for path, options, message in [
        (tmp_path / "other.armnnpy", {}, f"has code for {FOREIGN}, and none for this processor"),
        (digits, {"fast_math": True}, "compiled with fast_math=False"),
    ]:
        with pytest.raises(armnnpy.UnsupportedError, match=message):
            armnnpy.load(path, **options)
        assert_same(armnnpy.load(path, **options, allow_compile=True).run(IMAGE), expected)


def test_one_file_serves_several_processors(expected, tmp_path, forbid_compiling):
    assert tools.write_package(DIGITS, tmp_path / "m.armnnpy", cpu=["neon", "x86-64"], threads=1).targets == [
        "neon",
        "sse2",
    ]
    forbid_compiling()
    assert_same(armnnpy.load(tmp_path / "m.armnnpy").run(IMAGE), expected)


def test_a_later_release_compiles_it_again(digits, expected, monkeypatch):
    monkeypatch.setattr(opening, "PROGRAM_FORMAT", opening.PROGRAM_FORMAT + 1)
    with pytest.warns(armnnpy.ArmnnWarning, match="compiled again"):
        assert_same(armnnpy.load(digits).run(IMAGE), expected)


def test_only_its_path_opens_it_and_limits_can_forbid_that(digits, tmp_path):
    (tmp_path / "disguised.tflite").write_bytes(digits.read_bytes())
    for source in (digits.read_bytes(), tmp_path / "disguised.tflite"):
        with pytest.raises(armnnpy.ParseError, match="it is a package"):
            armnnpy.load(source)
    for limits, message in ({"packages": False}, "forbid"), ({"layers": 1}, "layers"), ({"tensor_bytes": 9}, "tensor"):
        with pytest.raises(armnnpy.LimitError, match=message):
            armnnpy.load(digits, limits=armnnpy.Limits(**limits))


def damaged(content, rng):
    data, start, length = bytearray(content), int(rng.integers(len(content))), int(rng.integers(1, 200))
    match rng.integers(6):
        case 0:
            data[start % 64] ^= 1 << rng.integers(8)
        case 1:
            data[start] ^= 1 << rng.integers(8)
        case 2:
            data[start : start + length] = rng.bytes(length)
        case 3:
            del data[start:]
        case 4:
            del data[start : start + length]
        case 5:
            data += rng.bytes(length)
    return bytes(data)


def test_damage_is_always_refused(digits, tmp_path, rng):
    content, path = digits.read_bytes(), tmp_path / "damaged.armnnpy"
    for _ in range(5000):
        path.unlink(missing_ok=True)
        path.write_bytes(changed := damaged(content, rng))
        if changed != content:
            with pytest.raises(armnnpy.ParseError, match=r"damaged|later release"):
                armnnpy.load(path)


def test_damage_to_large_weights_is_refused(tmp_path, rng):
    network = armnnpy.Network()
    x, weights = network.add_input(armnnpy.TensorInfo((1, 1024))), rng.normal(size=(1280, 1024)).astype("float32")
    network.add_output(network.add(armnnpy.FullyConnectedDescriptor(), x, weights))
    tools.write_package(network, path := tmp_path / "large.armnnpy", threads=1)
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 0x80
    path.write_bytes(content)
    with pytest.raises(armnnpy.ParseError, match="damaged"):
        armnnpy.load(path)


def test_both_facades_open_it(digits, expected, forbid_compiling):
    forbid_compiling()
    interpreter = litert.Interpreter(str(digits))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], IMAGE)
    interpreter.invoke()
    assert_same([interpreter.get_tensor(interpreter.get_output_details()[0]["index"])], expected)

    parser, runtime = pyarmnn.ITfLiteParser(), pyarmnn.IRuntime(pyarmnn.CreationOptions())
    network = parser.CreateNetworkFromBinaryFile(str(digits))
    optimized, _ = pyarmnn.Optimize(network, [pyarmnn.BackendId("CpuAcc")], runtime.GetDeviceSpec())
    inputs = pyarmnn.make_input_tensors([parser.GetNetworkInputBindingInfo(0, "image")], [IMAGE])
    outputs = pyarmnn.make_output_tensors([parser.GetNetworkOutputBindingInfo(0, "scores")])
    runtime.EnqueueWorkload(runtime.LoadNetwork(optimized)[0], inputs, outputs)
    assert_same(pyarmnn.workload_tensors_to_ndarray(outputs), expected)
