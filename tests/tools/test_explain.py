"""`inspect`, `compare`, `bench`, `report` and `backends`."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import ModelWriter

from armnnpy import ExecutionError, tools
from armnnpy.backends import registry
from armnnpy.backends.ref import RefBackend
from armnnpy.tools import Benchmark, Timing
from armnnpy.tools.worker import Worker


@pytest.mark.parametrize(
    "command", ["run", "inspect", "bench", "compare", "compile", "report", "backends", "operators"]
)
def test_every_command_has_help_and_json(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert "--json" in out
    [summary] = [line for line in cli("--help").out.splitlines() if line.startswith(f"  {command} ")]
    assert not summary.endswith("...")


def test_inspect_counts_work_and_memory_and_gives_reasons(cli, rng):
    writer = ModelWriter(rng)
    x = writer.input((2, 16))
    y = writer.op("FULLY_CONNECTED", [x, *writer.parameters(x, (32, 16))], writer.like(x))
    Path("model.tflite").write_bytes(writer.finish(writer.op("WHERE", [y], writer.tensor((), "int64"))))
    found = cli("inspect", "model.tflite", "--json").json()
    assert (found["format_version"], found["multiply_adds"], found["weight_bytes"]) == (1, 2 * 32 * 16, 4 * 32 * 17)
    assert [layer["backend"] for layer in found["layers"]] == ["CpuAcc", "CpuRef"]
    assert "CpuAcc declined: its shape or parameters depend on data" in cli("inspect", "model.tflite").out


def test_a_backend_that_takes_no_layer_is_explained_and_never_compared(cli, rng):
    writer = ModelWriter(rng)
    found = writer.op("WHERE", [writer.input((2,))], writer.tensor((), "int64"))
    Path("model.tflite").write_bytes(writer.finish(found))
    status, out, err = cli("inspect", "model.tflite", "-c", "CpuAcc")
    assert status == 0
    assert "CpuAcc declined: its shape" in out
    assert "No listed backend takes 1 layer" in err
    status, out, err = cli("compare", "model.tflite", "-c", "CpuAcc")
    assert (status, out) == (1, "")
    assert "CpuAcc takes none of the model's layers" in err


def test_names_stay_text_in_the_terminal_and_in_graphviz(cli, rng, require):
    name = '\x1b[2J[red]"]; evil -> x [label="\\N<b>&amp;'
    writer = ModelWriter(rng)
    x = writer.input((2,), name=name)
    Path("model.tflite").write_bytes(writer.finish(writer.op("RELU", [x], writer.like(x))))
    shown = name.replace("\x1b", "\\x1b")
    assert shown in cli("inspect", "model.tflite", "--dot", "graph.dot").out
    require(shutil.which("dot"), "Graphviz is not installed")
    drawing = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", "graph.dot"]))
    nodes = [group for group in drawing.iter() if group.get("class") == "node"]
    assert len(nodes) == 3
    assert shown in nodes[0].itertext()


class OffByOne(RefBackend):
    """Its Mean layers are one step too low in one value."""

    id = "OffByOne"

    def workload_type(self, layer):
        class Faulty(super().workload_type(layer)):
            def evaluate(self, inputs):
                [output] = super().evaluate(inputs)
                output.flat[np.argmax(output)] -= 1
                return [output]

        return Faulty if layer.type == "Mean" else Faulty.__base__


def test_compare_names_the_first_layer_that_differs(cli, monkeypatch):
    monkeypatch.setattr(registry, "_plugins", lambda: {"OffByOne": f"{__name__}:OffByOne"})
    status, out, _ = cli("compare", "digits.tflite", "digit.png", "-c", "OffByOne,LiteRT")
    assert status == 1
    assert out.splitlines()[-1] == "The first layer that differs is Mean:0:3 (Mean), in 1 value, by up to 1."
    assert cli("compare", "digits.tflite", "--json").json()["first_difference"] is None


def test_state_and_loops_are_inspected_and_compared(shared):
    looping = shared / "models" / "captcha_ocr_hybrid.tflite"  # the shapes that its loops' bodies declare are too small
    steered, compiled = (tools.inspect(looping, backends).layers for backends in ("ref", "CpuAcc"))
    work = [sum(layer.multiply_adds for layer in layers if layer.network) for layers in (steered, compiled)]
    assert work[0] == work[1] > 0
    assert len(steered) == len(compiled)
    assert tools.compare(looping, "ref,LiteRT", tolerance=0.05).first_difference is None
    assert tools.compare(shared / "models" / "mnist_lstm_int8.tflite", "ref,LiteRT").first_difference is None


def test_bench_measures_each_engine(cli):
    found = cli("bench", "digits.tflite", "-c", "cpu,ref", "--threads", "1", "--seconds", "0", "--json").json()
    assert [timing["engine"] for timing in found["timings"]] == ["CpuAcc", "CpuRef", "LiteRT"]
    for timing in found["timings"]:
        assert 0 < timing["median_ms"] <= timing["p90_ms"] <= timing["p99_ms"]
        assert timing["load_ms"] > 0


def test_more_threads_must_earn_the_recommendation():
    def timings(*medians):
        ours = [Timing("CpuAcc", threads, median_ms=ms) for threads, ms in enumerate(medians, 1)]
        return Benchmark([*ours, Timing("GpuAcc", None, error="absent"), Timing("LiteRT", 1, median_ms=5)])

    assert timings(10, 9.8).recommended.threads == 1
    assert timings(10, 6).recommended.threads == 2
    assert timings(10).speedup(timings(10).timings[0]) == 0.5
    assert timings(10).speedup(Timing("Hexagon", None, median_ms=1, caveat="emulated")) is None


def test_a_crash_in_a_worker_is_only_an_error():
    with Worker("LiteRT") as worker, pytest.raises(ExecutionError, match="LiteRT crashed with status 3"):
        worker.start(os._exit, 3)


def test_a_saved_profile_is_reported(cli):
    assert cli("run", "digits.tflite", "digit.png", "-I", 2, "-c", "ref", "--profile", "p.json").status == 0
    found = cli("report", "p.json", "--html", "p.html", "--trace", "trace.json", "--json").json()
    assert len(found["run_times"]) == 2
    assert sum(layer["share"] for layer in found["layers"]) == pytest.approx(1)
    assert all("RefMeanWorkload" in text for text in (cli("report", "p.json").out, Path("p.html").read_text()))
    Path("sorted.json").write_text(json.dumps(json.loads(Path("p.json").read_text()), sort_keys=True))
    assert cli("report", "sorted.json").out == cli("report", "p.json").out
    assert "not a profile" in cli("report", "trace.json").err


def test_backends_lists_capabilities_and_options(cli):
    found = cli("backends", "cpu", "--json").json()["CpuAcc"]
    assert found["available"]
    assert "NonConstWeights" in found["capabilities"]
    assert found["options"]["target"]["help"] in cli("backends", "cpu").out
    assert "Did you mean 'Hexagon'" in cli("backends", "hexgon").err
