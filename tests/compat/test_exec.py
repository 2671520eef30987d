"""`armnnpy exec` and `serve`, on programs that know nothing of armnnpy."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from armnnpy.profiling import Profile

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "examples" / "digits.tflite"

RUN = f"""
def run(Interpreter, path={str(MODEL)!r}):
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    interpreter.invoke()
    return {{record.backend for record in interpreter.model.placement}}
"""

FAKE_TENSORFLOW = {
    "tensorflow/__init__.py": "print('loaded'); from tensorflow import lite; constant = 'real constant'",
    "tensorflow/keras.py": "name = 'real keras'",
    "tensorflow/lite/__init__.py": "Interpreter = None; TFLiteConverter = 'real converter'\n"
    "from tensorflow.lite.python import interpreter",
    "tensorflow/lite/python/__init__.py": "",
    "tensorflow/lite/python/interpreter.py": "Interpreter = None",
}


@pytest.fixture
def python(tmp_path):
    """Writes files, and runs Python beside them."""

    def python(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        command, variables = [sys.executable, *arguments], os.environ | {"PYTHONPATH": str(ROOT)}
        return subprocess.run(command, cwd=tmp_path, env=variables, input="", capture_output=True, text=True)

    return python


@pytest.fixture
def execute(python):
    def execute(program, *options, files=None):
        done = python({"app.py": RUN + program} | (files or {}), "-m", "armnnpy", "exec", *options, "app.py")
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return execute


def test_every_spelling_of_the_import_is_served(execute):
    program = """
import tflite_runtime.interpreter as a, tensorflow as tf, pyarmnn
from ai_edge_litert import interpreter as b
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.tensor_buffer import TensorBuffer
from tensorflow import lite
from tensorflow.lite.python.interpreter import Interpreter
assert a.Interpreter is b.Interpreter is tf.lite.Interpreter is lite.Interpreter is Interpreter
found = Interpreter, tf.lite.experimental.load_delegate, CompiledModel, TensorBuffer, pyarmnn.IRuntime
print(all(each.__module__.startswith("armnnpy.") for each in found), run(Interpreter))
"""
    assert execute(program, "-c", "CpuRef") == ["True {'CpuRef'}"]


@pytest.mark.parametrize(
    ("use", "printed"),
    [
        ("print(tf.constant)", "real constant"),
        ("print(tf.lite.TFLiteConverter)", "real converter"),
        ("import tensorflow.keras; print(tf.keras.name)", "real keras"),
        ("from tensorflow.lite.python.interpreter import Interpreter as I; print(I is first)", "True"),
    ],
)
def test_a_real_tensorflow_is_loaded_when_another_part_is_used(execute, use, printed):
    program = f"import tensorflow as tf; first = tf.lite.Interpreter; print(first.__name__)\n{use}\n"
    lines = execute(program + "assert tf.lite.Interpreter is first", files=FAKE_TENSORFLOW)
    assert lines == ["Interpreter", "loaded", printed]


def test_the_other_modules_of_an_installed_litert_stay_its_own(execute):
    files = {"tflite_runtime/__init__.py": "", "tflite_runtime/interpreter.py": "1 / 0", "tflite_runtime/x.py": "y = 5"}
    assert execute("from tflite_runtime import interpreter, x; print(x.y)", files=files) == ["5"]


@pytest.mark.parametrize("start", [["folder/app.py"], ["-m", "folder.app"]])
def test_a_program_keeps_its_arguments_neighbours_and_status(python, start):
    neighbour = "from . import near" if "-m" in start else "import near"
    files = {
        "folder/app.py": f"import sys; {neighbour}; print(__name__, sys.argv[1:]); sys.exit(3)",
        "folder/near.py": "",
    }
    done = python(files, "-m", "armnnpy", "exec", "--threads", "1", *start, "--threads", "-m", "--", "-h")
    assert (done.returncode, done.stdout.strip()) == (3, "__main__ ['--threads', '-m', '--', '-h']")


def test_each_model_gets_a_profile_even_if_the_program_fails(python, tmp_path):
    program = "from ai_edge_litert.interpreter import Interpreter as I; import os\n"
    program += "run(I); run(I, 'other.tflite'); run(I); os.chdir('..'); 1 / 0"
    (tmp_path / "other.tflite").write_bytes(MODEL.read_bytes())
    done = python({"app.py": RUN + program}, "-m", "armnnpy", "exec", "--profile", "p.json", "-c", "ref", "app.py")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["p.2.json", "p.json"]
    assert [total.name for total in Profile.load(tmp_path / "p.json").totals("backend")][:1] == ["CpuRef"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["absent.py"], "Cannot read absent.py"),
        (["-m", "absent"], "no module absent"),
        (["-c", "CpuAc", "app.py"], "Did you mean 'CpuAcc'"),
        (["--option", "CpuAcc.targt=1", "app.py"], "Did you mean 'target'"),
        (["--profile", "absent/p.json", "app.py"], "Cannot write"),
        (["--profile", "app.py", "app.py"], "it is the program"),
    ],
)
def test_bad_arguments_stop_it_before_the_program(python, arguments, message):
    done = python({"app.py": "print('ran')"}, "-m", "armnnpy", "exec", *arguments)
    assert done.returncode and message in done.stderr and "Traceback" not in done.stderr and not done.stdout


def test_only_the_call_serves_and_a_late_one_warns(python):
    program = """
import armnnpy, armnnpy.compat.litert, armnnpy.compat.pyarmnn
from tflite_runtime import interpreter
print(interpreter.Interpreter)
armnnpy.compat.serve("CpuRef")
from tflite_runtime import interpreter
print(run(interpreter.Interpreter))
"""
    files = {"tflite_runtime/__init__.py": "", "tflite_runtime/interpreter.py": "Interpreter = 'real'"}
    done = python(files, "-c", RUN + program)
    assert done.stdout.splitlines() == ["real", "{'CpuRef'}"]
    assert "tflite_runtime.interpreter was imported before serve()" in done.stderr
