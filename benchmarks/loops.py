"""Times loops on CpuAcc beside LiteRT, and prints a Markdown table.

The engines take turns. Each model is loaded with an empty cache.

    python benchmarks/loops.py --steps 10000
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import armnnpy

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness import ModelWriter
from harness.loops import binary, fused_lstm, gru_as_while, loop


def counter(w, steps):
    one = np.ones(4, "float32")
    limit = w.constant(steps, "int32")
    return w.finish(*loop(w, [w.input((4,))], lambda g, _, __, x: [binary(g, "ADD", x, g.constant(one))], limit))


def litert(source, threads):
    """A function from the model's one input to its one output."""
    interpreter = Interpreter(model_content=source, num_threads=threads)
    interpreter.allocate_tensors()
    (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()

    def run(x):
        interpreter.set_tensor(given["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(result["index"])

    return run


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    rng, steps = np.random.default_rng(0), args.steps
    models = {
        f"WHILE of {10 * steps:,} additions": counter(ModelWriter(rng), 10 * steps),
        f"GRU as WHILE, {steps // 50:,} steps of 128 units": gru_as_while(ModelWriter(rng), steps // 50, 64, 128),
        f"GRU as WHILE, {steps // 10:,} steps of 32 units": gru_as_while(ModelWriter(rng), steps // 10, 16, 32),
        f"Fused LSTM, {steps:,} steps of 128 units": fused_lstm(ModelWriter(rng), steps, 64, 128),
        f"Fused LSTM, {steps:,} steps of 16 units": fused_lstm(ModelWriter(rng), steps, 16, 16),
    }
    print("| Model | Cold load s | CpuAcc ms | LiteRT ms | Ratio |\n| --- | ---: | ---: | ---: | ---: |")
    for name, source in models.items():
        with tempfile.TemporaryDirectory() as cache:
            loading, model = seconds(armnnpy.load, source, ["CpuAcc"], threads=args.threads, cache_dir=cache)
        x, peer = rng.normal(size=model.inputs[0].shape).astype("float32"), litert(source, args.threads)
        np.testing.assert_allclose(model.run(x)[0], peer(x), atol=1e-3)
        times = [[seconds(run, x)[0] for run in (model.run, peer)] for _ in range(args.turns)]
        ours, theirs = np.median(times, axis=0) * 1e3
        print(f"| {name} | {loading:.2f} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
