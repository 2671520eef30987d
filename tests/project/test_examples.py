import json
from pathlib import Path

import numpy as np
import pytest

import armnnpy

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
EXPECTED = {
    "dask_folder.py": "digit.png: class 4 (1.00)",
    "litert_program.py": "Digit 4, with score 0.9961",
    "mean.py": "CpuMeanWorkload",
    "pyarmnn_program.py": "Input 0 TensorShape{Shape(1, 28, 28, 1)",
}


@pytest.mark.parametrize("name", sorted({path.name for path in EXAMPLES.glob("*.py")} - {"chat.py", "train_digits.py"}))
def test_an_example_runs(name, python):
    printed = python(EXAMPLES / name)
    assert EXPECTED[name] in printed


def test_the_litert_example_prints_the_same_on_litert(python, tmp_path):
    original = (
        (EXAMPLES / "litert_program.py").read_text().replace("armnnpy.compat.litert", "ai_edge_litert.interpreter")
    )
    printed = python("-c", f"__file__ = 'examples/program.py'\n{original}")
    assert printed.strip() == EXPECTED["litert_program.py"]


def test_the_training_script_learns(python, rng, tmp_path):
    """Its classes here are dark and bright noise, so that the test needs no data set."""
    classes = rng.integers(0, 2, 200) * 9
    pixels = classes[:, None] * 25 + rng.integers(0, 30, (200, 784))
    np.savetxt(tmp_path / "data.csv", np.column_stack([pixels, classes]), "%d", ",")
    printed = python(EXAMPLES / "train_digits.py", "trained", "--data", "data.csv", "--epochs", 8)
    assert "held-out digits: 100.0%" in printed


def test_the_chat_example_writes_what_decoding_by_hand_does(python, shared, rng, tmp_path):
    """The prompt ends within a second chunk, whose padding must not show."""
    python(shared / "tools" / "hollow.py", "fill", tmp_path, shared / "modern" / "smollm2_2_layers_f32.tflite.npz")
    path, prompt = tmp_path / "smollm2_2_layers_f32.tflite", rng.integers(1, 1000, 131).tolist()
    words = {"type": "WordLevel", "vocab": {f"w{number}": number for number in range(49152)}, "unk_token": "w0"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    decode, tokens = armnnpy.load(path).signatures["decode"], list(prompt)
    cache = {name: np.zeros(each.shape, each.dtype) for name, each in decode.inputs.items() if name in decode.outputs}
    for position in range(len(prompt) + 3):
        mask = np.where(np.arange(1024) <= position, 0, -np.inf).astype("float32")[None, None, None]
        cache = decode(tokens=np.int32([[tokens[position]]]), input_pos=np.int32([position]), mask=mask, **cache)
        logits = cache.pop("logits")
        if position + 1 == len(tokens):
            tokens.append(logits.argmax())
    text = " ".join(f"w{token}" for token in prompt)
    printed = python(EXAMPLES / "chat.py", path, "tokenizer.json", text, "--template", "{}", "--max-tokens", 4)
    assert printed.split() == [f"w{token}" for token in tokens[len(prompt) :]]
